//! Shortest paths on a grid, and on a [navigation mesh](Mesh).
//!
//! On a grid a path has 8 neighbours to choose from, and cuts no corner.
//! The search is Jump Point Search. It scans 64 tiles at a time, in the grid for rows and in its
//! transpose for columns, and keeps no jump point that lies on a diagonal. A change to the grid
//! renews only a few bits around each tile and the grid's connected regions. Landmarks guide the
//! search, for as long as no tile has been opened.

mod collider;
mod footprints;
mod grid;
mod jump;
mod landmarks;
mod mesh;
mod plane;
mod precise;
mod queue;
mod regions;
mod searcher;
mod smooth;
#[cfg(test)]
mod tests;
mod wire;

pub use collider::Collider;
pub use footprints::{ChunkKey, Footprints, Plot};
pub use glam::{DVec2, DVec3};
pub use grid::Grid;
pub use mesh::{
    Circle, Mesh, MeshError, MeshPaths, MeshQuery, MeshView, decode_baked, encode_baked,
};
pub use searcher::{Query, Searcher};
pub use wire::Terrain;

/// A tile's column and row. Tile `(x, y)` covers the square from `(x, y)` to `(x + 1, y + 1)`, so
/// its centre is at `(x + 0.5, y + 0.5)`.
pub type Tile = (i32, i32);

/// The length of a path, in tiles.
pub fn length(waypoints: &[Tile]) -> f64 {
    let legs = waypoints
        .array_windows()
        .map(|[from, to]| f64::from(to.0 - from.0).hypot(f64::from(to.1 - from.1)));
    legs.fold(0.0, |sum, leg| sum + leg)
}
