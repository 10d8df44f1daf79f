//! Keeping a client's calls within the gate's rate, beyond which the gate ends the session.
//!
//! This mirrors the gate's token bucket, except that a call is charged only once it is confirmed,
//! and reserves a token until then. The gate has always charged the call earlier, so no network
//! delay can leave the gate's bucket emptier than this one.

use std::time::Duration;

use cellmesh_proto::{CALLS_BURST, CALLS_PER_SECOND};
use tokio::time::Instant;

/// The hello and the pings need the rest of the gate's burst.
const BURST: u32 = CALLS_BURST - 100;
/// The rate that is left for calls when the gate takes no more than the pings.
const RATE_MIN: f64 = 0.1;

pub(crate) struct Pace {
    gap: Duration,
    /// When the confirmed calls would all have been sent, at the allowed rate. The bucket is full
    /// from then on.
    paid_until: Instant,
}

impl Pace {
    /// A bucket for a new connection, with the rate in its `Welcome`. One message a second is
    /// reserved for pings.
    pub(crate) fn new(messages_per_second: u32, now: Instant) -> Self {
        let messages_per_second = if messages_per_second == 0 {
            CALLS_PER_SECOND
        } else {
            messages_per_second
        };
        let calls_per_second = f64::from(messages_per_second - 1).max(RATE_MIN);
        Self {
            gap: Duration::from_secs_f64(1.0 / calls_per_second),
            paid_until: now,
        }
    }

    pub(crate) fn charge(&mut self, confirmed: usize, now: Instant) {
        self.paid_until = self.paid_until.max(now) + self.gap * confirmed as u32;
    }

    /// Whether one more call may go.
    pub(crate) fn has_room(&self, unconfirmed: usize, now: Instant) -> bool {
        self.paid_until.max(now) + self.gap * (unconfirmed as u32 + 1) <= now + self.gap * BURST
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_that_the_network_holds_up_earns_no_second_burst() {
        let start = Instant::now();
        let mut pace = Pace::new(0, start);
        assert!(pace.has_room(1899, start) && !pace.has_room(1900, start));

        let confirmed_at = start + Duration::from_secs(7);
        pace.charge(1000, confirmed_at);
        assert!(pace.has_room(899, confirmed_at) && !pace.has_room(900, confirmed_at));
        assert!(pace.has_room(1097, confirmed_at + Duration::from_secs(1)));
    }
}
