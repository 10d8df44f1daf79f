//! Positions.

use std::{
    f32::consts::TAU,
    ops::{Add, AddAssign, Div, Mul, MulAssign, Neg, Sub, SubAssign},
};

use cellmesh_nav::DVec3;
use cellmesh_proto::{client, pathfinding, shard::Point};

use crate::Data;

/// Where a cell part is and which way it faces. Take it as a parameter, like a component.
///
/// The engine does not check a pose against walls; the game must. A function that leaves a
/// non-finite number in the pose is undone, as if it had panicked.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pose {
    /// In metres.
    pub position: Vec3,
    /// In radians: 0 is +z, and a quarter turn is +x.
    pub facing: f32,
}

impl Pose {
    /// Turns towards a point, unless the pose is already at that point on the ground.
    #[inline]
    pub fn face(&mut self, point: Vec3) {
        let offset = point - self.position;
        if offset.x != 0.0 || offset.z != 0.0 {
            self.facing = offset.x.atan2(offset.z);
        }
    }

    /// Turns towards a goal and moves up to `metres` straight at it. Returns whether the goal was
    /// reached.
    #[inline]
    pub fn step_towards(&mut self, goal: Vec3, metres: f32) -> bool {
        self.face(goal);
        self.position = self.position.towards(goal, metres);
        self.position == goal
    }

    #[inline]
    pub(crate) fn is_finite(self) -> bool {
        self.position.is_finite() && self.facing.is_finite()
    }

    pub(crate) fn quantized(self, precision: f32) -> client::Pose {
        let units = |metres: f32| (metres / precision).round() as i32;
        let facing = (self.facing / TAU * 256.0).round() as i32;
        let Vec3 { x, y, z } = self.position;
        client::Pose {
            x: units(x),
            y: units(y),
            z: units(z),
            facing: facing.rem_euclid(256).cast_unsigned(),
        }
    }

    pub(crate) fn dequantized(pose: client::Pose, precision: f32) -> Self {
        Self {
            position: Vec3::new(pose.x as f32, pose.y as f32, pose.z as f32) * precision,
            facing: pose.facing as f32 / 256.0 * TAU,
        }
    }
}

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
    #[inline]
    pub fn distance(self, other: Self) -> f32 {
        let Self { x, y, z } = self - other;
        (x * x + y * y + z * z).sqrt()
    }

    /// The point `step` metres towards `goal`, or `goal` itself if that is nearer.
    #[must_use]
    #[inline]
    pub fn towards(self, goal: Self, step: f32) -> Self {
        let distance = self.distance(goal);
        if distance <= step.max(0.0) {
            goal
        } else {
            self + (goal - self) * (step / distance)
        }
    }

    #[inline]
    pub(crate) fn is_finite(self) -> bool {
        self.x.is_finite() && self.y.is_finite() && self.z.is_finite()
    }

    #[inline]
    pub(crate) fn ground_distance_squared(self, other: Self) -> f32 {
        let Self { x, z, .. } = self - other;
        x * x + z * z
    }

    #[inline]
    pub(crate) fn widened(self) -> DVec3 {
        DVec3::new(self.x.into(), self.y.into(), self.z.into())
    }

    #[inline]
    pub(crate) fn narrowed(point: DVec3) -> Self {
        Self::new(point.x as f32, point.y as f32, point.z as f32)
    }

    pub(crate) fn for_searches(self) -> Option<pathfinding::Point> {
        let Self { x, y, z } = self;
        Some(pathfinding::Point { x, y, z })
    }

    pub(crate) fn stored(self) -> Option<Point> {
        Some(Point {
            x: self.x,
            y: self.y,
            z: self.z,
        })
    }

    pub(crate) fn restored(point: Option<Point>) -> Self {
        point
            .map(|Point { x, y, z }| Self { x, y, z })
            .unwrap_or_default()
    }
}

impl Add for Vec3 {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

impl Sub for Vec3 {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y, self.z - other.z)
    }
}

impl Mul<f32> for Vec3 {
    type Output = Self;

    #[inline]
    fn mul(self, factor: f32) -> Self {
        Self::new(self.x * factor, self.y * factor, self.z * factor)
    }
}

impl Div<f32> for Vec3 {
    type Output = Self;

    #[inline]
    fn div(self, divisor: f32) -> Self {
        Self::new(self.x / divisor, self.y / divisor, self.z / divisor)
    }
}

impl Neg for Vec3 {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self::new(-self.x, -self.y, -self.z)
    }
}

impl AddAssign for Vec3 {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Vec3 {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl MulAssign<f32> for Vec3 {
    #[inline]
    fn mul_assign(&mut self, factor: f32) {
        *self = *self * factor;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_work_on_each_coordinate() {
        let mut vector = Vec3::new(1.0, 2.0, 3.0);
        vector += Vec3::new(4.0, 6.0, 8.0);
        vector -= Vec3::new(1.0, 2.0, 3.0);
        vector *= 3.0;
        assert_eq!(-vector / 2.0, Vec3::new(-6.0, -9.0, -12.0));
    }
}
