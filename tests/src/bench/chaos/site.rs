//! The chaos run's cluster, and how each fault is applied to it.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use cellmesh_client::{Client, GateAddress, Login};
use cellmesh_mesh::View;
use cellmesh_proto::{
    ShardId,
    mesh::Service::{self, Base, GameCell, Gate, Pathfinding, Persistence},
};
use cellmesh_tests::{Cluster, FakeClock, Player, Pod, Process, Signal, eventually};
use tokio::{
    net::TcpStream,
    time::{self, Instant},
};

use super::{
    faults::{Condition, Fault, Incident},
    hosts::{self, BRIDGE, Host},
    stores::Stores,
};
use crate::bazaar::SPACES;

const SERVICES: [Service; 9] = [
    Gate,
    Gate,
    Base,
    Base,
    GameCell,
    GameCell,
    Persistence,
    Persistence,
    Pathfinding,
];
const BASE_SHARDS: usize = 32;
const GATE_PORT: u16 = 7701;
/// A merchant that takes no part in the trading. It shows that logins work, and is the greedy
/// client.
pub(super) const VISITOR: u64 = 9999;
/// Long enough for clients to have given up on their gate.
const NODE_REPLACED_AFTER: Duration = Duration::from_secs(12);
const GREED_TIME: Duration = Duration::from_secs(6);

/// Undoes a condition.
type Remedy = Box<dyn FnOnce() + Send>;

pub(super) struct Site {
    pods: Vec<(Host, Pod)>,
    /// The first pod of each service has a clock that can be set.
    clocks: Vec<Option<Arc<FakeClock>>>,
    stores: Stores,
    logs: PathBuf,
}

impl Site {
    pub(super) async fn start(logs: PathBuf) -> Self {
        hosts::make_bridge();
        let mut stores = Stores::start().await;
        stores.cluster.env.extend([
            ("CELLMESH_BASE_SHARDS", BASE_SHARDS.to_string()),
            ("CELLMESH_TCP_PORT", GATE_PORT.to_string()),
            ("CELLMESH_SPLIT_ABOVE", "0".to_owned()),
            ("CELLMESH_CELLS_PER_POD", "2".to_owned()),
        ]);
        let clocks = (0..SERVICES.len()).map(|slot| {
            slot.is_multiple_of(2)
                .then(|| Arc::new(FakeClock::ahead_by(0)))
        });
        let mut site = Self {
            pods: Vec::new(),
            clocks: clocks.collect(),
            stores,
            logs,
        };
        for slot in 0..SERVICES.len() {
            let host = Host::make(slot);
            site.pods.push((host, site.spawn(slot, host)));
        }
        site.await_health().await;
        site
    }

    pub(super) fn cluster(&self) -> &Cluster {
        &self.stores.cluster
    }

    /// An address that gives each connection to the next gate, as a load balancer with no health
    /// checks would.
    pub(super) fn gates(&self) -> GateAddress {
        static TURN: AtomicUsize = AtomicUsize::new(0);
        let gates = [0, 1].map(|slot| (self.pods[slot].0.address(), GATE_PORT));
        GateAddress::dialled("the gates", move || {
            TcpStream::connect(gates[TURN.fetch_add(1, Ordering::Relaxed) % 2].clone())
        })
    }

    fn spawn(&self, slot: usize, host: Host) -> Pod {
        let mut env = [
            &self.cluster().env[..],
            &[("CELLMESH_BIND", host.address())],
        ]
        .concat();
        env.extend(self.clocks[slot].iter().flat_map(|clock| clock.env()));
        Pod::spawn(host.command(), SERVICES[slot], &env)
    }

    /// Waits until each pod is a member again, and each shard runs on one of them.
    async fn await_health(&self) {
        let is_ours = |name: &str| self.pods.iter().any(|(_, pod)| pod.name == name);
        let is_whole = |view: &View| {
            let permanent = view
                .holdings()
                .filter(|(owner, it)| is_ours(&owner.name) && !ShardId(it.shard).is_instance());
            let are_members = self
                .pods
                .iter()
                .zip(SERVICES)
                .all(|((_, pod), service)| pod.member(view, service).is_some());
            view.outage().is_none()
                && are_members
                && permanent.count() == BASE_SHARDS + SPACES.len()
        };
        self.cluster()
            .observer
            .until("a whole cluster", is_whole)
            .await;
    }

    /// Logs the visitor in, trying until that works.
    pub(super) async fn visit(&self) -> Player {
        let login = Login::guest("").with_token(format!("{VISITOR:032x}"));
        let mut player = Player(
            eventually("a login", async || {
                Client::connect(&self.gates(), login.clone()).await.ok()
            })
            .await,
        );
        player
            .until("the account", |replica| replica.account().map(drop))
            .await;
        player
    }

    /// Applies a fault, and returns when the cluster is whole again. If the fault only kills a base
    /// or game-cell pod, returns how long that pod's shards took to run again.
    pub(super) async fn suffer(
        &mut self,
        fault: Fault,
        random: &mut fastrand::Rng,
    ) -> Option<Duration> {
        let mut lasting = None;
        if let Some(condition) = fault.condition {
            let remedy = self.impose(condition, random).await;
            let time = a_while(random);
            lasting = Some(tokio::spawn(async move {
                time::sleep(time).await;
                remedy();
            }));
        }

        let mut recovery = None;
        if let Some(incident) = fault.incident {
            recovery = self.undergo(incident, random).await;
        }

        if let Some(lasting) = lasting {
            lasting.await.unwrap();
            recovery = None;
        }
        self.await_health().await;
        recovery
    }

    /// The slot of one of a service's pods. One that has shards is preferred.
    fn pick(&self, service: Service, random: &mut fastrand::Rng) -> usize {
        let view = self.cluster().observer.node.view();
        let slots = (0..SERVICES.len()).filter(|slot| SERVICES[*slot] == service);
        slots
            .max_by_key(|slot| (self.pods[*slot].1.shards(&view).min(1), random.u32(..)))
            .unwrap()
    }

    async fn impose(&self, condition: Condition, random: &mut fastrand::Rng) -> Remedy {
        let mut host = |service| self.pods[self.pick(service, random)].0;
        match condition {
            Condition::Stop(service) => pause(&self.pods[self.pick(service, random)].1),
            Condition::Hang(store) => pause(self.stores.primary(store).await),
            Condition::Isolate(service) => {
                let host = host(service);
                switch(move |is_on| host.set_isolated(is_on))
            }
            Condition::CutFromStores(service) => {
                let host = host(service);
                switch(move |is_on| host.set_cut_from(BRIDGE, is_on))
            }
            Condition::Cut(one, other) => {
                let one = host(one);
                let other = host(other);
                switch(move |is_on| one.set_cut_from(&other.address(), is_on))
            }
            Condition::BlackHole(service, store) => {
                let host = host(service);
                let ports =
                    Vec::from_iter(self.stores.ports(store).iter().map(u16::to_string)).join(",");
                switch(move |is_on| {
                    host.set_dropping(
                        "output",
                        &format!("ip daddr {BRIDGE} tcp dport {{{ports}}}"),
                        is_on,
                    )
                })
            }
            Condition::CutOneWay(deaf, speaker) => {
                let deaf = host(deaf);
                let speaker = host(speaker);
                switch(move |is_on| {
                    deaf.set_dropping("input", &format!("ip saddr {}", speaker.address()), is_on)
                })
            }
            Condition::StepClock(service, seconds) => {
                let first = SERVICES.iter().position(|it| *it == service).unwrap();
                let clock = self.clocks[first].clone().unwrap();
                switch(move |is_on| clock.set(if is_on { seconds } else { 0 }))
            }
        }
    }

    async fn reject_peers(&self) {
        let first = SERVICES.iter().position(|it| *it == GameCell).unwrap();
        let pods = &self.pods[first..first + 2];
        let verdicts = || {
            pods.iter()
                .map(|(_, pod)| pod.log().matches("ending its lease").count())
                .sum::<usize>()
        };
        let verdicts_before = verdicts();

        let rule = format!(
            "ip saddr {} meta l4proto tcp reject with tcp reset",
            pods[1].0.address()
        );
        pods[0].0.set_rule("input", &rule, true);
        time::sleep(Duration::from_secs(5)).await;
        pods[0].0.set_rule("input", "", false);
        assert_eq!(verdicts(), verdicts_before, "a live pod was taken for dead");
    }

    async fn undergo(
        &mut self,
        incident: Incident,
        random: &mut fastrand::Rng,
    ) -> Option<Duration> {
        match incident {
            Incident::Kill(service) => return self.kill(self.pick(service, random)).await,
            Incident::Restart(store) => self.stores.restart(store, a_while(random)).await,
            Incident::FailOver(store) => self.stores.fail_over(store, a_while(random)).await,
            Incident::WipeRedis => self.cluster().redis.wipe(),
            Incident::LoseNode => self.lose_node(random).await,
            Incident::StrandGate => {
                let (host, gate) = &self.pods[self.pick(Gate, random)];
                let cell = self.pods[self.pick(GameCell, random)].0;
                host.set_dropping("input", &format!("ip saddr {}", cell.address()), true);
                gate.unready("cannot reach").await;
                let is_empty =
                    async || (gate.metric("cellmesh_connections{").await < 10.0).then_some(());
                eventually("the gate to pass its clients on", is_empty).await;
                host.set_dropping("input", "", false);
                gate.ready().await;
            }
            Incident::RejectPeers => self.reject_peers().await,
            Incident::Greedy(greed) => {
                let (answered, _) = greed
                    .indulge(&mut self.visit().await.0, GREED_TIME)
                    .await
                    .unwrap();
                assert!(answered > 0, "no greedy call was answered");
            }
        }
        None
    }

    async fn lose_node(&mut self, random: &mut fastrand::Rng) {
        let slots = [Gate, Base, GameCell, Persistence].map(|service| self.pick(service, random));
        for slot in slots {
            self.pods[slot].0.set_isolated(true);
        }
        time::sleep(NODE_REPLACED_AFTER).await;
        for slot in slots {
            self.replace(slot).await;
            self.pods[slot].0.set_isolated(false);
        }
    }

    async fn replace(&mut self, slot: usize) {
        let (host, victim) = &mut self.pods[slot];
        let host = *host;
        victim.signal(Signal::KILL);
        victim.exited().await;
        self.keep_log(slot);
        self.pods[slot].1 = self.spawn(slot, host);
    }

    async fn kill(&mut self, slot: usize) -> Option<Duration> {
        let view = self.cluster().observer.node.view();
        let victim = &self.pods[slot].1;
        let held = Vec::from_iter(
            view.holdings()
                .filter(|(owner, _)| owner.name == victim.name)
                .map(|(_, it)| it),
        );

        let killed_at = Instant::now();
        self.replace(slot).await;
        // Instances are left out: one may have closed at the last moment, or may close as soon as
        // it is back.
        let is_back = |view: &View| {
            let mut permanent = held.iter().filter(|it| !ShardId(it.shard).is_instance());
            permanent.all(|it| {
                view.route(ShardId(it.shard))
                    .is_some_and(|(epoch, _)| epoch > it.epoch)
            })
        };
        self.cluster()
            .observer
            .until("the shards to be back", is_back)
            .await;

        let recovery = killed_at.elapsed();
        self.await_health().await;
        (!held.is_empty()).then_some(recovery)
    }

    pub(super) fn kill_all(&self) {
        for (_, pod) in self.pods.iter() {
            pod.signal(Signal::KILL);
        }
    }

    fn keep_log(&self, slot: usize) {
        let pod = &self.pods[slot].1;
        std::fs::write(self.logs.join(format!("{}.log", pod.name)), pod.log()).unwrap();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        for slot in 0..self.pods.len() {
            self.keep_log(slot);
        }
    }
}

fn a_while(random: &mut fastrand::Rng) -> Duration {
    Duration::from_millis(random.u64(1000..9000))
}

fn switch(set: impl Fn(bool) + Send + 'static) -> Remedy {
    set(true);
    Box::new(move || set(false))
}

fn pause(process: &Process) -> Remedy {
    let paused = process.pause();
    Box::new(move || drop(paused))
}
