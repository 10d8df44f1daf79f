//! How Cellmesh services find, reach and observe each other.
//!
//! Each service runs on a [`Node`]: a member of the mesh, with a gRPC port, a view of the other
//! members, and its health, metrics and traces.

pub mod chunks;
mod clock;
mod crashes;
pub mod feeds;
mod files;
mod generations;
mod health;
pub mod http;
mod identity;
mod network;
mod node;
mod pool;
mod random;
pub mod registry;
pub mod retry;
mod secret;
mod server;
pub mod sockets;
mod storage;
pub mod telemetry;
pub mod tls;
mod transport;
mod view;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use clock::{CLOCK_TOLERANCE, Clock, clock_service};
pub use files::file_response;
pub use health::Health;
pub use network::{Channel, Network};
pub use node::{Environment, Node, NodeConfig};
pub use pool::Pool;
pub use random::{random_bytes, random_id};
pub use secret::{SIGNATURE_BYTES, Secret, Signer};
pub use server::Listening;
pub use sockets::listen;
pub use storage::{Storage, Swapped};
pub use transport::{Transport, mail_service};
pub use view::View;

/// The largest gRPC message. Snapshots and saves go in [`chunks`], so this bounds only a single
/// entity.
pub const MESSAGE_BYTES_MAX: usize = 64 << 20;

/// Locks a mutex, and ignores poisoning. Use this only for data that is consistent between any two
/// statements, so that a panic elsewhere leaves the data usable.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
