//! One part's end of a client's session: the calls that come in, the frames that go out, and what the client has seen.

use bytes::Bytes;
use cellmesh_proto::{
    Micros,
    client::{
        self, Event, Frame, Reply, Schema, ServerCall, ServerMessage, event, reply, server_message,
    },
    sequence::{Inbox, Outbox, WINDOW},
    shard::{self, Address, Asker, Call, ControlToken, Id, Lag, NumberedFrame},
};
use prost::Message;

use super::{Mint, events::Events, outgoing::Outgoing};
use crate::{blueprint::Blueprint, component::Audience};

/// Whom a link is for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Tether {
    /// The gate's member id and the connection's number. A client that can resume has none while it is away.
    pub(super) session: Option<Id>,
    /// The session that logged in, if the client can resume.
    pub(super) origin: Option<Id>,
    /// That of the grant. An account's own link outlasts all turns, and has zero.
    pub(super) turn: u64,
}

impl Tether {
    pub(super) fn of(control: Option<&ControlToken>) -> Self {
        control
            .map(
                |&ControlToken {
                     session,
                     origin,
                     turn,
                     ..
                 }| Self {
                    session,
                    origin,
                    turn,
                },
            )
            .unwrap_or_default()
    }

    /// What stays the same through resumes. `None` if there is no client to keep a link for.
    pub(super) fn client(self) -> Option<Id> {
        self.origin.or(self.session)
    }

    fn continues(self, other: Self) -> bool {
        (self.client(), self.turn) == (other.client(), other.turn)
    }
}

/// An entity in a client's view.
pub(super) struct Seen {
    pub(super) id: Id,
    /// What the client was last shown it as.
    pub(super) audience: Audience,
    /// Where it was last found. That saves looking it up.
    pub(super) hint: u32,
    pub(super) lag: Option<Box<Lag>>,
}

pub(crate) struct Link {
    pub(super) tether: Tether,
    pub(super) inbox: Inbox,
    pub(super) last_call: u64,
    pub(super) events: Events,
    pub(super) frame_stream: Id,
    pub(super) frames: Outbox<Bytes>,
    pub(super) schema_digest: u64,
    /// Whether the frames so far add up to the present. If not, the next one starts afresh.
    pub(super) in_sync: bool,
    /// By short id.
    pub(super) seen: Vec<Option<Seen>>,
    /// That of the last frame.
    pub(super) tick: u64,
    pub(super) framed_at: Micros,
    pub(super) heard_at: Micros,
}

impl Link {
    pub(super) fn new(
        Tether {
            session,
            origin,
            turn,
        }: Tether,
        mint: &mut Mint,
        now: Micros,
    ) -> Box<Self> {
        Self::restore(
            shard::Link {
                session,
                origin,
                turn,
                ..Default::default()
            },
            mint,
            now,
        )
    }

    /// Makes a part's link the one for a client, or none. Returns the link that no longer fits.
    pub(super) fn follow(
        link: &mut Option<Box<Self>>,
        tether: Tether,
        mint: &mut Mint,
        now: Micros,
    ) -> Option<Box<Self>> {
        let Some(same) = link.as_mut().filter(|link| link.tether.continues(tether)) else {
            return std::mem::replace(link, tether.client().map(|_| Self::new(tether, mint, now)));
        };
        same.connect(tether.session, mint, now);
        None
    }

    /// Goes on over another connection, or over none. That starts afresh, but for the events and the calls' numbers.
    pub(super) fn connect(&mut self, session: Option<Id>, mint: &mut Mint, now: Micros) {
        if std::mem::replace(&mut self.tether.session, session) != session {
            (self.inbox, self.frames, self.schema_digest, self.in_sync) = Default::default();
            (self.frame_stream, self.heard_at) = (mint.id(), now);
            self.events.rewind();
        }
    }

    /// What is left of a saved link after a rollback.
    pub(super) fn rolled_back(saved: shard::Link) -> shard::Link {
        let shard::Link {
            session,
            origin,
            turn,
            delivered,
            last_call,
            event_floor,
            events,
            jumps,
            overrun,
            ..
        } = saved;
        shard::Link {
            session,
            origin,
            turn,
            delivered,
            last_call,
            event_floor,
            events,
            jumps,
            overrun,
            ..Default::default()
        }
    }

    pub(super) fn restore(mut saved: shard::Link, mint: &mut Mint, now: Micros) -> Box<Self> {
        let events = Events::restore(&mut saved, now);
        let ids = saved
            .seen
            .as_chunks()
            .0
            .iter()
            .map(|bytes| Id::from_bytes(*bytes));
        let audience = |short_id: u32| match short_id {
            0 => Audience::Owner,
            _ if saved.teammates.binary_search(&short_id).is_ok() => Audience::Teammate,
            _ => Audience::Other,
        };
        let mut lags = saved.lags.iter().peekable();
        let seen = (0..).zip(ids).map(|(short_id, id)| {
            let lag = lags
                .next_if(|lag| lag.short_id == short_id)
                .copied()
                .map(Box::new);
            (id != Id::default()).then(|| Seen {
                id,
                audience: audience(short_id),
                hint: 0,
                lag,
            })
        });
        Box::new(Self {
            seen: seen.collect(),
            tick: saved.tick,
            tether: Tether {
                session: saved.session,
                origin: saved.origin,
                turn: saved.turn,
            },
            inbox: Inbox::resume(saved.delivered),
            last_call: saved.last_call,
            events,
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
        let (
            delivered,
            Tether {
                session,
                origin,
                turn,
            },
        ) = (self.inbox.progress().delivered, self.tether);
        shard::Link {
            session,
            origin,
            turn,
            delivered,
            last_call: self.last_call,
            ..self.events.save()
        }
    }

    pub(super) fn snapshot(&self) -> shard::Link {
        let seen = || {
            (0..)
                .zip(&self.seen)
                .filter_map(|(short_id, seen)| Some((short_id, seen.as_ref()?)))
        };
        let teammates = seen().filter(|(_, seen)| seen.audience == Audience::Teammate);
        shard::Link {
            frame_stream: Some(self.frame_stream),
            frame_floor: self.frames.floor(),
            frames: self.frames.pending().iter().cloned().collect(),
            schema_digest: self.schema_digest,
            in_sync: self.in_sync,
            framed_at: self.framed_at,
            seen: self
                .seen
                .iter()
                .flat_map(|seen| seen.as_ref().map_or([0; 16], |seen| seen.id.to_bytes()))
                .collect(),
            lags: seen()
                .filter_map(|(short_id, seen)| {
                    Some(Lag {
                        short_id,
                        ..**seen.lag.as_ref()?
                    })
                })
                .collect(),
            tick: self.tick,
            teammates: teammates.map(|(short_id, _)| short_id).collect(),
            framed_events: self.events.framed(),
            ..self.checkpoint()
        }
    }

    pub(super) fn client(&self) -> Id {
        self.tether.client().unwrap_or_default()
    }

    /// Makes the next frame start afresh.
    pub(super) fn forget_view(&mut self) {
        (self.in_sync, self.seen) = (false, Vec::new());
    }

    /// Who waits for one of the client's calls to a part.
    pub(super) fn asker(&self, part: Address, call: &Call) -> Asker {
        let Call {
            client_number,
            wants_reply,
            ..
        } = *call;
        Asker {
            part: Some(part),
            ticket: None,
            session: self.tether.client(),
            turn: self.tether.turn,
            client_number,
            wants_reply,
        }
    }

    pub(super) fn retry_at(&self) -> Option<Micros> {
        self.frames.retry_at()
    }

    /// Whether no frames are made, for the client is away or its gate is far behind.
    pub(super) fn is_stalled(&self) -> bool {
        self.tether.session.is_none() || self.frames.pending().len() >= WINDOW
    }

    /// Answers one of the client's calls, if it asked for an answer or the call failed.
    pub(super) fn reply(&mut self, asker: &Asker, result: Result<Bytes, client::Refusal>) {
        let outcome = match result {
            Ok(_) if !asker.wants_reply => return,
            Ok(value) => reply::Outcome::Value(value),
            Err(refusal) => reply::Outcome::Refusal(refusal),
        };
        let reply = Reply {
            number: asker.client_number,
            outcome: Some(outcome),
        };
        self.events.push(Event {
            body: Some(event::Body::Reply(reply)),
        });
    }

    /// The next frame, with the events that wait. It has `reset` if all must be shown afresh.
    pub(super) fn begin_frame(&mut self, part: client::Part) -> Frame {
        let reset = !std::mem::replace(&mut self.in_sync, true);
        let first_event = if reset && self.tether.origin.is_some() {
            self.events.next_number()
        } else {
            0
        };
        let (last_call, events) = (self.last_call, self.take_events());
        Frame {
            part: part.into(),
            last_call,
            events,
            reset,
            first_event,
            ..Frame::default()
        }
    }

    /// The events that wait, which must go into the frame that is being made.
    pub(super) fn take_events(&mut self) -> Vec<Event> {
        self.events.frame(self.tether.origin.is_some())
    }

    /// Whether the client needs the schema, which starts it afresh.
    pub(super) fn lacks_schema(&self, blueprint: &Blueprint) -> bool {
        self.schema_digest != blueprint.schema_digest
    }

    /// Begins a frame, with the schema if the client lacks that.
    pub(super) fn begin_view(
        &mut self,
        part: client::Part,
        game: &Blueprint,
        schema: impl FnOnce() -> Schema,
    ) -> Frame {
        let schema = self.lacks_schema(game).then(schema);
        let upgraded = schema.is_some() && std::mem::take(&mut self.in_sync);
        self.schema_digest = game.schema_digest;
        Frame {
            schema,
            upgraded,
            ..self.begin_frame(part)
        }
    }

    pub(super) fn push_frame(&mut self, frame: Frame, now: Micros) {
        self.frames.push(
            ServerMessage {
                body: Some(server_message::Body::Frame(frame)),
            }
            .encode_to_vec()
            .into(),
        );
        self.framed_at = now;
        if self.events.end_frame() {
            self.in_sync = false;
        }
    }

    pub(super) fn send_frames(&mut self, series: Series, now: Micros, out: &mut Outgoing) {
        let Some(session) = self.tether.session else {
            return;
        };
        let (connection, from, stream) = (session.low, Some(series.from), Some(self.frame_stream));
        let (part, end) = (
            series.part.into(),
            self.frames.floor() + self.frames.pending().len() as u64,
        );
        for (number, message) in self.frames.poll(now) {
            let (message, turn, last) = (
                message.clone(),
                series.turn,
                series.ends && number + 1 == end,
            );
            let frame = NumberedFrame {
                connection,
                from,
                stream,
                number,
                message,
                part,
                turn,
                last,
            };
            out.mail_for_gate_of(session).frames.push(frame);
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
    Event {
        body: Some(event::Body::Call(ServerCall {
            name: call.name,
            args: call.args,
        })),
    }
}
