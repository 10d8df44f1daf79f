//! An in-memory cache of idle entities' records, so that loading them again needs no SQL.
//!
//! A replica sees only the saves that go through it. Each save reports the version that SQL had
//! before, so the replica can tell when it has missed one, and then forgets all of that shard. A
//! load is answered only if the replica has followed the shard up to the version that the loader
//! knows SQL to have.

use std::collections::HashMap;

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    persistence::LoadRequest,
    shard::{Id, Record, Records},
};
use lru::LruCache;
use prost::Message;

use crate::shards::records::Saved;

/// What an entry costs besides its records.
const ENTRY_OVERHEAD_BYTES: usize = 128;

pub(crate) struct Idle {
    /// Encoded records, keyed by the shard's current stamp and the entity.
    entries: LruCache<(u64, Id), Bytes>,
    bytes: usize,
    bytes_max: usize,
    shards: HashMap<u64, Seen>,
    /// The last stamp given out.
    stamps: u64,
}

/// How far this replica has followed a shard's saves. A gap gives the shard a new stamp, which
/// makes its older entries unreachable.
#[derive(Default)]
struct Seen {
    generation: u64,
    version: u64,
    stamp: u64,
}

impl Idle {
    pub(crate) fn new(bytes_max: usize) -> Self {
        Self {
            entries: LruCache::unbounded(),
            bytes: 0,
            bytes_max,
            shards: HashMap::new(),
            stamps: 0,
        }
    }

    pub(crate) fn get(&mut self, load: &LoadRequest) -> Option<Records> {
        let is_current = |seen: &&Seen| {
            seen.generation == load.generation && seen.version >= load.stored_version
        };
        let stamp = self.shards.get(&load.shard).filter(is_current)?.stamp;
        Records::decode(self.entries.get(&(stamp, load.entity?))?.clone()).ok()
    }

    /// Applies a save that has reached SQL: drops the changed entities and adds the idle ones.
    pub(crate) fn follow(&mut self, shard: u64, generation: u64, saved: Saved) {
        if ShardId(shard).is_cell() {
            return;
        }

        let seen = self.shards.entry(shard).or_default();
        if (generation, saved.version) < (seen.generation, seen.version) {
            return;
        } else if (generation, saved.prior_version) != (seen.generation, seen.version) {
            self.stamps += 1;
            seen.stamp = self.stamps;
        }
        seen.generation = generation;
        seen.version = saved.version;

        let stamp = seen.stamp;
        for id in saved.changed {
            self.bytes -= self.entries.pop(&(stamp, id)).as_ref().map_or(0, weight);
        }

        let id = |record: &Record| record.address.unwrap_or_default().id();
        for records in saved.idle.chunk_by(|a, b| id(a) == id(b)) {
            let entry = Bytes::from(
                Records {
                    records: records.to_vec(),
                    ..Records::default()
                }
                .encode_to_vec(),
            );
            self.bytes += weight(&entry);
            self.bytes -= self
                .entries
                .put((stamp, id(&records[0])), entry)
                .as_ref()
                .map_or(0, weight);
        }

        while self.bytes > self.bytes_max
            && let Some((_, entry)) = self.entries.pop_lru()
        {
            self.bytes -= weight(&entry);
        }
    }
}

fn weight(entry: &Bytes) -> usize {
    entry.len() + ENTRY_OVERHEAD_BYTES
}

#[cfg(test)]
mod tests {
    use cellmesh_proto::shard::Part;

    use super::*;

    fn id(low: u64) -> Id {
        Id { high: 0, low }
    }

    fn save(
        idle: &mut Idle,
        (prior_version, version): (u64, u64),
        live: &[u64],
        gone_idle: &[u64],
    ) {
        let record = |low: &u64| Record {
            address: Some(id(*low).part(Part::Base)),
            ..Record::default()
        };
        let changed = live.iter().chain(gone_idle).copied().map(id).collect();
        idle.follow(
            0,
            1,
            Saved {
                prior_version,
                version,
                changed,
                idle: gone_idle.iter().map(record).collect(),
                ..Saved::default()
            },
        );
    }

    fn known(idle: &mut Idle, generation: u64, stored_version: u64) -> Vec<u64> {
        let load = |low| LoadRequest {
            shard: 0,
            entity: Some(id(low)),
            generation,
            stored_version,
        };
        (1..5)
            .filter(|low| idle.get(&load(*low)).is_some())
            .collect()
    }

    #[test]
    fn it_answers_only_for_what_no_save_that_it_missed_can_have_changed() {
        let mut idle = Idle::new(1 << 20);
        save(&mut idle, (0, 3), &[], &[1, 2]);
        save(&mut idle, (3, 5), &[2], &[3]);
        assert_eq!(
            [(1, 5), (1, 6), (2, 5)].map(|(a, b)| known(&mut idle, a, b)),
            [vec![1, 3], vec![], vec![]]
        );
        save(&mut idle, (7, 9), &[], &[4]);
        save(&mut idle, (5, 7), &[], &[2]);
        assert_eq!(known(&mut idle, 1, 9), [4]);
    }

    #[test]
    fn it_keeps_to_its_size() {
        let mut idle = Idle::new(300);
        save(&mut idle, (0, 1), &[], &[1, 2, 3, 4]);
        assert_eq!(known(&mut idle, 1, 1), [3, 4]);
    }
}
