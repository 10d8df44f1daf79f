//! When the calls that wait for a reply time out.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

use crate::Part;

pub(crate) struct Deadlines {
    timeout: Duration,
    /// The earliest first. A call that has been answered stays until it is due.
    calls: VecDeque<Deadline>,
}

pub(crate) struct Deadline {
    at: Instant,
    pub(crate) part: Part,
    pub(crate) number: u64,
}

impl Deadlines {
    pub(crate) fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            calls: VecDeque::new(),
        }
    }

    pub(crate) fn add(&mut self, part: Part, number: u64, now: Instant) {
        if let Some(at) = now.checked_add(self.timeout) {
            self.calls.push_back(Deadline { at, part, number });
        }
    }

    pub(crate) fn next_at(&self) -> Option<Instant> {
        self.calls.front().map(|deadline| deadline.at)
    }

    pub(crate) fn pop_due(&mut self, now: Instant) -> Option<Deadline> {
        self.calls.pop_front_if(|deadline| deadline.at <= now)
    }

    /// Restarts every call's timeout, since no reply could come while the client was away.
    pub(crate) fn restart(&mut self, now: Instant) {
        for Deadline { part, number, .. } in std::mem::take(&mut self.calls) {
            self.add(part, number, now);
        }
    }

    /// Forgets the deadlines of all calls but the account's. After a handover, the calls to the
    /// other parts are numbered from 1 again.
    pub(crate) fn keep_only_account(&mut self) {
        self.calls.retain(|deadline| deadline.part == Part::Base);
    }
}
