//! Convex polygons on the ground plane, joined at their edges. Floors above each other overlap
//! here, and are told apart only by what is joined to what.

use std::ops::Range;

use glam::DVec2;
use rustc_hash::FxHashMap;

/// Directions whose angle is below this, in radians, count as parallel.
pub(super) const PARALLEL: f64 = 1e-9;

/// A polygon before it is joined to others.
#[derive(Clone)]
pub(super) struct Outline {
    /// The polygon of the mesh that it is, or is a piece of.
    pub(super) origin: usize,
    /// Counter-clockwise.
    pub(super) sides: Vec<Side>,
}

#[derive(Clone, Copy)]
pub(super) struct Side {
    /// The index of the vertex at which it starts.
    pub(super) vertex: usize,
    /// Nobody crosses it, even if another polygon has the same two vertices.
    pub(super) is_wall: bool,
}

#[derive(Debug)]
pub(super) struct Surface {
    pub(super) edges: Vec<Edge>,
    /// Sorted by their origins.
    pub(super) polygons: Vec<Polygon>,
    pub(super) nodes: Vec<Node>,
    /// The nodes of the links' ends, by the polygon that they are in.
    link_ends: FxHashMap<usize, Vec<u32>>,
}

/// One polygon's side of an edge. The polygon is on its left.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub(super) start: DVec2,
    /// The node at its start.
    pub(super) node: u32,
    pub(super) next: u32,
    pub(super) polygon: u32,
    twin: u32,
}

impl Edge {
    const NONE: u32 = u32::MAX;

    /// The neighbour's side of it. A wall has none.
    #[inline]
    pub(super) fn twin(&self) -> Option<usize> {
        (self.twin != Self::NONE).then_some(self.twin as usize)
    }
}

#[derive(Debug)]
pub(super) struct Polygon {
    pub(super) edges: Range<usize>,
    pub(super) origin: usize,
    /// The same for all polygons that edges or links connect, whichever way the links lead.
    pub(super) region: usize,
    has_link_ends: bool,
}

/// A vertex, or the end of a link. Polygons that touch only in a point have a node each there.
#[derive(Debug)]
pub(super) struct Node {
    pub(super) position: DVec2,
    /// For a vertex, the first of the edges that start at it, counter-clockwise. For the end of a
    /// link, any edge of its polygon.
    pub(super) edge: u32,
    pub(super) shape: Shape,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    /// No shortest path turns here.
    Plain,
    /// The ground spans half a turn or more, counter-clockwise from the first wall's direction to
    /// the second's.
    Corner { walls: [DVec2; 2] },
    LinkEnd {
        other: u32,
        length: f64,
        is_entrance: bool,
    },
}

/// A point that is strictly inside a polygon.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spot {
    pub(super) position: DVec2,
    pub(super) polygon: usize,
}

impl Surface {
    /// Joins polygons wherever two have the same two vertices. They must be sorted by origin.
    pub(super) fn join(vertices: &[DVec2], outlines: &[Outline]) -> Self {
        let mut edges: Vec<Edge> = Vec::new();
        let mut polygons = Vec::with_capacity(outlines.len());
        let mut unpaired = FxHashMap::<(usize, usize), usize>::default();
        for (polygon, outline) in outlines.iter().enumerate() {
            let first = edges.len();
            for (index, side) in outline.sides.iter().enumerate() {
                let next = (index + 1) % outline.sides.len();
                let end = outline.sides[next].vertex;
                let mut twin = Edge::NONE;
                if !side.is_wall {
                    if let Some(other) = unpaired.remove(&(end, side.vertex)) {
                        edges[other].twin = edges.len() as u32;
                        twin = other as u32;
                    } else {
                        unpaired.insert((side.vertex, end), edges.len());
                    }
                }
                edges.push(Edge {
                    start: vertices[side.vertex],
                    node: Edge::NONE,
                    next: (first + next) as u32,
                    polygon: polygon as u32,
                    twin,
                });
            }
            polygons.push(Polygon {
                edges: first..edges.len(),
                origin: outline.origin,
                region: 0,
                has_link_ends: false,
            });
        }

        let mut surface = Self {
            edges,
            polygons,
            nodes: Vec::new(),
            link_ends: FxHashMap::default(),
        };
        surface.find_nodes();
        surface.find_regions();
        surface
    }

    /// What [`join`](Self::join) would make this surface from, without its links.
    pub(super) fn outlines(&self) -> (Vec<DVec2>, Vec<Outline>) {
        let side = |edge: &Edge| Side {
            vertex: edge.node as usize,
            is_wall: edge.twin().is_none(),
        };
        let outline = |polygon: &Polygon| Outline {
            origin: polygon.origin,
            sides: self.edges[polygon.edges.clone()].iter().map(side).collect(),
        };
        (
            self.nodes.iter().map(|node| node.position).collect(),
            self.polygons.iter().map(outline).collect(),
        )
    }

    /// Each link is its start, its end and its length.
    pub(super) fn add_links(&mut self, links: &[(Spot, Spot, f64)]) {
        for &(from, to, length) in links {
            let entrance = self.nodes.len() as u32;
            let exit = entrance + 1;
            for (spot, node, other) in [(from, entrance, exit), (to, exit, entrance)] {
                let polygon = &mut self.polygons[spot.polygon];
                polygon.has_link_ends = true;
                self.link_ends.entry(spot.polygon).or_default().push(node);
                self.nodes.push(Node {
                    position: spot.position,
                    edge: polygon.edges.start as u32,
                    shape: Shape::LinkEnd {
                        other,
                        length,
                        is_entrance: node == entrance,
                    },
                });
            }
        }
        if !links.is_empty() {
            self.find_regions();
        }
    }

    /// Vertices on walls come first, since their edges must be gone through from the wall on.
    fn find_nodes(&mut self) {
        for is_on_wall in [true, false] {
            for first in 0..self.edges.len() {
                let edge = self.edges[first];
                if edge.node != Edge::NONE || edge.twin().is_none() != is_on_wall {
                    continue;
                }
                let mut last = first;
                let mut around = Some(first);
                while let Some(next) = around {
                    self.edges[next].node = self.nodes.len() as u32;
                    last = next;
                    around = self.next_around(next, first);
                }

                let walls = [self.end(first), self.edges[self.previous(last)].start]
                    .map(|end| (end - edge.start).normalize_or_zero());
                let is_corner = is_on_wall && walls[0].perp_dot(walls[1]) <= PARALLEL;
                self.nodes.push(Node {
                    position: edge.start,
                    edge: first as u32,
                    shape: if is_corner {
                        Shape::Corner { walls }
                    } else {
                        Shape::Plain
                    },
                });
            }
        }
    }

    fn find_regions(&mut self) {
        let mut is_visited = vec![false; self.polygons.len()];
        for first in 0..self.polygons.len() {
            for polygon in self.visit_connected(first, true, &mut is_visited) {
                self.polygons[polygon].region = first;
            }
        }
    }

    /// Marks and returns the polygons that can be reached from one, and that are not yet marked.
    pub(super) fn visit_connected(
        &self,
        first: usize,
        links_lead_both_ways: bool,
        is_visited: &mut [bool],
    ) -> Vec<usize> {
        let mut found = Vec::new();
        let mut visit = |polygon: usize, found: &mut Vec<usize>| {
            if !std::mem::replace(&mut is_visited[polygon], true) {
                found.push(polygon);
            }
        };
        visit(first, &mut found);

        let mut done = 0;
        while let Some(&polygon) = found.get(done) {
            done += 1;
            for twin in self.edges_of(polygon).iter().filter_map(Edge::twin) {
                visit(self.edges[twin].polygon as usize, &mut found);
            }
            for node in self.link_ends_in(polygon) {
                if let Shape::LinkEnd {
                    other, is_entrance, ..
                } = self.nodes[*node as usize].shape
                    && (is_entrance || links_lead_both_ways)
                {
                    visit(self.polygon_at(other as usize), &mut found);
                }
            }
        }
        found
    }

    #[inline]
    pub(super) fn edges_of(&self, polygon: usize) -> &[Edge] {
        &self.edges[self.polygons[polygon].edges.clone()]
    }

    #[inline]
    pub(super) fn end(&self, edge: usize) -> DVec2 {
        self.edges[self.edges[edge].next as usize].start
    }

    #[inline]
    fn previous(&self, edge: usize) -> usize {
        let ring = &self.polygons[self.edges[edge].polygon as usize].edges;
        if edge == ring.start {
            ring.end - 1
        } else {
            edge - 1
        }
    }

    /// The next edge, counter-clockwise, that starts at the same node. `None` at a wall, and when
    /// the turn that began at `first` is complete.
    #[inline]
    pub(super) fn next_around(&self, edge: usize, first: usize) -> Option<usize> {
        let next = self.edges[self.previous(edge)].twin()?;
        (next != first).then_some(next)
    }

    /// The polygons that have a vertex.
    #[inline]
    pub(super) fn polygons_around(&self, vertex: usize) -> impl Iterator<Item = usize> {
        let first = self.nodes[vertex].edge as usize;
        let edges = std::iter::successors(Some(first), move |edge| self.next_around(*edge, first));
        edges.map(|edge| self.edges[edge].polygon as usize)
    }

    /// Whether a straight line leads from a vertex to a spot. A line that touches another corner may
    /// count as blocked; the way by that corner is as short.
    pub(super) fn is_in_sight(&self, vertex: usize, spot: Spot) -> bool {
        let from = self.nodes[vertex].position;
        let along = spot.position - from;
        // The edge by which the line leaves a polygon has its start on the right and its end on the left.
        let exit_of = |polygon: usize| {
            self.polygons[polygon].edges.clone().find(|&edge| {
                let right = self.edges[edge].start - from;
                let left = self.end(edge) - from;
                along.perp_dot(right) <= 0.0
                    && along.perp_dot(left) > 0.0
                    && right.perp_dot(left) > 0.0
            })
        };

        let mut exit = None;
        for polygon in self.polygons_around(vertex) {
            if polygon == spot.polygon {
                return true;
            }
            exit = exit.or_else(|| exit_of(polygon));
        }
        for _ in 0..self.polygons.len() {
            let Some(entry) = exit.and_then(|edge| self.edges[edge].twin()) else {
                break;
            };
            let polygon = self.edges[entry].polygon as usize;
            if polygon == spot.polygon {
                return true;
            }
            exit = exit_of(polygon);
        }
        false
    }

    /// A polygon that a node touches.
    pub(super) fn polygon_at(&self, node: usize) -> usize {
        self.edges[self.nodes[node].edge as usize].polygon as usize
    }

    #[inline]
    pub(super) fn link_ends_in(&self, polygon: usize) -> &[u32] {
        if self.link_ends.is_empty() || !self.polygons[polygon].has_link_ends {
            return &[];
        }
        &self.link_ends[&polygon]
    }

    /// What is left here of one of the mesh's polygons.
    pub(super) fn pieces_of(&self, origin: usize) -> Range<usize> {
        let first = self.polygons.partition_point(|it| it.origin < origin);
        let pieces = self.polygons[first..].iter();
        first..first + pieces.take_while(|it| it.origin == origin).count()
    }

    /// The point of a polygon that is nearest to a point.
    pub(super) fn clamp(&self, polygon: usize, point: DVec2) -> DVec2 {
        let mut nearest = None::<DVec2>;
        for index in self.polygons[polygon].edges.clone() {
            let start = self.edges[index].start;
            let end = self.end(index);
            if (end - start).perp_dot(point - start) < 0.0 {
                let on_edge = nearest_on_segment(start, end, point);
                let distance = on_edge.distance_squared(point);
                if nearest.is_none_or(|best| distance < best.distance_squared(point)) {
                    nearest = Some(on_edge);
                }
            }
        }
        nearest.unwrap_or(point)
    }

    /// Moves a point of a polygon just off its edges, so that no test has to break a tie.
    pub(super) fn spot(&self, polygon: usize, point: DVec2) -> Spot {
        const INSET: f64 = 1e-6;

        let edges = self.edges_of(polygon);
        let centre = edges.iter().map(|edge| edge.start).sum::<DVec2>() / edges.len() as f64;
        Spot {
            position: point.move_towards(centre, INSET),
            polygon,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.edges[..])
            + size_of_val(&self.polygons[..])
            + size_of_val(&self.nodes[..])
    }
}

pub(super) fn nearest_on_segment(start: DVec2, end: DVec2, point: DVec2) -> DVec2 {
    let along = end - start;
    let share = (point - start).dot(along) / along.length_squared();
    if share > 0.0 {
        start + along * share.min(1.0)
    } else {
        start
    }
}
