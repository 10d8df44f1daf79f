//! A client's copy of the world, for any Cellmesh game, built up from the server's messages. This
//! crate has no socket.

mod arguments;
mod edits;
mod entity;
mod improviser;
mod latency;
mod pilot;
mod playback;
mod replica;

pub use arguments::{UnknownName, remove_unknown_names};
pub use cellmesh_proto::client::{Close, Outcome, Part, Refusal};
pub use edits::{Change, ChangeKind};
pub use entity::{Entity, EntityId};
pub use latency::Latency;
pub use pilot::{NamedCall, Pilot};
pub use playback::{Playback, Pose};
pub use replica::{Event, Replica};
pub use rmpv::Value;

/// The server has sent something that does not follow from what it sent before.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Broken(String);

fn broken(problem: &str) -> Broken {
    Broken(problem.to_owned())
}

fn read(bytes: &mut &[u8]) -> Result<Value, Broken> {
    rmpv::decode::read_value(bytes)
        .map_err(|error| Broken(format!("a value cannot be read: {error}")))
}

/// Builds a map from names to values, for a call's arguments or a struct.
pub fn named<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Map(
        fields
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .collect(),
    )
}

/// A value as MessagePack.
pub fn encode(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).expect("a Vec takes any bytes");
    bytes
}

/// A value from MessagePack.
pub fn decode(mut bytes: &[u8]) -> Result<Value, Broken> {
    read(&mut bytes)
}
