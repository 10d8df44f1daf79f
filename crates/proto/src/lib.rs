//! The messages, ids and numbering that the parts of Cellmesh share. Games do not import this
//! crate.

mod batch;
pub mod extensions;
pub mod external_requests;
mod ids;
pub mod machine;
mod messages;
pub mod movement;
mod network;
pub mod player_names;
pub mod sealed;
pub mod sequence;
mod stored;
mod trace;

#[allow(missing_docs, unreachable_pub, clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/packages.rs"));
}

pub use generated::cellmesh::{
    archive::v1 as archive, bot::v1 as bot, client::v1 as client, mesh::v1 as mesh,
    operations::v1 as operations, pathfinding::v1 as pathfinding, persistence::v1 as persistence,
    recording::v1 as recording, shard::v1 as shard, studio::v1 as studio,
};
pub use ids::{Destination, MemberId, ShardId, digest};
pub use network::network_of;
pub use trace::TraceContext;

/// The version of the client protocol.
pub const PROTOCOL_VERSION: u32 = client::ProtocolVersion::Current as u32;

/// The version of the protocol between pods. Pods of two versions never work together.
pub const MESH_PROTOCOL: u32 = 3;

/// The format of records.
pub const STORED_FORMAT: u32 = 1;

/// The capability of a client that acknowledges events and can resume.
pub const CAN_RESUME: u64 = client::Capability::Resume as u64;
/// The capability of a client that follows a space whose frames skip ticks.
pub const CAN_SKIP_TICKS: u64 = client::Capability::SkipTicks as u64;

/// How many messages a second a gate takes from one connection, unless its operator sets another
/// rate.
pub const CALLS_PER_SECOND: u32 = client::Limit::DefaultCallsPerSecond as u32;

/// How many messages a gate takes in a burst, beyond `CALLS_PER_SECOND`. A resume sends up to a
/// thousand calls at once.
pub const CALLS_BURST: u32 = client::Limit::CallsBurst as u32;

/// The name of a call that the engine answers itself, in any part, with the call's arguments.
pub const ECHO: &str = "cellmesh.Echo";

/// Every proto file, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Microseconds: a span of time, or the time since the Unix epoch.
pub type Micros = u64;

/// One second.
pub const SECOND: Micros = 1_000_000;
