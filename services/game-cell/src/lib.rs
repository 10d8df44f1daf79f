//! The game-cell service: it runs the cells of spaces.

pub use cellmesh_host::{Config, run};
