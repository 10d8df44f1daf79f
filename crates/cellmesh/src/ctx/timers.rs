//! Timers.

use std::time::Duration;

use cellmesh_proto::Micros;

use crate::{
    Call, Ctx, Time, TimerId,
    blueprint::micros,
    ids::Side,
    shard::{self, Effect, Timer, TimerKind},
};

const PERIOD_MIN: Micros = 1000;

/// Timers. A timer moves with its part, and ends at a logout unless it is
/// [durable](Self::at_durably).
///
/// After a long pause, such as a stop of the whole world, each overdue timer fires once, earliest
/// first. A repeating timer does not catch up: it next fires a whole period later.
impl Ctx<'_> {
    /// Calls this part once, after a delay. Until then a base part stays awake.
    pub fn after(&mut self, delay: Duration, call: impl Call) -> TimerId {
        let call = shard::Call::of(&call);
        self.start_timer(delay, TimerKind::Once { call, sender: None })
    }

    /// Calls this part repeatedly, first after one period. The timer ends when an idle base part
    /// goes to sleep.
    pub fn every(&mut self, period: Duration, call: impl Call) -> TimerId {
        self.after_then_every(period, period, call)
    }

    /// Like [`every`](Self::every), but the first call comes after `first`.
    pub fn after_then_every(
        &mut self,
        first: Duration,
        period: Duration,
        call: impl Call,
    ) -> TimerId {
        let call = shard::Call::of(&call);
        let period = micros(period).max(PERIOD_MIN);
        self.start_timer(first, TimerKind::Repeating { call, period })
    }

    /// Like [`after`](Self::after), but at a given time. If that time has passed, the timer is due
    /// at once.
    pub fn at(&mut self, time: Time, call: impl Call) -> TimerId {
        self.after(time.since(self.utc()), call)
    }

    /// From a base part: [commits](Self::commit) a timer that outlives a logout and does not keep
    /// the entity awake.
    ///
    /// Within about 2 s of `time`, the timer loads the entity and runs exactly once, committed
    /// together with its handler's changes. That handler must not take a
    /// [`Responder`](crate::Responder). If the handler panics or is missing, the timer is retried
    /// each minute.
    pub fn at_durably(&mut self, time: Time, call: impl Call) -> TimerId {
        self.only_in(Side::Base, "at_durably");
        // `cancel` recognises a durable timer by the base flag in its id.
        let id = self.ids.id().with_base();
        self.effects.push(Effect::StartDurableTimer {
            timer: id,
            due: time.0,
            call: shard::Call::of(&call),
        });
        TimerId(id)
    }

    /// Stops one of this part's timers. Does nothing if the timer has already ended. Cancelling a
    /// durable timer commits.
    pub fn cancel(&mut self, TimerId(timer): TimerId) {
        let is_durable = timer.has_base() && self.world.side() == Side::Base;
        self.effects.push(if is_durable {
            Effect::CancelDurableTimer(timer)
        } else {
            Effect::CancelTimer(timer)
        });
    }

    fn start_timer(&mut self, delay: Duration, kind: TimerKind) -> TimerId {
        let id = self.ids.id();
        let due = Some(self.world.after(delay));
        self.effects
            .push(Effect::StartTimer(Timer::new(id, due, kind)));
        TimerId(id)
    }
}
