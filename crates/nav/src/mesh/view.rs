//! What a game asks of a mesh on the spot. Nothing is carved for these questions: each follows the
//! mesh, and tests what it passes against the shut doors and the footprints.

use std::{collections::BTreeSet, f64::consts::TAU};

use glam::{DVec2, DVec3, Vec3Swizzles};

use super::{Door, Mesh, Nearest, TOLERANCE, surface::nearest_on_segment};
use crate::Footprints;

/// Sight runs between points this far above the ones given, as a share of the agent's height.
const EYE_HEIGHT: f64 = 0.9;
/// How far a way out of a footprint or a shut door is looked for, in metres.
const WAY_OUT_MAX: f64 = 32.0;
/// How far from a link a point is still on it, in metres, besides the mesh's margin.
const LINK_RADIUS: f64 = 0.25;

/// A mesh as a game has changed it.
#[derive(Clone, Copy)]
pub struct MeshView<'a> {
    /// The mesh as it was made.
    pub mesh: &'a Mesh,
    /// By their ids.
    pub shut_doors: &'a BTreeSet<u32>,
    /// The tiles under buildings.
    pub footprints: &'a Footprints,
}

impl<'a> MeshView<'a> {
    /// Whether a point is on the mesh, and in no footprint or shut door.
    pub fn is_walkable(self, point: DVec3) -> bool {
        self.locate(point, TOLERANCE)
            .is_some_and(|found| !self.is_blocked(found.point, found.point))
    }

    /// Whether walking in a straight line, up and down with the ground, leads from one point to the other.
    pub fn can_walk(self, from: DVec3, to: DVec3) -> bool {
        self.walk_straight(from, to.xz())
            .is_some_and(|end| (end.y - to.y).abs() <= self.mesh.slack())
    }

    /// The ground that is reached by walking straight to an x and z, if nothing is in the way.
    pub fn walk_straight(self, from: DVec3, to: DVec2) -> Option<DVec3> {
        let surface = &self.mesh.surface;
        let found = self.locate(from, TOLERANCE)?;
        let start = surface.spot(found.polygon, found.point.xz()).position;
        let line = to - start;
        let is_left = |point: DVec2| line.perp_dot(point - start) > 0.0;

        let mut at = found.point;
        let mut polygon = found.polygon;
        for _ in 0..surface.polygons.len() {
            let is_inside = surface.clamp(polygon, to).distance(to) <= TOLERANCE;
            if is_inside {
                let end = self.mesh.on_ground(polygon, to);
                return (!self.is_blocked(at, end)).then_some(end);
            }

            let mut edges = surface.polygons[polygon].edges.clone();
            let exit = edges
                .find(|edge| !is_left(surface.edges[*edge].start) && is_left(surface.end(*edge)))?;
            let [right, left] = [surface.edges[exit].start, surface.end(exit)];
            let share = line.perp_dot(start - right) / line.perp_dot(left - right);
            let crossing = self.mesh.on_ground(polygon, right.lerp(left, share));
            if self.is_blocked(at, crossing) {
                return None;
            }
            at = crossing;
            polygon = surface.edges[surface.edges[exit].twin()?].polygon as usize;
        }
        None
    }

    /// Where a short step ends that slides along whatever it meets. `None` if it starts off the mesh.
    pub fn slide(self, from: DVec3, to: DVec2) -> Option<DVec3> {
        let start = self.locate(from, self.mesh.margin(0.0))?;
        if !to.is_finite() {
            return Some(start.point);
        }
        // Whoever a door has shut on, or a building has been put on, may walk out.
        if self.is_blocked(start.point, start.point) {
            return Some(self.slide_on_surface(start, to));
        }
        let here = start.point.xz();
        let mut ends = [to, to.with_y(here.y), to.with_x(here.x)]
            .into_iter()
            .map(|target| self.slide_on_surface(start, target));
        Some(
            ends.find(|end| !self.is_blocked(start.point, *end))
                .unwrap_or(start.point),
        )
    }

    /// Whether a client may move between two points in one report. Its own collisions are with the
    /// level and not with the mesh, so it may be off the mesh by the mesh's margin.
    pub fn can_move(self, from: DVec3, to: DVec3) -> bool {
        let arrives = |end: DVec3| {
            end.xz().distance(to.xz()) <= self.mesh.margin(0.0)
                && (end.y - to.y).abs() <= self.mesh.agent_height
        };
        // A player who jumps is above the ground by more than the slack.
        let feet = self
            .mesh
            .height_under(from)
            .map_or(from, |y| from.with_y(y));
        let Some((start, end)) = self
            .locate(feet, self.mesh.margin(0.0))
            .zip(self.slide(feet, to.xz()))
        else {
            return self.is_on_link(from, to);
        };

        // The next report starts from the ground nearest to `to`, which must not be beyond a thin wall.
        let keeps_side = self
            .locate(to.with_y(end.y), self.mesh.margin(0.0))
            .is_some_and(|next| next.point.distance(end) <= self.mesh.agent_radius + TOLERANCE);
        let enters_obstacle =
            self.is_blocked(end, to.with_y(end.y)) && !self.is_blocked(start.point, start.point);
        arrives(end) && keeps_side && !enters_obstacle || self.is_on_link(from, to)
    }

    /// Whether a move runs along a link, in the direction that it leads.
    pub fn is_on_link(self, from: DVec3, to: DVec3) -> bool {
        self.mesh.links.iter().any(|&[entrance, exit]| {
            let along = exit - entrance;
            let is_near = |point: DVec3| {
                let share = (point - entrance).dot(along) / along.length_squared();
                point.distance(entrance.lerp(exit, share.clamp(0.0, 1.0)))
                    <= self.mesh.margin(0.0) + LINK_RADIUS
            };
            is_near(from)
                && is_near(to)
                && (to - from).dot(along) >= 0.0
                && !self.is_blocked(from, to)
        })
    }

    /// Whether neither the level, a shut door nor a building is between the eyes of two agents.
    pub fn can_see(self, from: DVec3, to: DVec3) -> bool {
        if !from.is_finite() || !to.is_finite() {
            return false;
        }
        let eyes = DVec3::Y * (EYE_HEIGHT * self.mesh.agent_height);
        let hides = |door: &Door| {
            door.panel
                .clip(from.xz(), to.xz())
                .is_some_and(|[share, _]| {
                    (from.lerp(to, share).y - door.posts[0].y).abs() <= self.mesh.slack()
                })
        };
        !self.mesh.solids.block(from + eyes, to + eyes)
            && !self.shut().any(hides)
            && !self.footprints.block(from, to)
    }

    /// The nearest point of the mesh. If that is in a footprint or a shut door, a walkable one near it.
    pub fn nearest(self, point: DVec3) -> Option<DVec3> {
        const STEP: f64 = 0.25;
        const DIRECTIONS: u32 = 16;

        let centre = self.locate(point, f64::INFINITY)?.point;
        if !self.is_blocked(centre, centre) {
            return Some(centre);
        }
        for ring in 1..=(WAY_OUT_MAX / STEP) as u32 {
            for direction in 0..DIRECTIONS {
                let heading = DVec2::from_angle(TAU * f64::from(direction) / f64::from(DIRECTIONS));
                let offset = heading * STEP * f64::from(ring);
                if let Some(found) = self.locate(centre + DVec3::new(offset.x, 0.0, offset.y), STEP)
                    && !self.is_blocked(found.point, found.point)
                {
                    return Some(found.point);
                }
            }
        }
        None
    }

    fn locate(self, point: DVec3, reach: f64) -> Option<Nearest> {
        self.mesh.nearest_in(&self.mesh.surface, point, reach)
    }

    fn shut(self) -> impl Iterator<Item = &'a Door> {
        let doors = self.mesh.doors.iter();
        doors.filter(move |door| self.shut_doors.contains(&door.id))
    }

    fn is_blocked(self, from: DVec3, to: DVec3) -> bool {
        self.shut().any(|door| door.shut.blocks(from, to)) || self.footprints.block(from, to)
    }

    /// The point nearest to the target in the polygons that the step can touch, as Detour finds it.
    fn slide_on_surface(self, start: Nearest, to: DVec2) -> DVec3 {
        const POLYGONS_MAX: usize = 64;

        let surface = &self.mesh.surface;
        let middle = start.point.xz().midpoint(to);
        let reach = middle.distance(to) + TOLERANCE;
        let mut polygons = vec![start.polygon];
        let mut best = (start.polygon, start.point.xz());
        let mut done = 0;
        while let Some(&polygon) = polygons.get(done) {
            done += 1;
            let nearest = surface.clamp(polygon, to);
            if nearest.distance_squared(to) < best.1.distance_squared(to) {
                best = (polygon, nearest);
            }
            if nearest == to {
                break;
            }
            for index in surface.polygons[polygon].edges.clone() {
                let edge = &surface.edges[index];
                let Some(twin) = edge.twin() else { continue };
                let neighbour = surface.edges[twin].polygon as usize;
                let gap =
                    nearest_on_segment(edge.start, surface.end(index), middle).distance(middle);
                if gap <= reach && polygons.len() < POLYGONS_MAX && !polygons.contains(&neighbour) {
                    polygons.push(neighbour);
                }
            }
        }
        self.mesh.on_ground(best.0, best.1)
    }
}
