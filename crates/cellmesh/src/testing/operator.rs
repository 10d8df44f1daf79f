//! Calls from the test itself, as if from an entity on a shard of its own.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    Destination, Micros, ShardId,
    sequence::{Inbox, Outbox},
    shard::{
        self, Address, DurableCall, Envelope, Id, InstanceStatus, Mail, MailBatch, Part, Payload,
        Receipt, payload, response::Outcome,
    },
};

use super::{World, store::Store};
use crate::{Call, Data, Mailbox, Refusal, data, ids};

/// The shard that the test's calls come from. Its id is beyond any world's base shards, so that it is
/// no entity's home.
pub(super) const SHARD: ShardId = ShardId(ShardId::OUTSIDE.0 - 1);

#[derive(Default)]
pub(super) struct Operator {
    outboxes: BTreeMap<Address, Outbox<shard::Call>>,
    inboxes: BTreeMap<Id, Inbox>,
    asked: u64,
    outcomes: BTreeMap<Id, Outcome>,
}

impl World {
    /// Sends a call as the server would, so it need not be exposed. The call arrives as time
    /// passes.
    pub fn send(&mut self, to: Mailbox, call: impl Call) {
        self.operator
            .outboxes
            .entry(to.address().into())
            .or_default()
            .push(encode(&call));
    }

    /// Sends a call as the server would, and lets time pass until it is answered.
    #[track_caller]
    pub fn ask<C: Call>(&mut self, to: Mailbox, call: C) -> Result<C::Reply, Refusal> {
        self.operator.asked += 1;
        let ticket = Id::issued(SHARD, 1, self.operator.asked);
        let call = shard::Call {
            ticket: Some(ticket),
            ..encode(&call)
        };
        self.operator
            .outboxes
            .entry(to.address().into())
            .or_default()
            .push(call);
        read(self.wait_for(|world| world.operator.outcomes.get(&ticket).cloned()))
    }

    /// Makes a `#[call(admin)]` as an operator or a studio's service would, and lets time pass
    /// until it is answered. A later call with the same idempotency key does not run, and gets the
    /// first call's answer.
    #[track_caller]
    pub fn admin<C: Call>(&mut self, key: &str, to: Mailbox, call: C) -> Result<C::Reply, Refusal> {
        let id = Id::hashed(ids::digest(&[key.as_bytes()]));
        self.store.submit(DurableCall::from_outside(
            id,
            to.address().into(),
            encode(&call),
        ));
        read(self.wait_for(|world| world.store.outcome(id)))
    }
}

fn encode(call: &impl Call) -> shard::Call {
    crate::shard::Call::of(call).into()
}

fn read<T: Data>(outcome: Outcome) -> Result<T, Refusal> {
    match outcome {
        Outcome::Value(value) => Ok(data::decode(&value).expect("the reply has its call's type")),
        Outcome::Refusal(refusal) => Err(Refusal::from_wire(refusal)),
    }
}

impl Operator {
    pub(super) fn poll(&mut self, now: Micros, store: &Store) -> Vec<MailBatch> {
        let from = Some(Id::of_shard(SHARD).part(Part::Shard));
        let reply_to = Destination::Shard(SHARD).route();
        let mut batches = Vec::new();
        for (&to, outbox) in &mut self.outboxes {
            let floor = outbox.floor();
            let home = to.id().home(store.base_shards);
            let envelopes = Vec::from_iter(outbox.poll(now).map(|(number, call)| {
                let payload = Some(Payload {
                    trace: Bytes::new(),
                    body: Some(payload::Body::Call(call.clone())),
                });
                let stream = Some(Id::issued(SHARD, 0, to.part as u64));
                Envelope {
                    from,
                    to: Some(to),
                    stream,
                    number,
                    floor,
                    reply_to,
                    payload,
                    ..Envelope::default()
                }
            }));
            let home = if store.find_space(home) == InstanceStatus::Closed {
                home.fallback_home(store.base_shards)
            } else {
                home
            };
            if !envelopes.is_empty() {
                batches.extend(
                    Mail {
                        sender: reply_to,
                        envelopes,
                        ..Mail::default()
                    }
                    .into_batches(Destination::Shard(home)),
                );
            }
        }
        batches
    }

    pub(super) fn receive(&mut self, mail: Mail, now: Micros) -> Vec<MailBatch> {
        for Receipt { to, progress, .. } in mail.receipts {
            self.outboxes
                .entry(to.unwrap_or_default())
                .or_default()
                .acknowledge(progress.unwrap_or_default(), now);
        }
        let mut batches = Vec::new();
        for Envelope {
            from,
            to,
            stream,
            number,
            floor,
            reply_to,
            payload,
            ..
        } in mail.envelopes
        {
            let inbox = self.inboxes.entry(stream.unwrap_or_default()).or_default();
            if inbox.accept(number, floor)
                && let Some(payload::Body::Response(response)) =
                    payload.and_then(|payload| payload.body)
                && let Some(ticket) = response.asker.and_then(|asker| asker.ticket)
                && let Some(outcome) = response.outcome
            {
                self.outcomes.insert(ticket, outcome);
            }
            let receipts = vec![Receipt {
                from,
                to,
                stream,
                progress: Some(inbox.progress()),
                turn: 0,
            }];
            let mail = Mail {
                sender: Destination::Shard(SHARD).route(),
                receipts,
                ..Mail::default()
            };
            batches.extend(
                Destination::of(reply_to)
                    .into_iter()
                    .flat_map(|sender| mail.clone().into_batches(sender)),
            );
        }
        batches
    }
}
