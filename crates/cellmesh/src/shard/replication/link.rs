//! One part's end of a client's session: the calls that come in, the frames that go out, and what
//! the client has seen.
//!
//! | After | The link keeps | And starts afresh with |
//! |---|---|---|
//! | A move or a crossing | All | Nothing |
//! | A teleport | All but the view | The view, its history and the inputs |
//! | A resume, or a rollback | Its events, and the number of the last call | Its frames and the view |

use std::collections::BTreeMap;

use bytes::{Bytes, BytesMut};
use cellmesh_proto::{
    Micros,
    client::{self, Event, Frame, Reply, Schema, ServerMessage, event, reply, server_message},
    sequence::{Inbox, Outbox, WINDOW},
    shard::{self as wire, Id, NumberedFrame, Progress},
};
use prost::Message;

use super::{
    events::Events, inputs::InputBuffer, pace::FramePace, rewind::History, scope::Audience,
    survey::Survey,
};
use crate::{
    Vec3,
    blueprint::Blueprint,
    shard::{
        domain::{Address, Continuity},
        entities::Key,
        outgoing::Outgoing,
        world::{IdGenerator, World},
    },
};

/// A client keeps each call until a frame confirms it, and a base part with no news sends few frames.
const CALLS_BETWEEN_FRAMES_MAX: u64 = 64;

/// A client that cannot skip ticks gets an empty frame for each, up to this many in a row.
const EMPTY_FRAMES_MAX: u64 = 20;

/// The links of one part.
#[derive(Default)]
pub(crate) struct Links {
    /// To the client that controls it, or that may resume.
    pub(crate) own: Option<Box<Link>>,
    /// At a base part: its cell part's link, while that part is in no space. This keeps the order
    /// of frames and calls from one stay in the world to the next.
    pub(crate) offline_cell: Option<Box<Link>>,
    /// At a base part: to each [client](SessionBinding::client) that watches it.
    pub(crate) watches: BTreeMap<Id, Box<Link>>,
}

impl Links {
    pub(crate) fn any(&self) -> bool {
        self.own.is_some() || self.offline_cell.is_some() || !self.watches.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Link> {
        self.own
            .iter()
            .chain(&self.offline_cell)
            .chain(self.watches.values())
            .map(Box::as_ref)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Link> {
        self.own
            .iter_mut()
            .chain(&mut self.offline_cell)
            .chain(self.watches.values_mut())
            .map(Box::as_mut)
    }
}

/// The link of a part that is here, or of an offline cell part whose base part is here.
pub(crate) fn link_of(world: &mut World, part: Address) -> Option<&mut Link> {
    if !world.entities.contains(part.id) {
        return None;
    }
    let is_resident = part.part == world.side().part();
    let links = &mut world.entities.visit(part.id).links;
    if is_resident {
        links.own.as_deref_mut()
    } else {
        links.offline_cell.as_deref_mut()
    }
}

/// Whom a link is for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct SessionBinding {
    /// The client's present connection. One that can resume has none while it is away.
    pub(crate) session: Option<Id>,
    /// The session that logged in, if the client can resume.
    pub(crate) origin: Option<Id>,
    /// The turn of control. An account's own link outlasts all turns, and has zero.
    pub(crate) turn: u64,
}

impl SessionBinding {
    /// What names the client through all resumes. `None` if there is no client to keep a link for.
    pub(crate) fn client(self) -> Option<Id> {
        self.origin.or(self.session)
    }
}

/// One of a client's calls, as far as its reply needs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ClientCall {
    pub(crate) client: Id,
    pub(crate) turn: u64,
    pub(crate) number: u64,
    pub(crate) wants_reply: bool,
}

/// An entity in a client's view.
pub(super) struct Seen {
    pub(super) id: Id,
    /// What the client was last shown it as.
    pub(super) audience: Audience,
    /// Where it was last found, which saves looking it up.
    pub(super) hint: Key,
    pub(super) lag: Option<Box<Lag>>,
}

/// What a client has of an entity, where that may not be what the cell's other viewers have.
#[derive(Clone, Copy)]
pub(super) struct Lag {
    pub(super) pose: client::Pose,
    /// The client has the entity's fields up to this revision.
    pub(super) revision: u64,
    /// It has the entity's broadcasts up to this one.
    pub(super) broadcast_revision: u64,
    /// How long it has waited.
    pub(super) ticks: u32,
}

impl Lag {
    /// Whether the client lacks nothing but movement of an entity that has this revision.
    pub(super) fn has_all_up_to(&self, revision: u64) -> bool {
        self.revision == revision && self.broadcast_revision == revision
    }
}

pub(crate) struct Link {
    binding: SessionBinding,
    inbox: Inbox,
    last_call: u64,
    pub(super) inputs: InputBuffer,
    pub(super) events: Events,
    frame_stream: Id,
    frames: Outbox<EncodedFrame>,
    pub(super) pace: FramePace,
    /// The last call that a frame has confirmed.
    confirmed_call: u64,
    /// That of the schema which the client has, or zero.
    schema_digest: u64,
    /// Whether the frames so far add up to the present. If not, the next one starts afresh.
    pub(super) in_sync: bool,
    /// By short id.
    pub(super) seen: Vec<Option<Seen>>,
    pub(super) survey: Survey,
    pub(crate) history: History,
    /// The tick that the last frame named.
    pub(super) tick: u64,
    pub(super) framed_at: Micros,
    /// When the gate last acknowledged a frame.
    pub(super) heard_at: Micros,
}

struct EncodedFrame {
    message: Bytes,
    made_at: Micros,
}

/// What the gate must know of a link's frames.
#[derive(Clone, Copy)]
pub(super) struct FrameSource {
    pub(super) from: Address,
    pub(super) part: client::Part,
    pub(super) turn: u64,
    /// No frame will be added.
    pub(super) has_ended: bool,
}

/// The session.
impl Link {
    pub(crate) fn new(binding: SessionBinding, ids: &mut IdGenerator, now: Micros) -> Box<Self> {
        let SessionBinding {
            session,
            origin,
            turn,
        } = binding;
        Self::restore(
            wire::Link {
                session,
                origin,
                turn,
                ..wire::Link::default()
            },
            Continuity::Exact,
            ids,
            now,
        )
    }

    /// Makes a link the one for a client, or none. Returns the old link if that no longer fits.
    pub(crate) fn rebind(
        link: &mut Option<Box<Self>>,
        binding: SessionBinding,
        ids: &mut IdGenerator,
        now: Micros,
    ) -> Option<Box<Self>> {
        if let Some(same) = link
            && same.binding.client() == binding.client()
            && same.binding.turn == binding.turn
        {
            same.connect(binding.session, ids, now);
            return None;
        }
        std::mem::replace(link, binding.client().map(|_| Self::new(binding, ids, now)))
    }

    /// Goes on over another connection, or over none.
    pub(crate) fn connect(&mut self, session: Option<Id>, ids: &mut IdGenerator, now: Micros) {
        if self.binding.session != session {
            self.binding.session = session;
            self.inbox = Inbox::default();
            self.frames = Outbox::default();
            self.pace = FramePace::default();
            self.frame_stream = ids.id();
            self.schema_digest = 0;
            self.in_sync = false;
            self.heard_at = now;
            self.events.resend_unconfirmed();
        }
    }

    pub(crate) fn binding(&self) -> SessionBinding {
        self.binding
    }

    pub(crate) fn note_heard(&mut self, now: Micros) {
        self.heard_at = now;
    }

    /// Says whether an envelope from the client is the next in order, and what to tell the gate.
    pub(crate) fn accept(&mut self, number: u64, floor: u64) -> (bool, Progress) {
        (self.inbox.accept(number, floor), self.inbox.progress())
    }

    /// Counts a call, unless it has run. A client that resumes sends again what it does not know to have run.
    pub(crate) fn take_call(&mut self, number: u64, wants_reply: bool) -> Option<ClientCall> {
        if number <= self.last_call {
            return None;
        }
        self.last_call = number;
        if number.is_multiple_of(CALLS_BETWEEN_FRAMES_MAX) {
            self.request_frame();
        }
        Some(ClientCall {
            client: self.binding.client()?,
            turn: self.binding.turn,
            number,
            wants_reply,
        })
    }

    pub(super) fn input_ack(&self, position: Vec3, tick_period: Micros) -> client::InputAck {
        self.inputs.ack(self.last_call, position, tick_period)
    }

    /// Answers a call, if it came over this link and has asked for an answer or failed.
    pub(super) fn reply(&mut self, call: ClientCall, result: Result<Bytes, client::Refusal>) {
        if self.binding.client() != Some(call.client) || self.binding.turn != call.turn {
            return;
        }
        let outcome = match result {
            Ok(_) if !call.wants_reply => return,
            Ok(value) => reply::Outcome::Value(value),
            Err(refusal) => reply::Outcome::Refusal(refusal),
        };
        let reply = Reply {
            number: call.number,
            outcome: Some(outcome),
        };
        self.events.push(Event {
            body: Some(event::Body::Reply(reply)),
        });
    }
}

/// The frames.
impl Link {
    /// Has a base part send a frame in this step, even with no news.
    pub(crate) fn request_frame(&mut self) {
        self.framed_at = 0;
    }

    /// Makes the next frame start afresh, and forgets what belongs to the last space.
    pub(crate) fn forget_view(&mut self) {
        self.in_sync = false;
        self.seen = Vec::new();
        self.survey = Survey::default();
        self.history = History::default();
        self.inputs = InputBuffer::default();
    }

    /// How many entities the client has in view.
    pub(crate) fn count_seen(&self) -> usize {
        self.seen.iter().flatten().count()
    }

    /// Readies an offline cell part's link for a space.
    pub(crate) fn prepare_to_enter(&mut self, now: Micros) {
        // A client that has only just left a space is told so. Otherwise a new view of the same
        // space would look like a recovery.
        if self.tick > 0 && !self.in_sync && !self.is_stalled() {
            let frame = self.begin_frame(client::Part::Cell);
            self.push_frame(frame, now);
        }
        self.forget_view();
    }

    pub(super) fn retry_at(&self) -> Option<Micros> {
        self.frames.retry_at()
    }

    /// Whether no frames are made, since the client is away or its gate is far behind.
    pub(super) fn is_stalled(&self) -> bool {
        self.binding.session.is_none() || self.frames.pending().len() >= WINDOW
    }

    /// Whether a cell should put off this tick's news.
    pub(super) fn skips_tick(&self, world: &World) -> bool {
        let has_view = self.in_sync && !self.lacks_schema(&world.blueprint);
        has_view && !self.gets_frame(world.now)
    }

    /// Whether a cell is sure to make a frame in this tick, which acknowledges the client's calls.
    pub(crate) fn gets_frame(&self, now: Micros) -> bool {
        let unacknowledged_since = self.frames.pending().front().map(|frame| frame.made_at);
        !self.is_stalled() && !self.pace.skips(self.framed_at, unacknowledged_since, now)
    }

    pub(super) fn sees(&self, id: Id) -> bool {
        self.seen.iter().flatten().any(|seen| seen.id == id)
    }

    /// Accounts for the ticks that have had no frame, before the next frame is begun.
    pub(super) fn pass_skipped_ticks(&mut self, now: Micros) {
        let skipped = std::mem::take(&mut self.pace.skipped_ticks);
        if self.pace.can_skip_ticks {
            self.tick += skipped;
        } else if self.in_sync {
            for _ in 0..skipped.min(EMPTY_FRAMES_MAX) {
                self.tick += 1;
                let empty = Frame {
                    part: client::Part::Cell.into(),
                    tick: self.tick,
                    last_call: self.confirmed_call,
                    ..Frame::default()
                };
                self.queue_frame(empty, &mut BytesMut::new(), now);
            }
        }
    }

    pub(super) fn has_unacknowledged_frames(&self) -> bool {
        !self.frames.pending().is_empty()
    }

    pub(super) fn has_had_frame(&self) -> bool {
        self.schema_digest != 0
    }

    pub(super) fn lacks_schema(&self, blueprint: &Blueprint) -> bool {
        self.schema_digest != blueprint.schema_digest
    }

    /// The next frame, with the events that wait. It has `reset` if all must be shown afresh.
    pub(super) fn begin_frame(&mut self, part: client::Part) -> Frame {
        let reset = !self.in_sync;
        self.in_sync = true;
        self.confirmed_call = self.last_call;
        let first_event = if reset && self.binding.origin.is_some() {
            self.events.next_number()
        } else {
            0
        };
        Frame {
            part: part.into(),
            last_call: self.last_call,
            events: self.take_events(),
            reset,
            first_event,
            ..Frame::default()
        }
    }

    /// As [`begin_frame`](Self::begin_frame), with the schema if the client lacks it. A new schema starts afresh.
    pub(super) fn begin_view(
        &mut self,
        part: client::Part,
        blueprint: &Blueprint,
        schema: impl FnOnce() -> Schema,
    ) -> Frame {
        if !self.lacks_schema(blueprint) {
            return self.begin_frame(part);
        }
        let upgraded = std::mem::take(&mut self.in_sync);
        self.schema_digest = blueprint.schema_digest;
        Frame {
            schema: Some(schema()),
            upgraded,
            ..self.begin_frame(part)
        }
    }

    /// The events that wait, which must go into the frame that is being made.
    pub(super) fn take_events(&mut self) -> Vec<Event> {
        self.events.frame(self.binding.origin.is_some())
    }

    pub(super) fn push_frame(&mut self, frame: Frame, now: Micros) {
        self.push_frame_in(frame, &mut BytesMut::new(), now);
    }

    /// As [`push_frame`](Self::push_frame), encoding into the spare room of a buffer.
    pub(super) fn push_frame_in(&mut self, frame: Frame, buffer: &mut BytesMut, now: Micros) {
        self.queue_frame(frame, buffer, now);
        self.framed_at = now;
        if self.events.end_frame() {
            self.in_sync = false;
        }
    }

    fn queue_frame(&mut self, frame: Frame, buffer: &mut BytesMut, now: Micros) {
        let message = ServerMessage {
            body: Some(server_message::Body::Frame(frame)),
        };
        buffer.reserve(message.encoded_len());
        message.encode(buffer).expect("a buffer grows");
        self.frames.push(EncodedFrame {
            message: buffer.split().freeze(),
            made_at: now,
        });
    }

    pub(super) fn send_frames(&mut self, source: FrameSource, now: Micros, out: &mut Outgoing) {
        let Some(session) = self.binding.session else {
            return;
        };
        let end = self.frames.floor() + self.frames.pending().len() as u64;
        let calls = (source.part == client::Part::Cell).then(|| Progress {
            // A gap is reported once, by the receipt of the envelope that shows it.
            gap: false,
            ..self.inbox.progress()
        });
        for (number, frame) in self.frames.poll(now) {
            out.mail_for_gate_of(session).frames.push(NumberedFrame {
                connection: session.low,
                from: Some(source.from.into()),
                stream: Some(self.frame_stream),
                number,
                message: frame.message.clone(),
                calls,
                part: source.part.into(),
                turn: source.turn,
                last: source.has_ended && number + 1 == end,
            });
        }
    }

    /// Takes a receipt if it is for this link, and says whether the gate has turned the link down.
    pub(super) fn take_receipt(&mut self, receipt: &wire::FrameReceipt, now: Micros) -> bool {
        if receipt.stream != Some(self.frame_stream) {
            return false;
        }
        let Some(progress) = receipt.progress else {
            return true;
        };
        self.heard_at = now;
        self.frames.acknowledge(progress, now);
        self.pace.take_receipt(receipt);
        self.events.confirm(receipt.event);
        false
    }
}

/// Storing.
impl Link {
    /// Enough to go on after a rollback.
    pub(crate) fn checkpoint(&self) -> wire::Link {
        let SessionBinding {
            session,
            origin,
            turn,
        } = self.binding;
        wire::Link {
            session,
            origin,
            turn,
            delivered: self.inbox.progress().delivered,
            last_call: self.last_call,
            ..self.events.save()
        }
    }

    pub(crate) fn snapshot(&self) -> wire::Link {
        let mut saved = wire::Link {
            frame_stream: Some(self.frame_stream),
            frame_floor: self.frames.floor(),
            frames: self
                .frames
                .pending()
                .iter()
                .map(|frame| frame.message.clone())
                .collect(),
            schema_digest: self.schema_digest,
            in_sync: self.in_sync,
            framed_at: self.framed_at,
            tick: self.tick,
            pace: Some(self.pace.save()),
            framed_events: self.events.framed(),
            inputs: self.inputs.save(),
            history: self.history.save(),
            ..self.checkpoint()
        };

        let mut ids = Vec::with_capacity(self.seen.len() * size_of::<Id>());
        for (short_id, seen) in (0..).zip(&self.seen) {
            ids.extend(seen.as_ref().map_or([0; 16], |seen| seen.id.to_bytes()));
            let Some(seen) = seen else { continue };
            match seen.audience {
                Audience::Teammate => saved.teammates.push(short_id),
                // `restore_view` tells these two apart by their short ids.
                Audience::Owner | Audience::Other => {}
            }
            if let Some(lag) = &seen.lag {
                saved.lags.push(wire::Lag {
                    short_id,
                    pose: Some(lag.pose),
                    revision: lag.revision,
                    heard: lag.broadcast_revision,
                    ticks: lag.ticks,
                });
            }
        }
        saved.seen = ids.into();
        saved
    }

    pub(crate) fn restore(
        mut saved: wire::Link,
        continuity: Continuity,
        ids: &mut IdGenerator,
        now: Micros,
    ) -> Box<Self> {
        if continuity == Continuity::RolledBack {
            saved = as_checkpoint(saved);
        }
        let frames = std::mem::take(&mut saved.frames)
            .into_iter()
            .map(|message| EncodedFrame {
                message,
                made_at: now,
            });
        Box::new(Self {
            binding: SessionBinding {
                session: saved.session,
                origin: saved.origin,
                turn: saved.turn,
            },
            inbox: Inbox::resume(saved.delivered),
            last_call: saved.last_call,
            events: Events::restore(&mut saved, now),
            seen: restore_view(&saved),
            survey: Survey::default(),
            history: History::restore(&saved.history),
            inputs: InputBuffer::restore(saved.inputs.unwrap_or_default()),
            frame_stream: saved.frame_stream.unwrap_or_else(|| ids.id()),
            frames: Outbox::resume(saved.frame_floor, frames),
            pace: FramePace::restore(saved.pace.unwrap_or_default()),
            confirmed_call: saved.last_call,
            schema_digest: saved.schema_digest,
            in_sync: saved.in_sync,
            tick: saved.tick,
            // The last shard's clock may have been ahead of this one's.
            framed_at: saved.framed_at.min(now),
            heard_at: now,
        })
    }
}

/// The record of a hand-off has a link's snapshot, which is too much after a rollback.
fn as_checkpoint(saved: wire::Link) -> wire::Link {
    let wire::Link {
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
    wire::Link {
        session,
        origin,
        turn,
        delivered,
        last_call,
        event_floor,
        events,
        jumps,
        overrun,
        ..wire::Link::default()
    }
}

fn restore_view(saved: &wire::Link) -> Vec<Option<Seen>> {
    let mut lags = saved.lags.iter().peekable();
    let mut view = Vec::new();
    for (short_id, bytes) in (0..).zip(saved.seen.as_chunks().0) {
        // A client's own entity enters its view first.
        let audience = if short_id == 0 {
            Audience::Owner
        } else if saved.teammates.binary_search(&short_id).is_ok() {
            Audience::Teammate
        } else {
            Audience::Other
        };
        let lag = lags.next_if(|lag| lag.short_id == short_id).map(|lag| {
            Box::new(Lag {
                pose: lag.pose.unwrap_or_default(),
                revision: lag.revision,
                broadcast_revision: lag.heard,
                ticks: lag.ticks,
            })
        });
        let is_free = *bytes == [0; 16];
        view.push((!is_free).then(|| Seen {
            id: Id::from_bytes(*bytes),
            audience,
            hint: Key::default(),
            lag,
        }));
    }
    view
}

#[cfg(test)]
mod tests {
    use cellmesh_proto::ShardId;

    use super::*;
    use crate::shard::domain::Generation;

    #[test]
    fn a_client_that_cannot_skip_ticks_gets_an_empty_frame_for_each_up_to_a_limit() {
        for (skipped_ticks, last_tick) in [(3, 13), (50, 30)] {
            let ids = &mut IdGenerator::new(ShardId(1), Generation(1), 0, 0);
            let mut link = Link::new(SessionBinding::default(), ids, 0);
            link.in_sync = true;
            link.tick = 10;
            link.pace.skipped_ticks = skipped_ticks;

            let mut moved = Link::restore(link.snapshot(), Continuity::Exact, ids, 0);
            moved.pass_skipped_ticks(0);

            let frames = moved.snapshot().frames.into_iter();
            let sent = Vec::from_iter(frames.map(|frame| ServerMessage::decode(frame).unwrap()));
            let empty_frame = |tick| ServerMessage {
                body: Some(server_message::Body::Frame(Frame {
                    part: client::Part::Cell.into(),
                    tick,
                    ..Frame::default()
                })),
            };
            assert_eq!(sent, Vec::from_iter((11..=last_tick).map(empty_frame)));
        }
    }
}
