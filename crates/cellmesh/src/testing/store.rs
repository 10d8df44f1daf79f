//! The persistence service's rules, in memory.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    shard::{
        Address, Claim, DurableCall, Fate, Fetched, Id, Opening, Part, Record, Records, Residence, response::Outcome,
    },
};

#[derive(Default)]
pub(super) struct Store {
    shards: BTreeMap<ShardId, ShardRow>,
    records: BTreeMap<Address, Row>,
    /// The durable calls, each with its holder.
    calls: BTreeMap<Id, (ShardId, Bytes)>,
    /// The calls from outside, each with its outcome.
    submitted: BTreeMap<Id, Option<Outcome>>,
}

#[derive(Default)]
struct ShardRow {
    generation: u64,
    version: u64,
    closed: bool,
}

struct Row {
    holder: ShardId,
    record: Record,
    claim: Option<Id>,
}

impl Store {
    pub(super) fn version(&self, shard: ShardId) -> u64 {
        self.shards.get(&shard).map_or(0, |row| row.version)
    }

    pub(super) fn save(&mut self, holder: ShardId, records: Records) {
        let before = std::mem::replace(&mut self.shards.entry(holder).or_default().version, records.version);
        for change in records.calls.into_iter().filter(|change| change.version > before) {
            let id = change.id.unwrap_or_default();
            self.calls.remove(&id);
            match change.holder.map(ShardId) {
                Some(ShardId::OUTSIDE) => {
                    let response = DurableCall::from_row(&change.data).and_then(|call| call.response);
                    self.submitted.insert(id, response.and_then(|response| response.outcome));
                }
                Some(holder) => drop(self.calls.insert(id, (holder, change.data))),
                None => {}
            }
        }
        for record in records.records {
            let (address, needs_no_tombstone) =
                (record.address.unwrap_or_default(), record.residence() == Residence::Gone && record.hop == 0);
            let row = self.records.entry(address).or_insert(Row { holder, record: record.clone(), claim: None });
            match (row.holder, row.record.hop) == (holder, record.hop) {
                true if needs_no_tombstone => drop(self.records.remove(&address)),
                true => row.record = record,
                false => {}
            }
        }
    }

    pub(super) fn submit(&mut self, call: DurableCall) {
        let (id, home) = (call.id.unwrap_or_default(), call.to.unwrap_or_default().id().home(super::BASE_SHARDS));
        self.submitted.entry(id).or_insert_with(|| {
            self.calls.insert(id, (home, call.into_row()));
            None
        });
    }

    pub(super) fn outcome(&self, call: Id) -> Option<Outcome> {
        self.submitted.get(&call)?.clone()
    }

    pub(super) fn fetch_calls(&self, shard: ShardId) -> Fetched {
        let held = self.calls.values().filter(|(holder, _)| *holder == shard);
        Fetched { calls: held.map(|(_, data)| data.clone()).collect(), last: None }
    }

    /// Calls for a space that is not open pass to its heir first.
    pub(super) fn call_holders(&mut self) -> BTreeSet<ShardId> {
        for (holder, _) in self.calls.values_mut() {
            if holder.is_instance() && self.shards.get(holder).is_none_or(|row| row.closed) {
                *holder = holder.heir(super::BASE_SHARDS);
            }
        }
        self.calls.values().map(|(holder, _)| *holder).collect()
    }

    pub(super) fn claim(&mut self, holder: ShardId, claim: Claim) -> bool {
        let record = claim.record.unwrap_or_default();
        let address = record.address.unwrap_or_default();
        let offer_stands =
            self.shards.get(&ShardId(claim.source)).is_some_and(|row| row.generation == claim.source_generation);
        if offer_stands && self.records.get(&address).is_none_or(|row| row.record.hop < record.hop) {
            self.records.insert(address, Row { holder, record, claim: claim.token });
        }
        self.records.get(&address).is_some_and(|row| row.claim == claim.token)
    }

    pub(super) fn load(&self, holder: ShardId, id: Id) -> Records {
        let rows = self.records.range(id.part(Part::Unspecified)..=id.part(Part::Shard)).map(|(_, row)| row);
        let records = rows.filter(|row| row.holder == holder).map(|row| row.record.clone()).collect();
        Records { records, ..Records::default() }
    }

    /// The next generation, and each part that the shard holds of each entity that has a live one there.
    pub(super) fn recover(&mut self, shard: ShardId) -> (u64, Vec<Record>) {
        let is_live = |id: Id| self.load(shard, id).records.iter().any(|record| record.residence() == Residence::Live);
        let held =
            self.records.iter().filter(|(_, row)| row.holder == shard && row.record.residence() != Residence::Gone);
        let records = held.filter(|(address, _)| is_live(address.id())).map(|(_, row)| row.record.clone()).collect();
        let row = self.shards.entry(shard).or_default();
        row.generation += 1;
        (row.generation, records)
    }

    pub(super) fn open(&mut self, Opening { shard, records, .. }: Opening) -> Fate {
        if !self.shards.contains_key(&ShardId(shard)) {
            self.save(ShardId(shard), Records { records, ..Records::default() });
        }
        self.fate(ShardId(shard))
    }

    pub(super) fn close(&mut self, shard: ShardId) {
        self.shards.entry(shard).or_default().closed = true;
        self.records.remove(&Id::of_shard(shard).part(Part::Shard));
    }

    pub(super) fn fate(&self, shard: ShardId) -> Fate {
        self.shards.get(&shard).map_or(Fate::Unspecified, |row| if row.closed { Fate::Closed } else { Fate::Open })
    }

    pub(super) fn open_cells(&self) -> impl Iterator<Item = ShardId> {
        self.shards.iter().filter(|(shard, row)| shard.is_cell() && !row.closed).map(|(shard, _)| *shard)
    }
}
