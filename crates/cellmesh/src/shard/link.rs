//! One part's end of a client's session: the calls that come in, the frames that go out, and what the client has seen.

use bytes::Bytes;
use cellmesh_proto::{
    Micros,
    client::{self, Event, Frame, Reply, ServerCall, ServerMessage, event, reply, server_message},
    sequence::{Inbox, Outbox, WINDOW},
    shard::{self, Address, Asker, Call, Id, NumberedFrame},
};
use prost::Message;

use super::{Mint, outgoing::Outgoing};
use crate::{Refusal, component::Audience};

/// Replies and calls that wait for a frame, at most. A client that is so far behind is disconnected.
const EVENTS_MAX: usize = 65_536;

pub(crate) struct Link {
    /// The gate's member id and the connection's number.
    pub(super) session: Id,
    /// That of the grant. An account's own link outlasts all turns, and has zero.
    pub(super) turn: u64,
    pub(super) inbox: Inbox,
    pub(super) last_call: u64,
    pub(super) events: Vec<Event>,
    pub(super) frame_stream: Id,
    pub(super) frames: Outbox<Bytes>,
    pub(super) schema_digest: u64,
    /// Whether the frames so far add up to the present. If not, the next one starts afresh.
    pub(super) in_sync: bool,
    /// The entity behind each short id, and what the client was last shown it as.
    pub(super) seen: Vec<Option<(Id, Audience)>>,
    pub(super) framed_at: Micros,
    pub(super) heard_at: Micros,
}

impl Link {
    pub(super) fn new((session, turn): (Id, u64), mint: &mut Mint, now: Micros) -> Box<Self> {
        Self::restore(shard::Link { session: Some(session), turn, ..Default::default() }, mint, now)
    }

    pub(super) fn restore(saved: shard::Link, mint: &mut Mint, now: Micros) -> Box<Self> {
        let ids = saved.seen.as_chunks().0.iter().map(|bytes| Id::from_bytes(*bytes));
        let audience = |short_id: u32| match short_id {
            0 => Audience::Owner,
            _ if saved.teammates.binary_search(&short_id).is_ok() => Audience::Teammate,
            _ => Audience::Other,
        };
        Box::new(Self {
            seen: (0..)
                .zip(ids)
                .map(|(short_id, id)| (id != Id::default()).then(|| (id, audience(short_id))))
                .collect(),
            session: saved.session.unwrap_or_default(),
            turn: saved.turn,
            inbox: Inbox::resume(saved.delivered),
            last_call: saved.last_call,
            events: saved.events,
            frame_stream: saved.frame_stream.unwrap_or_else(|| mint.id()),
            frames: Outbox::resume(saved.frame_floor, saved.frames),
            schema_digest: saved.schema_digest,
            in_sync: saved.in_sync,
            framed_at: saved.framed_at,
            heard_at: now,
        })
    }

    /// Enough to carry on after a rollback, with a fresh stream of frames.
    pub(super) fn checkpoint(&self) -> shard::Link {
        let delivered = self.inbox.progress().delivered;
        let (session, turn, last_call) = (Some(self.session), self.turn, self.last_call);
        shard::Link { session, turn, delivered, last_call, ..Default::default() }
    }

    pub(super) fn snapshot(&self) -> shard::Link {
        let teammates = (0..).zip(&self.seen).filter(|(_, seen)| matches!(seen, Some((_, Audience::Teammate))));
        shard::Link {
            events: self.events.clone(),
            frame_stream: Some(self.frame_stream),
            frame_floor: self.frames.floor(),
            frames: self.frames.pending().iter().cloned().collect(),
            schema_digest: self.schema_digest,
            in_sync: self.in_sync,
            framed_at: self.framed_at,
            seen: self.seen.iter().flat_map(|seen| seen.map(|(id, _)| id).unwrap_or_default().to_bytes()).collect(),
            teammates: teammates.map(|(short_id, _)| short_id).collect(),
            ..self.checkpoint()
        }
    }

    pub(super) fn key(&self) -> (Id, u64) {
        (self.session, self.turn)
    }

    /// Makes the next frame start afresh.
    pub(super) fn forget_view(&mut self) {
        (self.in_sync, self.seen) = (false, Vec::new());
    }

    /// Who waits for one of the client's calls to a part.
    pub(super) fn asker(&self, part: Address, call: &Call) -> Asker {
        let Call { client_number, wants_reply, .. } = *call;
        Asker {
            part: Some(part),
            ticket: None,
            session: Some(self.session),
            turn: self.turn,
            client_number,
            wants_reply,
        }
    }

    pub(super) fn retry_at(&self) -> Option<Micros> {
        self.frames.retry_at()
    }

    /// Whether the gate is so far behind that no more frames are made for it.
    pub(super) fn is_congested(&self) -> bool {
        self.frames.pending().len() >= WINDOW
    }

    pub(super) fn is_overrun(&self) -> bool {
        self.events.len() >= EVENTS_MAX
    }

    pub(super) fn push_event(&mut self, event: Event) {
        if !self.is_overrun() {
            self.events.push(event);
        }
    }

    /// Answers one of the client's calls, if it asked for an answer or the call failed.
    pub(super) fn reply(&mut self, asker: &Asker, result: Result<Bytes, Refusal>) {
        let outcome = match result {
            Ok(_) if !asker.wants_reply => return,
            Ok(value) => reply::Outcome::Value(value),
            Err(refusal) => reply::Outcome::Refusal(refusal.into_wire()),
        };
        let reply = Reply { number: asker.client_number, outcome: Some(outcome) };
        self.push_event(Event { body: Some(event::Body::Reply(reply)) });
    }

    /// The next frame, with the events that wait. It has `reset` if all must be shown afresh.
    pub(super) fn begin_frame(&mut self, part: client::Part) -> Frame {
        let (events, reset) = (std::mem::take(&mut self.events), !std::mem::replace(&mut self.in_sync, true));
        Frame { part: part.into(), last_call: self.last_call, events, reset, ..Frame::default() }
    }

    /// Says whether the client needs the schema, which it then counts as having. That starts it afresh.
    pub(super) fn takes_schema(&mut self, digest: u64) -> bool {
        let is_new = std::mem::replace(&mut self.schema_digest, digest) != digest;
        self.in_sync &= !is_new;
        is_new
    }

    pub(super) fn push_frame(&mut self, frame: Frame, now: Micros) {
        self.frames.push(ServerMessage { body: Some(server_message::Body::Frame(frame)) }.encode_to_vec().into());
        self.framed_at = now;
    }

    pub(super) fn send_frames(&mut self, series: Series, now: Micros, out: &mut Outgoing) {
        let (connection, from, stream) = (self.session.low, Some(series.from), Some(self.frame_stream));
        let (part, end) = (series.part.into(), self.frames.floor() + self.frames.pending().len() as u64);
        for (number, message) in self.frames.poll(now) {
            let (message, turn, last) = (message.clone(), series.turn, series.ends && number + 1 == end);
            let frame = NumberedFrame { connection, from, stream, number, message, part, turn, last };
            out.mail_for_gate_of(self.session).frames.push(frame);
        }
    }
}

/// What the gate must know of a link's frames.
#[derive(Clone, Copy)]
pub(super) struct Series {
    pub(super) from: Address,
    pub(super) part: client::Part,
    pub(super) turn: u64,
    /// No frame will be added.
    pub(super) ends: bool,
}

pub(super) fn call_event(call: Call) -> Event {
    Event { body: Some(event::Body::Call(ServerCall { name: call.name, args: call.args })) }
}
