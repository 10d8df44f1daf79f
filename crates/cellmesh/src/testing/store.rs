//! The persistence service's rules, in memory.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use cellmesh_proto::{
    Micros, ShardId,
    shard::{
        Address, CallChange, Claim, DurableCall, ExternalRequest, ExternalResult, Fetched, Id,
        InstanceStatus, Opening, Part, Record, Records, Residence, Scanned, external_request,
        response::Outcome,
    },
};
use prost::Message;

use super::data::Tables;

#[derive(Default)]
pub(super) struct Store {
    shards: BTreeMap<ShardId, ShardRow>,
    records: BTreeMap<Address, Row>,
    calls: BTreeMap<Id, CallChange>,
    /// The durable requests to endpoints, each with when it is next sent and how often it has been.
    pub(super) outgoing: Vec<(Micros, u32, DurableCall)>,
    pub(super) tables: Tables,
    /// The calls from outside, each with its outcome.
    submitted: BTreeMap<Id, Option<Outcome>>,
}

#[derive(Default)]
struct ShardRow {
    generation: u64,
    version: u64,
    closed: bool,
    complete_projections: Option<bytes::Bytes>,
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

    /// Whether every base shard has given these indexes and public fields to all of its entities.
    pub(super) fn has_projections(&self, needs: &[i64]) -> bool {
        let mut lists = self
            .shards
            .values()
            .filter_map(|row| row.complete_projections.as_ref());
        lists.all(|complete| cellmesh_proto::external_requests::has_projections(complete, needs))
    }

    pub(super) fn save(&mut self, holder: ShardId, mut records: Records) {
        let before = std::mem::replace(
            &mut self.shards.entry(holder).or_default().version,
            records.version,
        );
        self.shards.entry(holder).or_default().complete_projections = records.complete_projections;
        records.calls.sort_by_key(CallChange::order);
        for change in records
            .calls
            .into_iter()
            .filter(|change| change.version > before)
        {
            self.change_call(change);
        }
        for mut record in records.records {
            let address = record.address.unwrap_or_default();
            let projection = std::mem::take(&mut record.projection);
            let row = self.records.entry(address).or_insert(Row {
                holder,
                record: record.clone(),
                claim: None,
            });
            if (row.holder, row.record.hop) != (holder, record.hop) {
                continue;
            }
            let is_gone = record.residence() == Residence::Gone;
            if is_gone && record.hop == 0 {
                self.records.remove(&address);
            } else {
                row.record = record;
            }
            if address.part() == Part::Base && is_gone {
                self.tables.projections.remove(&address.id());
            } else if address.part() == Part::Base && !projection.is_empty() {
                self.tables.projections.insert(
                    address.id(),
                    Message::decode(projection).unwrap_or_default(),
                );
            }
        }
    }

    fn change_call(&mut self, change: CallChange) {
        let id = change.id.unwrap_or_default();
        if change.timer_of.is_some()
            && self
                .calls
                .get(&id)
                .is_some_and(|row| row.timer_of != change.timer_of)
        {
            return;
        }
        self.calls.remove(&id);
        if change.holder != Some(ShardId::OUTSIDE.0) {
            self.calls.extend(change.holder.map(|_| (id, change)));
            return;
        }
        let call = DurableCall::from_row(&change.data).unwrap_or_default();
        let external_request =
            ExternalRequest::decode(call.external_request.clone()).unwrap_or_default();
        match external_request.body {
            None => drop(
                self.submitted
                    .insert(id, call.response.and_then(|response| response.outcome)),
            ),
            Some(external_request::Body::Http(_)) => self.outgoing.push((0, 0, call)),
            Some(ref body) => {
                if matches!(body, external_request::Body::Forget(_)) {
                    self.calls
                        .retain(|_, row| row.timer_of != external_request.entity);
                }
                if let Some(external_result) = self.tables.run(external_request) {
                    self.answer(call.clone(), &external_result);
                }
            }
        }
    }

    pub(super) fn answer(&mut self, call: DurableCall, external_result: &ExternalResult) {
        self.file(call.from, call.answered(external_result));
    }

    fn file(&mut self, to: Option<Address>, call: DurableCall) {
        let id = call.id;
        let holder = Some(to.unwrap_or_default().id().home(super::BASE_SHARDS).0);
        self.calls.insert(
            id.unwrap_or_default(),
            CallChange {
                id,
                holder,
                data: call.into_row(),
                ..Default::default()
            },
        );
    }

    pub(super) fn submit(&mut self, call: DurableCall) {
        if let Entry::Vacant(unknown) = self.submitted.entry(call.id.unwrap_or_default()) {
            unknown.insert(None);
            self.file(call.to, call);
        }
    }

    pub(super) fn outcome(&self, call: Id) -> Option<Outcome> {
        self.submitted.get(&call)?.clone()
    }

    pub(super) fn fetch_calls(&self, shard: ShardId, now: Micros) -> Fetched {
        let held = self
            .calls
            .values()
            .filter(|row| row.holder == Some(shard.0) && row.due <= now);
        Fetched {
            calls: held.map(|row| row.data.clone()).collect(),
            last: None,
        }
    }

    /// Calls for a space that is not open pass to its heir first.
    pub(super) fn call_holders(&mut self, now: Micros) -> BTreeSet<ShardId> {
        for holder in self
            .calls
            .values_mut()
            .filter_map(|row| row.holder.as_mut())
        {
            if ShardId(*holder).is_instance()
                && self
                    .shards
                    .get(&ShardId(*holder))
                    .is_none_or(|row| row.closed)
            {
                *holder = ShardId(*holder).fallback_home(super::BASE_SHARDS).0;
            }
        }
        self.calls
            .values()
            .filter(|row| row.due <= now)
            .filter_map(|row| row.holder)
            .map(ShardId)
            .collect()
    }

    /// The pages are small, so that a small test has several.
    pub(super) fn scan(&self, shard: ShardId, after: Option<Id>) -> Scanned {
        let held = self
            .records
            .iter()
            .filter(|(part, row)| row.holder == shard && part.part() == Part::Base);
        Scanned {
            entities: held
                .map(|(part, _)| part.id())
                .filter(|id| Some(*id) > after)
                .take(4)
                .collect(),
        }
    }

    pub(super) fn claim(&mut self, holder: ShardId, claim: Claim) -> bool {
        let record = claim.record.unwrap_or_default();
        let address = record.address.unwrap_or_default();
        let offer_stands = self
            .shards
            .get(&ShardId(claim.source))
            .is_some_and(|row| row.generation == claim.source_generation);
        if offer_stands
            && self
                .records
                .get(&address)
                .is_none_or(|row| row.record.hop < record.hop)
        {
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

    pub(super) fn load(&self, holder: ShardId, id: Id) -> Records {
        let rows = self
            .records
            .range(id.part(Part::Unspecified)..=id.part(Part::Shard))
            .map(|(_, row)| row);
        let records = rows
            .filter(|row| row.holder == holder)
            .map(|row| row.record.clone())
            .collect();
        Records {
            records,
            ..Records::default()
        }
    }

    /// The next generation, and each part that the shard holds of each entity that has a live one there.
    pub(super) fn recover(&mut self, shard: ShardId) -> (u64, Vec<Record>) {
        let is_live = |id: Id| {
            self.load(shard, id)
                .records
                .iter()
                .any(|record| record.residence() == Residence::Live)
        };
        let held = self
            .records
            .iter()
            .filter(|(_, row)| row.holder == shard && row.record.residence() != Residence::Gone);
        let records = held
            .filter(|(address, _)| is_live(address.id()))
            .map(|(_, row)| row.record.clone())
            .collect();
        let row = self.shards.entry(shard).or_default();
        row.generation += 1;
        (row.generation, records)
    }

    pub(super) fn open(&mut self, Opening { shard, records, .. }: Opening) -> InstanceStatus {
        if !self.shards.contains_key(&ShardId(shard)) {
            self.save(
                ShardId(shard),
                Records {
                    records,
                    ..Records::default()
                },
            );
        }
        self.instance_status(ShardId(shard))
    }

    pub(super) fn close(&mut self, shard: ShardId) {
        self.shards.entry(shard).or_default().closed = true;
        self.records.remove(&Id::of_shard(shard).part(Part::Shard));
    }

    pub(super) fn instance_status(&self, shard: ShardId) -> InstanceStatus {
        self.shards
            .get(&shard)
            .map_or(InstanceStatus::Unspecified, |row| {
                if row.closed {
                    InstanceStatus::Closed
                } else {
                    InstanceStatus::Open
                }
            })
    }

    pub(super) fn open_cells(&self) -> impl Iterator<Item = ShardId> {
        self.shards
            .iter()
            .filter(|(shard, row)| shard.is_cell() && !row.closed)
            .map(|(shard, _)| *shard)
    }
}
