//! A client of the bazaar that makes as much work as the gate's limits allow.

use std::time::Duration;

use cellmesh_client::{Client, Error, Event, Value, named};
use tokio::time::{self, Instant};

/// Just within the default limit of 200 messages a second, with the pings.
const CALL_PERIOD: Duration = Duration::from_micros(1_000_000 / 190);
const PADDING_BYTES: usize = 60_000;
/// The SDK's limits on unconfirmed calls, less a margin.
const UNCONFIRMED_MAX: usize = 900;
const UNCONFIRMED_BYTES_MAX: usize = 700_000;

/// What a greedy client floods the server with.
#[derive(Clone, Copy, Debug)]
pub enum Greed {
    Commits,
    DurableCalls,
    Claims,
    Queries,
    LargeArguments,
}

impl Greed {
    pub const ALL: [Self; 5] = [
        Self::Commits,
        Self::DurableCalls,
        Self::Claims,
        Self::Queries,
        Self::LargeArguments,
    ];

    fn call(self) -> (&'static str, Value) {
        match self {
            Self::Commits => ("Commit", named([])),
            Self::DurableCalls => ("Donate", named([("gold", 0.into())])),
            Self::Claims => ("Pledge", named([("gold", 0.into())])),
            Self::Queries => ("Gossip", named([])),
            Self::LargeArguments => (
                "Hoard",
                named([("padding", "x".repeat(PADDING_BYTES).into())]),
            ),
        }
    }

    /// Makes calls for `time`. Returns how many were answered, and how many of those were refused
    /// as `overloaded`.
    pub async fn indulge(self, client: &mut Client, time: Duration) -> Result<(u64, u64), Error> {
        let (name, args) = self.call();
        let window = if matches!(self, Self::LargeArguments) {
            UNCONFIRMED_BYTES_MAX / PADDING_BYTES
        } else {
            UNCONFIRMED_MAX
        };
        let mut answered = 0;
        let mut overloaded = 0;
        let mut due_at = Instant::now();
        let end = due_at + time;
        while Instant::now() < end {
            let Ok(events) = time::timeout_at(due_at, client.next()).await else {
                due_at += CALL_PERIOD;
                let unconfirmed = client.replica().unconfirmed().count();
                if unconfirmed < window {
                    client.call_by_name(name, &args).await?;
                } else if unconfirmed == window {
                    // The window is full. This call's reply comes at once, in a frame that confirms
                    // all earlier calls.
                    client.call_by_name("CountInBase", &named([])).await?;
                }
                continue;
            };
            for event in events? {
                if let Event::Reply { outcome, .. } = event {
                    answered += 1;
                    overloaded +=
                        u64::from(outcome.is_err_and(|refusal| refusal.code == "overloaded"));
                }
            }
        }
        Ok((answered, overloaded))
    }
}
