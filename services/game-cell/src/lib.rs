//! The game-cell service: it runs spaces, one cell for each.

pub use cellmesh_host::{Config, run};
