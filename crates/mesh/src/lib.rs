//! How Cellmesh services find, reach and observe each other.
//!
//! Each service runs on a [`Node`]: a member of the mesh, with a gRPC port, a view of the other members, and its
//! health, metrics and traces.

pub mod chunks;
mod courier;
mod network;
mod node;
mod pool;
pub mod registry;
mod secret;
mod server;
mod storage;
pub mod telemetry;
pub mod tls;
mod view;

pub use courier::{Courier, post_service};
pub use network::{Channel, Network};
pub use node::{Node, NodeConfig, Surroundings, lock, random_id};
pub use pool::Pool;
pub use secret::{SIGNATURE_BYTES, Secret, Signer, random_bytes};
pub use server::{Listening, listen};
pub use storage::Storage;
pub use view::View;

/// The largest gRPC message. Snapshots and saves go in [`chunks`], so this bounds only a single entity.
pub const MESSAGE_BYTES_MAX: usize = 64 << 20;
