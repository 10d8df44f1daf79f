//! Each node's true distance to a few far points. Two places are at least as far apart as their
//! distances to any landmark differ. Unlike a straight line, that estimate sees walls. Obstacles only
//! make ways longer, so it also holds on a carved surface.

use glam::{DVec2, Vec4};

use super::{search::Memory, surface::Surface};

/// One node's distances fill a cache line.
const COUNT: usize = 16;
/// The landmarks are worked on four at a time.
const QUADS: usize = COUNT / 4;
/// A smaller mesh is searched quickly without landmarks.
const NODES_MIN: usize = 64;
/// Covers the rounding of distances to `f32`, as a share of the longest.
const ROUNDING: f32 = 4.0 * f32::EPSILON;

#[derive(Debug)]
pub(super) struct Landmarks {
    /// All zero for a node outside the largest region.
    by_node: Vec<Distances>,
    longest: f32,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Distances([Vec4; QUADS]);

/// What is known of a goal's distance to each landmark.
pub(super) struct Bounds {
    least: [Vec4; QUADS],
    most: [Vec4; QUADS],
}

impl Landmarks {
    /// Puts each landmark as far as it can be from those before it, in the largest region.
    pub(super) fn find(surface: &Surface) -> Option<Self> {
        if surface.nodes.len() < NODES_MIN {
            return None;
        }
        let mut sizes = vec![0; surface.polygons.len()];
        for polygon in &surface.polygons {
            sizes[polygon.region] += 1;
        }
        // A region is named after one of its polygons.
        let largest = (0..sizes.len()).max_by_key(|region| sizes[*region])?;

        let mut memory = Memory::default();
        let mut distances_from = |node: usize| {
            let spot = surface.spot(surface.polygon_at(node), surface.nodes[node].position);
            let distances = memory.distances(surface, spot);
            Vec::from_iter(distances.map(|distance| distance.unwrap_or(0.0) as f32))
        };
        let mut to_nearest = distances_from(surface.edges_of(largest)[0].node as usize);
        let mut by_node = vec![Distances::default(); surface.nodes.len()];
        let mut longest = 0.0_f32;
        for landmark in 0..COUNT {
            let farthest =
                (0..by_node.len()).max_by(|a, b| to_nearest[*a].total_cmp(&to_nearest[*b]))?;
            for (node, distance) in distances_from(farthest).into_iter().enumerate() {
                by_node[node].0[landmark / 4][landmark % 4] = distance;
                to_nearest[node] = to_nearest[node].min(distance);
                longest = longest.max(distance);
            }
        }
        Some(Self { by_node, longest })
    }

    /// A goal sees each vertex of its polygon, so its distances are near to theirs.
    pub(super) fn bounds(&self, surface: &Surface, polygon: usize, goal: DVec2) -> Bounds {
        let mut least = [Vec4::ZERO; QUADS];
        let mut most = [Vec4::MAX; QUADS];
        for edge in surface.edges_of(polygon) {
            let gap = edge.start.distance(goal) as f32 + self.longest * ROUNDING;
            for (quad, distances) in self.by_node[edge.node as usize].0.into_iter().enumerate() {
                least[quad] = least[quad].max(distances - gap);
                most[quad] = most[quad].min(distances + gap);
            }
        }
        Bounds { least, most }
    }

    /// No way from a node to the goal is shorter than this.
    #[inline]
    pub(super) fn least_left(&self, node: usize, goal: &Bounds) -> f64 {
        let mut least = Vec4::ZERO;
        for (quad, distances) in self.by_node[node].0.into_iter().enumerate() {
            least = least
                .max(distances - goal.most[quad])
                .max(goal.least[quad] - distances);
        }
        least.max_element().into()
    }
}
