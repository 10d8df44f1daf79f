//! Terrains and queries as the pathfinding service is sent them.

use std::sync::Arc;

use cellmesh_proto::pathfinding::{self as wire, terrain::Shape};
use glam::DVec3;

use crate::{
    Circle, Collider, Footprints, Grid, Mesh, MeshPaths, MeshQuery, Query, Searcher, Tile,
    precise::tile_of,
};

/// A game's paths keep this far from corners, so that no leg grazes one once it is rounded to `f32`.
const CLEARANCE: f64 = 0.005;

/// A space's grid or mesh, ready to search.
#[doc(hidden)]
pub enum Terrain {
    Grid(Box<Grid>),
    Mesh(MeshPaths),
}

impl Terrain {
    pub fn new(terrain: &wire::Terrain) -> Result<Self, String> {
        match &terrain.shape {
            None => Err("a terrain needs a grid or a mesh".to_owned()),
            Some(Shape::Grid(grid)) if grid.width.max(grid.height) > Grid::SIDE_MAX => {
                Err(format!("a grid's side is at most {}", Grid::SIDE_MAX))
            }
            Some(Shape::Grid(grid)) => {
                let grid = Grid::from_fn(grid.width, grid.height, |(x, y)| grid.is_open(x, y));
                Ok(Self::Grid(Box::new(grid)))
            }
            Some(Shape::Mesh(mesh)) => {
                let mesh = Mesh::new(mesh).map_err(|error| error.to_string())?;
                let paths = MeshPaths::new(Arc::new(mesh), Vec::new(), Footprints::default());
                Ok(Self::Mesh(paths))
            }
        }
    }

    /// A copy of a terrain that has no changes, with these.
    #[must_use]
    pub fn changed(&self, changes: &wire::Changes) -> Self {
        let footprints = Footprints::from_chunks(&changes.footprints);
        match self {
            Self::Grid(grid) => {
                let width = grid.width().max(1);
                let toggled = changes
                    .toggled
                    .iter()
                    .map(|place| ((place % width).cast_signed(), (place / width).cast_signed()))
                    .map(|tile| (tile, !grid.is_open(tile)));
                let built_on = footprints.iter().map(|plot| ((plot.x, plot.z), false));
                let mut copy = grid.clone();
                copy.set(toggled.chain(built_on));
                Self::Grid(copy)
            }
            Self::Mesh(paths) => {
                let mesh = Arc::clone(paths.mesh());
                Self::Mesh(MeshPaths::new(mesh, changes.toggled.clone(), footprints))
            }
        }
    }

    /// Roughly how much memory it takes.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Grid(grid) => (grid.width() as usize + 64) * (grid.height() as usize + 64),
            Self::Mesh(paths) => paths.bytes(),
        }
    }
}

impl Searcher {
    /// The waypoints as a game gets them.
    #[doc(hidden)]
    pub fn answer(&mut self, terrain: &Terrain, query: wire::Query) -> wire::Path {
        let [from, to] = [query.from, query.to].map(point_of);
        let found = match (terrain, &query.options) {
            (Terrain::Mesh(paths), options) => {
                let options = options.clone().unwrap_or_default();
                let colliders = circles(&options, |collider| collider.height.into());
                self.find_on_mesh(paths, &mesh_query(from, to, &options, &colliders))
            }
            (Terrain::Grid(grid), Some(options)) if options.precise => {
                let colliders = circles(options, |_| 0.0);
                let flat = mesh_query(from.with_y(0.0), to.with_y(0.0), options, &colliders);
                let path = self.find_precisely(grid, &flat);
                path.map(|path| path.iter().map(|point| point.with_y(from.y)).collect())
            }
            (Terrain::Grid(grid), options) => {
                self.answer_by_tiles(grid, from, to, options.as_ref())
            }
        };

        let narrowed = |point: DVec3| wire::Point {
            x: point.x as f32,
            y: point.y as f32,
            z: point.z as f32,
        };
        let mut waypoints = Vec::from_iter(found.into_iter().flatten().map(narrowed));
        waypoints.dedup();
        wire::Path { waypoints }
    }

    /// The tiles' centres, and then the true goal if the last tile is the goal's.
    ///
    /// A plain search leaves out the first centre and the last. That is safe: a straight run stays
    /// in its own row or column, and a diagonal one stays within the tiles on both sides of it,
    /// which are open since no corner is cut. What options promise holds only between centres.
    fn answer_by_tiles(
        &mut self,
        grid: &Grid,
        from: DVec3,
        to: DVec3,
        options: Option<&wire::Options>,
    ) -> Option<Vec<DVec3>> {
        let mut query = Query::new(tile_of(from), tile_of(to));
        let mut colliders = Vec::new();
        if let Some(options) = options {
            query.radius = options.radius;
            query.nearest = options.nearest;
            query.smooth = options.smooth;
            let given = options.colliders.iter();
            colliders.extend(given.map(|&wire::Collider { x, y, radius, .. }| Collider {
                x,
                y,
                radius,
            }));
        }
        query.colliders = &colliders;

        let tiles = self.find(grid, &query)?;
        let turns = match tiles {
            _ if options.is_some() => tiles,
            [_, between @ .., _] => between,
            _ => &[],
        };
        let centre = |&(x, z): &Tile| DVec3::new(f64::from(x) + 0.5, from.y, f64::from(z) + 0.5);
        let mut waypoints = Vec::from_iter(turns.iter().map(centre));
        if tiles.last() == Some(&query.to) {
            waypoints.push(to);
        }
        Some(waypoints)
    }
}

fn circles(options: &wire::Options, height: impl Fn(&wire::Collider) -> f64) -> Vec<Circle> {
    let circle = |collider: &wire::Collider| Circle {
        centre: DVec3::new(collider.x.into(), height(collider), collider.y.into()),
        radius: collider.radius.into(),
    };
    options.colliders.iter().map(circle).collect()
}

fn mesh_query<'a>(
    from: DVec3,
    to: DVec3,
    options: &wire::Options,
    colliders: &'a [Circle],
) -> MeshQuery<'a> {
    MeshQuery {
        from,
        to,
        radius: if options.radius > 0.0 {
            options.radius.min(Query::RADIUS_MAX).into()
        } else {
            0.0
        },
        colliders,
        nearest: options.nearest,
        clearance: CLEARANCE,
    }
}

pub(crate) fn point_of(point: Option<wire::Point>) -> DVec3 {
    let wire::Point { x, y, z } = point.unwrap_or_default();
    DVec3::new(x.into(), y.into(), z.into())
}
