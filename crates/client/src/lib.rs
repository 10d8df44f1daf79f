//! A Rust client for any Cellmesh game, and [`bots`] that play one and check the engine's guarantees.

pub mod bots;
mod client;
mod replica;
mod transport;

pub use cellmesh_proto::client::{Close, Part, Refusal};
pub use client::{Client, Login};
pub use replica::{Entity, EntityId, Event, Replica};
pub use rmpv::Value;
pub use transport::GateAddress;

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
    /// The player's kind exposes no such call.
    #[error("the game exposes no call `{0}`")]
    UnknownCall(String),
}

/// Named values, as a call's arguments or a struct.
pub fn named<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Map(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
}
