//! The true height of the level's floors. Recast knows heights only to a voxel, and rounds them up.

use glam::{Vec3, Vec3Swizzles};
use rstar::{
    RTree,
    primitives::{GeomWithData, Rectangle},
};

pub(crate) struct Floors(RTree<GeomWithData<Rectangle<[f32; 2]>, [Vec3; 3]>>);

impl Floors {
    pub(crate) fn new(triangles: impl Iterator<Item = [Vec3; 3]>) -> Self {
        let entry = |[a, b, c]: [Vec3; 3]| {
            let [min, max] = [a.min(b).min(c), a.max(b).max(c)].map(|corner| corner.xz().into());
            GeomWithData::new(Rectangle::from_corners(min, max), [a, b, c])
        };
        Self(RTree::bulk_load(triangles.map(entry).collect()))
    }

    /// Puts a point on the highest floor that is within `reach` above or below it, if there is one.
    pub(crate) fn settle(&self, point: Vec3, reach: f32) -> Vec3 {
        const ROUNDING: f32 = 1e-4;

        let height_in = |&[a, b, c]: &[Vec3; 3]| {
            let [to_a, to_b, to_c] = [a, b, c].map(|corner| (corner - point).xz());
            let areas = Vec3::new(
                to_b.perp_dot(to_c),
                to_c.perp_dot(to_a),
                to_a.perp_dot(to_b),
            );
            let weights = areas / areas.element_sum();
            let height = a.y + weights.y * (b.y - a.y) + weights.z * (c.y - a.y);
            (weights.min_element() >= -ROUNDING).then_some(height)
        };
        let under = self.0.locate_all_at_point(point.xz().into());
        let height = under
            .filter_map(|entry| height_in(&entry.data))
            .filter(|height| (height - point.y).abs() <= reach)
            .max_by(f32::total_cmp);
        point.with_y(height.unwrap_or(point.y))
    }
}
