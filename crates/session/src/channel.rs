//! The traffic between a gate and one part that the client controls: payloads out, and frames in.

use std::collections::VecDeque;

use cellmesh_proto::{
    Micros, ShardId,
    sequence::{Inbox, Outbox},
    shard::{Envelope, FrameReceipt, Id, NumberedFrame, Payload, Progress, payload},
};
use prost::Message;

use crate::Traced;

/// Limits on the calls, and their bytes, that may wait for one part to acknowledge them.
const CALLS_MAX: usize = 1024;
const _: () = assert!(
    CALLS_MAX > cellmesh_proto::client::Limit::UnconfirmedCalls as usize,
    "a resume sends all unconfirmed calls at once"
);
const CALL_BYTES_MAX: usize = 1 << 20;
const RETIRED_STREAMS_MAX: usize = 8;

#[derive(Default)]
pub(crate) struct PartChannel<T> {
    payloads: Outbox<(Payload, T)>,
    /// The encoded size of all of `payloads`.
    payload_bytes: usize,
    /// The number of the client's last call.
    pub(crate) calls: u64,
    /// The next call may have any number, because a resumed client starts at its oldest unconfirmed
    /// call.
    pub(crate) is_resumed: bool,
    /// The last event that the client has acknowledged.
    pub(crate) event: u64,
    /// The shard that last answered for the part, which is where envelopes go.
    last_seen_in: Option<ShardId>,
    frames: Inbox,
    /// The current stream of frames. A part starts a new stream after a recovery.
    stream: Option<Id>,
    /// Recently replaced streams, so that a late frame cannot bring one back.
    retired: VecDeque<Id>,
}

impl<T: Traced> PartChannel<T> {
    pub(crate) fn push(&mut self, body: payload::Body, traced: T) {
        let payload = Payload {
            trace: traced.context(),
            body: Some(body),
        };
        self.payload_bytes += payload.encoded_len();
        self.payloads.push((payload, traced));
    }

    pub(crate) fn is_full(&self) -> bool {
        self.payloads.pending().len() >= CALLS_MAX || self.payload_bytes >= CALL_BYTES_MAX
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.payloads.pending().is_empty()
    }

    pub(crate) fn retry_at(&self) -> Option<Micros> {
        self.payloads.retry_at()
    }

    pub(crate) fn acknowledge(&mut self, progress: Progress, sender: ShardId, now: Micros) {
        if self.payloads.acknowledge(progress, now) {
            self.payload_bytes = self
                .payloads
                .pending()
                .iter()
                .map(|(payload, _)| payload.encoded_len())
                .sum();
            self.seen_in(sender);
        }
    }

    /// Returns whether the frame is the next in order, and the progress to report. `None` if the
    /// frame's stream has been replaced.
    pub(crate) fn take_frame(
        &mut self,
        frame: &NumberedFrame,
        sender: ShardId,
        now: Micros,
    ) -> Option<(bool, Progress)> {
        let stream = frame.stream.unwrap_or_default();
        if self.stream != Some(stream) {
            if self.retired.contains(&stream) {
                return None;
            }
            if let Some(old) = self.stream.replace(stream) {
                self.retired.push_front(old);
                // The part has been recovered, and need not wait for the next timeout.
                self.payloads.rewind();
            }
            self.retired.truncate(RETIRED_STREAMS_MAX);
            self.frames = Inbox::default();
        }

        let fresh = self.frames.accept(frame.number, 1);
        if fresh {
            if let Some(progress) = frame.calls {
                self.acknowledge(progress, sender, now);
            }
            self.seen_in(sender);
        }
        Some((fresh, self.frames.progress()))
    }

    /// The channel's own fields of a receipt for all frames so far, and the shard that it is for.
    pub(crate) fn frame_receipt(&self) -> Option<(ShardId, FrameReceipt)> {
        let receipt = FrameReceipt {
            stream: Some(self.stream?),
            progress: Some(self.frames.progress()),
            event: self.event,
            ..FrameReceipt::default()
        };
        Some((self.last_seen_in?, receipt))
    }

    pub(crate) fn has_due(&self, now: Micros) -> bool {
        self.payloads.has_due(now)
    }

    /// Calls `send` for each envelope that is due, with the shard that last had the part. Passes
    /// `None` if no shard is known, or the last one has stopped answering.
    pub(crate) fn poll(
        &mut self,
        envelope: &Envelope,
        now: Micros,
        mut send: impl FnMut(Option<ShardId>, Envelope),
    ) {
        let shard = if self.payloads.is_overdue(now) {
            None
        } else {
            self.last_seen_in
        };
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

    /// Records which shard has the part. If the part has moved, unacknowledged payloads are sent
    /// again at once.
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
