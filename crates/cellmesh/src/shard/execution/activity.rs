//! What a shard is running, for a watchdog on another thread.

use std::sync::{
    Arc,
    atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use cellmesh_proto::{machine::Activity, shard::Id};

use crate::blueprint::Blueprint;

/// A probe for each function, since systems may run at once, and a last one for the visibility rule.
pub(super) struct Probes {
    blueprint: Arc<Blueprint>,
    probes: Vec<Arc<Probe>>,
}

/// The entity that one function runs for. The watchdog reads its fields one by one, which is
/// right when it matters: when the function hangs, and nothing changes them.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Probe {
    /// The entity's kind plus one, or zero while the function does not run.
    kind: AtomicUsize,
    id_high: AtomicU64,
    id_low: AtomicU64,
}

impl Probes {
    pub(super) fn new(blueprint: &Arc<Blueprint>) -> Arc<Self> {
        let probes = (0..=blueprint.functions.len())
            .map(|_| Arc::default())
            .collect();
        Arc::new(Self {
            blueprint: Arc::clone(blueprint),
            probes,
        })
    }

    pub(super) fn of(&self, function: usize) -> &Arc<Probe> {
        &self.probes[function]
    }

    pub(super) fn of_visibility_rule(&self) -> &Probe {
        self.of(self.blueprint.functions.len())
    }
}

impl Probe {
    pub(crate) fn during<T>(&self, kind: usize, id: Id, run: impl FnOnce() -> T) -> T {
        self.set_entity(id);
        self.kind.store(kind + 1, Relaxed);
        let result = run();
        self.kind.store(0, Relaxed);
        result
    }

    pub(crate) fn entity(&self) -> Id {
        Id {
            high: self.id_high.load(Relaxed),
            low: self.id_low.load(Relaxed),
        }
    }

    #[inline]
    pub(crate) fn set_entity(&self, id: Id) {
        self.id_high.store(id.high, Relaxed);
        self.id_low.store(id.low, Relaxed);
    }
}

impl Activity for Probes {
    fn running(&self) -> Option<String> {
        let mut running = Vec::new();
        for (function, probe) in self.probes.iter().enumerate() {
            let Some(kind) = probe.kind.load(Relaxed).checked_sub(1) else {
                continue;
            };
            let kind = self.blueprint.kinds[kind].name;
            let id = probe.entity();
            let name = self
                .blueprint
                .functions
                .get(function)
                .map_or("the visibility rule", |function| function.name);
            running.push(format!("`{name}` for {kind} {id}"));
        }
        (!running.is_empty()).then(|| running.join(" and "))
    }
}
