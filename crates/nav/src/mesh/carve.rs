//! Cutting obstacles out of a surface.
//!
//! A polygon is cut along each side of an obstacle in turn. What lies outside is a convex piece that
//! stays, and what is left at the end is inside and goes. A cut that crosses an edge puts a vertex
//! on it, which the polygon beyond that edge gets too, so the two stay joined.

use glam::DVec2;
use rustc_hash::FxHashMap;

use super::{
    Mesh,
    obstacle::{Line, Obstacle},
    surface::{Outline, Side, Surface},
};

/// A vertex this near to a cut counts as on it, in metres.
const ON_LINE: f64 = 1e-5;

pub(super) fn carve(mesh: &Mesh, surface: &Surface, obstacles: &[Obstacle]) -> Surface {
    let mut by_origin = FxHashMap::<usize, Vec<&Obstacle>>::default();
    for obstacle in obstacles {
        for origin in mesh.polygons_under(obstacle) {
            by_origin.entry(origin).or_default().push(obstacle);
        }
    }

    let (vertices, outlines) = surface.outlines();
    let mut carver = Carver {
        vertices,
        splits: FxHashMap::default(),
        pieces: Vec::with_capacity(outlines.len()),
    };
    for outline in outlines {
        match by_origin.get(&outline.origin) {
            Some(obstacles) => carver.carve(outline, obstacles),
            None => carver.pieces.push(outline),
        }
    }

    let mut pieces = std::mem::take(&mut carver.pieces);
    for piece in &mut pieces {
        carver.add_split_points(piece);
    }
    let mut carved = Surface::join(&carver.vertices, &pieces);
    mesh.attach_links(&mut carved);
    carved
}

struct Carver {
    vertices: Vec<DVec2>,
    /// For the two vertices of each edge that has been cut, the lesser first: the vertex between.
    splits: FxHashMap<(usize, usize), usize>,
    pieces: Vec<Outline>,
}

impl Carver {
    fn carve(&mut self, outline: Outline, obstacles: &[&Obstacle]) {
        let near = self.near(&outline, obstacles);
        let mut unfinished = vec![(outline, near)];
        while let Some((piece, mut obstacles)) = unfinished.pop() {
            if obstacles.is_empty() {
                self.pieces.push(piece);
                continue;
            }
            // Obstacles come sorted by place, so cuts along the middle one tend to halve the rest.
            let obstacle = obstacles.remove(obstacles.len() / 2);
            if !self.overlaps(&piece, obstacle) {
                unfinished.push((piece, obstacles));
                continue;
            }

            let mut rest = Some(piece);
            for side in obstacle.sides {
                let Some(piece) = rest else { break };
                let [inside, outside] = self.cut(piece, side);
                rest = inside;
                if let Some(outside) = outside {
                    let near = self.near(&outside, &obstacles);
                    unfinished.push((outside, near));
                }
            }
        }
    }

    /// The obstacles that may overlap a piece.
    fn near<'o>(&self, piece: &Outline, obstacles: &[&'o Obstacle]) -> Vec<&'o Obstacle> {
        let points = || piece.sides.iter().map(|side| self.vertices[side.vertex]);
        let min = points().fold(DVec2::MAX, DVec2::min);
        let max = points().fold(DVec2::MIN, DVec2::max);
        let is_near = |obstacle: &&Obstacle| {
            let is_outside = |side: &Line| points().all(|point| side.distance(point) > -ON_LINE);
            obstacle.min.cmplt(max).all()
                && obstacle.max.cmpgt(min).all()
                && !obstacle.sides.iter().any(is_outside)
        };
        obstacles.iter().copied().filter(is_near).collect()
    }

    /// Tries the cuts on a copy, so that an obstacle that only comes close leaves the piece whole.
    fn overlaps(&self, piece: &Outline, obstacle: &Obstacle) -> bool {
        let mut ring = Vec::from_iter(piece.sides.iter().map(|side| self.vertices[side.vertex]));
        let mut clipped = Vec::new();
        for side in obstacle.sides {
            for (index, &start) in ring.iter().enumerate() {
                let end = ring[(index + 1) % ring.len()];
                let [at_start, at_end] = [start, end].map(|point| side.distance(point) + ON_LINE);
                if at_start < 0.0 {
                    clipped.push(start);
                }
                if (at_start < 0.0) != (at_end < 0.0) {
                    clipped.push(start.lerp(end, at_start / (at_start - at_end)));
                }
            }
            std::mem::swap(&mut ring, &mut clipped);
            clipped.clear();
        }
        !ring.is_empty()
    }

    /// The parts of a piece that are inside and outside a line.
    fn cut(&mut self, mut piece: Outline, line: Line) -> [Option<Outline>; 2] {
        let distance = |point: DVec2| match line.distance(point) {
            distance if distance.abs() <= ON_LINE => 0.0,
            distance => distance,
        };
        let distances = || {
            let vertices = piece.sides.iter().map(|side| self.vertices[side.vertex]);
            vertices.map(distance)
        };
        if distances().all(|distance| distance >= 0.0) {
            return [None, Some(piece)];
        }
        if distances().all(|distance| distance <= 0.0) {
            return [Some(piece), None];
        }

        self.add_split_points(&mut piece);
        let mut ring = Vec::with_capacity(piece.sides.len() + 2);
        for (index, &side) in piece.sides.iter().enumerate() {
            let next = piece.sides[(index + 1) % piece.sides.len()].vertex;
            let [start, end] = [side.vertex, next].map(|vertex| self.vertices[vertex]);
            let [at_start, at_end] = [start, end].map(distance);
            ring.push((side, at_start));
            if at_start * at_end < 0.0 {
                let vertex = self.vertices.len();
                self.vertices
                    .push(start.lerp(end, at_start / (at_start - at_end)));
                self.splits.insert(ordered(side.vertex, next), vertex);
                ring.push((Side { vertex, ..side }, 0.0));
            }
        }

        // The cut runs from the last vertex on the line before the outside to the first one after it.
        let is_outside = |index: usize| ring[index % ring.len()].1 > 0.0;
        let first = (0..ring.len()).find(|index| !is_outside(*index) && is_outside(index + 1));
        ring.rotate_left(first.expect("the line crosses the piece"));
        let outside_count = ring[1..].iter().take_while(|(_, it)| *it > 0.0).count();
        let sides = Vec::from_iter(ring.into_iter().map(|(side, _)| side));
        let along_cut = |side: Side| Side {
            is_wall: false,
            ..side
        };
        let (outside, inside) = sides.split_at(outside_count + 1);
        [
            [inside, &[along_cut(outside[0])]].concat(),
            [outside, &[along_cut(inside[0])]].concat(),
        ]
        .map(|sides| {
            Some(Outline {
                origin: piece.origin,
                sides,
            })
        })
    }

    /// Adds the vertices that cuts of its neighbours have put on a piece's edges.
    fn add_split_points(&self, piece: &mut Outline) {
        let mut index = 0;
        while let Some(&side) = piece.sides.get(index) {
            let next = piece.sides[(index + 1) % piece.sides.len()].vertex;
            match self.splits.get(&ordered(side.vertex, next)) {
                Some(&vertex) => piece.sides.insert(index + 1, Side { vertex, ..side }),
                None => index += 1,
            }
        }
    }
}

fn ordered(one: usize, other: usize) -> (usize, usize) {
    (one.min(other), one.max(other))
}
