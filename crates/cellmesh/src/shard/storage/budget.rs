//! How much each sender has waiting, so that none can fill a shard's memory or hold up its saves.
//!
//! All that follows from a message within this shard is charged to one entity, until SQL has it.
//! Costs are in bytes, and work that takes SQL long counts for more than its size. An entity that is
//! over its budget is held back:
//!
//! - A call from its client is undone and refused as `overloaded`, if it would leave more waiting.
//! - Its calls from another shard stay with their sender. They count there, and so reach the client
//!   in the same way.

use std::collections::{BTreeMap, VecDeque};

use cellmesh_proto::shard::{Id, Part, payload::Body};
use prost::Message;

use super::{Storage, commits};
use crate::shard::{
    Shard,
    domain::{Address, Version},
    mail::Incoming,
};

const BUDGET: usize = 4 << 20;
/// What each thing costs besides its bytes. A message, a score or an event:
const MESSAGE_COST: usize = 256;
/// A durable call's row:
const ROW_COST: usize = 2 << 10;
/// A query, or a request to an endpoint:
const QUERY_COST: usize = 64 << 10;
/// An external request that takes statements of its own in the save:
const EXTERNAL_ROW_COST: usize = 128 << 10;

#[derive(Default)]
pub(super) struct Budget {
    /// What has been charged since the present message was opened.
    unbilled: usize,
    /// The oldest first.
    bills: VecDeque<Bill>,
    owed: BTreeMap<Id, usize>,
}

struct Bill {
    version: Version,
    payer: Id,
    cost: usize,
}

impl Budget {
    pub(super) fn charge_message(&mut self, bytes: usize) {
        self.unbilled += MESSAGE_COST + bytes;
    }

    pub(super) fn charge_row(&mut self, bytes: usize, is_external: bool) {
        self.unbilled += bytes
            + if is_external {
                EXTERNAL_ROW_COST
            } else {
                ROW_COST
            };
    }

    /// Forgets the bills for what SQL now has.
    pub(super) fn release(&mut self, stored_version: Version) {
        while let Some(Bill { payer, cost, .. }) = self
            .bills
            .pop_front_if(|bill| bill.version <= stored_version)
        {
            let owed = self.owed_by(payer) - cost;
            if owed == 0 {
                self.owed.remove(&payer);
            } else {
                self.owed.insert(payer, owed);
            }
        }
    }

    fn owed_by(&self, payer: Id) -> usize {
        self.owed.get(&payer).copied().unwrap_or(0)
    }
}

impl Storage {
    /// The entity that pays for a message: the one that has made the call, or else the receiver.
    /// `None` if it is a call whose sender is over its budget.
    pub(crate) fn payer_for(&self, incoming: &Incoming) -> Option<Id> {
        match incoming {
            Incoming::Durable(call) => Some(call.from.id),
            Incoming::Envelope(envelope)
                if envelope.from.part != Part::Client && matches!(envelope.body, Body::Call(_)) =>
            {
                (self.budget.owed_by(envelope.from.id) <= BUDGET).then_some(envelope.from.id)
            }
            Incoming::Envelope(envelope) => Some(envelope.to.id),
        }
    }
}

/// Does some work, and bills an entity for what that leaves waiting for SQL.
pub(crate) fn on_account_of<T>(
    shard: &mut Shard,
    payer: Id,
    work: impl FnOnce(&mut Shard) -> T,
) -> T {
    shard.storage.budget.unbilled = 0;
    let result = work(shard);

    let budget = &mut shard.storage.budget;
    let cost = std::mem::take(&mut budget.unbilled);
    if cost > 0 {
        budget.bills.push_back(Bill {
            version: shard.world.version(),
            payer,
            cost,
        });
        *budget.owed.entry(payer).or_default() += cost;
        // What only the write-behind would save must not use up the budget.
        if budget.owed_by(payer) > BUDGET / 4 {
            commits::save_soon(shard);
        }
    }
    result
}

/// Whether a part's client must be refused whatever would leave more waiting.
pub(crate) fn is_over_budget(shard: &Shard, part: Address) -> bool {
    let mut cost = shard.storage.budget.owed_by(part.id);
    for payload in shard.mail.pending_from(part) {
        cost += MESSAGE_COST + payload.encoded_len();
    }
    for timer in shard
        .world
        .resident(part)
        .into_iter()
        .flat_map(|entity| &entity.state().timers)
    {
        if let Some(wait) = timer.wait() {
            cost += timer.size()
                + if wait.request.is_some() {
                    QUERY_COST
                } else {
                    0
                };
        }
    }
    cost > BUDGET
}
