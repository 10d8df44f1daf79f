//! The cluster, and what is done to it.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use cellmesh_client::GateAddress;
use cellmesh_mesh::View;
use cellmesh_proto::{
    ShardId,
    mesh::Service::{self, Base, GameCell, Gate, Pathfinding, Persistence},
};
use cellmesh_tests::{Cluster, Pod, Signal};
use tokio::{
    net::TcpStream,
    time::{self, Instant},
};

use super::hosts::{self, BRIDGE, Host};
use crate::bazaar::SPACES;

const SERVICES: [Service; 9] = [Gate, Gate, Base, Base, GameCell, GameCell, Persistence, Persistence, Pathfinding];
const BASE_SHARDS: usize = 32;
const GATE_PORT: u16 = 7701;

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    Kill(Service),
    Stop(Service),
    /// From everything.
    Isolate(Service),
    /// From etcd, Redis, PostgreSQL and the bots.
    CutFromStores(Service),
    Cut(Service, Service),
    RestartEtcd,
    RestartRedis,
    RestartPostgres,
    WipeRedis,
}

/// Rounds of each fault once, in an order by chance. Each begins with the two whose recovery is measured.
pub(super) fn deal(count: usize, random: &mut fastrand::Rng) -> Vec<Fault> {
    use Fault::*;
    let round = std::iter::repeat_with(|| {
        let mut faults = vec![Kill(Base), Kill(GameCell), Kill(Gate), Kill(Persistence), Kill(Pathfinding)];
        faults.extend([Gate, Base, GameCell, Persistence, Pathfinding].map(Stop));
        faults.extend([RestartEtcd, RestartRedis, RestartPostgres, WipeRedis]);
        faults.push(Isolate([Base, GameCell][random.usize(..2)]));
        faults.push(Isolate([Gate, Persistence][random.usize(..2)]));
        faults.push(CutFromStores([Base, GameCell, Persistence][random.usize(..3)]));
        faults.push(Cut([Base, GameCell][random.usize(..2)], [Gate, Persistence, Base][random.usize(..3)]));
        random.shuffle(&mut faults[2..]);
        faults
    });
    round.flatten().take(count).collect()
}

pub(super) struct Site {
    pods: Vec<(Host, Pod)>,
    pub(super) cluster: Cluster,
    logs: PathBuf,
}

impl Site {
    pub(super) async fn start(logs: PathBuf) -> Self {
        hosts::make_bridge();
        let mut cluster = Cluster::start_on(BRIDGE, std::env::current_exe().unwrap(), "bazaar").await;
        cluster
            .env
            .extend([("CELLMESH_BASE_SHARDS", BASE_SHARDS.to_string()), ("CELLMESH_TCP_PORT", GATE_PORT.to_string())]);
        cluster.env.extend([("CELLMESH_SPLIT_ABOVE", "0".to_owned()), ("CELLMESH_CELLS_PER_POD", "2".to_owned())]);
        let mut site = Self { pods: Vec::new(), cluster, logs };
        for slot in 0..SERVICES.len() {
            let host = Host::make(slot);
            site.pods.push((host, site.spawn(slot, host)));
        }
        site.await_health().await;
        site
    }

    /// As a load balancer with no health checks would, it gives each connection to the next gate.
    pub(super) fn gates(&self) -> GateAddress {
        static TURN: AtomicUsize = AtomicUsize::new(0);
        let gates = [0, 1].map(|slot| (self.pods[slot].0.address(), GATE_PORT));
        GateAddress::dialled("the gates", move || {
            TcpStream::connect(gates[TURN.fetch_add(1, Ordering::Relaxed) % 2].clone())
        })
    }

    fn spawn(&self, slot: usize, host: Host) -> Pod {
        let env = [&self.cluster.env[..], &[("CELLMESH_BIND", host.address())]].concat();
        Pod::spawn(host.command(), SERVICES[slot], &env)
    }

    /// Waits until each pod is a member again, and each shard runs on one of them.
    async fn await_health(&self) {
        let is_ours = |name: &str| self.pods.iter().any(|(_, pod)| pod.name == name);
        let is_whole = |view: &View| {
            let permanent =
                view.holdings().filter(|(owner, it)| is_ours(&owner.name) && !ShardId(it.shard).is_instance());
            let are_members =
                self.pods.iter().zip(SERVICES).all(|((_, pod), service)| pod.member(view, service).is_some());
            view.outage().is_none() && are_members && permanent.count() == BASE_SHARDS + SPACES.len()
        };
        self.cluster.observer.until("a whole cluster", is_whole).await;
    }

    /// Returns when it is over. For the kill of a base or game-cell pod, it says how long its shards took to run again.
    pub(super) async fn suffer(&mut self, fault: Fault, random: &mut fastrand::Rng) -> Option<Duration> {
        let (a_while, view) =
            (time::sleep(Duration::from_millis(random.u64(1000..9000))), self.cluster.observer.node.view());
        let mut pick = |service: Service| {
            let slots = (0..SERVICES.len()).filter(|slot| SERVICES[*slot] == service);
            slots.max_by_key(|slot| (self.pods[*slot].1.shards(&view).min(1), random.u32(..))).unwrap()
        };
        match fault {
            Fault::Kill(service) => {
                let slot = pick(service);
                return self.kill(slot).await;
            }
            Fault::Stop(service) => {
                let pod = &self.pods[pick(service)].1;
                pod.signal(Signal::STOP);
                a_while.await;
                pod.signal(Signal::CONT);
            }
            Fault::Isolate(service) => {
                let host = self.pods[pick(service)].0;
                during(a_while, |is_on| host.set_isolated(is_on)).await;
            }
            Fault::CutFromStores(service) => {
                let host = self.pods[pick(service)].0;
                during(a_while, |is_on| host.set_cut_from(BRIDGE, is_on)).await;
            }
            Fault::Cut(one, other) => {
                let [one, other] = [one, other].map(|service| self.pods[pick(service)].0);
                during(a_while, |is_on| one.set_cut_from(&other.address(), is_on)).await;
            }
            Fault::RestartEtcd => self.cluster.etcd.process.restart_after(a_while).await,
            Fault::RestartRedis => self.cluster.redis.process.restart_after(a_while).await,
            Fault::RestartPostgres => self.cluster.postgres.process.restart_after(a_while).await,
            Fault::WipeRedis => self.cluster.redis.wipe(),
        }
        self.await_health().await;
        None
    }

    async fn kill(&mut self, slot: usize) -> Option<Duration> {
        let (view, (host, victim)) = (self.cluster.observer.node.view(), &mut self.pods[slot]);
        let held = Vec::from_iter(view.holdings().filter(|(owner, _)| owner.name == victim.name).map(|(_, it)| it));
        let (host, killed_at) = (*host, Instant::now());
        victim.signal(Signal::KILL);
        victim.exited().await;
        self.keep_log(slot);
        self.pods[slot].1 = self.spawn(slot, host);
        // An instance may have closed at the last moment, or close as soon as it is back.
        let is_back = |view: &View| {
            let mut permanent = held.iter().filter(|it| !ShardId(it.shard).is_instance());
            permanent.all(|it| view.route(ShardId(it.shard)).is_some_and(|(epoch, _)| epoch > it.epoch))
        };
        self.cluster.observer.until("the shards to be back", is_back).await;
        let recovery = killed_at.elapsed();
        self.await_health().await;
        (!held.is_empty()).then_some(recovery)
    }

    pub(super) fn kill_all(&self) {
        self.pods.iter().for_each(|(_, pod)| pod.signal(Signal::KILL));
    }

    fn keep_log(&self, slot: usize) {
        let pod = &self.pods[slot].1;
        std::fs::write(self.logs.join(format!("{}.log", pod.name)), pod.log()).unwrap();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        (0..self.pods.len()).for_each(|slot| self.keep_log(slot));
    }
}

async fn during(a_while: impl Future, set: impl Fn(bool)) {
    set(true);
    a_while.await;
    set(false);
}
