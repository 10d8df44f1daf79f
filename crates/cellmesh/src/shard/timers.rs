//! Timers, and waits for replies. Each is stored in its entity; the agenda is an index that is rebuilt wherever the
//! entity turns up.

use std::collections::BTreeSet;

use bytes::Bytes;
use cellmesh_proto::{
    Micros,
    shard::{Address, Call, Id, Timer},
};

use super::Shard;
use crate::{Caller, Fault, Mailbox, function::Input, message::Topic};

/// How many of a part's timers may be calls that wait for a version of the game that handles them.
const SHELVED_MAX: usize = 256;

/// Due time, timer and entity.
#[derive(Default)]
pub(super) struct Agenda(BTreeSet<(Micros, Id, Id)>);

impl Agenda {
    pub(super) fn add(&mut self, entity: Id, timer: &Timer) {
        self.0
            .insert((timer.due, timer.id.unwrap_or_default(), entity));
    }

    pub(super) fn remove(&mut self, entity: Id, timer: &Timer) {
        self.0
            .remove(&(timer.due, timer.id.unwrap_or_default(), entity));
    }

    pub(super) fn next_due(&self) -> Option<Micros> {
        self.0.first().map(|(due, ..)| *due)
    }
}

impl Shard {
    pub(super) fn start_timer(&mut self, id: Id, timer: Timer) {
        let timers = &mut self.world.entities[&id].timers;
        self.agenda.add(id, &timer);
        // Most entities have one timer at most, and a `Vec` would make room for four.
        timers.reserve_exact(usize::from(timers.is_empty()));
        timers.push(timer);
    }

    pub(super) fn take_timer(&mut self, id: Id, timer: Id) -> Option<Timer> {
        let timers = &mut self.world.entities.get_mut(&id)?.timers;
        let timer = timers.remove(
            timers
                .iter()
                .position(|candidate| candidate.id == Some(timer))?,
        );
        self.agenda.remove(id, &timer);
        Some(timer)
    }

    /// Waits stay, for what was asked may have cost something that only the reply gives back.
    pub(super) fn cancel_all_timers(&mut self, id: Id) {
        for timer in self.world.entities[&id]
            .timers
            .extract_if(.., |timer| timer.asked.is_none())
        {
            self.agenda.remove(id, &timer);
        }
    }

    /// Keeps a call that nobody waits for and no handler takes. Its handler may be in the next version, or the last.
    pub(super) fn shelve_if_unknown(&mut self, id: Id, call: &Call, sender: Option<Address>) {
        let has_room =
            |timers: &[Timer]| timers.iter().filter(|timer| timer.shelved).count() < SHELVED_MAX;
        if !self.takes(id, Topic::Call, &call.name)
            && self
                .world
                .entities
                .get(&id)
                .is_some_and(|it| has_room(&it.timers))
        {
            let (timer, call) = (Some(self.mint.id()), Some(call.clone()));
            self.start_timer(
                id,
                Timer {
                    id: timer,
                    due: Micros::MAX,
                    call,
                    sender,
                    shelved: true,
                    ..Timer::default()
                },
            );
            self.touch(self.address(id));
        }
    }

    /// Makes the shelved calls that this version handles due at once, in their order.
    pub(super) fn unshelve(&self, kind: usize, mut timers: Vec<Timer>) -> Vec<Timer> {
        for (place, timer) in (0..).zip(&mut timers).filter(|(_, timer)| timer.shelved) {
            if timer
                .call
                .as_ref()
                .is_some_and(|call| self.world.layout(kind).handles(Topic::Call, &call.name))
            {
                (timer.due, timer.shelved) = (place, false);
            }
        }
        timers
    }

    pub(super) fn fire_timers(&mut self) {
        let (now, no_trace) = (self.world.now, Bytes::new());
        while let Some(&(_, timer, id)) = self.agenda.0.first().filter(|(due, ..)| *due <= now) {
            let timer = self
                .take_timer(id, timer)
                .expect("the agenda lists only timers that exist");
            let call = timer.call.clone().unwrap_or_default();
            self.touch(self.address(id));
            if !self.world.is_present(self.address(id)) {
                continue;
            } else if timer.asked.is_some() {
                self.settle(id, timer, Err(Fault::Timeout.into()), &no_trace);
            } else {
                if timer.period > 0 {
                    let on_time = timer.due.saturating_add(timer.period);
                    let due = if on_time > now {
                        on_time
                    } else {
                        now.saturating_add(timer.period)
                    };
                    self.start_timer(id, Timer { due, ..timer });
                }
                // A repeating one whose module has been taken out idles, for when that is back.
                if timer.period == 0 || self.takes(id, Topic::Call, &call.name) {
                    let caller = timer
                        .sender
                        .map_or(Caller::Engine, |sender| Caller::Entity(Mailbox::of(sender)));
                    self.answer(
                        id,
                        &call.name,
                        Input {
                            caller,
                            ..Input::from_engine(&call.args)
                        },
                        &no_trace,
                    );
                    self.shelve_if_unknown(id, &call, timer.sender);
                }
            }
            self.deliver_local();
        }
    }
}
