//! Paths on a grid that go by shapes near their start.
//!
//! A search over tiles misses a gap between two units that has no tile's centre in it, and slips
//! through one that is too narrow if the centres on both sides are free. So the ground around the
//! start is made into a mesh, with the walls and the units carved out.

use glam::{DVec2, DVec3, Vec3Swizzles};

use crate::{
    Collider, Grid, Mesh, MeshQuery, Query, Searcher, Tile,
    mesh::obstacle::{Obstacle, rectangles},
};

/// How many tiles around the start are in the mesh.
const REACH: i32 = 40;
/// An agent fits a corridor that is exactly as wide as it is.
const LEEWAY: f64 = 2e-3;

impl Searcher {
    /// All heights in the query and the path are zero.
    pub(crate) fn find_precisely(
        &mut self,
        grid: &Grid,
        query: &MeshQuery<'_>,
    ) -> Option<Vec<DVec3>> {
        let start = tile_of(query.from);
        if start.0.cast_unsigned() >= grid.width() || start.1.cast_unsigned() >= grid.height() {
            return None;
        }
        let corner = (start.0 - REACH, start.1 - REACH);
        let side = 2 * REACH + 1;
        let min = DVec2::new(corner.0.into(), corner.1.into());
        let max = min + f64::from(side);

        let is_wall =
            |x: usize, z: usize| !grid.is_open((corner.0 + x as i32, corner.1 + z as i32));
        let radius = (query.radius - LEEWAY).max(LEEWAY);
        let walls = rectangles(side as usize, side as usize, is_wall)
            .into_iter()
            .map(|[low, high]| Obstacle::rectangle(min + low, min + high, radius, 0.0..=0.0));
        let mesh = Mesh::rectangle(min, max);
        let find_nearby = mesh.find_among(walls.collect(), query);
        let exactly_to = |to: DVec3| MeshQuery {
            to,
            nearest: false,
            ..*query
        };

        let is_nearby = |point: DVec3| point.xz().cmpgt(min).all() && point.xz().cmplt(max).all();
        if is_nearby(query.to)
            && let Some(path) = find_nearby(&mut self.mesh_memory, &exactly_to(query.to))
        {
            return Some(path);
        }

        // The way may lead out of the mesh. Tiles then say where, and give the rest of the path.
        for avoids_units in [false, true] {
            let Some(by_tiles) = self.find_by_tiles(grid, query, avoids_units) else {
                continue;
            };
            let Some(outside) = by_tiles.iter().position(|point| !is_nearby(*point)) else {
                continue;
            };
            let mut exit = by_tiles[outside - 1];
            while is_nearby(exit.move_towards(by_tiles[outside], 1.0)) {
                exit = exit.move_towards(by_tiles[outside], 1.0);
            }
            if let Some(mut path) = find_nearby(&mut self.mesh_memory, &exactly_to(exit)) {
                path.extend(&by_tiles[outside..]);
                return Some(path);
            }
        }
        if query.nearest {
            find_nearby(&mut self.mesh_memory, query)
        } else {
            None
        }
    }

    fn find_by_tiles(
        &mut self,
        grid: &Grid,
        query: &MeshQuery<'_>,
        avoids_units: bool,
    ) -> Option<Vec<DVec3>> {
        /// Units are grown by this, so that no step between two free centres passes through one.
        const GROWTH: f64 = 0.3;

        let units = if avoids_units { query.colliders } else { &[] };
        let colliders = Vec::from_iter(units.iter().map(|unit| Collider {
            x: unit.centre.x as f32,
            y: unit.centre.z as f32,
            radius: (unit.radius + GROWTH) as f32,
        }));
        let goal = tile_of(query.to);
        let mut by_tiles = Query {
            radius: query.radius as f32,
            colliders: &colliders,
            nearest: query.nearest,
            smooth: true,
            ..Query::new(tile_of(query.from), goal)
        };
        // A wide agent beside a wall has no path from its own tile.
        if self.find(grid, &by_tiles).is_none() {
            by_tiles.radius = by_tiles.radius.min(0.5);
        }

        let tiles = self.find(grid, &by_tiles)?;
        let centre = |&(x, z): &Tile| DVec3::new(f64::from(x) + 0.5, 0.0, f64::from(z) + 0.5);
        let mut path = Vec::from_iter(tiles.iter().map(centre));
        if tiles.last() == Some(&goal) {
            path.push(query.to);
        }
        Some(path)
    }
}

pub(crate) fn tile_of(point: DVec3) -> Tile {
    (point.x.floor() as i32, point.z.floor() as i32)
}
