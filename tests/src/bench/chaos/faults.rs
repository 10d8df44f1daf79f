//! The faults of the chaos run, and their order.

use cellmesh_proto::mesh::Service::{self, Base, GameCell, Gate, Pathfinding, Persistence};
use cellmesh_tests::Greed;

#[derive(Clone, Copy, Debug)]
pub(super) enum Store {
    Etcd,
    Redis,
    Postgres,
}

const STORES: [Store; 3] = [Store::Etcd, Store::Redis, Store::Postgres];
const SERVICES: [Service; 5] = [Gate, Base, GameCell, Persistence, Pathfinding];

/// Something that happens once.
#[derive(Clone, Copy, Debug)]
pub(super) enum Incident {
    Kill(Service),
    /// All of the store's servers are down for a while.
    Restart(Store),
    /// The store's leader or primary crashes, and another takes over.
    FailOver(Store),
    WipeRedis,
    /// One pod each of gate, base, game-cell and persistence vanishes silently, and is replaced
    /// later.
    LoseNode,
    /// A gate cannot reach one game-cell pod, until the gate has reported that and passed its
    /// clients on.
    StrandGate,
    /// A firewall resets all connections between the two game-cell pods, as if each had died. Neither
    /// may take the other for dead.
    RejectPeers,
    Greedy(Greed),
}

/// Something that holds for a while.
#[derive(Clone, Copy, Debug)]
pub(super) enum Condition {
    Stop(Service),
    /// The store's leader or primary is paused.
    Hang(Store),
    /// The pod is cut off from everything.
    Isolate(Service),
    /// The pod is cut off from etcd, Redis, PostgreSQL and the bots.
    CutFromStores(Service),
    /// Packets from the pod to one store vanish.
    BlackHole(Service, Store),
    Cut(Service, Service),
    /// Packets from the second pod to the first vanish, and packets the other way arrive.
    CutOneWay(Service, Service),
    /// The pod's clock is ahead by so many seconds.
    StepClock(Service, i64),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Fault {
    pub(super) condition: Option<Condition>,
    /// If there is also a condition, the incident happens while the condition holds.
    pub(super) incident: Option<Incident>,
}

/// Deals `count` faults whose description contains `only`. They come in shuffled rounds that have
/// every sort of fault. Each round begins with the kills of a base pod and a game-cell pod, whose
/// recovery is measured.
pub(super) fn deal(count: usize, only: &str, random: &mut fastrand::Rng) -> Vec<Fault> {
    // At most `count` rounds, so that this ends even if no fault matches.
    let faults = std::iter::repeat_with(|| round(random))
        .take(count)
        .flatten();
    faults
        .filter(|fault| fault.to_string().contains(only))
        .take(count)
        .collect()
}

fn round(random: &mut fastrand::Rng) -> Vec<Fault> {
    const OVERLAPS: usize = 6;
    const DAY: i64 = 24 * 3600;
    let mut any = |services: &[Service]| services[random.usize(..services.len())];

    let mut conditions = Vec::from(SERVICES.map(Condition::Stop));
    conditions.extend(STORES.map(Condition::Hang));
    conditions.extend([
        Condition::Isolate(any(&[Base, GameCell])),
        Condition::Isolate(any(&[Gate, Persistence])),
        Condition::CutFromStores(any(&[Base, GameCell, Persistence])),
        Condition::BlackHole(any(&[Gate, Base, GameCell, Persistence]), Store::Etcd),
        Condition::BlackHole(Persistence, Store::Redis),
        Condition::BlackHole(Persistence, Store::Postgres),
        Condition::Cut(any(&[Base, GameCell]), any(&[Gate, Persistence, Base])),
        Condition::CutOneWay(any(&[Base, GameCell]), any(&[Gate, Persistence])),
        Condition::CutOneWay(any(&[Gate, Persistence]), any(&[Base, GameCell])),
        Condition::StepClock(any(&[Base, GameCell]), DAY),
        Condition::StepClock(any(&[Gate, Persistence]), -DAY),
    ]);

    let mut incidents =
        Vec::from([Base, GameCell, Gate, Persistence, Pathfinding].map(Incident::Kill));
    incidents.extend(STORES.map(Incident::Restart));
    incidents.extend(STORES.map(Incident::FailOver));
    incidents.push(Incident::WipeRedis);
    random.shuffle(&mut conditions);
    let overlapping = Vec::from_iter(conditions.iter().take(OVERLAPS).map(|condition| Fault {
        condition: Some(*condition),
        incident: random.choice(incidents.iter().copied()),
    }));
    incidents.extend([
        Incident::LoseNode,
        Incident::StrandGate,
        Incident::RejectPeers,
    ]);
    incidents.extend(Greed::ALL.map(Incident::Greedy));

    let mut faults = Vec::from_iter(incidents.into_iter().map(|it| Fault {
        condition: None,
        incident: Some(it),
    }));
    faults.extend(conditions.into_iter().map(|it| Fault {
        condition: Some(it),
        incident: None,
    }));
    faults.extend(overlapping);
    random.shuffle(&mut faults[2..]);
    faults
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [
            self.incident.map(|it| format!("{it:?}")),
            self.condition.map(|it| format!("{it:?}")),
        ];
        f.write_str(&Vec::from_iter(parts.into_iter().flatten()).join(" during "))
    }
}
