//! The traffic with one part that the client controls.

use std::collections::VecDeque;

use cellmesh_proto::{
    Micros, ShardId,
    sequence::{Inbox, Outbox},
    shard::{Envelope, Id, NumberedFrame, Payload, Progress, payload},
};
use prost::Message;

use crate::Traced;

/// What may wait for one part to take it.
const CALLS_MAX: usize = 1024;
const CALL_BYTES_MAX: usize = 1 << 20;
const RETIRED_STREAMS_MAX: usize = 8;

#[derive(Default)]
pub(crate) struct PartChannel<T> {
    payloads: Outbox<(Payload, T)>,
    note_bytes: usize,
    /// The number of the client's last call, and whether the next may have any: a resumed client starts where it must.
    pub(crate) calls: u64,
    pub(crate) is_resumed: bool,
    /// The last event that the client has acknowledged.
    pub(crate) event: u64,
    last_seen_in: Option<ShardId>,
    frames: Inbox,
    /// The stream of frames, and those before it. A part starts a new one after a recovery.
    stream: Option<Id>,
    retired: VecDeque<Id>,
}

impl<T: Traced> PartChannel<T> {
    pub(crate) fn push(&mut self, body: payload::Body, traced: T) {
        let payload = Payload {
            trace: traced.context(),
            body: Some(body),
        };
        self.note_bytes += payload.encoded_len();
        self.payloads.push((payload, traced));
    }

    pub(crate) fn is_full(&self) -> bool {
        self.payloads.pending().len() >= CALLS_MAX || self.note_bytes >= CALL_BYTES_MAX
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.payloads.pending().is_empty()
    }

    pub(crate) fn retry_at(&self) -> Option<Micros> {
        self.payloads.retry_at()
    }

    pub(crate) fn acknowledge(&mut self, progress: Progress, sender: ShardId, now: Micros) {
        if self.payloads.acknowledge(progress, now) {
            self.note_bytes = self
                .payloads
                .pending()
                .iter()
                .map(|(payload, _)| payload.encoded_len())
                .sum();
            self.seen_in(sender);
        }
    }

    /// Says whether the frame is the next, and what to answer; or nothing, if its stream has been replaced.
    pub(crate) fn take_frame(
        &mut self,
        frame: &NumberedFrame,
        sender: ShardId,
    ) -> Option<(bool, Progress)> {
        let stream = frame.stream.unwrap_or_default();
        if self.stream != Some(stream) {
            if self.retired.contains(&stream) {
                return None;
            }
            if let Some(old) = self.stream.replace(stream) {
                self.retired.push_front(old);
            }
            self.retired.truncate(RETIRED_STREAMS_MAX);
            self.frames = Inbox::default();
        }
        let fresh = self.frames.accept(frame.number, 1);
        if fresh {
            self.seen_in(sender);
        }
        Some((fresh, self.frames.progress()))
    }

    pub(crate) fn has_due(&self, now: Micros) -> bool {
        self.payloads.has_due(now)
    }

    /// Hands over each envelope that is due, with the shard that last had the part, unless that has stopped answering.
    pub(crate) fn poll(
        &mut self,
        envelope: &Envelope,
        now: Micros,
        mut send: impl FnMut(Option<ShardId>, Envelope),
    ) {
        let shard = self.last_seen_in.filter(|_| !self.payloads.is_overdue(now));
        let floor = self.payloads.floor();
        for (number, (payload, _)) in self.payloads.poll(now) {
            send(
                shard,
                Envelope {
                    number,
                    floor,
                    payload: Some(payload.clone()),
                    ..envelope.clone()
                },
            );
        }
    }

    /// What was sent to where the part no longer is goes again at once.
    fn seen_in(&mut self, shard: ShardId) {
        if self
            .last_seen_in
            .replace(shard)
            .is_some_and(|before| before != shard)
        {
            self.payloads.rewind();
        }
    }
}
