//! Navigation meshes. `y` is up, and lengths are in metres.
//!
//! | File | Has |
//! |---|---|
//! | [`format`] | A mesh's file, and the checks on what is read |
//! | [`surface`] | The polygons and how they are joined |
//! | [`obstacle`], [`carve`] | Doors, footprints and units, and cutting them out of a surface |
//! | [`search`], [`landmarks`], [`sightlines`] | The shortest way between two spots of a surface |
//! | [`paths`] | Path queries, with their options |
//! | [`view`] | What a game asks on the spot: whether it can walk or see somewhere |
//! | [`sight`] | The level's triangles |

mod carve;
mod format;
mod landmarks;
pub(crate) mod obstacle;
mod paths;
pub(crate) mod search;
mod sight;
mod sightlines;
mod surface;
#[cfg(test)]
mod tests;
mod view;

use std::sync::OnceLock;

use glam::{DVec2, DVec3, Vec3Swizzles};
use rstar::{
    AABB, RTree,
    primitives::{GeomWithData, Rectangle},
};

pub use self::{
    format::{MeshError, decode_baked, encode_baked},
    paths::{Circle, MeshPaths, MeshQuery},
    view::MeshView,
};
use self::{
    landmarks::Landmarks,
    obstacle::Obstacle,
    sight::Solids,
    sightlines::Sightlines,
    surface::{Spot, Surface},
};

/// A point this near to the mesh is on it, so that rounding to `f32` takes nobody off.
const TOLERANCE: f64 = 0.01;

/// Where an agent's centre can be: polygons with heights, and the links and doors between them.
#[derive(Debug)]
pub struct Mesh {
    agent_radius: f64,
    agent_height: f64,
    surface: Surface,
    /// For each polygon, the triangles that give the height of its ground.
    ground: Vec<Vec<[DVec3; 3]>>,
    /// Each polygon's bounds, which reach up and down by the [slack](Self::slack).
    index: RTree<GeomWithData<Rectangle<[f64; 3]>, usize>>,
    solids: Solids,
    /// Each leads one way.
    links: Vec<[DVec3; 2]>,
    doors: Vec<Door>,
    landmarks: OnceLock<Option<Landmarks>>,
    sightlines: Sightlines,
}

#[derive(Debug)]
struct Door {
    id: u32,
    posts: [DVec3; 2],
    /// Where it keeps an agent's centre out of when it is shut.
    shut: Obstacle,
    panel: Obstacle,
}

/// A point of a surface that is near to a given one.
#[derive(Clone, Copy)]
struct Nearest {
    /// On the ground.
    point: DVec3,
    polygon: usize,
    /// How far the given point is to the side, or above or below by more than the slack.
    distance: f64,
}

impl Mesh {
    /// The radius of the agent that the mesh was baked for. The mesh keeps this far from walls.
    pub fn agent_radius(&self) -> f64 {
        self.agent_radius
    }

    /// Each polygon's vertices, on the ground.
    pub fn polygons(&self) -> impl Iterator<Item = Vec<DVec3>> {
        (0..self.ground.len()).map(|polygon| {
            let edges = self.surface.edges_of(polygon).iter();
            edges
                .map(|edge| self.on_ground(polygon, edge.start))
                .collect()
        })
    }

    /// The edges that nobody crosses.
    pub fn walls(&self) -> impl Iterator<Item = [DVec3; 2]> {
        let edges = self.surface.edges.iter().enumerate();
        edges
            .filter(|(_, edge)| edge.twin().is_none())
            .map(|(index, edge)| {
                [edge.start, self.surface.end(index)]
                    .map(|end| self.on_ground(edge.polygon as usize, end))
            })
    }

    /// Whether the mesh has a door.
    pub fn has_door(&self, id: u32) -> bool {
        self.doors.iter().any(|door| door.id == id)
    }

    /// The ground at a point or near it, if the point is within `reach` of the mesh.
    pub fn nearest(&self, point: DVec3, reach: f64) -> Option<DVec3> {
        Some(self.nearest_in(&self.surface, point, reach)?.point)
    }

    /// The height of the highest ground that is under a point, or above it by less than the slack.
    pub fn height_under(&self, point: DVec3) -> Option<f64> {
        if !point.is_finite() {
            return None;
        }
        let column = AABB::from_corners(
            (point.with_y(f64::MIN) - TOLERANCE).into(),
            (point + TOLERANCE).into(),
        );
        let heights = self
            .index
            .locate_in_envelope_intersecting(column)
            .map(|entry| {
                self.nearest_in_polygon(&self.surface, entry.data, point)
                    .point
            })
            .filter(|ground| ground.xz().distance(point.xz()) <= TOLERANCE)
            .map(|ground| ground.y);
        heights
            .filter(|height| *height <= point.y + self.slack())
            .max_by(f64::total_cmp)
    }

    /// How far above or below the ground a point may be, and still count as on it.
    fn slack(&self) -> f64 {
        slack(self.agent_height)
    }

    /// How far off the mesh a point may be and still mean a place on it, since the mesh leaves a
    /// margin along walls.
    fn margin(&self, agent_radius: f64) -> f64 {
        2.0 * agent_radius.max(self.agent_radius) + TOLERANCE
    }

    fn on_ground(&self, polygon: usize, point: DVec2) -> DVec3 {
        // A point on an edge may be just outside all triangles, so the one that it is most inside counts.
        let mut best = (f64::MIN, self.ground[polygon][0][0].y);
        for &[a, b, c] in &self.ground[polygon] {
            let [to_a, to_b, to_c] = [a, b, c].map(|corner| corner.xz() - point);
            let areas = DVec3::new(
                to_b.perp_dot(to_c),
                to_c.perp_dot(to_a),
                to_a.perp_dot(to_b),
            );
            let weights = areas / areas.element_sum();
            if weights.is_finite() && weights.min_element() > best.0 {
                let inside = weights.max(DVec3::ZERO);
                let height = inside.dot(DVec3::new(a.y, b.y, c.y)) / inside.element_sum();
                best = (weights.min_element(), height);
            }
            if best.0 >= 0.0 {
                break;
            }
        }
        DVec3::new(point.x, best.1, point.y)
    }

    fn nearest_in_polygon(&self, surface: &Surface, polygon: usize, point: DVec3) -> Nearest {
        let clamped = surface.clamp(polygon, point.xz());
        let ground = self.on_ground(surface.polygons[polygon].origin, clamped);
        let off_height = ((ground.y - point.y).abs() - self.slack()).max(0.0);
        Nearest {
            point: ground,
            polygon,
            distance: (clamped.distance_squared(point.xz()) + off_height * off_height).sqrt(),
        }
    }

    /// The nearest point within `reach`, on the mesh's own surface or on one carved from it.
    fn nearest_in(&self, surface: &Surface, point: DVec3, reach: f64) -> Option<Nearest> {
        // Where polygons touch only in this point, the one towards +x and +z counts, as the tile would
        // on a grid.
        const TIE_BREAK: DVec3 = DVec3::new(1e-7, 0.0, 1e-7);

        if !point.is_finite() {
            return None;
        }
        let probe = point + TIE_BREAK;
        let pieces = |origin: usize| {
            let pieces = if std::ptr::eq(surface, &self.surface) {
                origin..origin + 1
            } else {
                surface.pieces_of(origin)
            };
            pieces.map(|piece| self.nearest_in_polygon(surface, piece, probe))
        };
        let off_height = |found: &Nearest| (found.point.y - point.y).abs();

        let mut best = self
            .index
            .locate_all_at_point(probe.into())
            .flat_map(|entry| pieces(entry.data))
            .filter(|found| found.distance == 0.0)
            .min_by(|a, b| off_height(a).total_cmp(&off_height(b)));
        if best.is_none() {
            let mut limit = reach;
            for (entry, squared) in self
                .index
                .nearest_neighbor_iter_with_distance_2(probe.into())
            {
                if squared > limit * limit {
                    break;
                }
                for found in pieces(entry.data) {
                    if found.distance < limit {
                        limit = found.distance;
                        best = Some(found);
                    }
                }
            }
        }
        best.map(|found| self.nearest_in_polygon(surface, found.polygon, point))
    }

    fn polygons_under(&self, obstacle: &Obstacle) -> impl Iterator<Item = usize> {
        let bounds = AABB::from_corners(
            [obstacle.min.x, *obstacle.heights.start(), obstacle.min.y],
            [obstacle.max.x, *obstacle.heights.end(), obstacle.max.y],
        );
        let entries = self.index.locate_in_envelope_intersecting(bounds);
        entries.map(|entry| entry.data).filter(move |polygon| {
            let nearest = self.surface.clamp(*polygon, obstacle.centre());
            obstacle
                .heights
                .contains(&self.on_ground(*polygon, nearest).y)
        })
    }

    /// A link whose end an obstacle covers is left out.
    fn placed_links(&self, surface: &Surface) -> Vec<(Spot, Spot, f64)> {
        let spot = |end: DVec3| {
            let found = self.nearest_in(surface, end, self.margin(0.0))?;
            Some(surface.spot(found.polygon, found.point.xz()))
        };
        let place = |&[from, to]: &[DVec3; 2]| {
            let [entrance, exit] = [spot(from)?, spot(to)?];
            // The search's estimates hold only if no link is shorter than the ground that it spans.
            let length = from
                .distance(to)
                .max(entrance.position.distance(exit.position));
            Some((entrance, exit, length))
        };
        self.links.iter().filter_map(place).collect()
    }

    fn attach_links(&self, surface: &mut Surface) {
        let links = self.placed_links(surface);
        surface.add_links(&links);
    }
}

fn slack(agent_height: f64) -> f64 {
    (agent_height / 2.0).max(0.25)
}
