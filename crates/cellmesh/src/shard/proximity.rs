//! Who is near a point: entities sorted by square bucket, so that the world needs no bounds.

use crate::Vec3;

#[derive(Default)]
pub(crate) struct Proximity {
    bucket_side: f32,
    entries: Vec<Entry>,
}

struct Entry {
    /// Row, then column.
    bucket: (i32, i32),
    position: Vec3,
    index: usize,
}

impl Proximity {
    pub(super) fn rebuild(&mut self, bucket_side: f32, positions: impl Iterator<Item = (usize, Vec3)>) {
        self.bucket_side = bucket_side;
        self.entries.clear();
        let entries =
            positions.map(|(index, position)| Entry { bucket: bucket(position, bucket_side), position, index });
        self.entries.extend(entries);
        self.entries.sort_unstable_by_key(|entry| (entry.bucket, entry.index));
    }

    /// The indexes of the entities within `radius` of `centre` on the ground plane.
    pub(crate) fn within(&self, centre: Vec3, radius: f32) -> impl Iterator<Item = usize> {
        let reach = Vec3::new(radius, 0.0, radius);
        let (first, last) = (bucket(centre - reach, self.bucket_side), bucket(centre + reach, self.bucket_side));
        let mut rest = &self.entries[self.entries.partition_point(|entry| entry.bucket < first)..];
        let rows = std::iter::from_fn(move || {
            let row = rest.first().map(|entry| entry.bucket.0).filter(|row| *row <= last.0)?;
            let in_row = rest.split_off(..rest.partition_point(|entry| entry.bucket.0 == row))?;
            let from_first = &in_row[in_row.partition_point(|entry| entry.bucket.1 < first.1)..];
            Some(from_first.iter().take_while(move |entry| entry.bucket.1 <= last.1))
        });
        let near = move |entry: &&Entry| entry.position.ground_distance_squared(centre) <= radius * radius;
        rows.flatten().filter(near).map(|entry| entry.index)
    }
}

fn bucket(position: Vec3, side: f32) -> (i32, i32) {
    ((position.z / side).floor() as i32, (position.x / side).floor() as i32)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn finds_what_a_full_scan_finds(
            points in prop::collection::vec((-99f32..99.0, -99f32..99.0), 1..80),
            radius in prop_oneof![0f32..60.0, Just(f32::INFINITY)],
        ) {
            let points: Vec<_> = points.into_iter().map(|(x, z)| Vec3::new(x, x, z)).collect();
            let mut proximity = Proximity::default();
            proximity.rebuild(10.0, points.iter().copied().enumerate());
            let mut found: Vec<_> = proximity.within(points[0], radius).collect();
            found.sort_unstable();
            let near = |index: &usize| points[*index].ground_distance_squared(points[0]) <= radius * radius;
            prop_assert_eq!(found, (0..points.len()).filter(near).collect::<Vec<_>>());
        }
    }
}
