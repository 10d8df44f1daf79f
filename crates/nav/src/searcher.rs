//! Answers path queries, reusing memory from one to the next.

use glam::DVec3;

use crate::{
    Collider, Grid, MeshPaths, MeshQuery, Tile,
    collider::Circle,
    grid::{Changes, Tiles},
    jump::Jumper,
    mesh::search::Memory,
    regions::Regions,
    smooth::smooth,
};

/// How many private copies of grids a searcher keeps. Each is for one version of a grid and one
/// size of agent.
const COPIES_MAX: usize = 8;

/// A request for a path.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Query<'a> {
    /// The start.
    pub from: Tile,
    /// The goal, which may be closed or outside the grid.
    pub to: Tile,
    /// The agent's radius in tiles, up to [`RADIUS_MAX`](Self::RADIUS_MAX). The agent may touch
    /// walls, but not overlap them.
    pub radius: f32,
    /// Other units. The path uses only tiles at whose centres the agent overlaps none of them.
    pub colliders: &'a [Collider],
    /// If the goal cannot be reached, go to the nearest tile that can. If the start is in a wall,
    /// leave the wall by the nearest open tile.
    pub nearest: bool,
    /// Leave out waypoints where a straight line at any angle crosses no wall and no collider.
    pub smooth: bool,
}

impl Query<'_> {
    /// A larger radius counts as this.
    pub const RADIUS_MAX: f32 = 32.0;

    /// A query for an agent of no size, with nothing in its way but walls.
    pub fn new(from: Tile, to: Tile) -> Self {
        Self {
            from,
            to,
            radius: 0.0,
            colliders: &[],
            nearest: false,
            smooth: false,
        }
    }
}

/// Finds paths, one at a time, on any grids and meshes.
///
/// A query neither allocates nor clears anything the size of a grid. The exceptions are the first
/// query on each grid, which finds its landmarks, and the first with colliders or a new radius on each version
/// of a grid.
#[derive(Default)]
pub struct Searcher {
    jumper: Jumper,
    /// Private copies of grids, on which colliders can be stamped. The most recently used is last.
    copies: Vec<OwnGrid>,
    circles: Vec<Circle>,
    changes: Changes,
    /// Scratch space for the regions of a grid with colliders on it.
    regions: Regions,
    path: Vec<Tile>,
    pub(crate) mesh_memory: Memory,
}

struct OwnGrid {
    of_version: u64,
    size: u32,
    grid: Grid,
    /// Equal to the grid's tiles between queries.
    stamped: Tiles,
}

impl Searcher {
    /// The start, each turn and the end of a path that is the shortest when seen from above, or
    /// `None` if there is none.
    pub fn find_on_mesh(&mut self, mesh: &MeshPaths, query: &MeshQuery<'_>) -> Option<Vec<DVec3>> {
        mesh.find(&mut self.mesh_memory, query)
    }

    /// The start, each turn and the end of a shortest path, or `None` if there is none.
    pub fn find(&mut self, grid: &Grid, query: &Query<'_>) -> Option<&[Tile]> {
        let is_on_grid = query.from.0.cast_unsigned() < grid.width()
            && query.from.1.cast_unsigned() < grid.height();
        if !(query.nearest && is_on_grid && !grid.is_open(query.from)) {
            return self.find_from_open_tile(grid, query);
        }
        let from = grid.regions.way_out(query.from, query.to)?;
        self.find_from_open_tile(grid, &Query { from, ..*query })?;
        self.path.insert(0, query.from);
        Some(&self.path)
    }

    fn find_from_open_tile(&mut self, grid: &Grid, query: &Query<'_>) -> Option<&[Tile]> {
        let Self {
            jumper,
            copies,
            circles,
            changes,
            regions,
            path,
            ..
        } = self;
        let radius = if query.radius > 0.0 {
            query.radius.min(Query::RADIUS_MAX)
        } else {
            0.0
        };
        // Up to half a tile, an agent fits wherever a point does.
        let size = ((2.0 * f64::from(radius)).powi(2).ceil() as u32).max(1);

        circles.clear();
        circles.extend(
            query
                .colliders
                .iter()
                .filter_map(|collider| collider.circle(radius, query.from)),
        );

        let landmarks = grid.landmarks();
        let mut search = |tiles: &Tiles, walls: &Regions| {
            let is_connected = walls.of(query.from)? == walls.of(query.to).unwrap_or(u32::MAX);
            if !(is_connected
                && tiles.is_open(query.to)
                && jumper.search(tiles, landmarks, query.from, query.to, path))
            {
                let regions = match query.nearest {
                    false => return None,
                    true if circles.is_empty() => walls,
                    true => {
                        regions.find(tiles);
                        &*regions
                    }
                };
                let nearest = regions.nearest(query.from, query.to)?;
                if !jumper.search(tiles, landmarks, query.from, nearest, path) {
                    return None;
                }
            }
            if query.smooth {
                smooth(path, tiles, radius > 0.0, circles);
            }
            Some(())
        };

        let found = if size == 1 && circles.is_empty() {
            search(&grid.tiles, &grid.regions)
        } else {
            let OwnGrid { grid, stamped, .. } = copy_of(copies, grid, size);
            for circle in circles.iter() {
                circle.stamp(stamped, changes);
            }
            let found = search(stamped, &grid.regions);
            stamped.undo(&grid.tiles, changes);
            found
        };
        found.map(|()| &path[..])
    }
}

fn copy_of<'a>(copies: &'a mut Vec<OwnGrid>, grid: &Grid, size: u32) -> &'a mut OwnGrid {
    let copy = match copies
        .iter()
        .position(|copy| (copy.of_version, copy.size) == (grid.version, size))
    {
        Some(index) => copies.remove(index),
        None => {
            let own = if size == 1 {
                grid.clone()
            } else {
                grid.for_disc(size)
            };
            OwnGrid {
                of_version: grid.version,
                size,
                stamped: own.tiles.clone(),
                grid: own,
            }
        }
    };
    copies.drain(..copies.len().saturating_sub(COPIES_MAX - 1));
    copies.push_mut(copy)
}
