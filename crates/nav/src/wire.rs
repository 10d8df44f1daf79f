//! Grids and queries as the pathfinding service is sent them.

use cellmesh_proto::pathfinding as wire;

use crate::{Collider, Grid, Query, Searcher};

impl Grid {
    /// # Panics
    /// If a side is longer than [`SIDE_MAX`](Self::SIDE_MAX).
    #[doc(hidden)]
    pub fn from_wire(grid: &wire::Grid) -> Self {
        Self::from_fn(grid.width, grid.height, |(x, y)| grid.is_open(x, y))
    }

    /// A copy with these tiles flipped between open and closed. `places` are indexes, counted row
    /// by row.
    #[doc(hidden)]
    #[must_use]
    pub fn toggled(&self, places: &[u32]) -> Self {
        let mut copy = self.clone();
        let width = self.width().max(1);
        let tiles = places
            .iter()
            .map(|place| ((place % width).cast_signed(), (place / width).cast_signed()));
        copy.set(tiles.map(|tile| (tile, !self.is_open(tile))));
        copy
    }
}

impl Searcher {
    #[doc(hidden)]
    pub fn answer(&mut self, grid: &Grid, query: wire::Query) -> wire::Path {
        let [from, to] = [query.from, query.to]
            .map(Option::unwrap_or_default)
            .map(|tile| (tile.x, tile.y));
        let wire::Options {
            radius,
            colliders,
            nearest,
            smooth,
        } = query.options.unwrap_or_default();
        let colliders = Vec::from_iter(
            colliders
                .into_iter()
                .map(|wire::Collider { x, y, radius }| Collider { x, y, radius }),
        );
        let tiles = self.find(
            grid,
            &Query {
                from,
                to,
                radius,
                colliders: &colliders,
                nearest,
                smooth,
            },
        );
        wire::Path {
            waypoints: tiles
                .into_iter()
                .flatten()
                .map(|&(x, y)| wire::Tile { x, y })
                .collect(),
        }
    }
}
