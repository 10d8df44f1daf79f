//! Shortest any-angle paths on a surface, after Polyanya (Cui, Harabor and Grastien, 2017).
//!
//! A shortest path turns only at corners, and only *around* them. The search is therefore A* over
//! corners. It expands one by following the view from there through the polygons, within the sector
//! that a taut path can leave by. Unlike Polyanya it queues only corners and the views that lead far
//! astray, and lets [landmarks](super::landmarks) estimate the distance left. On a baked surface it
//! keeps each corner's [sightlines](super::sightlines), and follows no views from that corner again.

use std::{cmp::Ordering, collections::BinaryHeap};

use glam::DVec2;

use super::{
    sightlines::{Sightline, Sightlines},
    surface::{PARALLEL, Shape, Spot, Surface},
};

/// A view is checked for leading astray after each so many polygons.
const POLYGONS_BETWEEN_CHECKS: u32 = 12;

/// The directions from `right`, counter-clockwise, to `left`. It spans at most half a turn.
#[derive(Clone, Copy)]
struct Sector {
    right: DVec2,
    left: DVec2,
}

impl Sector {
    #[inline]
    fn contains(self, direction: DVec2) -> bool {
        self.right.perp_dot(direction) >= 0.0 && direction.perp_dot(self.left) >= 0.0
    }

    /// As [`contains`](Self::contains), with room for rounding. A point in line with several vertices
    /// could otherwise fall between two neighbouring sectors.
    #[inline]
    fn sees(self, offset: DVec2) -> bool {
        self.right.perp_dot(offset) >= -PARALLEL && offset.perp_dot(self.left) >= -PARALLEL
    }

    #[inline]
    fn is_open(self) -> bool {
        self.right.perp_dot(self.left) > 0.0
    }

    /// The overlap of two sectors that lie within one half-plane.
    #[inline]
    fn narrowed_to(self, other: Self) -> Self {
        let is_right_tighter = self.right.perp_dot(other.right) > 0.0;
        let is_left_tighter = other.left.perp_dot(self.left) > 0.0;
        Self {
            right: if is_right_tighter {
                other.right
            } else {
                self.right
            },
            left: if is_left_tighter {
                other.left
            } else {
                self.left
            },
        }
    }

    /// The overlap of any two sectors.
    #[inline]
    fn overlap(self, other: Self) -> Option<Self> {
        let tighter = |own: DVec2, others: DVec2| {
            if self.contains(others) {
                Some(others)
            } else {
                other.contains(own).then_some(own)
            }
        };
        let right = tighter(self.right, other.right)?;
        let left = tighter(self.left, other.left)?;
        Some(Self { right, left })
    }
}

/// Where a path that has come to a node may go on to.
#[derive(Clone, Copy)]
enum Onward {
    Nowhere,
    Within(Sector),
    Anywhere,
}

impl Onward {
    /// Errs towards yes, since a way that is not taut only costs time. `direction` is of length 1.
    #[inline]
    fn may_take(self, direction: DVec2) -> bool {
        const SLACK: f64 = 1e-6;

        match self {
            Self::Nowhere => false,
            Self::Within(Sector { right, left }) => {
                right.perp_dot(direction) >= -SLACK && direction.perp_dot(left) >= -SLACK
            }
            Self::Anywhere => true,
        }
    }

    /// `heading` is of length 1.
    #[inline]
    fn at(shape: &Shape, heading: DVec2) -> Self {
        let [first, second] = match shape {
            Shape::Plain => return Self::Nowhere,
            Shape::LinkEnd { .. } => return Self::Anywhere,
            Shape::Corner { walls } => *walls,
        };
        let sides = [heading.perp_dot(first), heading.perp_dot(second)];
        let walls_are_left = sides[0] >= -PARALLEL && sides[1] >= -PARALLEL;
        let walls_are_right = sides[0] <= PARALLEL && sides[1] <= PARALLEL;
        let within = |right: DVec2, left: DVec2| Self::Within(Sector { right, left });
        match (walls_are_left, walls_are_right) {
            (false, false) => Self::Nowhere,
            (true, false) => within(heading, second),
            (false, true) => within(first, heading),
            // The tip of a wall that has no thickness.
            (true, true) if first.dot(second) > 0.0 => Self::Anywhere,
            // A vertex in a straight wall.
            (true, true) => within(heading, heading),
        }
    }
}

/// What is seen from a node through an edge.
#[derive(Clone, Copy)]
struct View {
    /// The edge, as one of the polygon that the view enters.
    entry: usize,
    sector: Sector,
    /// How many polygons it has passed since it was last checked.
    unchecked: u32,
}

/// The shortest way to a node that is known.
#[derive(Clone, Copy, Default)]
struct Label {
    /// The search that wrote the label, so that no search has to clear any.
    search: u32,
    parent: u32,
    distance: f64,
}

struct Queued {
    /// The least length of a path through it.
    estimate: f64,
    /// The node's distance when it was queued. If that has fallen since, this entry is stale.
    distance: f64,
    node: u32,
    /// An index into the views that were put off. Without one, the node itself is to be expanded.
    view: Option<u32>,
}

impl Ord for Queued {
    fn cmp(&self, other: &Self) -> Ordering {
        // The bits of positive floats are in the floats' order.
        other.estimate.to_bits().cmp(&self.estimate.to_bits())
    }
}

impl PartialOrd for Queued {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Queued {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Queued {}

/// What searches reuse.
#[derive(Default)]
pub(crate) struct Memory {
    search: u32,
    /// One for each node, and then for the start and the goal.
    labels: Vec<Label>,
    queue: BinaryHeap<Queued>,
    views: Vec<View>,
    put_off: Vec<View>,
    /// For finding a corner's sightlines in the middle of a search.
    spare: Option<Box<Memory>>,
}

impl Memory {
    /// The nodes between the ends of a shortest path. `least_left` must never overestimate the
    /// distance from a node to the goal.
    pub(super) fn find(
        &mut self,
        surface: &Surface,
        sightlines: Option<&Sightlines>,
        [start, goal]: [Spot; 2],
        least_left: impl Fn(usize) -> f64,
    ) -> Option<Vec<usize>> {
        let mut search = Search::new(self, surface, start, Some(goal), least_left);
        search.sightlines = sightlines;
        if !search.run() {
            return None;
        }
        let parent = |node: usize| self.labels[node].parent as usize;
        let mut turns = Vec::new();
        let mut node = parent(surface.nodes.len() + 1);
        while node < surface.nodes.len() {
            turns.push(node);
            node = parent(node);
        }
        turns.reverse();
        Some(turns)
    }

    /// The distance to each node, if links led both ways. `None` for those that cannot be reached.
    pub(super) fn distances(
        &mut self,
        surface: &Surface,
        start: Spot,
    ) -> impl Iterator<Item = Option<f64>> {
        Search::new(self, surface, start, None, |_| 0.0).run();
        let labels = self.labels[..surface.nodes.len()].iter();
        labels.map(|label| (label.search == self.search).then_some(label.distance))
    }

    /// The nodes that a corner sees along a line which goes round both.
    fn sightlines_from(&mut self, surface: &Surface, corner: usize) -> Vec<Sightline> {
        let node = &surface.nodes[corner];
        let start = Spot {
            position: node.position,
            polygon: surface.polygon_at(corner),
        };
        let mut search = Search::new(self, surface, start, None, |_| 0.0);
        for polygon in surface.polygons_around(corner) {
            search.look_around_in(polygon, Onward::Anywhere);
        }
        search.follow_views();

        let seen = self.queue.drain().map(|seen| Sightline {
            to: seen.node,
            direction: (surface.nodes[seen.node as usize].position - node.position)
                .normalize_or_zero(),
            length: seen.distance,
        });
        seen.filter(|line| !matches!(Onward::at(&node.shape, -line.direction), Onward::Nowhere))
            .collect()
    }
}

struct Search<'a, F> {
    memory: &'a mut Memory,
    surface: &'a Surface,
    sightlines: Option<&'a Sightlines>,
    start: Spot,
    /// Without a goal, the search visits all that it can, and takes links both ways, as landmarks need.
    goal: Option<Spot>,
    least_left: F,
    /// The node that is being expanded.
    root: u32,
    root_position: DVec2,
    root_distance: f64,
    root_estimate: f64,
}

impl<'a, F: Fn(usize) -> f64> Search<'a, F> {
    fn new(
        memory: &'a mut Memory,
        surface: &'a Surface,
        start: Spot,
        goal: Option<Spot>,
        least_left: F,
    ) -> Self {
        if memory.search == u32::MAX {
            *memory = Memory::default();
        }
        memory.search += 1;
        let labels = memory.labels.len().max(surface.nodes.len() + 2);
        memory.labels.resize(labels, Label::default());
        memory.queue.clear();
        memory.put_off.clear();
        Self {
            memory,
            surface,
            sightlines: None,
            start,
            goal,
            least_left,
            root: surface.nodes.len() as u32,
            root_position: start.position,
            root_distance: 0.0,
            root_estimate: 0.0,
        }
    }

    /// Says whether the goal was reached.
    fn run(&mut self) -> bool {
        let goal_node = self.surface.nodes.len() as u32 + 1;
        self.shorten(self.root, 0.0);
        self.look_around_in(self.start.polygon, Onward::Anywhere);
        self.follow_views();

        while let Some(next) = self.memory.queue.pop() {
            if next.node == goal_node {
                return true;
            }
            if next.distance > self.memory.labels[next.node as usize].distance {
                continue;
            }
            self.root = next.node;
            self.root_position = self.position(next.node);
            self.root_distance = next.distance;
            self.root_estimate = next.estimate;
            match next.view {
                Some(index) => self.memory.views.push(self.memory.put_off[index as usize]),
                None => self.expand_root(),
            }
            self.follow_views();
        }
        false
    }

    fn position(&self, node: u32) -> DVec2 {
        let node = self.surface.nodes.get(node as usize);
        node.map_or(self.start.position, |node| node.position)
    }

    fn expand_root(&mut self) {
        let surface = self.surface;
        let node = &surface.nodes[self.root as usize];
        let first = node.edge as usize;
        if let Shape::LinkEnd {
            other,
            length,
            is_entrance,
        } = node.shape
        {
            let distance = self.root_distance + length;
            if (is_entrance || self.goal.is_none()) && self.shorten(other, distance) {
                self.queue(other, distance);
            }
            self.look_around_in(surface.edges[first].polygon as usize, Onward::Anywhere);
            return;
        }

        let parent = self.position(self.memory.labels[self.root as usize].parent);
        let heading = (node.position - parent).normalize_or_zero();
        let onward = Onward::at(&node.shape, heading);
        let corner = self.root as usize;
        let find = || {
            let spare = self.memory.spare.get_or_insert_default();
            spare.sightlines_from(surface, corner)
        };
        match self.sightlines.and_then(|kept| kept.of(corner, find)) {
            Some(sightlines) => self.follow_sightlines(sightlines, onward),
            None => {
                for polygon in surface.polygons_around(corner) {
                    self.look_around_in(polygon, onward);
                }
            }
        }
    }

    fn follow_sightlines(&mut self, sightlines: &[Sightline], onward: Onward) {
        for line in sightlines {
            let distance = self.root_distance + line.length;
            if onward.may_take(line.direction) && self.shorten(line.to, distance) {
                self.queue(line.to, distance);
            }
        }
        if let Some(goal) = self.goal
            && onward.may_take((goal.position - self.root_position).normalize_or_zero())
            && self.surface.is_in_sight(self.root as usize, goal)
        {
            self.reach_goal(goal);
        }
    }

    /// The root is in this polygon or on its outline, and so sees all of it.
    fn look_around_in(&mut self, polygon: usize, onward: Onward) {
        let surface = self.surface;
        self.reach_points_in(polygon, |_| true);
        for index in surface.polygons[polygon].edges.clone() {
            let edge = &surface.edges[index];
            self.reach(edge.node, edge.start);

            let Some(entry) = edge.twin() else { continue };
            let whole = Sector {
                right: edge.start - self.root_position,
                left: surface.end(index) - self.root_position,
            };
            let sector = match onward {
                _ if !whole.is_open() => None,
                Onward::Nowhere => None,
                Onward::Within(taut) => taut.overlap(whole).filter(|sector| sector.is_open()),
                Onward::Anywhere => Some(whole),
            };
            if let Some(sector) = sector {
                self.memory.views.push(View {
                    entry,
                    sector,
                    unchecked: 0,
                });
            }
        }
    }

    fn follow_views(&mut self) {
        let edges = &self.surface.edges[..];
        while let Some(mut view) = self.memory.views.pop() {
            view.unchecked += 1;
            if view.unchecked == POLYGONS_BETWEEN_CHECKS {
                view.unchecked = 0;
                if self.put_off_if_astray(view) {
                    continue;
                }
            }
            let entry = &edges[view.entry];
            self.reach_points_in(entry.polygon as usize, |offset| view.sector.sees(offset));

            // A view that left along the line by which it came could go round in circles by rounding.
            let along = edges[entry.next as usize].start - entry.start;
            let depth_min = PARALLEL * (1.0 + along.abs().element_sum());
            let is_beyond = |point: DVec2| along.perp_dot(point - entry.start) > depth_min;

            // The edges after the entry pass the view from its right to its left.
            let mut index = entry.next as usize;
            let mut right = edges[index].start - self.root_position;
            while index != view.entry {
                let edge = &edges[index];
                index = edge.next as usize;
                let end = &edges[index];
                let left = end.start - self.root_position;
                if index != view.entry && view.sector.sees(left) {
                    self.reach(end.node, end.start);
                }

                let whole = Sector { right, left };
                let sector = view.sector.narrowed_to(whole);
                if let Some(entry) = edge.twin()
                    && whole.is_open()
                    && sector.is_open()
                    && (is_beyond(edge.start) || is_beyond(end.start))
                {
                    self.memory.views.push(View {
                        entry,
                        sector,
                        ..view
                    });
                }
                right = left;
            }
        }
    }

    /// Queues a view through which every path is longer than the one that is being followed.
    fn put_off_if_astray(&mut self, view: View) -> bool {
        let Some(goal) = self.goal else { return false };
        let ends = [
            self.surface.edges[view.entry].start,
            self.surface.end(view.entry),
        ];
        let estimate = self.root_distance + least_via(self.root_position, ends, goal.position);
        if estimate <= self.root_estimate {
            return false;
        }
        self.memory.queue.push(Queued {
            estimate,
            distance: self.root_distance,
            node: self.root,
            view: Some(self.memory.put_off.len() as u32),
        });
        self.memory.put_off.push(view);
        true
    }

    /// Reaches the goal and the ends of links, where they are in a polygon and in view.
    #[inline]
    fn reach_points_in(&mut self, polygon: usize, is_in_view: impl Fn(DVec2) -> bool) {
        let surface = self.surface;
        if let Some(goal) = self.goal
            && goal.polygon == polygon
            && is_in_view(goal.position - self.root_position)
        {
            self.reach_goal(goal);
        }
        for &node in surface.link_ends_in(polygon) {
            let position = surface.nodes[node as usize].position;
            if is_in_view(position - self.root_position) {
                self.reach(node, position);
            }
        }
    }

    fn reach_goal(&mut self, goal: Spot) {
        let node = self.surface.nodes.len() as u32 + 1;
        let distance = self.root_distance + self.root_position.distance(goal.position);
        if self.shorten(node, distance) {
            self.memory.queue.push(Queued {
                estimate: distance,
                distance,
                node,
                view: None,
            });
        }
    }

    /// Goes straight from the root to a node.
    #[inline]
    fn reach(&mut self, node: u32, position: DVec2) {
        let offset = position - self.root_position;
        let length = offset.length();
        let distance = self.root_distance + length;
        if self.shorten(node, distance) {
            let shape = &self.surface.nodes[node as usize].shape;
            if !matches!(Onward::at(shape, offset / length), Onward::Nowhere) {
                self.queue(node, distance);
            }
        }
    }

    /// Makes the root a node's parent, if that is a shorter way than any before.
    #[inline]
    fn shorten(&mut self, node: u32, distance: f64) -> bool {
        // Ways that differ only by rounding would have a node expanded once for each.
        const GAIN_MIN: f64 = 1e-10;

        let search = self.memory.search;
        let label = &mut self.memory.labels[node as usize];
        let is_shorter = label.search != search || distance < label.distance - GAIN_MIN;
        if is_shorter {
            *label = Label {
                search,
                parent: self.root,
                distance,
            };
        }
        is_shorter
    }

    fn queue(&mut self, node: u32, distance: f64) {
        let straight = self
            .goal
            .map_or(0.0, |goal| goal.position.distance(self.position(node)));
        self.memory.queue.push(Queued {
            estimate: distance + straight.max((self.least_left)(node as usize)),
            distance,
            node,
            view: None,
        });
    }
}

/// The length of the shortest way between two points that touches a segment.
fn least_via(from: DVec2, [a, b]: [DVec2; 2], to: DVec2) -> f64 {
    let normal = (b - a).perp().normalize_or_zero();
    let height = normal.dot(to - a);
    let is_on_same_side = normal.dot(from - a) * height > 0.0;
    let beyond = if is_on_same_side {
        to - normal * (2.0 * height)
    } else {
        to
    };

    let line = beyond - from;
    if line.perp_dot(a - from) * line.perp_dot(b - from) <= 0.0 {
        return line.length();
    }
    let via = |end: DVec2| from.distance(end) + end.distance(to);
    via(a).min(via(b))
}
