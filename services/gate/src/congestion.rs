//! Finding the rate of frames that a client's network carries.
//!
//! The kernel takes minutes of frames before a write blocks, and all of them would arrive stale. So
//! the gate asks it how old the oldest unacknowledged byte is.
//!
//! | State | Begins when | The gap between frames |
//! |---|---|---|
//! | Backlogged | That byte is older than the round trip explains | Is a second, so that the backlog drains |
//! | Flowing | That is no longer so | Is twice what it was before, and shrinks by a fifth each second |

use std::collections::VecDeque;

use cellmesh_proto::{Micros, SECOND};
use cellmesh_tcp_info::TcpProgress;

/// How often a socket is looked at while all that is written arrives at once.
const PROBE_PERIOD: Micros = SECOND / 6;
/// How long a byte may queue. A peer may itself delay its acknowledgement for 200 ms.
const QUEUEING_MAX: Micros = SECOND / 4;
const BACKLOGGED_GAP: Micros = SECOND;
/// The range of the gap just after a backlog.
const FIRST_GAP_MIN: Micros = SECOND / 10;
const FIRST_GAP_MAX: Micros = SECOND / 2;
const SHRINKING_PERIOD: Micros = SECOND;
/// A gap that has shrunk below this holds no frame back.
const GAP_MIN: Micros = SECOND / 100;
const MARKS_MAX: usize = 16;

#[derive(Default)]
pub(crate) struct Congestion {
    /// The probes whose bytes have not all arrived, the oldest first.
    marks: VecDeque<Mark>,
    probe_at: Micros,
    is_backlogged: bool,
    gap: Micros,
    shrink_at: Micros,
}

/// How many bytes had been written at a time.
struct Mark {
    at: Micros,
    written: u64,
}

impl Congestion {
    pub(crate) fn wants_probe(&self, now: Micros) -> bool {
        self.probe_at <= now
    }

    /// Such a socket must be probed although nothing is written to it.
    pub(crate) fn is_backlogged(&self) -> bool {
        self.is_backlogged
    }

    /// The least time between two frames.
    pub(crate) fn frame_gap(&self) -> Micros {
        if self.is_backlogged {
            BACKLOGGED_GAP
        } else {
            self.gap
        }
    }

    pub(crate) fn take_probe(&mut self, progress: TcpProgress, now: Micros) {
        self.marks
            .retain(|mark| mark.written > progress.acknowledged);
        let age = self
            .marks
            .front()
            .map_or(0, |mark| now.saturating_sub(mark.at));
        let round_trip = progress.round_trip.as_micros() as Micros;
        let is_backlogged = age > round_trip + QUEUEING_MAX;

        let is_queueing = age > round_trip;
        self.probe_at = if is_queueing { now } else { now + PROBE_PERIOD };
        if progress.written > progress.acknowledged && self.marks.len() < MARKS_MAX {
            self.marks.push_back(Mark {
                at: now,
                written: progress.written,
            });
        }

        if is_backlogged && !self.is_backlogged {
            self.gap = (2 * self.gap).clamp(FIRST_GAP_MIN, FIRST_GAP_MAX);
        }
        self.is_backlogged = is_backlogged;
        if is_backlogged {
            self.shrink_at = now + SHRINKING_PERIOD;
        } else if self.shrink_at <= now {
            self.shrink_at = now + SHRINKING_PERIOD;
            self.gap = if self.gap > GAP_MIN {
                self.gap * 4 / 5
            } else {
                0
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const TICK: Micros = 50_000;

    /// Sends frames of one byte for a minute, over a network that takes `transfer` for each. Returns
    /// how many went, and the longest time that one took.
    fn play(transfer: Micros, round_trip: Micros) -> (usize, Micros) {
        let mut congestion = Congestion::default();
        let mut arrivals: Vec<Micros> = Vec::new();
        let mut framed_at = 0;
        let mut longest = 0;
        for now in (1..=1200).map(|tick| tick * TICK) {
            if now >= framed_at + congestion.frame_gap() {
                framed_at = now;
                let arrival = arrivals.last().map_or(now, |last| now.max(*last)) + transfer;
                longest = longest.max(arrival - now);
                arrivals.push(arrival);
            }
            if congestion.wants_probe(now) {
                let progress = TcpProgress {
                    written: arrivals.len() as u64,
                    acknowledged: arrivals.partition_point(|at| at + round_trip <= now) as u64,
                    round_trip: Duration::from_micros(round_trip),
                };
                congestion.take_probe(progress, now);
            }
        }
        (arrivals.len(), longest)
    }

    #[test]
    fn a_fast_network_gets_every_frame_however_far_it_reaches() {
        for round_trip in [0, 80_000, 700_000] {
            assert_eq!(play(1000, round_trip), (1200, 1000));
        }
    }

    #[test]
    fn a_network_that_carries_half_is_kept_busy_with_fresh_frames() {
        let (frames, longest) = play(2 * TICK, 40_000);
        assert!(frames > 400 && longest < SECOND, "{frames}, {longest}");
    }
}
