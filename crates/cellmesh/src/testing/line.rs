//! The network between a simulated client and its gate.

use std::collections::VecDeque;

use bytes::Bytes;
use cellmesh_proto::{Micros, client::Call};
use cellmesh_replica::Latency;

use crate::blueprint::micros;

/// Both directions keep their order, as on TCP.
pub(super) struct Line {
    latency: Latency,
    random: fastrand::Rng,
    /// Each message with the time of its arrival.
    to_gate: VecDeque<(Micros, Call)>,
    to_client: VecDeque<(Micros, Bytes)>,
}

impl Line {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            latency: Latency::default(),
            random: fastrand::Rng::with_seed(seed),
            to_gate: VecDeque::new(),
            to_client: VecDeque::new(),
        }
    }

    pub(super) fn set_latency(&mut self, latency: Latency) {
        self.latency = latency;
    }

    pub(super) fn has_latency(&self) -> bool {
        self.latency != Latency::default()
    }

    pub(super) fn carries_calls(&self) -> bool {
        !self.to_gate.is_empty()
    }

    /// Loses all that is on its way.
    pub(super) fn cut(&mut self) {
        self.to_gate.clear();
        self.to_client.clear();
    }

    pub(super) fn send_to_gate(&mut self, call: Call, now: Micros) {
        let arrives_at = self.arrival(now);
        self.to_gate.push_back((arrives_at, call));
    }

    pub(super) fn send_to_client(&mut self, message: Bytes, now: Micros) {
        let arrives_at = self.arrival(now);
        self.to_client.push_back((arrives_at, message));
    }

    pub(super) fn next_at_gate(&mut self, now: Micros) -> Option<Call> {
        Some(self.to_gate.pop_front_if(|(at, _)| *at <= now)?.1)
    }

    pub(super) fn next_at_client(&mut self, now: Micros) -> Option<Bytes> {
        Some(self.to_client.pop_front_if(|(at, _)| *at <= now)?.1)
    }

    fn arrival(&mut self, now: Micros) -> Micros {
        now + micros(self.latency.one_way(self.random.f64()))
    }
}
