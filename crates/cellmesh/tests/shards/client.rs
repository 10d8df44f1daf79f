//! A client and its gate in one.

use std::collections::BTreeMap;

use cellmesh_client::{Event, Refusal, Replica, Value};
use cellmesh_proto::{
    Destination, MemberId, Micros, ShardId,
    client::{self, Close, ServerMessage, server_message},
    sequence::{Inbox, Outbox},
    shard::{Call, Disconnect, FrameReceipt, Id, Letter, Login, Mail, Note, Parcel, Part, note},
};
use prost::Message;

use crate::world::BASE_SHARDS;

#[derive(Default)]
pub(crate) struct Client {
    pub(crate) entity: Id,
    session: Id,
    /// To the base part and to the cell part.
    outboxes: [Outbox<note::Body>; 2],
    calls: u64,
    inboxes: BTreeMap<Id, Inbox>,
    pub(crate) replica: Replica,
    pub(crate) events: Vec<Event>,
    pub(crate) wire: Vec<u8>,
    pub(crate) close: Option<Close>,
    /// Its gate has died, and does nothing more.
    pub(crate) silent: bool,
}

impl Client {
    pub(crate) fn new(gate: u64, entity: Id, name: &str) -> Self {
        let mut client = Self { entity, session: Id { high: gate, low: 1 }, ..Self::default() };
        client.outboxes[0].push(note::Body::Login(Login { name: name.to_owned() }));
        client
    }

    pub(crate) fn call(&mut self, name: &str, args: &Value) -> u64 {
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, args).unwrap();
        self.calls += 1;
        let call = Call { name: name.to_owned(), args: bytes.into(), client_number: self.calls, wants_reply: true };
        let to_base = self.replica.part_for(name) == Some(client::Part::Base);
        self.outboxes[usize::from(!to_base)].push(note::Body::Call(call));
        self.calls
    }

    pub(crate) fn disconnect(&mut self) {
        self.outboxes[0].push(note::Body::Disconnect(Disconnect {}));
    }

    pub(crate) fn reply(&self, wanted: u64) -> Option<Result<Value, Refusal>> {
        self.events.iter().find_map(|event| match event {
            Event::Reply { number, outcome, .. } if *number == wanted => Some(outcome.clone()),
            _ => None,
        })
    }

    pub(crate) fn calls_named<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = &'a Value> {
        self.events.iter().filter_map(move |event| match event {
            Event::Call { name, args } if name == wanted => Some(args),
            _ => None,
        })
    }

    pub(crate) fn body(&self, field: &str) -> &Value {
        self.replica.me().unwrap().field("Body", field)
    }

    pub(crate) fn account(&self, field: &str) -> u64 {
        self.replica.base().unwrap().field("Account", field).as_u64().unwrap()
    }

    pub(crate) fn poll(&mut self, now: Micros) -> Vec<Parcel> {
        let (from, stream, mut letters) = (Some(self.entity.part(Part::Client)), Some(self.session), Vec::new());
        let reply_to = Destination::Gate(MemberId(self.session.high)).route();
        for (outbox, part) in self.outboxes.iter_mut().zip([Part::Base, Part::Cell]) {
            let (to, floor) = (Some(self.entity.part(part)), outbox.floor());
            letters.extend(outbox.poll(now).map(|(number, body)| {
                let note = Some(Note { body: Some(body.clone()), ..Note::default() });
                Letter { from, to, stream, number, floor, reply_to, forwards: 0, note }
            }));
        }
        if letters.is_empty() || self.silent || self.close.is_some() {
            return Vec::new();
        }
        Mail { letters, ..Mail::default() }.into_parcels(Destination::Shard(self.entity.home(BASE_SHARDS)))
    }

    pub(crate) fn receive(&mut self, mail: Mail, now: Micros) -> Vec<Parcel> {
        let Some(sender @ Destination::Shard(ShardId(_))) = Destination::of(mail.sender).filter(|_| !self.silent)
        else {
            return Vec::new();
        };
        for receipt in mail.receipts {
            let outbox = &mut self.outboxes[usize::from(receipt.to.unwrap().part() == Part::Cell)];
            outbox.acknowledge(receipt.progress.unwrap(), now);
        }
        let mut frame_receipts = Vec::new();
        for frame in mail.frames {
            let inbox = self.inboxes.entry(frame.stream.unwrap()).or_default();
            if inbox.accept(frame.number, 1) && self.close.is_none() {
                self.wire.extend_from_slice(&frame.message);
                let Some(server_message::Body::Frame(frame)) = ServerMessage::decode(frame.message).unwrap().body
                else {
                    panic!("a shard sends only frames")
                };
                self.events.extend(self.replica.apply(frame).unwrap());
            }
            let progress = self.close.is_none().then(|| inbox.progress());
            frame_receipts.push(FrameReceipt { entity: Some(self.entity), stream: frame.stream, progress });
        }
        self.close = self.close.take().or(mail.kicks.into_iter().find_map(|kick| kick.close));
        Mail { frame_receipts, ..Mail::default() }.into_parcels(sender)
    }
}
