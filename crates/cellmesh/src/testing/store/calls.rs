//! The rows of durable calls.

use std::collections::{BTreeSet, btree_map::Entry};

use cellmesh_proto::{
    Micros, ShardId,
    shard::{
        Address, CallChange, DurableCall, ExternalRequest, ExternalResult, Fetched, Id,
        InstanceStatus, external_request::Body, response::Outcome,
    },
};
use prost::Message;

use super::Store;

/// A durable request to an endpoint.
pub(in crate::testing) struct Outgoing {
    pub(in crate::testing) call: DurableCall,
    /// When it is next sent.
    pub(in crate::testing) due: Micros,
    pub(in crate::testing) attempts: u32,
}

#[allow(missing_docs)]
impl Store {
    pub(super) fn change_call(&mut self, change: CallChange) {
        let id = change.id.unwrap_or_default();
        match change.holder.map(ShardId) {
            Some(ShardId::OUTSIDE) => {
                self.calls.remove(&id);
                self.take_for_outside(change);
            }
            Some(_) => drop(self.calls.insert(id, change)),
            // Only its owner can cancel a timer.
            None if change.timer_of.is_some()
                && self
                    .calls
                    .get(&id)
                    .is_some_and(|row| row.timer_of != change.timer_of) => {}
            None => drop(self.calls.remove(&id)),
        }
    }

    /// Takes an external request, or the outcome of a submitted call.
    fn take_for_outside(&mut self, change: CallChange) {
        let id = change.id.unwrap_or_default();
        let call = DurableCall::from_row(&change.data).unwrap_or_default();
        let request = ExternalRequest::decode(call.external_request.clone()).unwrap_or_default();
        match &request.body {
            None => {
                let outcome = call.response.and_then(|response| response.outcome);
                self.submitted.insert(id, outcome);
            }
            Some(Body::Http(_)) => self.outgoing.push(Outgoing {
                call,
                due: 0,
                attempts: 0,
            }),
            Some(body) => {
                if let Body::Forget(_) = body {
                    self.calls.retain(|_, row| row.timer_of != request.entity);
                }
                if let Some(result) = self.game_data.write(request) {
                    let data = call.answered(&result).into_row();
                    self.calls.insert(
                        id,
                        CallChange {
                            holder: change.answer_holder,
                            data,
                            ..change
                        },
                    );
                }
            }
        }
    }

    /// Turns a request to an endpoint into its answer.
    pub(in crate::testing) fn answer(&mut self, call: DurableCall, result: &ExternalResult) {
        self.file_at_home(call.from, call.answered(result));
    }

    fn file_at_home(&mut self, part: Option<Address>, call: DurableCall) {
        let id = call.id;
        let holder = Some(part.unwrap_or_default().id().home(self.base_shards).0);
        let row = CallChange {
            id,
            holder,
            data: call.into_row(),
            ..CallChange::default()
        };
        self.calls.insert(id.unwrap_or_default(), row);
    }

    pub fn submit(&mut self, call: DurableCall) {
        if let Entry::Vacant(unknown) = self.submitted.entry(call.id.unwrap_or_default()) {
            unknown.insert(None);
            self.file_at_home(call.to, call);
        }
    }

    /// The outcome of a submitted call, once it has one.
    pub fn outcome(&self, call: Id) -> Option<Outcome> {
        self.submitted.get(&call)?.clone()
    }

    pub fn fetch_calls(&self, shard: ShardId, now: Micros) -> Fetched {
        let due = self
            .calls
            .values()
            .filter(|row| row.holder == Some(shard.0) && row.due <= now);
        Fetched {
            calls: due.map(|row| row.data.clone()).collect(),
            last: None,
        }
    }

    /// The shards that hold a due call. The calls of an instance that is not open pass to its
    /// fallback home.
    pub fn call_holders(&mut self, now: Micros) -> BTreeSet<ShardId> {
        let due = self.calls.values().filter(|row| row.due <= now);
        let mut holders = BTreeSet::new();
        for holder in BTreeSet::from_iter(due.filter_map(|row| row.holder).map(ShardId)) {
            if !holder.is_instance() || self.find_space(holder) == InstanceStatus::Open {
                holders.insert(holder);
                continue;
            }
            let fallback = holder.fallback_home(self.base_shards);
            for row in self.calls.values_mut() {
                if row.holder == Some(holder.0) {
                    row.holder = Some(fallback.0);
                }
            }
            holders.insert(fallback);
        }
        holders
    }
}
