//! The replies and calls for one client from one part. They are numbered, and kept until the client
//! has them.
//!
//! The events that wait are in each checkpoint. They keep their numbers through a recovery, so that
//! the client can skip those that it has had. New events then *jump* to a number beyond all that
//! the client may have had from before the crash. Only a frame that starts afresh says which number
//! comes next, so a frame ends at a jump.

use std::collections::VecDeque;

use cellmesh_proto::{
    Micros,
    client::Event,
    shard::{self, link::Jump},
};
use prost::Message;

/// The most events and bytes that may wait. A client that is so far behind is disconnected.
const EVENTS_MAX: usize = 65_536;
const EVENT_BYTES_MAX: usize = 16 << 20;

pub(super) struct Events {
    queue: VecDeque<Numbered>,
    bytes: usize,
    /// The number of the next event to be added.
    next: u64,
    /// How many of the queue have been in a frame on this connection.
    framed: usize,
    /// The frame that is being made has come to a jump.
    is_at_jump: bool,
    /// An event has been added in this step.
    is_unsaved: bool,
    /// An event has been dropped for lack of room.
    pub(super) is_overrun: bool,
}

struct Numbered {
    number: u64,
    event: Event,
}

impl Events {
    pub(super) fn restore(saved: &mut shard::Link, now: Micros) -> Self {
        let jump_at = |index: usize| {
            saved
                .jumps
                .iter()
                .find(|jump| jump.index as usize == index)
                .map(|numbered| numbered.number)
        };
        let mut queue = VecDeque::new();
        let mut next = saved.event_floor;
        for event in std::mem::take(&mut saved.events) {
            queue.push_back(Numbered {
                number: next,
                event,
            });
            next = jump_at(queue.len()).unwrap_or(next + 1);
        }
        let is_exact = saved.frame_stream.is_some();
        Self {
            bytes: queue
                .iter()
                .map(|numbered| numbered.event.encoded_len())
                .sum(),
            queue,
            next: if is_exact {
                next
            } else {
                now.max(next + 16 * EVENTS_MAX as u64)
            },
            framed: saved.framed_events as usize,
            is_at_jump: false,
            is_unsaved: false,
            is_overrun: saved.overrun,
        }
    }

    /// A saved link that has these events alone.
    pub(super) fn save(&self) -> shard::Link {
        let has_jumped = |index: &usize| self.number_at(*index) != self.number_at(index - 1) + 1;
        let jump = |index: usize| Jump {
            index: index as u32,
            number: self.number_at(index),
        };
        shard::Link {
            event_floor: self.number_at(0),
            events: self
                .queue
                .iter()
                .map(|numbered| numbered.event.clone())
                .collect(),
            jumps: (1..=self.queue.len())
                .filter(has_jumped)
                .map(jump)
                .collect(),
            overrun: self.is_overrun,
            ..shard::Link::default()
        }
    }

    fn number_at(&self, index: usize) -> u64 {
        self.queue
            .get(index)
            .map_or(self.next, |numbered| numbered.number)
    }

    pub(super) fn push(&mut self, event: Event) {
        self.is_overrun |= self.queue.len() >= EVENTS_MAX || self.bytes >= EVENT_BYTES_MAX;
        if !self.is_overrun {
            self.bytes += event.encoded_len();
            self.queue.push_back(Numbered {
                number: self.next,
                event,
            });
            self.next += 1;
            self.is_unsaved = true;
        }
    }

    pub(super) fn extend<'a>(&mut self, events: impl IntoIterator<Item = &'a Event>) {
        for event in events {
            self.push(event.clone());
        }
    }

    /// Says, once, that the next checkpoint must have these events.
    pub(super) fn take_unsaved(&mut self) -> bool {
        std::mem::take(&mut self.is_unsaved) && !self.queue.is_empty()
    }

    /// Whether an event waits for a frame.
    pub(super) fn has_news(&self) -> bool {
        self.framed < self.queue.len()
    }

    pub(super) fn framed(&self) -> u32 {
        self.framed as u32
    }

    /// The number of the next event to go into a frame.
    pub(super) fn next_number(&self) -> u64 {
        self.number_at(self.framed)
    }

    /// The events for a frame. `keeps` is for a client that can resume: only such a client counts
    /// and acknowledges events.
    pub(super) fn frame(&mut self, keeps: bool) -> Vec<Event> {
        let mut events = Vec::new();
        while !self.is_at_jump
            && let Some(next) = self.queue.get(self.framed)
        {
            events.push(next.event.clone());
            self.framed += 1;
            self.is_at_jump = keeps && self.next_number() != next.number + 1;
        }
        if !keeps {
            self.confirm(u64::MAX);
        }
        events
    }

    /// Ends a frame, and says whether the next must start afresh.
    pub(super) fn end_frame(&mut self) -> bool {
        std::mem::take(&mut self.is_at_jump)
    }

    /// Forgets the events up to a number, as far as they have been framed.
    pub(super) fn confirm(&mut self, last: u64) {
        while let Some(confirmed) = self
            .queue
            .pop_front_if(|oldest| self.framed > 0 && oldest.number <= last)
        {
            self.bytes -= confirmed.event.encoded_len();
            self.framed -= 1;
        }
    }

    /// Puts all that is not confirmed into the next frame again.
    pub(super) fn resend_unconfirmed(&mut self) {
        self.framed = 0;
    }
}
