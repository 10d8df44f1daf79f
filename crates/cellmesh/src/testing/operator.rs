//! Calls from the test itself, as if from an entity on a shard of its own.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    Destination, Micros, ShardId,
    sequence::{Inbox, Outbox},
    shard::{
        self, Address, DurableCall, Fate, Id, Letter, Mail, Note, Parcel, Part, Receipt, note,
        response::Outcome,
    },
};

use super::{BASE_SHARDS, World, store::Store};
use crate::{Call, Data, Mailbox, Refusal, data, ids, message};

/// One past the base shards, so that no entity is at home there.
pub(super) const SHARD: ShardId = ShardId(BASE_SHARDS as u64);

#[derive(Default)]
pub(super) struct Operator {
    outboxes: BTreeMap<Address, Outbox<shard::Call>>,
    inboxes: BTreeMap<Id, Inbox>,
    asked: u64,
    outcomes: BTreeMap<Id, Outcome>,
}

impl World {
    /// Sends a call as the server would, so it need not be exposed. It arrives as time passes.
    pub fn send(&mut self, to: Mailbox, call: impl Call) {
        self.operator
            .outboxes
            .entry(to.address())
            .or_default()
            .push(message::encode_call(&call));
    }

    /// Sends a call as the server would, and lets time pass until it is answered.
    #[track_caller]
    pub fn ask<C: Call>(&mut self, to: Mailbox, call: C) -> Result<C::Reply, Refusal> {
        self.operator.asked += 1;
        let ticket = Id::minted(SHARD, 1, self.operator.asked);
        let call = shard::Call {
            ticket: Some(ticket),
            ..message::encode_call(&call)
        };
        self.operator
            .outboxes
            .entry(to.address())
            .or_default()
            .push(call);
        read(self.wait_for(|world| world.operator.outcomes.get(&ticket).cloned()))
    }

    /// Makes a `#[call(admin)]` as an operator or a studio's service would, and lets time pass until it is answered.
    /// Another with the same idempotency key does not run, and gets the first one's answer.
    #[track_caller]
    pub fn admin<C: Call>(&mut self, key: &str, to: Mailbox, call: C) -> Result<C::Reply, Refusal> {
        let id = Id::hashed(ids::digest(&[key.as_bytes()]));
        self.store.submit(DurableCall::from_outside(
            id,
            to.address(),
            message::encode_call(&call),
        ));
        read(self.wait_for(|world| world.store.outcome(id)))
    }
}

fn read<T: Data>(outcome: Outcome) -> Result<T, Refusal> {
    match outcome {
        Outcome::Value(value) => Ok(data::decode(&value).expect("the reply has its call's type")),
        Outcome::Refusal(refusal) => Err(Refusal::from_wire(refusal)),
    }
}

impl Operator {
    pub(super) fn poll(&mut self, now: Micros, store: &Store) -> Vec<Parcel> {
        let (from, reply_to, mut parcels) = (
            Some(Id::of_shard(SHARD).part(Part::Shard)),
            Destination::Shard(SHARD).route(),
            Vec::new(),
        );
        for (&to, outbox) in &mut self.outboxes {
            let (floor, home) = (outbox.floor(), to.id().home(BASE_SHARDS));
            let letters = Vec::from_iter(outbox.poll(now).map(|(number, call)| {
                let note = Some(Note {
                    trace: Bytes::new(),
                    body: Some(note::Body::Call(call.clone())),
                });
                let stream = Some(Id::minted(SHARD, 0, to.part as u64));
                Letter {
                    from,
                    to: Some(to),
                    stream,
                    number,
                    floor,
                    reply_to,
                    note,
                    ..Letter::default()
                }
            }));
            let home = if store.fate(home) == Fate::Closed {
                home.heir(BASE_SHARDS)
            } else {
                home
            };
            if !letters.is_empty() {
                parcels.extend(
                    Mail {
                        sender: reply_to,
                        letters,
                        ..Mail::default()
                    }
                    .into_parcels(Destination::Shard(home)),
                );
            }
        }
        parcels
    }

    pub(super) fn receive(&mut self, mail: Mail, now: Micros) -> Vec<Parcel> {
        for Receipt { to, progress, .. } in mail.receipts {
            self.outboxes
                .entry(to.unwrap_or_default())
                .or_default()
                .acknowledge(progress.unwrap_or_default(), now);
        }
        let mut parcels = Vec::new();
        for Letter {
            from,
            to,
            stream,
            number,
            floor,
            reply_to,
            note,
            ..
        } in mail.letters
        {
            let inbox = self.inboxes.entry(stream.unwrap_or_default()).or_default();
            if let (true, Some(note::Body::Response(response))) =
                (inbox.accept(number, floor), note.and_then(|it| it.body))
            {
                self.outcomes.extend(
                    response
                        .asker
                        .and_then(|asker| asker.ticket)
                        .zip(response.outcome),
                );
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
            parcels.extend(
                Destination::of(reply_to)
                    .into_iter()
                    .flat_map(|sender| mail.clone().into_parcels(sender)),
            );
        }
        parcels
    }
}
