//! The replies and calls for one client from one part. They are numbered, and kept until that client has them.

use std::collections::VecDeque;

use cellmesh_proto::{Micros, client::Event, shard};
use prost::Message;

/// What may wait, at most. A client that is so far behind is disconnected.
const EVENTS_MAX: usize = 65_536;
const EVENT_BYTES_MAX: usize = 16 << 20;

pub(super) struct Events {
    queue: VecDeque<Event>,
    bytes: usize,
    /// The number of the first in the queue.
    floor: u64,
    /// How many have been in a frame on this connection.
    framed: usize,
    /// One has been dropped.
    pub(super) is_overrun: bool,
}

impl Events {
    /// Numbers start from the time, so that they pass all that a client has had from before a rollback.
    pub(super) fn restore(saved: &mut shard::Link, now: Micros) -> Self {
        let is_exact = saved.frame_stream.is_some();
        Self {
            bytes: saved.events.iter().map(Message::encoded_len).sum(),
            queue: std::mem::take(&mut saved.events).into(),
            floor: if is_exact { saved.event_floor } else { now.max(saved.event_floor + 16 * EVENTS_MAX as u64) },
            framed: saved.framed_events as usize,
            is_overrun: saved.overrun,
        }
    }

    pub(super) fn floor(&self) -> u64 {
        self.floor
    }

    pub(super) fn save(&self, link: shard::Link) -> shard::Link {
        let events = self.queue.iter().cloned().collect();
        shard::Link { events, framed_events: self.framed as u32, overrun: self.is_overrun, ..link }
    }

    pub(super) fn push(&mut self, event: Event) {
        self.is_overrun |= self.queue.len() >= EVENTS_MAX || self.bytes >= EVENT_BYTES_MAX;
        if !self.is_overrun {
            self.bytes += event.encoded_len();
            self.queue.push_back(event);
        }
    }

    /// Whether any waits for a frame.
    pub(super) fn has_news(&self) -> bool {
        self.framed < self.queue.len()
    }

    /// The number of the next to go into a frame.
    pub(super) fn next_number(&self) -> u64 {
        self.floor + self.framed as u64
    }

    /// Those for a frame. They are kept only for a client that can resume.
    pub(super) fn frame(&mut self, keeps: bool) -> Vec<Event> {
        let events = self.queue.range(std::mem::replace(&mut self.framed, self.queue.len())..).cloned().collect();
        if !keeps {
            self.confirm(u64::MAX);
        }
        events
    }

    /// Forgets those up to a number, as far as they have been framed.
    pub(super) fn confirm(&mut self, last: u64) {
        let count = last.saturating_add(1).saturating_sub(self.floor).min(self.framed as u64) as usize;
        self.bytes -= self.queue.drain(..count).map(|event| event.encoded_len()).sum::<usize>();
        (self.floor, self.framed) = (self.floor + count as u64, self.framed - count);
    }

    /// Puts all that is not confirmed into the next frame again.
    pub(super) fn rewind(&mut self) {
        self.framed = 0;
    }
}
