//! Timers. Each is stored in its entity; the agenda is an index that is rebuilt wherever the entity turns up.

use std::collections::BTreeSet;

use bytes::Bytes;
use cellmesh_proto::{
    Micros,
    shard::{Id, Timer},
};

use super::{Shard, run::Caller};

/// Running timers of one part, at most. Further ones are dropped and logged.
const TIMERS_MAX: usize = 1024;

/// Due time, timer and entity.
#[derive(Default)]
pub(super) struct Agenda(BTreeSet<(Micros, Id, Id)>);

impl Agenda {
    pub(super) fn add(&mut self, entity: Id, timer: &Timer) {
        self.0.insert((timer.due, timer.id.unwrap_or_default(), entity));
    }

    pub(super) fn remove(&mut self, entity: Id, timer: &Timer) {
        self.0.remove(&(timer.due, timer.id.unwrap_or_default(), entity));
    }

    pub(super) fn next_due(&self) -> Option<Micros> {
        self.0.first().map(|(due, ..)| *due)
    }
}

impl Shard {
    pub(super) fn start_timer(&mut self, id: Id, timer: Timer) {
        let timers = &mut self.world.entities[&id].timers;
        if timers.len() >= TIMERS_MAX {
            return self.out.log(Some(id), &Bytes::new(), format!("a timer was dropped: {TIMERS_MAX} are running"));
        }
        self.agenda.add(id, &timer);
        timers.push(timer);
    }

    pub(super) fn cancel_timer(&mut self, id: Id, timer: Id) {
        self.take_timer(id, timer);
    }

    pub(super) fn cancel_all_timers(&mut self, id: Id) {
        for timer in std::mem::take(&mut self.world.entities[&id].timers) {
            self.agenda.remove(id, &timer);
        }
    }

    pub(super) fn fire_timers(&mut self) {
        let now = self.world.now;
        while let Some(&(_, timer, id)) = self.agenda.0.first().filter(|(due, ..)| *due <= now) {
            let timer = self.take_timer(id, timer).expect("the agenda lists only timers that exist");
            let call = timer.call.clone().unwrap_or_default();
            if timer.period > 0 {
                let on_time = timer.due.saturating_add(timer.period);
                let due = if on_time > now { on_time } else { now.saturating_add(timer.period) };
                self.start_timer(id, Timer { due, ..timer });
            }
            self.touch(self.address(id));
            let _ = self.call(id, &call, Caller::Server, &Bytes::new());
            self.deliver_local();
        }
    }

    fn take_timer(&mut self, id: Id, timer: Id) -> Option<Timer> {
        let timers = &mut self.world.entities.get_mut(&id)?.timers;
        let timer = timers.remove(timers.iter().position(|candidate| candidate.id == Some(timer))?);
        self.agenda.remove(id, &timer);
        Some(timer)
    }
}
