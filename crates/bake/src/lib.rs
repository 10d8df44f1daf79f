//! Bakes a navigation mesh from a level's triangles, with Recast. `docs/guide/meshes.md` has the rules.

mod gltf;
mod ground;
mod level;
mod obj;
mod recast;
#[cfg(test)]
mod tests;

pub use level::{Level, Up};
pub use recast::{Agent, bake, usual_cell_size};
