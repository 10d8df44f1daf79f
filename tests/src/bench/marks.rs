//! Coverage marks: the rare branches that a simulation must reach. The counts are thread-local,
//! since each seed runs on one thread.

use std::{cell::RefCell, collections::BTreeMap};

macro_rules! marks {
    ($($name:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Mark { $($name),* }

        pub(crate) const ALL: &[Mark] = &[$(Mark::$name),*];
    };
}

marks! {
    PausedOwnerWritesAfterSuccessorHasRead
    SwapLandsAfterItsTimeout
    SourceDiesInHandOff
    TargetDiesInHandOff
    SourceDiesInMove
    TargetDiesInMove
    BaseAndCellDieTogether
    DurableCallFindsNoReceiver
    DurableCallReturnsAfterLogout
    CommitLandsUnheard
    CheckpointFindsRedisWiped
    ClientResumes
    CrossingLosesItsClaim
}

thread_local! {
    static REACHED: RefCell<BTreeMap<Mark, u64>> = RefCell::default();
}

pub(crate) fn mark(mark: Mark) {
    REACHED.with_borrow_mut(|reached| *reached.entry(mark).or_default() += 1);
}

pub(crate) fn take() -> BTreeMap<Mark, u64> {
    REACHED.take()
}
