//! Positions.

use std::ops::{Add, Mul, Sub};

use cellmesh_proto::shard::Point;

use crate::Data;

/// A position or an offset, in metres. `y` is up; `x` and `z` span the ground.
#[derive(Clone, Copy, Debug, Default, PartialEq, Data)]
pub struct Vec3 {
    /// Along a grid's rows.
    pub x: f32,
    /// Height.
    pub y: f32,
    /// Down a grid's columns.
    pub z: f32,
}

impl Vec3 {
    /// A vector from its coordinates.
    pub const fn new(x: f32, y: f32, z: f32) -> Self {
        Self { x, y, z }
    }

    /// The straight-line distance to another point.
    pub fn distance(self, other: Self) -> f32 {
        let Self { x, y, z } = self - other;
        (x * x + y * y + z * z).sqrt()
    }

    /// The point `step` metres towards `goal`, or `goal` itself if that is nearer.
    #[must_use]
    pub fn towards(self, goal: Self, step: f32) -> Self {
        let distance = self.distance(goal);
        if distance <= step.max(0.0) { goal } else { self + (goal - self) * (step / distance) }
    }

    pub(crate) fn is_finite(self) -> bool {
        self.x.is_finite() && self.y.is_finite() && self.z.is_finite()
    }

    pub(crate) fn ground_distance_squared(self, other: Self) -> f32 {
        let Self { x, z, .. } = self - other;
        x * x + z * z
    }

    pub(crate) fn stored(self) -> Option<Point> {
        Some(Point { x: self.x, y: self.y, z: self.z })
    }

    pub(crate) fn restored(point: Option<Point>) -> Self {
        point.map(|Point { x, y, z }| Self { x, y, z }).unwrap_or_default()
    }
}

impl Add for Vec3 {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

impl Sub for Vec3 {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y, self.z - other.z)
    }
}

impl Mul<f32> for Vec3 {
    type Output = Self;

    fn mul(self, factor: f32) -> Self {
        Self::new(self.x * factor, self.y * factor, self.z * factor)
    }
}
