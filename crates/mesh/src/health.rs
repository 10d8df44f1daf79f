//! What a node's probes report. Ready means useful; liveness fails only where a restart would help.

use std::{collections::BTreeMap, sync::Mutex};

use cellmesh_proto::mesh::Service;
use prometheus_client::metrics::{family::Family, gauge::Gauge};
use tokio::sync::watch;

use crate::{
    lock,
    sockets::{Evictions, Sockets},
    telemetry::Metrics,
};

/// A node's readiness and liveness. Each change is logged.
pub struct Health {
    service: Service,
    state: watch::Sender<Readiness>,
    stuck: Mutex<Option<String>>,
    ready: Gauge,
    stores: Stores,
    evictions: Evictions,
}

/// A gauge for each store that says whether the store accepts this node's writes.
pub(crate) type Stores = Family<[(&'static str, &'static str); 1], Gauge>;

pub(crate) struct Readiness {
    /// An error while the node starts or drains.
    phase: Result<(), String>,
    /// Why the node cannot do its job, keyed by the dependency that it lacks.
    faults: BTreeMap<&'static str, String>,
}

impl Readiness {
    pub(crate) fn verdict(&self) -> Result<(), String> {
        self.phase.clone()?;
        match self.faults.values().next() {
            Some(fault) => Err(fault.clone()),
            None => Ok(()),
        }
    }
}

impl Health {
    pub(crate) fn new(service: Service, metrics: &Metrics) -> Self {
        Self {
            service,
            state: watch::Sender::new(Readiness {
                phase: Err("starting".to_owned()),
                faults: BTreeMap::new(),
            }),
            stuck: Mutex::default(),
            ready: metrics.add("ready", "Whether /readyz succeeds", Gauge::default()),
            stores: metrics.add(
                "store_up",
                "Whether this pod can write to a store",
                Family::<_, Gauge>::default(),
            ),
            evictions: metrics.add(
                "sockets_evicted",
                "Idle sockets that were closed to make room",
                Family::default(),
            ),
        }
    }

    pub(crate) fn set_phase(&self, phase: Result<(), String>) {
        self.change(|state| state.phase = phase);
    }

    /// Reports that a dependency is unavailable and why, or with `None` that it is back.
    pub fn set_fault(&self, need: &'static str, fault: Option<String>) {
        self.change(|state| {
            match fault {
                Some(fault) => state.faults.insert(need, fault),
                None => state.faults.remove(need),
            };
        });
    }

    fn change(&self, change: impl FnOnce(&mut Readiness)) {
        self.state.send_if_modified(|state| {
            let before = state.verdict();
            change(state);
            let after = state.verdict();
            if after == before {
                return false;
            }
            self.ready.set(after.is_ok().into());
            let service = self.service.name();
            match after {
                Ok(()) => tracing::info!(service, "ready"),
                Err(fault) if state.phase.is_ok() => tracing::warn!(service, "not ready: {fault}"),
                Err(phase) => tracing::info!(service, "{phase}"),
            }
            true
        });
    }

    pub(crate) fn readiness(&self) -> Result<(), String> {
        self.state.borrow().verdict()
    }

    pub(crate) fn watch(&self) -> watch::Receiver<Readiness> {
        self.state.subscribe()
    }

    pub(crate) fn stores(&self) -> Stores {
        self.stores.clone()
    }

    /// The gauge that says whether a store takes this node's writes.
    pub fn store_up(&self, store: &'static str) -> Gauge {
        self.stores.get_or_create(&[("store", store)]).clone()
    }

    /// Limits a port to `capacity` sockets, and counts its evictions in a metric.
    pub fn sockets(&self, port: &'static str, capacity: usize) -> Sockets {
        Sockets::new(
            capacity,
            self.evictions.get_or_create(&[("port", port)]).clone(),
        )
    }

    /// Reports what is stuck so badly that only a restart helps, which fails the liveness probe.
    /// `None` clears the report.
    pub fn set_stuck(&self, what: Option<String>) {
        let before = std::mem::replace(&mut *lock(&self.stuck), what.clone());
        if let Some(what) = what.filter(|what| Some(what) != before.as_ref()) {
            tracing::error!("{what}");
        }
    }

    /// What is stuck, if anything is.
    pub fn stuck(&self) -> Option<String> {
        lock(&self.stuck).clone()
    }
}
