//! Timers.

use std::time::Duration;

use cellmesh_proto::{Micros, shard::Timer};

use crate::{Call, Ctx, Time, TimerId, blueprint::micros, ids::Side, message, shard::Effect};

const PERIOD_MIN: Micros = 1000;

/// Timers. Each goes wherever its part goes, and ends at a logout unless it is [durable](Self::at_durably).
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
    pub fn after_then_every(
        &mut self,
        first: Duration,
        period: Duration,
        call: impl Call,
    ) -> TimerId {
        self.start_timer(first, micros(period).max(PERIOD_MIN), &call)
    }

    /// As [`after`](Self::after), at a moment. One that has passed is due at once.
    pub fn at(&mut self, time: Time, call: impl Call) -> TimerId {
        self.after(time.since(self.utc()), call)
    }

    /// From a base part: [commits](Self::commit) a timer that outlives a logout and keeps nothing awake.
    ///
    /// Within about 2 s of its time it loads the entity and runs exactly once, committed with what its handler does,
    /// which must not take a [`Responder`](crate::Responder). If that panics or is missing, it is tried again each minute.
    pub fn at_durably(&mut self, time: Time, call: impl Call) -> TimerId {
        self.only_in(Side::Base, "at_durably");
        let id = self.mint.id().with_base();
        self.effects.push(Effect::DurableTimer(
            id,
            Some((time.0, message::encode_call(&call))),
        ));
        TimerId(id)
    }

    /// Stops one of this part's timers. One that has ended is ignored. For a durable one, this commits.
    pub fn cancel(&mut self, TimerId(timer): TimerId) {
        let is_durable = timer.has_base() && self.world.side() == Side::Base;
        self.effects.push(if is_durable {
            Effect::DurableTimer(timer, None)
        } else {
            Effect::CancelTimer(timer)
        });
    }

    fn start_timer(&mut self, delay: Duration, period: Micros, call: &impl Call) -> TimerId {
        let id = self.mint.id();
        let due = self.world.after(delay);
        let call = Some(message::encode_call(call));
        self.effects.push(Effect::StartTimer(Timer {
            id: Some(id),
            due,
            period,
            call,
            ..Timer::default()
        }));
        TimerId(id)
    }
}
