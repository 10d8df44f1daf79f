//! A slow network, to try a game on.

use std::time::Duration;

/// How long messages take between a client and its gate. They keep their order, as on TCP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Latency {
    round_trip: Duration,
    jitter: Duration,
}

impl Latency {
    /// A round trip that takes `round_trip` on average, and up to `jitter` more or less.
    pub fn new(round_trip: Duration, jitter: Duration) -> Self {
        Self { round_trip, jitter }
    }

    /// The time for one message in one direction, given a random number from 0 to 1.
    pub fn one_way(self, random: f64) -> Duration {
        let longest = self.round_trip + self.jitter;
        longest.saturating_sub(self.jitter.mul_f64(2.0 * random)) / 2
    }
}
