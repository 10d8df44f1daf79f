//! Delivery exactly once and in order, over a mesh that loses, repeats and reorders. This is
//! go-back-N, with no clock or socket of its own.
//!
//! Envelopes between entities, calls from a gate and frames to a gate all use an `Outbox` at the
//! sender and an `Inbox` at the receiver. Items are numbered from 1. In an outbox, each is in one
//! of three states:
//!
//! | Numbers | State |
//! |---|---|
//! | Below `floor` | Acknowledged, and dropped |
//! | The next `sent` | In flight, until a receipt, a reported gap or a timeout |
//! | The rest | Waiting for a poll, or for room in the window |
//!
//! Invariants:
//!
//! - At most `WINDOW` items are in flight.
//! - An inbox accepts only the number after `delivered`, and buffers nothing.
//! - An inbox never waits for a number below the sender's floor, which could not be sent again.

use std::collections::VecDeque;

use crate::{Micros, SECOND, shard::Progress};

/// Items sent and not yet acknowledged, at most.
pub const WINDOW: usize = 256;
const RETRY_MIN: Micros = SECOND / 4;
const RETRY_DOUBLINGS_MAX: u32 = 3;

/// The sending end. It keeps each item until the other end acknowledges it.
#[derive(Clone, Debug)]
pub struct Outbox<T> {
    floor: u64,
    queue: VecDeque<T>,
    /// How many items at the front of `queue` are in flight.
    sent: usize,
    retry_at: Micros,
    /// Timeouts since the last progress. Each doubles the retry delay, up to a limit.
    timeouts: u32,
    /// The window has already been sent again for the gap that the receiver reports.
    gap_answered: bool,
}

impl<T> Default for Outbox<T> {
    fn default() -> Self {
        Self::resume(1, [])
    }
}

impl<T> Outbox<T> {
    /// Continues a saved outbox. All of its items are sent again.
    pub fn resume(floor: u64, items: impl IntoIterator<Item = T>) -> Self {
        let queue = items.into_iter().collect();
        Self {
            floor: floor.max(1),
            queue,
            sent: 0,
            retry_at: 0,
            timeouts: 0,
            gap_answered: false,
        }
    }

    /// The number of the oldest unacknowledged item, or of the next item if the outbox is empty.
    pub fn floor(&self) -> u64 {
        self.floor
    }

    /// The items that are not acknowledged, oldest first.
    pub fn pending(&self) -> &VecDeque<T> {
        &self.queue
    }

    /// Gives an item the next number.
    pub fn push(&mut self, item: T) {
        self.queue.push_back(item);
    }

    /// Applies the receiver's progress. Returns whether any item was newly acknowledged.
    pub fn acknowledge(&mut self, progress: Progress, now: Micros) -> bool {
        let done = (progress
            .delivered
            .saturating_add(1)
            .saturating_sub(self.floor) as usize)
            .min(self.queue.len());
        if done > 0 {
            self.queue.drain(..done);
            self.floor += done as u64;
            self.sent = self.sent.saturating_sub(done);
            self.retry_at = now + RETRY_MIN;
            self.timeouts = 0;
            self.gap_answered = false;
        }

        // Every item after a gap reports the gap again. Going back for each report would multiply
        // the traffic.
        if progress.gap && !self.gap_answered {
            self.sent = 0;
            self.gap_answered = true;
        }
        done > 0
    }

    /// Makes the next poll send the whole window again. Call this when the receiver has moved.
    pub fn rewind(&mut self) {
        self.sent = 0;
        self.timeouts = 0;
    }

    /// Whether the oldest item went unanswered for so long that the route to the other end is in
    /// doubt.
    pub fn is_overdue(&self, now: Micros) -> bool {
        self.retry_at().is_some_and(|at| at <= now)
    }

    /// Whether a poll would give anything.
    pub fn has_due(&self, now: Micros) -> bool {
        self.sent < self.queue.len().min(WINDOW) || self.is_overdue(now)
    }

    /// When to poll if nothing else happens.
    pub fn retry_at(&self) -> Option<Micros> {
        (self.sent > 0).then_some(self.retry_at)
    }

    /// The items to send now, with their numbers.
    ///
    /// After a timeout only the oldest and the newest item are sent again, and the receipt tells
    /// whether the items between are missing. The receiver is more often slow than gone, and a
    /// whole window of copies would slow it further.
    pub fn poll(&mut self, now: Micros) -> impl Iterator<Item = (u64, &T)> {
        let is_overdue = self.is_overdue(now);
        let end = self.queue.len().min(WINDOW);
        if is_overdue {
            self.timeouts = (self.timeouts + 1).min(RETRY_DOUBLINGS_MAX);
            self.gap_answered = false;
        }
        if is_overdue || self.sent == 0 {
            self.retry_at = now + (RETRY_MIN << self.timeouts);
        }

        let start = std::mem::replace(&mut self.sent, end);
        let (oldest, start) = if is_overdue {
            (Some(0), start.min(end - 1).max(1))
        } else {
            (None, start)
        };
        oldest
            .into_iter()
            .chain(start..end)
            .map(|place| (self.floor + place as u64, &self.queue[place]))
    }
}

/// The receiving end.
#[derive(Clone, Copy, Debug, Default)]
pub struct Inbox {
    delivered: u64,
    gap: bool,
}

impl Inbox {
    /// Continues a saved inbox.
    pub fn resume(delivered: u64) -> Self {
        Self {
            delivered,
            gap: false,
        }
    }

    /// Whether this item is the next in order. If so, the item counts as delivered.
    ///
    /// The sender no longer has any item below `floor`, so an inbox that is new or was rolled back
    /// skips ahead to `floor`.
    pub fn accept(&mut self, number: u64, floor: u64) -> bool {
        self.delivered = self.delivered.max(floor.saturating_sub(1));
        let next = self.delivered + 1;
        if number >= next {
            self.gap = number > next;
        }
        self.delivered += u64::from(number == next);
        number == next
    }

    /// What to tell the sender.
    pub fn progress(self) -> Progress {
        Progress {
            delivered: self.delivered,
            gap: self.gap,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(outbox: &mut Outbox<char>, now: Micros) -> Vec<u64> {
        outbox.poll(now).map(|(number, _)| number).collect()
    }

    #[test]
    fn sends_again_only_after_a_timeout_and_only_what_is_unacknowledged() {
        let mut outbox = Outbox::resume(1, ['a', 'b', 'c']);
        assert_eq!(numbers(&mut outbox, 0), [1, 2, 3]);
        outbox.acknowledge(
            Progress {
                delivered: 1,
                gap: false,
            },
            10,
        );
        assert_eq!(numbers(&mut outbox, RETRY_MIN), [0; 0]);
        assert_eq!(numbers(&mut outbox, RETRY_MIN + 10), [2, 3]);
        assert_eq!(outbox.retry_at(), Some(3 * RETRY_MIN + 10));
    }

    #[test]
    fn a_timeout_costs_two_copies_and_the_answer_to_them_brings_back_what_was_lost() {
        let mut outbox = Outbox::resume(1, ['a'; 5]);
        let mut inbox = Inbox::default();
        numbers(&mut outbox, 0);
        assert_eq!(numbers(&mut outbox, RETRY_MIN), [1, 5]);
        assert_eq!([1, 5].map(|number| inbox.accept(number, 1)), [true, false]);
        outbox.acknowledge(inbox.progress(), RETRY_MIN);
        assert_eq!(numbers(&mut outbox, RETRY_MIN), [2, 3, 4, 5]);
    }

    #[test]
    fn goes_back_once_for_a_gap() {
        let mut outbox = Outbox::resume(1, ['a', 'b']);
        let mut inbox = Inbox::default();
        numbers(&mut outbox, 0);
        assert!(!inbox.accept(2, 1));
        outbox.acknowledge(inbox.progress(), 1);
        assert_eq!(numbers(&mut outbox, 1), [1, 2]);
        outbox.acknowledge(inbox.progress(), 2);
        assert_eq!(numbers(&mut outbox, 2), [0; 0]);
    }

    #[test]
    fn delivers_each_number_once() {
        let mut inbox = Inbox::default();
        assert_eq!(
            [1, 1, 3, 2, 3, 2].map(|number| inbox.accept(number, 1)),
            [true, false, false, true, true, false]
        );
    }

    #[test]
    fn keeps_to_its_window() {
        assert_eq!(
            numbers(&mut Outbox::resume(1, ['a'; WINDOW + 1]), 0).len(),
            WINDOW
        );
    }
}
