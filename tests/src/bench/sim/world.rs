//! One seed: the pods, the players and the clock.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Mutex},
    time::Duration,
};

use cellmesh_mesh::lock;
use cellmesh_proto::{
    MemberId,
    mesh::{Member, Service},
    persistence::{Depth, SaveRequest},
};
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::{
    Args,
    faults::Weather,
    pod::{Clockwork, Millis, Pod, QUANTUM},
    referee::{self, Referee},
    sockets::Sockets,
    store::{Database, Stores},
    wire::{Call, Port, Stored, Wire},
};
use crate::{
    bazaar::{self, Habits, Ledger, Trader},
    marks::{self, Mark},
};

const SERVICES: [Service; 4] = [
    Service::Persistence,
    Service::Base,
    Service::GameCell,
    Service::Gate,
];
const REPLICAS: usize = 2;
const PLAYERS: u64 = 8;
const HABITS: Habits = Habits {
    acts: 0.06,
    counts: 0.2,
    logs_out: 0.003,
    commit_period: Duration::from_secs(5),
};
const LEASE: Millis = 5000;
const SWEEP_PERIOD: Millis = 1000;
const CALM_UNTIL: Millis = 3000;
const FAULTS_UNTIL: Millis = 35_000;
/// The time by which everything must have settled.
const DEADLINE: Millis = 200_000;

#[derive(Default)]
pub(super) struct Outcome {
    /// Each problem begins with the name of its checker.
    pub(super) problems: Vec<String>,
    pub(super) marks: BTreeMap<Mark, u64>,
    /// A hash of everything that went over the wire, and when. Two runs of one seed must agree.
    pub(super) digest: u64,
    pub(super) faults: u64,
    pub(super) recoveries: u64,
    pub(super) trades: u64,
    pub(super) calls: u64,
    pub(super) splits: u64,
    pub(super) merges: u64,
    pub(super) handoffs: u64,
    pub(super) huts_raised: u64,
}

pub(super) struct World<'a> {
    pub(super) stores: &'a Stores,
    pub(super) now: Millis,
    pub(super) random: fastrand::Rng,
    pub(super) pods: BTreeMap<MemberId, Pod>,
    pub(super) wire: Wire,
    pub(super) sockets: Sockets,
    pub(super) weather: Weather,
    pub(super) referee: Referee,
    database: Database,
    /// The simulated etcd: the members in the order of joining, each with the end of its lease.
    etcd: Vec<(Member, Millis)>,
    players: Clockwork,
    started_pods: u64,
    digest: DefaultHasher,
    without_fencing: bool,
}

pub(super) fn simulate(stores: &Stores, seed: u64, args: &Args) -> Outcome {
    marks::take();
    let random = fastrand::Rng::with_seed(seed);
    let database = stores.open();
    let players = Clockwork::new(0);
    let without_fencing = args.without_fencing;
    let mut world = World {
        stores,
        now: 0,
        random,
        pods: Default::default(),
        wire: Default::default(),
        sockets: Default::default(),
        weather: Default::default(),
        referee: Default::default(),
        database,
        etcd: Default::default(),
        players,
        started_pods: 0,
        digest: Default::default(),
        without_fencing,
    };

    let ledger = Arc::<Mutex<Ledger>>::default();
    let stop = CancellationToken::new();
    let play = |number| {
        Trader::new(number, seed, HABITS, &ledger).run(world.sockets.address(), stop.clone())
    };
    let players =
        Vec::from_iter((0..PLAYERS).map(|number| world.players.runtime.spawn(play(number))));

    let mut faults = 0;
    world.run(CALM_UNTIL);
    while world.now < FAULTS_UNTIL {
        let fault = world.choose_fault(seed.is_multiple_of(4));
        let gap = world.random.u64(..5000);
        faults += u64::from(world.inject(fault).is_some());
        if args.verbose {
            eprintln!("{:6} ms: {fault:?}", world.now);
        }
        world.run(gap);
    }

    world.weather.ambush = None;
    stop.cancel();
    let is_settled = |world: &mut World| {
        players.iter().all(|player| player.is_finished())
            && stores
                .runtime
                .block_on(bazaar::calls_under_way(&mut world.database.sql))
                == 0
    };
    while world.now < DEADLINE && !is_settled(&mut world) {
        world.run(500);
    }
    if !is_settled(&mut world) {
        world.referee.problems.push("it has not settled".to_owned());
    }
    players
        .into_iter()
        .filter_map(FutureExt::now_or_never)
        .for_each(Result::unwrap);
    world.judge(&lock(&ledger), faults)
}

impl World<'_> {
    fn judge(mut self, ledger: &Ledger, faults: u64) -> Outcome {
        let audit = self
            .stores
            .runtime
            .block_on(bazaar::audit(&mut self.database.sql, ledger));
        let Referee {
            mut problems,
            recoveries,
            ..
        } = std::mem::take(&mut self.referee);
        problems.extend(audit.problems);

        let Ledger {
            calls_lost,
            calls_repeated,
            ..
        } = *ledger;
        if recoveries == 0 && calls_lost + calls_repeated + ledger.rollbacks.len() as u64 > 0 {
            problems.push(format!(
                "order: with no crash, {calls_lost} calls are lost and {calls_repeated} repeated, or a part went back"
            ));
        }

        // A crash may undo a login that has only just happened.
        let is_excused = |reason: &&String| {
            recoveries > 0 && (reason.ends_with("(expired)") || reason.ends_with("(replaced)"))
        };
        problems.extend(
            ledger
                .sessions_lost
                .iter()
                .filter(|it| !is_excused(it))
                .map(|reason| format!("session: {reason}")),
        );

        for _ in 0..ledger.resumes {
            marks::mark(Mark::ClientResumes);
        }
        let digest = self.digest.finish();
        let trades = audit.trades_acknowledged;
        let calls = ledger.calls_answered;
        let bazaar::Audit {
            splits,
            merges,
            handoffs,
            huts_raised,
            ..
        } = audit;

        // The database's connections must close on the runtime that opened them.
        let _real = self.stores.runtime.enter();
        drop(self.database);
        Outcome {
            problems,
            marks: marks::take(),
            digest,
            faults,
            recoveries,
            trades,
            calls,
            splits,
            merges,
            handoffs,
            huts_raised,
        }
    }

    fn run(&mut self, time: Millis) {
        for _ in 0..time.div_ceil(QUANTUM) {
            self.keep_replicas();
            self.now += QUANTUM;
            self.keep_etcd();
            self.wire.trouble = if self.now < self.weather.bad_network {
                0.1
            } else {
                0.0
            };
            self.run_pods();
            self.players.run_until(self.now);
            let is_open = |pod: &&Pod| pod.service == Service::Gate && pod.node.readiness().is_ok();
            self.sockets.carry(
                &Vec::from_iter(self.pods.values().filter(is_open)),
                &mut self.random,
            );
            self.carry_calls();

            // Sweep tombstones with no grace period, so that only the hand-off bookkeeping keeps
            // destroyed entities from coming back.
            if self.now.is_multiple_of(SWEEP_PERIOD) {
                self.stores
                    .runtime
                    .block_on(
                        self.database
                            .store
                            .sweep_tombstones(i64::MAX.cast_unsigned()),
                    )
                    .unwrap();
            }
        }
    }

    /// Does the job of Kubernetes: removes pods that are killed or have exited, and replaces them
    /// after a random delay.
    fn keep_replicas(&mut self) {
        for (_, id) in self
            .weather
            .doomed
            .extract_if(.., |(at, _)| *at <= self.now)
        {
            self.pods.remove(&id);
        }

        for (_, mut pod) in
            Vec::from_iter(self.pods.extract_if(.., |_, pod| pod.main.is_finished()))
        {
            self.etcd.retain(|(member, _)| member.id != pod.port.id.0);
            // Ignore the result: a drain that an SQL outage outlasts ends with an error, and its
            // shards are then recovered.
            let _ = (&mut pod.main).now_or_never().unwrap().unwrap();
        }

        for service in SERVICES {
            let is_staying = |pod: &&Pod| {
                pod.service == service
                    && !pod
                        .announced
                        .borrow()
                        .as_ref()
                        .is_some_and(|it| it.draining)
            };
            if self.pods.values().filter(is_staying).count() < REPLICAS
                && (self.now < 100 || self.random.u8(..100) == 0)
            {
                self.started_pods += 1;
                let id = MemberId(self.started_pods);
                let skew = self.random.u64(..300);
                self.pods
                    .insert(id, Pod::start(service, Port::new(id), self.now, skew));
            }
        }
    }

    fn keep_etcd(&mut self) {
        let now = self.now;
        if now < self.weather.no_etcd {
            for (_, lease) in self.etcd.iter_mut() {
                *lease = now + LEASE;
            }
            return;
        }

        let connected = || {
            self.pods
                .values()
                .filter(|pod| now >= pod.paused_until.max(pod.cut_from_etcd_until))
        };
        for pod in connected() {
            match (
                self.etcd
                    .iter_mut()
                    .find(|(member, _)| member.id == pod.port.id.0),
                &*pod.announced.borrow(),
            ) {
                (Some((known, lease)), Some(member)) if known == member => *lease = now + LEASE,
                (Some(entry), Some(member)) => *entry = (member.clone(), now + LEASE),
                (None, Some(member)) => self.etcd.push((member.clone(), now + LEASE)),
                (_, None) => {}
            }
        }

        self.etcd.retain(|(_, lease)| now < *lease);
        let members = || self.etcd.iter().map(|(member, _)| member);
        for pod in connected().filter(|pod| !members().eq(pod.members.borrow().iter())) {
            pod.members.send_replace(members().cloned().collect());
        }
    }

    fn run_pods(&mut self) {
        let now = self.now;
        for pod in self.pods.values_mut().filter(|pod| now >= pod.paused_until) {
            pod.clockwork.run_until(now);
        }

        for pod in self.pods.values().filter(|pod| now >= pod.paused_until) {
            for call in
                self.wire
                    .collect(pod, |id| self.pods.contains_key(&id), now, &mut self.random)
            {
                (now, call.from, call.to, &call.body).hash(&mut self.digest);
                self.weather
                    .watch(call, &self.referee, now, &mut self.random);
            }
        }
    }

    fn carry_calls(&mut self) {
        let mut luck = self.random.fork();
        self.wire
            .carry(&self.pods, self.now, &mut self.random, |call| {
                if self.now < self.weather.no_sql && needs_sql(call) {
                    return Stored::Failed;
                } else if self.now < self.weather.hanging_sql && needs_sql(call) {
                    return Stored::Hangs;
                } else if self.without_fencing && call.method() == "Save" {
                    call.body = self.referee.unfenced(call);
                }

                let answer = self
                    .stores
                    .runtime
                    .block_on(call.serve(self.database.service.clone()));
                let is_heard = self.now >= self.weather.lost_answers || luck.bool();
                self.referee.observe(call, &answer, is_heard);
                if is_heard {
                    Stored::Answered(answer)
                } else {
                    Stored::Failed
                }
            });
    }
}

fn needs_sql(call: &Call) -> bool {
    match call.method() {
        "Save" => referee::chunked::<SaveRequest>(&call.body).depth() != Depth::Checkpoint,
        method => method != "ListAddressBans",
    }
}
