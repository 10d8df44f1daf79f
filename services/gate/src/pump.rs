//! The tasks that read and write all open connections.
//!
//! A socket that is ready, or a session that has a message for its client, puts its connection in a
//! pump's queue. That costs far less than waking a task for each. And a gate that falls behind
//! finds several frames waiting for a client, and writes them with one system call. If its rounds
//! then still take long, it asks the cells for fewer frames.

use std::{convert::Infallible, sync::Arc};

use cellmesh_proto::{Micros, SECOND};
use tokio::task::{
    coop::{consume_budget, unconstrained},
    yield_now,
};

use crate::{Gate, connection::ReadyQueue};

/// How many connections are served before other tasks get a turn, which takes about a millisecond.
const CONNECTIONS_AT_ONCE: usize = 128;

/// The gap between frames changes by multiples of this, since each change costs a receipt for each client.
const GAP_STEP: Micros = 50_000;
/// The length of rounds is averaged over about this time.
const AVERAGING_TIME: Micros = 3 * SECOND / 2;
/// No round counts for longer than this, so that one stall of the machine counts for little.
const WEIGHT_MAX: Micros = AVERAGING_TIME / 8;

/// How long a pump's rounds take. Each round counts by the time that has passed, or the many short
/// ones between two frames would undo the gap that has made room for them.
#[derive(Default)]
struct RoundTime {
    average: Micros,
    noted_at: Micros,
}

impl RoundTime {
    fn note(&mut self, began_at: Micros, now: Micros) {
        let idle = (began_at - self.noted_at).min(AVERAGING_TIME);
        self.average -= self.average * idle / AVERAGING_TIME;

        let length = now - began_at;
        let weight = length.min(WEIGHT_MAX);
        self.average =
            (self.average * (AVERAGING_TIME - weight) + length * weight) / AVERAGING_TIME;
        self.noted_at = now;
    }

    /// A second frame in one round would only wait behind the first.
    fn frame_gap(&self) -> Micros {
        self.average / GAP_STEP * GAP_STEP
    }
}

/// A gate runs one pump for each of its threads.
pub(crate) async fn run(gate: Arc<Gate>, queue: Arc<ReadyQueue>) -> Infallible {
    let mut round = Vec::new();
    let mut round_time = RoundTime::default();
    loop {
        queue.take_all(&mut round).await;
        let began_at = gate.registry.now();
        let frame_gap = round_time.frame_gap();

        for connections in round.chunks(CONNECTIONS_AT_ONCE) {
            // These are more sockets than Tokio's budget for one task allows.
            unconstrained(async {
                let now = gate.registry.now();
                for connection in connections {
                    gate.pump(connection, frame_gap, now);
                }
            })
            .await;
            // A long round must not hold up the mail from and to the shards.
            if connections.len() == CONNECTIONS_AT_ONCE {
                yield_now().await;
            }
        }

        round_time.note(began_at, gate.registry.now());
        round.clear();
        consume_budget().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_rounds(round_time: &mut RoundTime, count: u32, length: Micros) {
        for _ in 0..count {
            let began_at = round_time.noted_at;
            round_time.note(began_at, began_at + length);
        }
    }

    #[test]
    fn the_gap_ignores_a_stall_outlasts_a_lull_and_ends_with_the_load() {
        let mut round_time = RoundTime::default();
        run_rounds(&mut round_time, 1, 250_000);
        assert_eq!(round_time.frame_gap(), 0);

        run_rounds(&mut round_time, 50, 210_000);
        assert_eq!(round_time.frame_gap(), 200_000);
        run_rounds(&mut round_time, 100, 1000);
        assert_eq!(round_time.frame_gap(), 150_000);

        run_rounds(&mut round_time, 4000, 1000);
        assert_eq!(round_time.frame_gap(), 0);
    }
}
