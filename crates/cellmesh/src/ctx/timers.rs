//! Timers.

use std::time::Duration;

use cellmesh_proto::{Micros, shard::Timer};

use crate::{Call, Ctx, TimerId, blueprint::micros, message, shard::Effect};

const PERIOD_MIN: Micros = 1000;

/// Timers. Each goes wherever its part goes, and ends at a logout.
///
/// After a long pause, such as a stop of the whole world, each overdue timer fires once, earliest first. A repeating one
/// does not catch up: it goes on a whole period later.
impl Ctx<'_> {
    /// Calls this part once, after a delay. Until then a base part stays awake.
    pub fn after(&mut self, delay: Duration, call: impl Call) -> TimerId {
        self.start_timer(delay, 0, &call)
    }

    /// Calls this part again and again, first after one period. It ends when an idle base part goes to sleep.
    pub fn every(&mut self, period: Duration, call: impl Call) -> TimerId {
        self.after_then_every(period, period, call)
    }

    /// As [`every`](Self::every), with a first delay of its own.
    pub fn after_then_every(&mut self, first: Duration, period: Duration, call: impl Call) -> TimerId {
        self.start_timer(first, micros(period).max(PERIOD_MIN), &call)
    }

    /// Stops one of this part's timers. One that has ended is ignored.
    pub fn cancel(&mut self, timer: TimerId) {
        self.effects.push(Effect::CancelTimer(timer.0));
    }

    fn start_timer(&mut self, delay: Duration, period: Micros, call: &impl Call) -> TimerId {
        let (id, due, call) = (self.mint.id(), self.world.after(delay), Some(message::encode_call(call)));
        self.effects.push(Effect::StartTimer(Timer { id: Some(id), due, period, call, ..Timer::default() }));
        TimerId(id)
    }
}
