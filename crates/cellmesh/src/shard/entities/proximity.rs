//! Who is near a point: a grid of square buckets with no bounds, which only movers change.

use cellmesh_proto::shard::Id;
use rustc_hash::FxHashMap;

use super::{Key, Table};
use crate::Vec3;

const INDEXED: &str = "a row is in the bucket of its indexed position";

pub(super) struct Proximity {
    buckets_per_metre: f32,
    /// No bucket is empty, and each is sorted.
    buckets: FxHashMap<Bucket, Vec<Key>>,
    /// The space's own entity, which stands nowhere.
    space_id: Id,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Bucket {
    row: i32,
    column: i32,
}

impl Proximity {
    pub(super) fn new(bucket_side: f32, space_id: Id) -> Self {
        Self {
            buckets_per_metre: bucket_side.recip(),
            buckets: FxHashMap::default(),
            space_id,
        }
    }

    /// The buckets that a circle's bounds touch, row by row.
    pub(super) fn buckets_around(&self, centre: Vec3, radius: f32) -> Vec<&[Key]> {
        let reach = Vec3::new(radius, 0.0, radius);
        let first = self.bucket(centre - reach);
        let last = self.bucket(centre + reach);
        let rows = first.row..=last.row;
        let columns = first.column..=last.column;

        // A circle with more places than there are buckets is cheaper to test against each bucket.
        let places = rows.size_hint().0.saturating_mul(columns.size_hint().0);
        if places > self.buckets.len() {
            let is_touched =
                |bucket: &Bucket| rows.contains(&bucket.row) && columns.contains(&bucket.column);
            let mut touched = Vec::from_iter(self.buckets.keys().copied().filter(is_touched));
            touched.sort_unstable();
            return touched
                .iter()
                .map(|bucket| self.buckets[bucket].as_slice())
                .collect();
        }

        let mut found = Vec::with_capacity(places);
        for row in rows {
            for column in columns.clone() {
                found.extend(self.buckets.get(&Bucket { row, column }).map(Vec::as_slice));
            }
        }
        found
    }

    /// Indexes the rows of a table that have moved.
    pub(super) fn update(&mut self, table: &mut Table) {
        for row in table.moved.iter() {
            let position = table.poses[row].position;
            let indexed = &mut table.indexed[row];
            match indexed {
                Some(old) if self.bucket(*old) == self.bucket(position) => *old = position,
                _ => self.change_bucket(
                    table.ids[row],
                    Key::new(table.index, row),
                    indexed,
                    position,
                ),
            }
        }
    }

    /// Indexes a row at a position that need not be its own.
    pub(super) fn place(&mut self, table: &mut Table, row: usize, position: Vec3) {
        self.change_bucket(
            table.ids[row],
            Key::new(table.index, row),
            &mut table.indexed[row],
            position,
        );
    }

    fn change_bucket(&mut self, id: Id, key: Key, indexed: &mut Option<Vec3>, position: Vec3) {
        if id != self.space_id {
            self.remove(key, indexed.replace(position));
            self.insert(key, position);
        }
    }

    pub(super) fn rekey(&mut self, old: Key, new: Key, indexed: Option<Vec3>) {
        let Some(position) = indexed else { return };
        let keys = self.buckets.get_mut(&self.bucket(position)).expect(INDEXED);
        keys.remove(keys.binary_search(&old).expect(INDEXED));
        keys.insert(keys.partition_point(|other| *other < new), new);
    }

    fn insert(&mut self, key: Key, position: Vec3) {
        let keys = self.buckets.entry(self.bucket(position)).or_default();
        keys.insert(keys.partition_point(|other| *other < key), key);
    }

    pub(super) fn remove(&mut self, key: Key, indexed: Option<Vec3>) {
        let Some(position) = indexed else { return };
        let bucket = self.bucket(position);
        let keys = self.buckets.get_mut(&bucket).expect(INDEXED);
        keys.remove(keys.binary_search(&key).expect(INDEXED));
        if keys.is_empty() {
            self.buckets.remove(&bucket);
        }
    }

    /// Rounds towards zero, which is cheaper than rounding down. The buckets on the axes are
    /// twice as wide for that.
    #[inline]
    fn bucket(&self, position: Vec3) -> Bucket {
        Bucket {
            row: (position.z * self.buckets_per_metre) as i32,
            column: (position.x * self.buckets_per_metre) as i32,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::{Entities, NewEntity};
    use crate::{
        Game, Kind, Parts, Pose, Space, Vec3, blueprint::Blueprint, ids::Side, shard::Version,
    };

    struct Dot;

    impl Kind for Dot {
        const NAME: &str = "Dot";

        fn define(_: &mut Parts) {}
    }

    proptest! {
        #[test]
        fn finds_what_a_full_scan_finds_after_moves_and_removals(
            steps in prop::collection::vec((0u64..30, -99f32..99.0, -99f32..99.0, any::<bool>()), 1..200),
            radius in prop_oneof![0f32..60.0, Just(f32::INFINITY)],
        ) {
            let blueprint = Blueprint::check(Game::new::<Dot>("dots")).unwrap();
            let space = Space::new::<Dot>("field").view_radius(20.0);
            let mut entities = Entities::new(&blueprint, Some(&space), super::Id::default(), Version(1));
            for &(low, x, z, removes) in &steps {
                let id = super::Id { high: 1, low };
                let key = match entities.get(id) {
                    Some(entity) => entity.key(),
                    None => entities.insert(id, NewEntity::new(0, blueprint.kinds[0].layout(Side::Cell))),
                };
                entities.set_pose(key, Pose { position: Vec3::new(x, x, z), facing: 0.0 });
                if removes && x < 0.0 {
                    entities.remove(id);
                } else if removes {
                    entities.mark_poses_shown();
                }
            }
            entities.index_positions();

            let centre = Vec3::new(steps[0].1, 0.0, steps[0].2);
            let mut found = Vec::from_iter(entities.within(centre, radius));
            found.sort_unstable();
            let near = entities.iter().filter(|entity| entity.pose().position.ground_distance_squared(centre) <= radius * radius);
            prop_assert_eq!(found, Vec::from_iter(near.map(|entity| entity.key())));
        }
    }
}
