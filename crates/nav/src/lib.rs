//! Shortest paths on a grid: 8 neighbours, and no cutting of corners.
//!
//! The search is Jump Point Search. It scans 64 tiles at a time, in the grid for rows and in its
//! transpose for columns, and keeps no jump point that lies on a diagonal. It needs no precomputed
//! tables that a change to the grid would invalidate, only a few bits around each tile and the
//! grid's connected regions.

mod collider;
mod grid;
mod jump;
mod plane;
mod queue;
mod regions;
mod searcher;
mod smooth;
#[cfg(test)]
mod tests;
mod wire;

pub use collider::Collider;
pub use grid::Grid;
pub use searcher::{Query, Searcher};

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
