//! Comparing a replayed shard with the checksums in its recording.
//!
//! Changed code may touch an entity that the recording has left alone, or the reverse, with no
//! difference to show for it. So each entity that either has touched is compared with the last
//! checksums that the recording has for it.

use std::collections::{BTreeMap, BTreeSet};

use cellmesh_proto::shard::{Digest, Id, digest::Checksums};

use crate::{
    EntityId,
    shard::{
        World,
        digest::{self, FieldSummer},
    },
};

/// The first place where a replay has done something other than its recording.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the replay departs from its recording at tick {tick}: {difference}")]
#[non_exhaustive]
pub struct Departure {
    /// As [`Replay::tick`](super::Replay::tick) counts.
    pub tick: u64,
    /// `None` if only the recording has the entity.
    pub entity: Option<EntityId>,
    /// What differs, in words.
    pub difference: String,
}

pub(super) struct Comparison {
    /// The last checksums that the recording has for each entity.
    expected: BTreeMap<Id, Sums>,
    /// By kind.
    summers: Vec<FieldSummer>,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    kind: &'static str,
    pose: u32,
    fields: u32,
}

impl Comparison {
    /// For a shard that has just been opened from the recording.
    pub(super) fn new(world: &World) -> Self {
        let kinds = 0..world.blueprint.kinds.len();
        let mut summers = Vec::from_iter(kinds.map(|kind| FieldSummer::new(world.layout(kind))));
        let mut expected = BTreeMap::new();
        for entity in world.entities.iter() {
            let sums = Sums {
                kind: entity.layout().kind_name,
                pose: digest::pose_sum(entity),
                fields: summers[entity.kind()].sum(entity),
            };
            expected.insert(entity.id(), sums);
        }
        Self { expected, summers }
    }

    pub(super) fn step(
        &mut self,
        world: &World,
        digest: &Digest,
        tick: u64,
    ) -> Result<(), Departure> {
        let departure = |entity: Option<Id>, kind: &str, what: &str| Departure {
            tick,
            entity: entity.map(EntityId),
            difference: match entity {
                Some(id) => format!("the {kind} {id} {what}"),
                None => format!("a {kind} {what}"),
            },
        };

        // Rows name the same entities only if the same ones have left.
        let left = BTreeSet::from_iter(world.entities.removed());
        if let Some(&&id) = left
            .symmetric_difference(&digest.gone.iter().collect())
            .next()
        {
            let kind = self.expected.get(&id).map_or("entity", |sums| sums.kind);
            let place = if left.contains(&id) {
                "replay"
            } else {
                "recording"
            };
            return Err(departure(
                Some(id),
                kind,
                &format!("has gone only in the {place}"),
            ));
        }
        for id in left {
            self.expected.remove(id);
        }

        let mut touched = BTreeSet::from_iter(digest::changed(world).map(|entity| entity.id()));
        for kind in &digest.kinds {
            let table = world.blueprint.kind_named(&kind.name);
            let ids = table.map_or(&[][..], |table| world.entities.tables()[table].ids());
            let mut expect = |checksums: &Option<Checksums>, set: fn(&mut Sums, u32)| {
                let pairs = checksums.iter().flat_map(|it| it.rows.iter().zip(&it.sums));
                for (row, sum) in pairs {
                    let missing = || departure(None, &kind.name, "has come only in the recording");
                    let id = *ids.get(*row as usize).ok_or_else(missing)?;
                    set(self.expected.entry(id).or_default(), *sum);
                    touched.insert(id);
                }
                Ok(())
            };
            expect(&kind.poses, |sums, sum| sums.pose = sum)?;
            expect(&kind.fields, |sums, sum| sums.fields = sum)?;
        }

        for id in touched {
            let entity = world.entities.of(id);
            let kind = entity.layout().kind_name;
            let Some(expected) = self.expected.get_mut(&id) else {
                return Err(departure(Some(id), kind, "has come only in the replay"));
            };
            expected.kind = kind;
            if expected.fields != self.summers[entity.kind()].sum(entity) {
                return Err(departure(Some(id), kind, "has other values in its fields"));
            }
            if expected.pose != digest::pose_sum(entity) {
                return Err(departure(Some(id), kind, "has another position or facing"));
            }
        }
        Ok(())
    }
}
