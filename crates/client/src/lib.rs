//! A Rust client for any Cellmesh game, and [`bots`] that play one and check the engine's
//! guarantees.
//!
//! `cellmesh codegen --lang rust` writes a game's types for it. docs/rust-client.md has an example.

pub mod bots;
mod client;
mod clock;
mod connection;
mod deadlines;
mod delay;
mod handlers;
mod login;
mod pace;
mod prediction;
mod transport;
mod typed;
mod walls;

pub use bytes::Bytes;
pub use cellmesh_replica::{
    Change, ChangeKind, Close, Entity, EntityId, Event, Latency, Outcome, Part, Pose, Refusal,
    Replica, Value, named,
};
pub use cellmesh_walker::{Circle, Walker};
pub use client::{Client, Ticket};
pub use delay::relay_with_latency;
pub use handlers::Handlers;
pub use login::Login;
pub use prediction::{Predict, Prediction};
pub use transport::GateAddress;
pub use typed::{Call, Component, Data, ServerCall, Untyped};
pub use walls::Walls;

/// Why a client cannot go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The gate could not be reached.
    #[error("cannot connect to {0}: {1}")]
    Connect(GateAddress, String),
    /// The connection broke.
    #[error("the connection broke: {0}")]
    Broken(String),
    /// The server closed the connection.
    #[error("the server closed the connection: {} ({})", .0.reason, .0.code)]
    Closed(Close),
    /// The server sent something that makes no sense.
    #[error("the server broke the protocol: {0}")]
    Protocol(String),
    /// Nothing that the client controls exposes such a call.
    #[error("the game exposes no call `{0}`")]
    UnknownCall(String),
    /// The call was not sent, because it has an argument that the game lacks. The client goes on.
    #[error("{0}")]
    BadArguments(String),
    /// The call was not sent: calls come faster than the gate takes them, or the unconfirmed calls
    /// have reached 1,000 or 900 kB. The client goes on.
    #[error("calls come too fast, or too many wait for the game")]
    TooManyCalls,
    /// The call was not sent, because it is over the gate's 64 KiB. The client goes on.
    #[error("the call is too large")]
    TooLarge,
    /// The game has refused a call that was [asked](Client::ask). The client goes on.
    #[error("{} ({})", .0.reason, .0.code)]
    Refused(Refusal),
}

impl Error {
    /// Whether the call that has failed with this error ran.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::UnknownCall(_) | Self::BadArguments(_) | Self::TooManyCalls | Self::TooLarge => {
                Outcome::NotRun
            }
            Self::Connect(..) | Self::Broken(_) | Self::Closed(_) | Self::Protocol(_) => {
                Outcome::Unknown
            }
            Self::Refused(refusal) => refusal.outcome(),
        }
    }

    /// Whether the error is transient, so that a new connection may succeed.
    fn is_transient(&self) -> bool {
        match self {
            Self::Connect(..) | Self::Broken(_) => true,
            Self::Closed(close) => {
                matches!(&*close.code, "shutting_down" | "unavailable" | "timeout")
            }
            _ => false,
        }
    }
}

/// A generator whose numbers differ from those of any other.
fn seeded_rng() -> fastrand::Rng {
    let seed = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    fastrand::Rng::with_seed(seed)
}

/// Compiles the examples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust-client.md")]
mod manual {}
