//! The persistence service's rules, in memory.

use std::collections::BTreeMap;

use cellmesh_proto::{
    ShardId,
    shard::{Address, Claim, Id, Record, Records, Residence},
};

#[derive(Default)]
pub(crate) struct Store {
    /// Each with its holder and the token of its claim.
    pub(crate) rows: BTreeMap<Address, (ShardId, Record, Option<Id>)>,
}

impl Store {
    pub(crate) fn save(&mut self, shard: ShardId, records: Records) {
        for record in records.records {
            let row = self.rows.entry(record.address.unwrap()).or_insert((shard, record.clone(), None));
            if row.0 == shard && row.1.hop == record.hop {
                row.1 = record;
            }
        }
    }

    pub(crate) fn claim(&mut self, shard: ShardId, claim: Claim, source_generation: u64) -> bool {
        let record = claim.record.unwrap();
        let address = record.address.unwrap();
        let is_newer = self.rows.get(&address).is_none_or(|row| row.1.hop < record.hop);
        if is_newer && claim.source_generation == source_generation {
            self.rows.insert(address, (shard, record, claim.token));
        }
        self.rows.get(&address).is_some_and(|row| row.2 == claim.token)
    }

    pub(crate) fn load(&self, shard: ShardId, wanted: impl Fn(Id) -> bool) -> Records {
        let held = self.rows.values().filter(|row| row.0 == shard && row.1.residence() != Residence::Gone);
        let records = held.map(|row| row.1.clone()).filter(|record| wanted(record.address.unwrap().id()));
        Records { version: 0, records: records.collect() }
    }

    pub(crate) fn live(&self, shard: ShardId) -> Records {
        let is_live = |record: &Record| record.residence() == Residence::Live;
        self.load(shard, |id| self.load(shard, |other| other == id).records.iter().any(is_live))
    }
}
