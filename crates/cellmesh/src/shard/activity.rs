//! What a shard is running, for a watchdog on another thread.

use std::sync::{
    Arc,
    atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use cellmesh_proto::{machine::Activity, shard::Id};

use crate::blueprint::Blueprint;

/// A lane for each function, since systems may run at once, and a last one for the visibility rule.
pub(super) struct Lanes {
    blueprint: Arc<Blueprint>,
    lanes: Vec<Lane>,
}

/// Its parts are read one by one, which is right whenever it matters: when nothing changes them any more.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Lane {
    /// The entity's kind plus one, or zero while nothing runs.
    kind: AtomicUsize,
    id: [AtomicU64; 2],
}

impl Lanes {
    pub(super) fn new(blueprint: &Arc<Blueprint>) -> Arc<Self> {
        let lanes = (0..=blueprint.functions.len())
            .map(|_| Lane::default())
            .collect();
        Arc::new(Self {
            blueprint: Arc::clone(blueprint),
            lanes,
        })
    }

    pub(super) fn of(&self, function: usize) -> &Lane {
        &self.lanes[function]
    }

    pub(super) fn of_visibility(&self) -> &Lane {
        self.of(self.blueprint.functions.len())
    }
}

impl Lane {
    pub(super) fn during<T>(&self, kind: usize, id: Id, run: impl FnOnce() -> T) -> T {
        self.id[0].store(id.high, Relaxed);
        self.id[1].store(id.low, Relaxed);
        self.kind.store(kind + 1, Relaxed);
        let result = run();
        self.kind.store(0, Relaxed);
        result
    }
}

impl Activity for Lanes {
    fn running(&self) -> Option<String> {
        let running = self
            .lanes
            .iter()
            .enumerate()
            .filter_map(|(function, lane)| {
                let kind = self.blueprint.kinds[lane.kind.load(Relaxed).checked_sub(1)?].name;
                let id = Id {
                    high: lane.id[0].load(Relaxed),
                    low: lane.id[1].load(Relaxed),
                };
                let name = self
                    .blueprint
                    .functions
                    .get(function)
                    .map_or("the visibility rule", |function| function.name);
                Some(format!("`{name}` for {kind} {id}"))
            });
        running.reduce(|all, next| format!("{all} and {next}"))
    }
}
