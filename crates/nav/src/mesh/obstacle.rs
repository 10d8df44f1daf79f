//! Convex shapes that an agent's centre must stay out of: doors, footprints and other units.

use std::{f64::consts::TAU, ops::RangeInclusive};

use glam::{DVec2, DVec3, Vec3Swizzles};

/// A rounded end is a polygon with this many sides around a circle, which is 3.5% wider at its
/// corners.
const SIDES: usize = 12;
/// The straight sides come first, since cuts along them leave the simplest pieces.
const SIDE_ORDER: [usize; SIDES] = [0, 6, 3, 9, 1, 2, 4, 5, 7, 8, 10, 11];
/// How much further than its radius a rounded end reaches.
pub(crate) const BULGE: f64 = 1.036;

#[derive(Clone, Debug)]
pub(crate) struct Obstacle {
    /// The obstacle is what lies inside all of these.
    pub(super) sides: [Line; SIDES],
    pub(super) min: DVec2,
    pub(super) max: DVec2,
    /// The heights of the ground that it stands on.
    pub(super) heights: RangeInclusive<f64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    /// Points outwards, and is of length 1.
    normal: DVec2,
    offset: f64,
}

impl Line {
    /// Negative on the inside.
    #[inline]
    pub(super) fn distance(self, point: DVec2) -> f64 {
        self.normal.dot(point) - self.offset
    }
}

impl Obstacle {
    /// All within `radius` of a segment, which may be a point. It stands on ground that is up to
    /// `slack` above or below its ends.
    pub(crate) fn capsule(ends: [DVec3; 2], radius: f64, slack: f64) -> Self {
        let [a, b] = ends;
        let heights = a.y.min(b.y) - slack..=a.y.max(b.y) + slack;
        let direction = (b - a).xz().normalize_or(DVec2::X);
        Self::around(&[a.xz(), b.xz()], direction, radius, heights)
    }

    /// All within `radius` of a rectangle.
    pub(crate) fn rectangle(
        min: DVec2,
        max: DVec2,
        radius: f64,
        heights: RangeInclusive<f64>,
    ) -> Self {
        let corners = [min, max.with_y(min.y), max, min.with_y(max.y)];
        Self::around(&corners, DVec2::X, radius, heights)
    }

    fn around(
        points: &[DVec2],
        direction: DVec2,
        radius: f64,
        heights: RangeInclusive<f64>,
    ) -> Self {
        let sides = SIDE_ORDER.map(|side| {
            let normal = direction.rotate(DVec2::from_angle(TAU * side as f64 / SIDES as f64));
            let reaches = points.iter().map(|point| normal.dot(*point));
            let offset = reaches.fold(f64::MIN, f64::max) + radius;
            Line { normal, offset }
        });
        Self {
            sides,
            min: points.iter().copied().fold(DVec2::MAX, DVec2::min) - radius * BULGE,
            max: points.iter().copied().fold(DVec2::MIN, DVec2::max) + radius * BULGE,
            heights,
        }
    }

    pub(super) fn centre(&self) -> DVec2 {
        self.min.midpoint(self.max)
    }

    /// The part of a segment that is inside when seen from above, as shares of its length.
    pub(super) fn clip(&self, from: DVec2, to: DVec2) -> Option<[f64; 2]> {
        if from.max(to).cmplt(self.min).any() || from.min(to).cmpgt(self.max).any() {
            return None;
        }
        let mut enters = 0.0_f64;
        let mut leaves = 1.0_f64;
        for side in self.sides {
            let start = side.distance(from);
            let end = side.distance(to);
            if start >= 0.0 && end >= 0.0 {
                return None;
            } else if start >= 0.0 {
                enters = enters.max(start / (start - end));
            } else if end >= 0.0 {
                leaves = leaves.min(start / (start - end));
            }
        }
        (enters < leaves).then_some([enters, leaves])
    }

    /// Whether a straight line on the ground runs into it.
    pub(super) fn blocks(&self, from: DVec3, to: DVec3) -> bool {
        self.clip(from.xz(), to.xz())
            .is_some_and(|[enters, _]| self.heights.contains(&from.lerp(to, enters).y))
    }
}

/// Covers the set tiles of a small area with few rectangles. Each is its least and its greatest
/// corner.
pub(crate) fn rectangles(
    width: usize,
    depth: usize,
    is_set: impl Fn(usize, usize) -> bool,
) -> Vec<[DVec2; 2]> {
    let mut is_left = Vec::from_iter((0..width * depth).map(|at| is_set(at % width, at / width)));
    let mut found = Vec::new();
    for first in 0..is_left.len() {
        let x = first % width;
        let z = first / width;
        let rest_of_row = &is_left[first..first + width - x];
        let columns = rest_of_row.iter().take_while(|is_left| **is_left).count();
        if columns == 0 {
            continue;
        }

        let mut rows = 0;
        while z + rows < depth {
            let run = &mut is_left[first + rows * width..][..columns];
            if run.contains(&false) {
                break;
            }
            run.fill(false);
            rows += 1;
        }
        let min = DVec2::new(x as f64, z as f64);
        found.push([min, min + DVec2::new(columns as f64, rows as f64)]);
    }
    found
}
