//! The level's triangles, which block sight from either side.

use glam::{DVec3, Vec3};
use rstar::{AABB, RTree, RTreeObject, SelectionFunction};

use super::format::{MeshError, check_range};

#[derive(Debug)]
pub(super) struct Solids(RTree<Triangle>);

#[derive(Debug)]
struct Triangle([Vec3; 3]);

impl RTreeObject for Triangle {
    type Envelope = AABB<[f32; 3]>;

    fn envelope(&self) -> Self::Envelope {
        let [a, b, c] = self.0;
        AABB::from_corners(a.min(b).min(c).into(), a.max(b).max(c).into())
    }
}

impl Solids {
    pub(super) fn new(coordinates: &[f32], indexes: &[u32]) -> Result<Self, MeshError> {
        let (vertices, _) = coordinates.as_chunks::<3>();
        check_range(vertices.iter().map(|vertex| Vec3::from(*vertex).as_dvec3()))?;
        let vertex = |index: u32| match vertices.get(index as usize) {
            Some(vertex) => Ok(Vec3::from(*vertex)),
            None => Err(MeshError::Damaged),
        };
        let mut triangles = Vec::new();
        for &[a, b, c] in indexes.as_chunks().0 {
            triangles.push(Triangle([vertex(a)?, vertex(b)?, vertex(c)?]));
        }
        Ok(Self(RTree::bulk_load(triangles)))
    }

    pub(super) fn block(&self, from: DVec3, to: DVec3) -> bool {
        let segment = Segment {
            from,
            along: to - from,
        };
        let mut hits = self.0.locate_with_selection_function(segment);
        hits.next().is_some()
    }
}

struct Segment {
    from: DVec3,
    along: DVec3,
}

impl SelectionFunction<Triangle> for Segment {
    /// The slab test.
    fn should_unpack_parent(&self, bounds: &AABB<[f32; 3]>) -> bool {
        // A box around a flat wall has no thickness.
        const PADDING: f64 = 1e-4;

        let at_lower = (Vec3::from(bounds.lower()).as_dvec3() - PADDING - self.from) / self.along;
        let at_upper = (Vec3::from(bounds.upper()).as_dvec3() + PADDING - self.from) / self.along;
        let enters = at_lower.min(at_upper).max_element().max(0.0);
        let leaves = at_lower.max(at_upper).min_element().min(1.0);
        enters <= leaves
    }

    /// The test of Möller and Trumbore.
    fn should_unpack_leaf(&self, triangle: &Triangle) -> bool {
        // No line may slip through the seam between two triangles.
        const OVERLAP: f64 = 1e-9;

        let [a, b, c] = triangle.0.map(Vec3::as_dvec3);
        let across = self.along.cross(c - a);
        let determinant = (b - a).dot(across);
        let offset = self.from - a;
        let turned = offset.cross(b - a);
        let towards_b = offset.dot(across) / determinant;
        let towards_c = self.along.dot(turned) / determinant;
        let share = (c - a).dot(turned) / determinant;
        towards_b >= -OVERLAP
            && towards_c >= -OVERLAP
            && towards_b + towards_c <= 1.0 + OVERLAP
            && (0.0..=1.0).contains(&share)
    }
}
