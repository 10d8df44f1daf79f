//! Rays and sweeps against circles and tiles.

use cellmesh::prelude::*;
use parry2d::{
    math::{Pose as Isometry, Vector},
    query::{Ray, RayCast, RayIntersection},
    shape::{Ball, Cuboid},
};

use crate::Body;

/// A point or a circle that moves along a straight line.
#[derive(Clone, Copy, Debug)]
pub struct Cast {
    from: Vec3,
    to: Vec3,
    radius: f32,
    /// Which of a grid's tiles the cast can pass.
    is_passable: fn(&Grid, i32, i32) -> bool,
}

/// Where a [`Cast`] has been stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The body that was hit. `None` for a wall.
    pub entity: Option<EntityId>,
    /// Where the ray ends, or the centre of the swept circle does.
    pub position: Vec3,
    /// How far that is from the start, on the ground. It is 0 for a cast that starts inside.
    pub distance: f32,
    /// The direction out of what was hit, of length 1. It is zero for a cast that starts inside.
    pub normal: Vec3,
}

impl Cast {
    /// A ray, as for a bullet or a line of sight.
    ///
    /// # Panics
    /// If an end is not finite.
    pub fn ray(from: Vec3, to: Vec3) -> Self {
        Self::sweep(from, to, 0.0)
    }

    /// A circle that moves, as for a rocket or a dash. It passes through nothing, however far it goes.
    ///
    /// # Panics
    /// If an end is not finite, or the radius is not between 0 and [`Body::RADIUS_MAX`].
    pub fn sweep(from: Vec3, to: Vec3, radius: f32) -> Self {
        assert!(
            from.distance(to).is_finite(),
            "the line from {from:?} to {to:?} is not finite"
        );
        assert!(
            (0.0..=Body::RADIUS_MAX).contains(&radius),
            "the radius {radius} is not between 0 and {}",
            Body::RADIUS_MAX
        );
        Self {
            from,
            to,
            radius,
            is_passable: Grid::is_tile_transparent,
        }
    }

    /// Makes the cast stop at every tile that cannot be walked on, even one that sight passes over.
    #[must_use]
    pub fn on_foot(self) -> Self {
        Self {
            is_passable: Grid::is_tile_walkable,
            ..self
        }
    }

    /// A circle around all that the cast covers, up to a hit if it has one.
    pub(crate) fn bounding_circle(self, hit: Option<&Hit>) -> (Vec3, f32) {
        let end = hit.map_or(self.to, |hit| hit.position);
        (
            (self.from + end) * 0.5,
            self.from.distance(end) / 2.0 + self.radius,
        )
    }

    pub(crate) fn against_circle(self, centre: Vec3, radius: f32) -> Option<Hit> {
        self.against(&Ball::new(radius + self.radius), on_ground(centre))
    }

    /// Tests the tiles around one metre of the line after another. All outside the grid is wall, so a
    /// long cast costs no more than the grid's size.
    pub(crate) fn against_grid(self, grid: &Grid) -> Option<Hit> {
        let ray = self.as_ray();
        let first_tile = ray.origin.floor().as_ivec2();
        if !(self.is_passable)(grid, first_tile.x, first_tile.y) {
            return Some(self.hit_at_start());
        }

        let length = self.length();
        let mut first = None::<Hit>;
        let mut covered = 0.0;
        loop {
            let near = ray.point_at(covered);
            covered = length.min(covered + 1.0);
            let far = ray.point_at(covered);
            let least = (near.min(far) - self.radius).floor().as_ivec2();
            let most = (near.max(far) + self.radius).floor().as_ivec2();

            for z in least.y..=most.y {
                for x in least.x..=most.x {
                    if !(self.is_passable)(grid, x, z) {
                        first = nearer(first, self.against_tile(x, z));
                    }
                }
            }
            let is_settled = first.is_some_and(|hit| hit.distance <= covered);
            if is_settled || covered >= length {
                return first;
            }
        }
    }

    /// A circle touches a square when its centre is in the square grown by the radius, which is two
    /// rectangles and a circle at each corner.
    fn against_tile(self, x: i32, z: i32) -> Option<Hit> {
        let centre = Vector::new(x as f32 + 0.5, z as f32 + 0.5);
        let rectangle = |growth: Vector| self.against(&Cuboid::new(growth + 0.5), centre);
        let mut first = rectangle(Vector::X * self.radius);
        if self.radius > 0.0 {
            first = nearer(first, rectangle(Vector::Y * self.radius));
            for corner in [[-0.5, -0.5], [-0.5, 0.5], [0.5, -0.5], [0.5, 0.5]] {
                let hit = self.against(&Ball::new(self.radius), centre + Vector::from(corner));
                first = nearer(first, hit);
            }
        }
        first
    }

    fn against(self, shape: &impl RayCast, centre: Vector) -> Option<Hit> {
        let place = Isometry::from_translation(centre);
        let length = self.length();
        let RayIntersection {
            time_of_impact: distance,
            normal,
            ..
        } = shape.cast_ray_and_get_normal(&place, &self.as_ray(), length, true)?;

        if distance == 0.0 {
            return Some(self.hit_at_start());
        }
        Some(Hit {
            entity: None,
            position: self.from + (self.to - self.from) * (distance / length),
            distance,
            normal: Vec3::new(normal.x, 0.0, normal.y),
        })
    }

    fn hit_at_start(self) -> Hit {
        Hit {
            entity: None,
            position: self.from,
            distance: 0.0,
            normal: Vec3::default(),
        }
    }

    fn as_ray(self) -> Ray {
        let direction = on_ground(self.to - self.from).normalize_or(Vector::X);
        Ray::new(on_ground(self.from), direction)
    }

    fn length(self) -> f32 {
        on_ground(self.to - self.from).length()
    }
}

fn on_ground(Vec3 { x, z, .. }: Vec3) -> Vector {
    Vector::new(x, z)
}

fn nearer(one: Option<Hit>, other: Option<Hit>) -> Option<Hit> {
    one.into_iter()
        .chain(other)
        .min_by(|a, b| a.distance.total_cmp(&b.distance))
}
