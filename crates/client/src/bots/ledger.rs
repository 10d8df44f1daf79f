//! Keeping count of numbered calls.

use std::collections::BTreeSet;

/// One series of calls whose answers must each come once, in order.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    sent: u64,
    highest_answered: u64,
    open: BTreeSet<u64>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    InOrder,
    Duplicated,
    Reordered,
}

impl Ledger {
    pub(super) fn send(&mut self) -> u64 {
        self.sent += 1;
        self.open.insert(self.sent);
        self.sent
    }

    pub(super) fn answer(&mut self, number: u64) -> Verdict {
        if !self.open.remove(&number) {
            Verdict::Duplicated
        } else if number < self.highest_answered {
            Verdict::Reordered
        } else {
            self.highest_answered = number;
            Verdict::InOrder
        }
    }

    /// Stops waiting for an answer.
    pub(super) fn forgive(&mut self, number: u64) {
        self.open.remove(&number);
    }

    pub(super) fn unanswered(&self) -> u64 {
        self.open.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    #[test]
    fn tells_the_three_faults_apart() {
        let mut ledger = Ledger::default();
        assert_eq!([(); 5].map(|()| ledger.send()), [1, 2, 3, 4, 5]);
        let verdicts = [1, 1, 3, 2, 5, 9].map(|number| ledger.answer(number));
        assert_eq!(
            verdicts,
            [InOrder, Duplicated, InOrder, Reordered, InOrder, Duplicated]
        );
        assert_eq!(ledger.unanswered(), 1);
    }
}
