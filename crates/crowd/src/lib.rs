//! Moves units to their goals, on a grid or a mesh, on Cellmesh's public API. A unit follows a path,
//! steers round other units, searches again when it is blocked, and says when it has arrived or
//! cannot. `docs/guide/crowds.md` shows how to use it.
#![cfg_attr(doctest, doc = include_str!("../../../docs/guide/crowds.md"))]

mod agent;
mod steering;
#[cfg(test)]
mod tests;
mod trip;

pub use agent::{Agent, Arrived, NoWay, agent};
