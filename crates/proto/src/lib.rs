//! The messages, ids and numbering that the parts of Cellmesh share. Games do not import this crate.

pub mod errands;
mod ids;
pub mod machine;
pub mod movement;
mod parcel;
pub mod sequence;

#[allow(missing_docs, unreachable_pub, clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/packages.rs"));
}

use std::net::{IpAddr, Ipv6Addr};

pub use generated::cellmesh::{
    archive::v1 as archive, client::v1 as client, mesh::v1 as mesh, operations::v1 as operations,
    pathfinding::v1 as pathfinding, persistence::v1 as persistence, shard::v1 as shard, studio::v1 as studio,
};
pub use ids::{Destination, MemberId, ShardId, digest};

/// The version of the client protocol.
pub const PROTOCOL_VERSION: u32 = 1;

/// The format of records.
pub const STORED_FORMAT: u32 = 1;

/// The capability of a client that acknowledges events and can resume.
pub const CAN_RESUME: u64 = 1;

/// Every proto file, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Microseconds: a span of time, or the time since the Unix epoch.
pub type Micros = u64;

/// One second.
pub const SECOND: Micros = 1_000_000;

/// What bans and limits know an address by. One subscriber has a whole IPv6 /64.
pub fn network_of(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => format!("{}/64", Ipv6Addr::from_bits(address.to_bits() >> 64 << 64)),
    }
}

impl client::Close {
    /// A reason to close a connection. docs/protocol.md lists the codes.
    pub fn new(code: &str, reason: impl Into<String>) -> Self {
        Self { code: code.to_owned(), reason: reason.into() }
    }
}

impl client::Refusal {
    /// One of the engine's refusals. docs/protocol.md lists the codes.
    pub fn new(code: &str, reason: impl Into<String>) -> Self {
        Self { code: code.to_owned(), reason: reason.into(), ..Self::default() }
    }
}

impl shard::DurableCall {
    /// An operator's call, whose outcome goes back to storage.
    pub fn from_outside(id: shard::Id, to: shard::Address, call: shard::Call) -> Self {
        let call = Some(shard::Call { wants_reply: true, ..call });
        Self { id: Some(id), from: Some(shard::Address::outside()), to: Some(to), call, ..Self::default() }
    }

    /// As its row holds it.
    pub fn into_row(self) -> bytes::Bytes {
        let body = Some(shard::stored::Body::Call(self));
        prost::Message::encode_to_vec(&shard::Stored { format: STORED_FORMAT, body, changed_version: 0 }).into()
    }

    /// The reverse of [`into_row`](Self::into_row).
    pub fn from_row(data: &[u8]) -> Option<Self> {
        match <shard::Stored as prost::Message>::decode(data).ok()?.body? {
            shard::stored::Body::Call(call) => Some(call),
            _ => None,
        }
    }
}

impl shard::Stored {
    /// The entity in a record's data, even if that is frozen on its way to another shard.
    pub fn entity_in(data: bytes::Bytes) -> Option<shard::EntityState> {
        match <Self as prost::Message>::decode(data).ok()?.body? {
            shard::stored::Body::Entity(state) => Some(state),
            shard::stored::Body::Departure(frozen) => Self::entity_in(frozen.data),
            _ => None,
        }
    }
}

impl shard::Tie {
    /// A tie to a part that has this role for the holder.
    pub fn new(role: shard::Role, name: &str, other: shard::Address) -> Self {
        Self { role: role.into(), name: name.to_owned(), other: Some(other) }
    }
}

impl mesh::Service {
    /// The name that people, subcommands and traces use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unspecified => "unknown",
            Self::Gate => "gate",
            Self::Base => "base",
            Self::GameCell => "game-cell",
            Self::Pathfinding => "pathfinding",
            Self::Persistence => "persistence",
        }
    }
}

impl pathfinding::Grid {
    /// Whether the tile is on the grid and can be walked on.
    pub fn is_open(&self, x: i32, y: i32) -> bool {
        let (Ok(x), Ok(y)) = (u32::try_from(x), u32::try_from(y)) else { return false };
        let bit = y as usize * self.width as usize + x as usize;
        x < self.width && y < self.height && self.open.get(bit / 8).is_some_and(|byte| byte >> (bit % 8) & 1 == 1)
    }
}
