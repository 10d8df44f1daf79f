//! Who is near a point: entities sorted by square bucket, so that the world needs no bounds.

use std::ops::Range;

use crate::Vec3;

#[derive(Default)]
pub(crate) struct Proximity {
    bucket_side: f32,
    entries: Vec<Entry>,
    /// Each row of buckets that has any, and where they are.
    rows: Vec<(i32, Range<usize>)>,
}

struct Entry {
    /// Row, then column.
    bucket: (i32, i32),
    position: Vec3,
    index: usize,
}

impl Proximity {
    pub(super) fn rebuild(
        &mut self,
        bucket_side: f32,
        positions: impl Iterator<Item = (usize, Vec3)>,
    ) {
        self.bucket_side = bucket_side;
        self.entries.clear();
        let entries = positions.map(|(index, position)| Entry {
            bucket: bucket(position, bucket_side),
            position,
            index,
        });
        self.entries.extend(entries);
        // One number compares without a branch.
        self.entries.sort_unstable_by_key(
            |&Entry {
                 bucket: (row, column),
                 index,
                 ..
             }| {
                (i128::from(row) << 96)
                    + (i128::from(column.abs_diff(i32::MIN)) << 64)
                    + index as i128
            },
        );
        self.rows.clear();
        for row in self.entries.chunk_by(|a, b| a.bucket.0 == b.bucket.0) {
            let start = self.rows.last().map_or(0, |(_, before)| before.end);
            self.rows.push((row[0].bucket.0, start..start + row.len()));
        }
    }

    /// The indexes of the entities within `radius` of `centre` on the ground plane.
    pub(crate) fn within(&self, centre: Vec3, radius: f32) -> impl Iterator<Item = usize> {
        let entries = self.runs_around(centre, radius).flatten();
        entries
            .filter(move |entry| entry.is_within(centre, radius))
            .map(|entry| entry.index)
    }

    /// Adds those for which `wanted` holds. That is asked of others too: one test that seldom passes is quicker than two that often do.
    pub(super) fn gather(
        &self,
        centre: Vec3,
        radius: f32,
        wanted: impl Fn(usize) -> bool,
        found: &mut Vec<usize>,
    ) {
        for run in self.runs_around(centre, radius) {
            for entry in run {
                if std::hint::select_unpredictable(
                    entry.is_within(centre, radius),
                    wanted(entry.index),
                    false,
                ) {
                    found.push(entry.index);
                }
            }
        }
    }

    /// For each row, the entries of the buckets that a circle's bounds touch.
    fn runs_around(&self, centre: Vec3, radius: f32) -> impl Iterator<Item = &[Entry]> {
        let reach = Vec3::new(radius, 0.0, radius);
        let (first, last) = (
            bucket(centre - reach, self.bucket_side),
            bucket(centre + reach, self.bucket_side),
        );
        let rows = self.rows[self.rows.partition_point(|(row, _)| *row < first.0)..].iter();
        rows.take_while(move |(row, _)| *row <= last.0)
            .map(move |(_, places)| {
                let row = &self.entries[places.clone()];
                let end = row.partition_point(|entry| entry.bucket.1 <= last.1);
                &row[row
                    .partition_point(|entry| entry.bucket.1 < first.1)
                    .min(end)..end]
            })
    }
}

impl Entry {
    fn is_within(&self, centre: Vec3, radius: f32) -> bool {
        self.position.ground_distance_squared(centre) <= radius * radius
    }
}

fn bucket(position: Vec3, side: f32) -> (i32, i32) {
    (
        (position.z / side).floor() as i32,
        (position.x / side).floor() as i32,
    )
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
