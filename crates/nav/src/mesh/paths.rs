//! Path queries on a mesh. Shut doors, footprints, a larger radius and other units all become
//! obstacles, which are carved out before the search.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use glam::{DVec3, Vec3Swizzles};

use super::{
    Mesh, Nearest, TOLERANCE,
    carve::carve,
    landmarks::Landmarks,
    obstacle::{BULGE, Obstacle},
    search::Memory,
    surface::{Shape, Surface},
};
use crate::Footprints;

/// How many radii a carved surface is kept for.
const RADII_MAX: usize = 4;

/// A request for a path on a mesh.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MeshQuery<'a> {
    /// The start.
    pub from: DVec3,
    /// The goal.
    pub to: DVec3,
    /// The agent's radius. One below the radius that the mesh was baked for counts as that.
    pub radius: f64,
    /// Other units.
    pub colliders: &'a [Circle],
    /// If the goal cannot be reached, go to the nearest point that can. If the start is off the
    /// mesh, go to the mesh first.
    pub nearest: bool,
    /// How far to keep from each corner that the path turns at.
    pub clearance: f64,
}

impl MeshQuery<'_> {
    /// A query for the mesh's own agent, with nothing in its way but walls.
    pub fn new(from: DVec3, to: DVec3) -> Self {
        Self {
            from,
            to,
            radius: 0.0,
            colliders: &[],
            nearest: false,
            clearance: 0.0,
        }
    }
}

/// A unit to go round.
#[derive(Clone, Copy, Debug)]
pub struct Circle {
    /// On the ground.
    pub centre: DVec3,
    /// In metres.
    pub radius: f64,
}

/// Made by the first query that needs it. `None` if there is nothing to carve.
type Carved = Arc<OnceLock<Option<Surface>>>;

/// A mesh with its shut doors and its footprints, ready to search.
pub struct MeshPaths {
    mesh: Arc<Mesh>,
    shut_doors: Vec<u32>,
    footprints: Footprints,
    /// By the agent's radius. The most recently used is last.
    carved: Mutex<Vec<(f64, Carved)>>,
}

impl MeshPaths {
    /// The first query carves what `shut_doors` and `footprints` block.
    pub fn new(mesh: Arc<Mesh>, shut_doors: Vec<u32>, footprints: Footprints) -> Self {
        Self {
            mesh,
            shut_doors,
            footprints,
            carved: Mutex::default(),
        }
    }

    pub(crate) fn mesh(&self) -> &Arc<Mesh> {
        &self.mesh
    }

    /// Roughly how much memory it takes once it has been searched.
    pub(crate) fn bytes(&self) -> usize {
        const BYTES_PER_TILE: usize = 2048;

        2 * self.mesh.surface.bytes() + BYTES_PER_TILE * self.footprints.len()
    }

    pub(crate) fn find(&self, memory: &mut Memory, query: &MeshQuery<'_>) -> Option<Vec<DVec3>> {
        let radius = query.radius.max(self.mesh.agent_radius);
        let carved = self.slot_for(radius);
        let carved = carved.get_or_init(|| {
            let obstacles = self.obstacles(radius);
            (!obstacles.is_empty()).then(|| carve(&self.mesh, &self.mesh.surface, &obstacles))
        });
        let surface = carved.as_ref().unwrap_or(&self.mesh.surface);

        // Carving costs more than a search, and most paths meet no other unit.
        let path = self.mesh.search(memory, surface, query)?;
        let units = self.mesh.units(query);
        let meets = |unit: &Obstacle| {
            let mut legs = path.array_windows();
            legs.any(|[from, to]| unit.clip(from.xz(), to.xz()).is_some())
        };
        if !units.iter().any(meets) {
            return Some(path);
        }
        let carved = carve(&self.mesh, surface, &units);
        self.mesh.search(memory, &carved, query)
    }

    fn slot_for(&self, radius: f64) -> Carved {
        let mut carved = self.carved.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = match carved.iter().position(|(known, _)| *known == radius) {
            Some(index) => carved.remove(index).1,
            None => Arc::default(),
        };
        if carved.len() == RADII_MAX {
            carved.remove(0);
        }
        carved.push((radius, Arc::clone(&slot)));
        slot
    }

    fn obstacles(&self, radius: f64) -> Vec<Obstacle> {
        let mesh = &self.mesh;
        // Without a margin, a path could pass between two tiles that touch at a corner.
        let margin = radius.max(TOLERANCE);
        let mut obstacles = self.footprints.obstacles(margin);
        for door in &mesh.doors {
            if self.shut_doors.contains(&door.id) {
                obstacles.push(Obstacle::capsule(door.posts, margin, mesh.slack()));
            }
        }
        let excess = radius - mesh.agent_radius;
        if excess > TOLERANCE / 10.0 {
            let widened = |wall| Obstacle::capsule(wall, excess, mesh.slack());
            obstacles.extend(mesh.walls().map(widened));
        }
        obstacles
    }
}

impl Mesh {
    /// Searches with these walls and the query's units in the way.
    pub(crate) fn find_among(
        &self,
        mut obstacles: Vec<Obstacle>,
        query: &MeshQuery<'_>,
    ) -> impl Fn(&mut Memory, &MeshQuery<'_>) -> Option<Vec<DVec3>> {
        obstacles.extend(self.units(query));
        let carved = carve(self, &self.surface, &obstacles);
        move |memory, query| self.search(memory, &carved, query)
    }

    /// A unit that the agent touches at its start is shrunk, so that the agent can walk away.
    fn units(&self, query: &MeshQuery<'_>) -> Vec<Obstacle> {
        let grown = |unit: &Circle| {
            let to_start = unit.centre.xz().distance(query.from.xz());
            let radius = (unit.radius + query.radius).min(to_start / BULGE);
            (radius > 0.0 && to_start.is_finite())
                .then(|| Obstacle::capsule([unit.centre; 2], radius, self.slack()))
        };
        query.colliders.iter().filter_map(grown).collect()
    }

    /// The start, each turn and the end, all on the ground.
    fn search(
        &self,
        memory: &mut Memory,
        surface: &Surface,
        query: &MeshQuery<'_>,
    ) -> Option<Vec<DVec3>> {
        let margin = self.margin(query.radius);
        let start_reach = if query.nearest { f64::INFINITY } else { margin };
        let start = self.nearest_in(surface, query.from, start_reach)?;
        let region = |found: &Nearest| surface.polygons[found.polygon].region;

        let path = self
            .nearest_in(surface, query.to, margin)
            .filter(|goal| region(goal) == region(&start))
            .and_then(|goal| self.connect(memory, surface, [start, goal], query.clearance));
        if path.is_some() || !query.nearest || !query.to.is_finite() {
            return path;
        }

        let mut is_visited = vec![false; surface.polygons.len()];
        let goal = surface
            .visit_connected(start.polygon, false, &mut is_visited)
            .into_iter()
            .map(|polygon| self.nearest_in_polygon(surface, polygon, query.to))
            .min_by(|a, b| a.distance.total_cmp(&b.distance))?;
        self.connect(memory, surface, [start, goal], query.clearance)
    }

    fn connect(
        &self,
        memory: &mut Memory,
        surface: &Surface,
        [start, goal]: [Nearest; 2],
        clearance: f64,
    ) -> Option<Vec<DVec3>> {
        let [from, to] = [start, goal].map(|end| surface.spot(end.polygon, end.point.xz()));
        let landmarks = self
            .landmarks
            .get_or_init(|| Landmarks::find(&self.surface));
        let sightlines = std::ptr::eq(surface, &self.surface).then_some(&self.sightlines);
        let turns = match landmarks {
            None => memory.find(surface, sightlines, [from, to], |_| 0.0),
            Some(landmarks) => {
                let origin = surface.polygons[to.polygon].origin;
                let bounds = landmarks.bounds(&self.surface, origin, to.position);
                memory.find(surface, sightlines, [from, to], |node| {
                    let (known, gap) = self.node_near(surface, node);
                    landmarks.least_left(known, &bounds) - gap
                })
            }
        }?;

        let mut path = Vec::with_capacity(turns.len() + 2);
        path.push(start.point);
        for index in turns {
            let node = &surface.nodes[index];
            let mut position = node.position;
            if let Shape::Corner { walls } = node.shape {
                position += (-walls[0] - walls[1]).normalize_or(walls[0].perp()) * clearance;
            }
            let origin = surface.polygons[surface.polygon_at(index)].origin;
            path.push(self.on_ground(origin, position));
        }
        path.push(goal.point);
        Some(without_needless_points(path))
    }

    /// A node of the mesh's own surface that sees a node of a carved one, and how far apart they are.
    #[inline]
    fn node_near(&self, surface: &Surface, node: usize) -> (usize, f64) {
        if std::ptr::eq(surface, &self.surface) {
            return (node, 0.0);
        }
        let position = surface.nodes[node].position;
        let origin = surface.polygons[surface.polygon_at(node)].origin;
        let vertices = self.surface.edges_of(origin).iter();
        vertices
            .map(|edge| (edge.node as usize, edge.start.distance(position)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .expect("a polygon has vertices")
    }
}

/// Drops the points between the ends at which a path goes straight on.
fn without_needless_points(mut path: Vec<DVec3>) -> Vec<DVec3> {
    const DETOUR_MIN: f64 = 1e-9;

    let mut kept = 0;
    for index in 0..path.len() {
        let next = path[index];
        if let [.., before, last] = path[..kept]
            && before.distance(last) + last.distance(next) - before.distance(next) < DETOUR_MIN
        {
            kept -= 1;
        }
        path[kept] = next;
        kept += 1;
    }
    path.truncate(kept);
    path
}
