//! One part's end of a client's session: the calls that come in, the frames that go out, and what the client has seen.

use bytes::Bytes;
use cellmesh_proto::{
    Micros,
    client::{self, Event, Frame, Refusal, Reply, ServerCall, ServerMessage, event, reply, server_message},
    sequence::{Inbox, Outbox, WINDOW},
    shard::{self, Address, Call, Id, NumberedFrame},
};
use prost::Message;

use super::{Mint, outgoing::Outgoing};
use crate::handler::Failure;

/// Replies and calls that wait for a frame, at most. A client that is so far behind is disconnected.
const EVENTS_MAX: usize = 65_536;

pub(super) struct Link {
    /// The gate's member id and the connection's number.
    pub(super) session: Id,
    pub(super) inbox: Inbox,
    pub(super) last_call: u64,
    pub(super) events: Vec<Event>,
    pub(super) frame_stream: Id,
    pub(super) frames: Outbox<Bytes>,
    pub(super) schema_digest: u64,
    /// Whether the frames so far add up to the present. If not, the next one starts afresh.
    pub(super) in_sync: bool,
    /// The entity behind each short id.
    pub(super) seen: Vec<Option<Id>>,
    pub(super) framed_at: Micros,
    pub(super) heard_at: Micros,
}

impl Link {
    pub(super) fn new(session: Id, mint: &mut Mint, now: Micros) -> Box<Self> {
        Self::restore(shard::Link { session: Some(session), ..Default::default() }, mint, now)
    }

    pub(super) fn restore(saved: shard::Link, mint: &mut Mint, now: Micros) -> Box<Self> {
        let ids = saved.seen.as_chunks().0.iter().map(|bytes| Id::from_bytes(*bytes));
        Box::new(Self {
            session: saved.session.unwrap_or_default(),
            inbox: Inbox::resume(saved.delivered),
            last_call: saved.last_call,
            events: saved.events,
            frame_stream: saved.frame_stream.unwrap_or_else(|| mint.id()),
            frames: Outbox::resume(saved.frame_floor, saved.frames),
            schema_digest: saved.schema_digest,
            in_sync: saved.in_sync,
            seen: ids.map(|id| Some(id).filter(|id| *id != Id::default())).collect(),
            framed_at: now,
            heard_at: now,
        })
    }

    /// Enough to carry on after a rollback, with a fresh stream of frames.
    pub(super) fn checkpoint(&self) -> shard::Link {
        let delivered = self.inbox.progress().delivered;
        shard::Link { session: Some(self.session), delivered, last_call: self.last_call, ..Default::default() }
    }

    pub(super) fn snapshot(&self) -> shard::Link {
        shard::Link {
            events: self.events.clone(),
            frame_stream: Some(self.frame_stream),
            frame_floor: self.frames.floor(),
            frames: self.frames.pending().iter().cloned().collect(),
            schema_digest: self.schema_digest,
            in_sync: self.in_sync,
            seen: self.seen.iter().flat_map(|id| id.unwrap_or_default().to_bytes()).collect(),
            ..self.checkpoint()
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
    pub(super) fn reply(&mut self, part: client::Part, call: &Call, result: Result<Bytes, Failure>) {
        let refusal = |code: &str, reason: String| reply::Outcome::Refusal(Refusal { code: code.to_owned(), reason });
        let name = &call.name;
        let outcome = match result {
            Ok(_) if !call.wants_reply => return,
            Ok(value) => reply::Outcome::Value(value),
            Err(Failure::Unknown) => refusal("unknown_call", format!("there is no exposed call `{name:.64}` here")),
            Err(Failure::BadArguments(error)) => refusal("bad_arguments", format!("{name}: {error}")),
            Err(Failure::Refused(refused)) => refusal(refused.code, refused.reason.into_owned()),
            Err(Failure::Panicked) => refusal("internal_error", format!("{name} failed on the server")),
        };
        let reply = Reply { part: part.into(), number: call.client_number, outcome: Some(outcome) };
        self.push_event(Event { body: Some(event::Body::Reply(reply)) });
    }

    pub(super) fn push_frame(&mut self, frame: Frame, now: Micros) {
        self.frames.push(ServerMessage { body: Some(server_message::Body::Frame(frame)) }.encode_to_vec().into());
        self.framed_at = now;
    }

    pub(super) fn send_frames(&mut self, from: Address, now: Micros, out: &mut Outgoing) {
        let (connection, from, stream) = (self.session.low, Some(from), Some(self.frame_stream));
        for (number, message) in self.frames.poll(now) {
            let frame = NumberedFrame { connection, from, stream, number, message: message.clone() };
            out.mail_for_gate_of(self.session).frames.push(frame);
        }
    }
}

pub(super) fn call_event(call: Call) -> Event {
    Event { body: Some(event::Body::Call(ServerCall { name: call.name, args: call.args })) }
}
