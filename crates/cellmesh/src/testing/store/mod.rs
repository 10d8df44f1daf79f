//! The persistence service's rules, in memory.
//!
//! The conformance suite in `tests/system` runs this beside SQLite and PostgreSQL, and so needs it
//! to be public. Each method here does what the service's method of the same name does.

mod calls;
mod game_data;
mod import;

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    external_requests::has_projections,
    shard::{
        Address, CallChange, Claim, ExternalRequest, ExternalResult, Id, InstanceStatus, Opening,
        Part, Record, Records, Residence, Scanned, external_result::Cause, response::Outcome,
    },
};

pub(super) use self::calls::Outgoing;
use self::game_data::GameData;
pub use self::game_data::GiftBatch;

/// Few, so that a small test has several pages.
const SCANNED_MAX: usize = 4;

/// What SQL would hold.
#[derive(Default)]
pub struct Store {
    pub(super) base_shards: u32,
    shards: BTreeMap<ShardId, ShardRow>,
    records: BTreeMap<Address, Row>,
    calls: BTreeMap<Id, CallChange>,
    /// The durable requests to endpoints.
    pub(super) outgoing: Vec<Outgoing>,
    /// The calls from outside, each with its outcome.
    submitted: BTreeMap<Id, Option<Outcome>>,
    pub(super) game_data: GameData,
}

#[derive(Default)]
struct ShardRow {
    generation: u64,
    version: u64,
    /// The shard's hand-offs up to this version are acknowledged.
    settled_version: u64,
    is_closed: bool,
    complete_projections: Option<Bytes>,
}

struct Row {
    holder: ShardId,
    record: Record,
    /// The token of the claim that gave it to its holder.
    claim: Option<Id>,
}

#[allow(missing_docs)]
impl Store {
    pub fn new(base_shards: u32) -> Self {
        Self {
            base_shards,
            ..Self::default()
        }
    }

    pub(super) fn all_records(&self) -> impl Iterator<Item = &Record> {
        self.records.values().map(|row| &row.record)
    }

    pub(super) fn version(&self, shard: ShardId) -> u64 {
        self.shards.get(&shard).map_or(0, |row| row.version)
    }

    /// Starts a new generation. Gives that, and each part that the shard holds of each entity that
    /// has a live one there.
    pub fn recover(&mut self, shard: ShardId) -> (u64, Vec<Record>) {
        let mut records = Vec::new();
        for (address, row) in &self.records {
            if row.holder != shard || row.record.residence() == Residence::Gone {
                continue;
            }
            if self
                .parts(shard, address.id())
                .any(|part| part.residence() == Residence::Live)
            {
                records.push(row.record.clone());
            }
        }
        let row = self.shards.entry(shard).or_default();
        row.generation += 1;
        (row.generation, records)
    }

    pub fn save(&mut self, holder: ShardId, mut records: Records) {
        let shard = self.shards.entry(holder).or_default();
        let prior_version = shard.version;
        shard.settled_version = shard.settled_version.max(records.settled_version);
        if records.version < prior_version {
            return;
        }
        shard.version = records.version;
        if records.complete_projections.is_some() {
            shard.complete_projections = records.complete_projections;
        }

        for record in records.records {
            self.write(holder, record);
        }
        records.calls.sort_by_key(CallChange::order);
        for change in records.calls {
            if change.version > prior_version {
                self.change_call(change);
            }
        }
    }

    /// Writes a record, unless another shard has claimed it since.
    fn write(&mut self, holder: ShardId, mut record: Record) {
        let address = record.address.unwrap_or_default();
        let projection = std::mem::take(&mut record.projection);
        let known = self.records.get(&address);
        if known.is_some_and(|row| row.holder != holder || row.record.hop != record.hop) {
            return;
        }

        let is_gone = record.residence() == Residence::Gone;
        if is_gone && record.hop == 0 {
            self.records.remove(&address);
        } else {
            let claim = known.and_then(|row| row.claim);
            self.records.insert(
                address,
                Row {
                    holder,
                    record,
                    claim,
                },
            );
        }

        if address.part() == Part::Base && is_gone {
            self.game_data.remove_projection(address.id());
        } else if address.part() == Part::Base {
            self.game_data.set_projection(address.id(), projection);
        }
    }

    pub fn load(&self, holder: ShardId, id: Id) -> Records {
        Records {
            records: self.parts(holder, id).cloned().collect(),
            ..Records::default()
        }
    }

    fn parts(&self, holder: ShardId, id: Id) -> impl Iterator<Item = &Record> {
        let rows = self
            .records
            .range(id.part(Part::Unspecified)..=id.part(Part::Shard));
        rows.filter(move |(_, row)| row.holder == holder)
            .map(|(_, row)| &row.record)
    }

    pub fn scan(&self, shard: ShardId, after: Option<Id>) -> Scanned {
        let held = self
            .records
            .iter()
            .filter(|(part, row)| row.holder == shard && part.part() == Part::Base);
        let later = held
            .map(|(part, _)| part.id())
            .filter(|id| Some(*id) > after);
        Scanned {
            entities: later.take(SCANNED_MAX).collect(),
        }
    }

    pub fn claim(&mut self, holder: ShardId, claim: Claim) -> bool {
        let record = Record {
            projection: Bytes::new(),
            ..claim.record.unwrap_or_default()
        };
        let address = record.address.unwrap_or_default();
        let offer_stands = self
            .shards
            .get(&ShardId(claim.source))
            .is_some_and(|source| {
                source.generation == claim.source_generation
                    && source.settled_version < claim.source_version
            });
        let raises_hop = self
            .records
            .get(&address)
            .is_none_or(|row| row.record.hop < record.hop);
        if offer_stands && raises_hop {
            self.records.insert(
                address,
                Row {
                    holder,
                    record,
                    claim: claim.token,
                },
            );
        }
        self.records
            .get(&address)
            .is_some_and(|row| row.claim == claim.token)
    }

    pub fn ask(&self, request: ExternalRequest) -> ExternalResult {
        let mut lists = self
            .shards
            .values()
            .filter_map(|row| row.complete_projections.as_ref());
        if !lists.all(|complete| has_projections(complete, request.needs())) {
            return ExternalResult::denial(Cause::NotIndexedYet, "");
        }
        self.game_data.read(request)
    }

    pub fn add_gifts(&mut self, batch: GiftBatch) {
        self.game_data.add_gifts(batch);
    }

    pub fn open_space(&mut self, opening: Opening) -> InstanceStatus {
        let shard = ShardId(opening.shard);
        if !self.shards.contains_key(&shard) {
            self.save(
                shard,
                Records {
                    records: opening.records,
                    ..Records::default()
                },
            );
        }
        self.find_space(shard)
    }

    pub fn close_space(&mut self, shard: ShardId) {
        self.shards.entry(shard).or_default().is_closed = true;
        self.records.remove(&Id::of_shard(shard).part(Part::Shard));
    }

    pub fn find_space(&self, shard: ShardId) -> InstanceStatus {
        match self.shards.get(&shard) {
            None => InstanceStatus::Unspecified,
            Some(row) if row.is_closed => InstanceStatus::Closed,
            Some(_) => InstanceStatus::Open,
        }
    }

    pub(super) fn open_cells(&self) -> impl Iterator<Item = ShardId> {
        let open = self
            .shards
            .iter()
            .filter(|(shard, row)| shard.is_cell() && !row.is_closed);
        open.map(|(shard, _)| *shard)
    }
}
