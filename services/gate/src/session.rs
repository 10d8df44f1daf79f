//! One client's session, as a state machine with no socket or clock.

use std::collections::VecDeque;

use bytes::Bytes;
use cellmesh_mesh::telemetry::Span;
use cellmesh_proto::{
    Destination, MemberId, Micros, ShardId,
    client::{self, Close, ServerMessage, Welcome, server_message},
    sequence::{Inbox, Outbox},
    shard::{Call, Disconnect, Id, Letter, Login, Mail, Note, NumberedFrame, Parcel, Part, Progress, Receipt, note},
};
use prost::Message;

/// What may wait for one part to take it.
const CALLS_MAX: usize = 1024;
const CALL_BYTES_MAX: usize = 1 << 20;
/// What may wait for the client to read it.
const UNREAD_BYTES_MAX: usize = 4 << 20;
/// What a waiting message costs besides its bytes.
const MESSAGE_OVERHEAD_BYTES: usize = 64;
const RETIRED_STREAMS_MAX: usize = 8;

pub(crate) struct Session {
    id: Id,
    entity: Id,
    home: ShardId,
    base: Lane,
    cell: Lane,
    /// Sent with the first frame, which shows that the game has accepted the login.
    welcome: Option<Welcome>,
    unread: Vec<Bytes>,
    unread_bytes: usize,
    /// When the last frame came, or the session began.
    pub(crate) framed_at: Micros,
    /// Why the connection must close.
    pub(crate) close: Option<Close>,
    /// The base part has ended the session, and needs no goodbye.
    pub(crate) kicked: bool,
}

/// The traffic with one part of the entity.
#[derive(Default)]
struct Lane {
    /// Each with a span that ends when the part has it.
    notes: Outbox<(Note, Span)>,
    note_bytes: usize,
    calls: u64,
    last_seen_in: Option<ShardId>,
    frames: Inbox,
    /// The stream of frames, then those before it. A part starts a new one after a recovery.
    streams: VecDeque<Option<Id>>,
}

impl Lane {
    fn push(&mut self, body: note::Body, span: Span) {
        let note = Note { trace: span.trace().0, body: Some(body) };
        self.note_bytes += note.encoded_len();
        self.notes.push((note, span));
    }

    fn seen_in(&mut self, shard: ShardId) {
        if self.last_seen_in.replace(shard) != Some(shard) {
            self.notes.rewind();
        }
    }
}

impl Session {
    pub(crate) fn new(id: Id, entity: Id, home: ShardId, welcome: Welcome, now: Micros) -> Self {
        let base = Lane { last_seen_in: Some(home), ..Lane::default() };
        let (cell, unread, unread_bytes, close) = Default::default();
        let welcome = Some(welcome);
        Self { id, entity, home, base, cell, welcome, unread, unread_bytes, framed_at: now, close, kicked: false }
    }

    pub(crate) fn log_in(&mut self, name: String, span: Span) {
        self.base.push(note::Body::Login(Login { name }), span);
    }

    pub(crate) fn log_out(&mut self) {
        self.base.push(note::Body::Disconnect(Disconnect {}), Span::default());
    }

    pub(crate) fn call(&mut self, call: client::Call, span: Span) -> Result<(), Close> {
        let malformed = |reason: String| Err(Close::new("malformed", reason));
        let lane = match call.part() {
            _ if self.welcome.is_some() => return malformed("a call came before the Welcome".to_owned()),
            client::Part::Base => &mut self.base,
            client::Part::Cell => &mut self.cell,
            client::Part::Unspecified => return malformed("a call names no part".to_owned()),
        };
        if call.number != lane.calls + 1 {
            return malformed(format!("call {} came where {} was due", call.number, lane.calls + 1));
        }
        if lane.notes.pending().len() >= CALLS_MAX || lane.note_bytes >= CALL_BYTES_MAX {
            return Err(Close::new("too_many_calls", "calls come faster than the game takes them"));
        }
        lane.calls = call.number;
        let client::Call { name, args, number: client_number, wants_reply, .. } = call;
        lane.push(note::Body::Call(Call { name, args, client_number, wants_reply }), span);
        Ok(())
    }

    pub(crate) fn take_receipt(&mut self, receipt: &Receipt, sender: ShardId, now: Micros) {
        let lane = self.lane(receipt.to.unwrap_or_default().part());
        if lane.notes.acknowledge(receipt.progress.unwrap_or_default(), now) {
            lane.note_bytes = lane.notes.pending().iter().map(|(note, _)| note.encoded_len()).sum();
            lane.seen_in(sender);
        }
    }

    /// Returns what to tell the sender, which is nothing if the frame is from a stream that has been replaced.
    pub(crate) fn take_frame(&mut self, frame: NumberedFrame, sender: ShardId, now: Micros) -> Option<Progress> {
        let lane = self.lane(frame.from.unwrap_or_default().part());
        if lane.streams.front() != Some(&frame.stream) {
            if lane.streams.contains(&frame.stream) {
                return None;
            }
            lane.streams.push_front(frame.stream);
            lane.streams.truncate(RETIRED_STREAMS_MAX);
            lane.frames = Inbox::default();
        }
        let (fresh, progress) = (lane.frames.accept(frame.number, 1), lane.frames.progress());
        if fresh {
            lane.seen_in(sender);
            self.framed_at = now;
            if let Some(welcome) = self.welcome.take() {
                self.say(server_message::Body::Welcome(welcome));
            }
            self.queue(frame.message);
        }
        Some(progress)
    }

    pub(crate) fn say(&mut self, body: server_message::Body) {
        self.queue(ServerMessage { body: Some(body) }.encode_to_vec().into());
    }

    fn queue(&mut self, message: Bytes) {
        if self.unread_bytes > UNREAD_BYTES_MAX {
            self.close.get_or_insert_with(|| Close::new("too_slow", "the client does not read what it is sent"));
        } else {
            self.unread_bytes += message.len() + MESSAGE_OVERHEAD_BYTES;
            // A frame points into its whole batch, which one client that does not read must not keep alive.
            self.unread.push(if self.unread.is_empty() { message } else { Bytes::copy_from_slice(&message) });
        }
    }

    pub(crate) fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    /// The messages to write to the client.
    pub(crate) fn take_unread(&mut self) -> Vec<Bytes> {
        self.unread_bytes = 0;
        std::mem::take(&mut self.unread)
    }

    /// The parcels to send now.
    pub(crate) fn poll(&mut self, now: Micros) -> Vec<Parcel> {
        let (from, stream) = (Some(self.entity.part(Part::Client)), Some(self.id));
        let gate = Destination::Gate(MemberId(self.id.high)).route();
        let mut parcels = Vec::new();
        for (lane, part) in [(&mut self.base, Part::Base), (&mut self.cell, Part::Cell)] {
            // The home shard knows where the part is, even if the last shard to have it is gone.
            let shard = lane.last_seen_in.filter(|_| !lane.notes.is_overdue(now)).unwrap_or(self.home);
            let (to, floor) = (Some(self.entity.part(part)), lane.notes.floor());
            let letters: Vec<_> = (lane.notes.poll(now))
                .map(|(number, (note, _))| Letter {
                    from,
                    to,
                    stream,
                    number,
                    floor,
                    reply_to: gate,
                    forwards: 0,
                    note: Some(note.clone()),
                })
                .collect();
            if !letters.is_empty() {
                parcels
                    .extend(Mail { sender: gate, letters, ..Mail::default() }.into_parcels(Destination::Shard(shard)));
            }
        }
        parcels
    }

    pub(crate) fn retry_at(&self) -> Option<Micros> {
        self.base.notes.retry_at().into_iter().chain(self.cell.notes.retry_at()).min()
    }

    /// Whether both parts have all that the client sent.
    pub(crate) fn is_settled(&self) -> bool {
        self.kicked || (self.base.notes.pending().is_empty() && self.cell.notes.pending().is_empty())
    }

    fn lane(&mut self, part: Part) -> &mut Lane {
        if part == Part::Base { &mut self.base } else { &mut self.cell }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(stream: u64, number: u64, bytes: usize) -> NumberedFrame {
        let (stream, from) = (Some(Id { high: 0, low: stream }), Some(Id::default().part(Part::Cell)));
        NumberedFrame { connection: 0, from, stream, number, message: vec![number as u8; bytes].into() }
    }

    fn welcomed() -> Session {
        let mut session = Session::new(Id::default(), Id::default(), ShardId(0), Welcome::default(), 0);
        session.take_frame(frame(1, 1, 1), ShardId(5), 0);
        assert_eq!(session.take_unread().len(), 2);
        session
    }

    #[test]
    fn frames_reach_the_client_once_and_in_order_and_never_from_a_replaced_stream() {
        let mut session = welcomed();
        for (stream, number) in [(1, 3), (1, 2), (1, 2), (1, 3), (2, 1), (1, 4)] {
            session.take_frame(frame(stream, number, 1), ShardId(5), 0);
        }
        assert_eq!(session.take_unread().concat(), [2, 3, 1]);
    }

    #[test]
    fn a_client_that_does_not_read_is_closed_and_costs_bounded_memory() {
        for (bytes, frames, kept) in [(1 << 20, 10, 4), (0, 100_000, 65_537)] {
            let mut session = welcomed();
            for number in 2..frames {
                session.take_frame(frame(1, number, bytes), ShardId(5), 0);
            }
            assert_eq!(session.take_unread().len(), kept);
            assert_eq!(session.close.unwrap().code, "too_slow");
        }
    }

    #[test]
    fn a_flood_of_calls_is_refused() {
        let mut session = welcomed();
        let call = |number| client::Call { part: client::Part::Cell.into(), number, ..Default::default() };
        let refusal = (1..)
            .find_map(|number| session.call(call(number), Span::default()).err().map(|close| (number, close.code)));
        assert_eq!(refusal, Some((1025, "too_many_calls".to_owned())));
    }
}
