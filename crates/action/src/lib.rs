//! Bodies, rays, projectiles and walking for a Cellmesh game, on its public API. All of it is on the
//! ground plane. `docs/guide/action.md` shows how to use it.
#![cfg_attr(doctest, doc = include_str!("../../../docs/guide/action.md"))]

mod body;
mod cast;
mod projectile;
#[cfg(test)]
mod tests;
mod walking;

pub use body::{Bodies, Body, WithBody};
pub use cast::{Cast, Hit};
pub use cellmesh_walker::Walker;
pub use projectile::{Impact, Projectile, projectile};
pub use walking::{Walls, walk, walls};
