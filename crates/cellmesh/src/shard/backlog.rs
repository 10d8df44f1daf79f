//! How much each sender has waiting, so that no one of them can fill a shard's memory or hold up its saves.
//!
//! All that follows from an envelope within this shard goes on one entity's account, until SQL has it. Costs are in bytes, and
//! work that takes SQL long counts for more than its size. An entity that is over its budget is held back:
//!
//! - A call from its client is undone and refused as `overloaded`, if it would leave anything more waiting.
//! - Its calls from another shard stay with their sender. They count there, and so reach the client in the same way.

use std::collections::{BTreeMap, VecDeque};

use cellmesh_proto::shard::{
    Address, DurableCall, Envelope, ExternalRequest, Id, Part, Payload, Timer, payload,
};
use prost::Message;

use super::Shard;

const BUDGET: usize = 4 << 20;
/// Besides its bytes: a note, a score or an event; a row of a durable call; a query or a request; and an external request that takes
/// statements of its own in the save.
const NOTE_COST: usize = 256;
const ROW_COST: usize = 2 << 10;
const QUERY_COST: usize = 64 << 10;
const EXTERNAL_REQUEST_COST: usize = 128 << 10;

#[derive(Default)]
pub(super) struct Backlog {
    /// What has been added since the present envelope was opened.
    unbilled: usize,
    /// The oldest first.
    bills: VecDeque<Bill>,
    owed: BTreeMap<Id, usize>,
}

struct Bill {
    version: u64,
    payer: Id,
    cost: usize,
}

impl Backlog {
    pub(super) fn add_note(&mut self, payload: &Payload) {
        self.unbilled += NOTE_COST + payload.encoded_len();
    }

    pub(super) fn add_row(&mut self, call: &DurableCall) {
        let is_external_request = !call.external_request.is_empty() && call.response.is_none();
        self.unbilled += call.encoded_len()
            + if is_external_request {
                EXTERNAL_REQUEST_COST
            } else {
                ROW_COST
            };
    }

    pub(super) fn add_journal_entry(&mut self, external_request: &ExternalRequest) {
        self.unbilled += NOTE_COST + external_request.encoded_len();
    }

    /// Forgets what SQL now has.
    pub(super) fn release(&mut self, stored_version: u64) {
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
        self.owed.get(&payer).copied().unwrap_or_default()
    }
}

/// The entity on whose account an envelope goes: the one that a client controls, or the one that has made the call.
pub(super) fn payer(envelope: &Envelope) -> Id {
    let from = envelope.from.unwrap_or_default();
    match envelope
        .payload
        .as_ref()
        .and_then(|payload| payload.body.as_ref())
    {
        Some(payload::Body::Durable(call)) => call.from.unwrap_or_default().id(),
        Some(payload::Body::Call(_)) if from.part() != Part::Client => from.id(),
        _ => envelope.to.unwrap_or_default().id(),
    }
}

fn cost_of_wait(wait: &Timer) -> usize {
    wait.encoded_len()
        + if wait.external_request.is_empty() {
            0
        } else {
            QUERY_COST
        }
}

impl Shard {
    /// Does some work, and bills an entity for what that leaves waiting for SQL.
    pub(super) fn on_account_of(&mut self, payer: Id, work: impl FnOnce(&mut Self)) {
        self.backlog.unbilled = 0;
        work(self);
        let cost = std::mem::take(&mut self.backlog.unbilled);
        if cost > 0 {
            self.backlog.bills.push_back(Bill {
                version: self.version,
                payer,
                cost,
            });
            *self.backlog.owed.entry(payer).or_default() += cost;
            // What only the write-behind would save must not use up the budget.
            if self.backlog.owed_by(payer) > BUDGET / 4 {
                self.save_soon();
            }
        }
    }

    /// Whether a part's client must be refused whatever would leave more waiting.
    pub(super) fn is_over_budget(&self, part: Address) -> bool {
        let unsent = self
            .post
            .pending_from(part)
            .map(|payload| NOTE_COST + payload.encoded_len());
        let timers = self
            .world
            .resident(part)
            .into_iter()
            .flat_map(|entity| &entity.timers);
        let waits = timers
            .filter(|timer| timer.asked.is_some())
            .map(cost_of_wait);
        self.backlog.owed_by(part.id()) + unsent.chain(waits).sum::<usize>() > BUDGET
    }

    /// Whether an envelope is left unacknowledged, so that its sender keeps it and sends it again.
    pub(super) fn must_wait(&self, envelope: &Envelope) -> bool {
        let from = envelope.from.unwrap_or_default();
        let is_call = matches!(
            envelope.payload,
            Some(Payload {
                body: Some(payload::Body::Call(_)),
                ..
            })
        );
        is_call && from.part() != Part::Client && self.backlog.owed_by(from.id()) > BUDGET
    }
}
