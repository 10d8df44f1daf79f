//! All that an entity waits for: a time, a reply, the result of a query, or a path.
//!
//! Each is a [`Timer`] in its entity, and so is saved and moved with it. The [`TimerQueue`] is
//! only an index, which is rebuilt wherever the entity turns up.
//!
//! Invariant: the queue lists exactly the resident entities' timers that have a time.
//!
//! Durable timers are not here: they are rows in SQL, and belong to [`storage`](crate::shard::storage).

use std::collections::BTreeSet;

use bytes::Bytes;
use cellmesh_proto::{
    Micros,
    shard::{self as wire, Id, Purpose, request},
};

use super::{
    calls::{self, Asker},
    dispatch,
    paths::{self, PathSearch},
};
use crate::{
    Caller, Fault,
    blueprint::Layout,
    function::Input,
    message::Topic,
    shard::{
        Shard,
        domain::{Address, Call, Malformed, NO_TRACE, optional, required},
        mail,
    },
};

/// The time of a timer that only something else can end.
pub(super) const NEVER: Micros = Micros::MAX;
/// How many calls one part keeps for a version of the game that handles them.
const UNHANDLED_MAX: usize = 256;

#[derive(Clone)]
pub(crate) struct Timer {
    pub(crate) id: Id,
    pub(crate) due: Micros,
    pub(crate) kind: TimerKind,
}

#[derive(Clone)]
pub(crate) enum TimerKind {
    /// Makes a call once. It has a sender if it was [`Unhandled`](Self::Unhandled) before.
    Once {
        call: Call,
        sender: Option<Address>,
    },
    Repeating {
        call: Call,
        period: Micros,
    },
    /// A call that found no handler. It runs when a version of the game has one.
    Unhandled {
        call: Call,
        sender: Option<Address>,
    },
    /// Its time is the timeout.
    Wait(Box<Wait>),
    /// An entity has one at most.
    Path(Box<PathSearch>),
}

/// A wait for the outcome of a call, a creation or an external request.
#[derive(Clone)]
pub(crate) struct Wait {
    /// What handles the outcome: [`Topic::Reply`] or [`Topic::Created`].
    pub(crate) topic: Topic,
    /// What that handler gets back with the outcome.
    pub(crate) call: Call,
    pub(crate) asked: Address,
    /// An encoded external request. It is made again wherever the entity turns up.
    pub(crate) request: Option<Bytes>,
    /// Who else waits for the outcome.
    pub(crate) relay: Option<Asker>,
}

impl Timer {
    pub(crate) fn wait(&self) -> Option<&Wait> {
        match &self.kind {
            TimerKind::Wait(wait) => Some(wait),
            _ => None,
        }
    }

    pub(crate) fn wait_mut(&mut self) -> Option<&mut Wait> {
        match &mut self.kind {
            TimerKind::Wait(wait) => Some(wait),
            _ => None,
        }
    }

    /// Whether a base part must stay awake for it.
    pub(crate) fn keeps_awake(&self) -> bool {
        matches!(self.kind, TimerKind::Once { .. } | TimerKind::Wait(_))
    }

    /// About how many bytes it takes.
    pub(crate) fn size(&self) -> usize {
        match &self.kind {
            TimerKind::Once { call, .. }
            | TimerKind::Repeating { call, .. }
            | TimerKind::Unhandled { call, .. } => call.size(),
            TimerKind::Wait(wait) => wait.call.size() + wait.request.as_ref().map_or(0, Bytes::len),
            TimerKind::Path(_) => 0,
        }
    }
}

#[derive(Default)]
pub(super) struct TimerQueue(BTreeSet<Entry>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    due: Micros,
    timer: Id,
    entity: Id,
}

impl TimerQueue {
    pub(super) fn add(&mut self, entity: Id, timer: &Timer) {
        if timer.due != NEVER {
            self.0.insert(Entry {
                due: timer.due,
                timer: timer.id,
                entity,
            });
        }
    }

    pub(super) fn remove(&mut self, entity: Id, timer: &Timer) {
        self.0.remove(&Entry {
            due: timer.due,
            timer: timer.id,
            entity,
        });
    }

    pub(super) fn next_due(&self) -> Option<Micros> {
        self.0.first().map(|entry| entry.due)
    }
}

pub(super) fn start(shard: &mut Shard, id: Id, timer: Timer) {
    shard.execution.timers.add(id, &timer);
    let timers = &mut shard.world.entities.change(id).timers;
    if timers.is_empty() {
        // Most entities have one timer at most, and a `Vec` would make room for four.
        timers.reserve_exact(1);
    }
    timers.push(timer);
}

/// Ends a timer, if the entity is here and has it.
pub(super) fn take(shard: &mut Shard, id: Id, timer: Id) -> Option<Timer> {
    let position = shard
        .world
        .entities
        .get(id)?
        .timers
        .iter()
        .position(|other| other.id == timer)?;
    let timer = shard.world.entities.change(id).timers.remove(position);
    shard.execution.timers.remove(id, &timer);
    Some(timer)
}

/// Ends a timer that the game has started. The id may have come from a client, and be that of a
/// wait or a search, which must still get its outcome.
pub(super) fn cancel(shard: &mut Shard, id: Id, timer: Id) {
    let timers = &shard.world.entities.of(id).state().timers;
    let is_started_by_game = |other: &Timer| {
        other.id == timer
            && matches!(
                other.kind,
                TimerKind::Once { .. } | TimerKind::Repeating { .. }
            )
    };
    if timers.iter().any(is_started_by_game) {
        take(shard, id, timer);
    }
}

/// Cancels all but the waits, since what was asked may have cost something that only the reply gives back.
pub(crate) fn cancel_timers(shard: &mut Shard, id: Id) {
    let timers = &mut shard.world.entities.change(id).timers;
    for timer in timers.extract_if(.., |timer| timer.wait().is_none()) {
        shard.execution.timers.remove(id, &timer);
    }
}

/// Indexes the timers of an entity that has come, and asks again for what it waits for.
pub(super) fn resume(shard: &mut Shard, id: Id) {
    let mut search = None;
    for timer in &shard.world.entities.of(id).state().timers {
        shard.execution.timers.add(id, timer);
        if let Some(request) = timer.wait().and_then(|wait| wait.request.clone()) {
            shard.out.request(
                id,
                Some(timer.id),
                &NO_TRACE,
                request::Body::ExternalRequest(request),
            );
        } else if let TimerKind::Path(_) = timer.kind {
            search = Some(timer.id);
        }
    }
    if let Some(ticket) = search {
        paths::search_again(shard, id, ticket, &NO_TRACE);
    }
}

/// Keeps a call that nobody waits for, if no handler takes it. In a rolling deploy, the entity
/// may soon run in a version of the game that has the handler.
pub(super) fn keep_if_unhandled(shard: &mut Shard, id: Id, call: Call, sender: Option<Address>) {
    let Some(entity) = shard.world.entities.get(id) else {
        return;
    };
    if entity.layout().handles(Topic::Call, &call.name) {
        return;
    }
    let kept = entity
        .timers
        .iter()
        .filter(|timer| matches!(timer.kind, TimerKind::Unhandled { .. }));
    if kept.count() < UNHANDLED_MAX {
        let timer = Timer {
            id: shard.world.ids.id(),
            due: NEVER,
            kind: TimerKind::Unhandled { call, sender },
        };
        start(shard, id, timer);
    }
}

/// Fires the timers that are due, the earliest first.
pub(crate) fn fire_timers(shard: &mut Shard) {
    let now = shard.world.now;
    while let Some(&entry) = shard
        .execution
        .timers
        .0
        .first()
        .filter(|entry| entry.due <= now)
    {
        let timer =
            take(shard, entry.entity, entry.timer).expect("the queue lists only timers that exist");
        if shard.world.entities.of(entry.entity).is_present() {
            fire(shard, entry.entity, timer);
            mail::deliver_local(shard);
        }
    }
}

fn fire(shard: &mut Shard, id: Id, timer: Timer) {
    match timer.kind {
        TimerKind::Once { call, sender } => {
            let caller = sender.map_or(Caller::Engine, |sender| Caller::Entity(sender.mailbox()));
            calls::answer(
                shard,
                id,
                &call.name,
                Input::new(&call.args, caller, None),
                &NO_TRACE,
            );
            keep_if_unhandled(shard, id, call, sender);
        }
        TimerKind::Repeating { call, period } => {
            // After a long pause it does not catch up.
            let now = shard.world.now;
            let on_time = timer.due.saturating_add(period);
            let due = if on_time > now {
                on_time
            } else {
                now.saturating_add(period)
            };
            start(
                shard,
                id,
                Timer {
                    id: timer.id,
                    due,
                    kind: TimerKind::Repeating {
                        call: call.clone(),
                        period,
                    },
                },
            );

            // If its module has been taken out of the game, it idles until that is back.
            if dispatch::takes(&shard.world, id, Topic::Call, &call.name) {
                calls::answer(
                    shard,
                    id,
                    &call.name,
                    Input::from_engine(&call.args),
                    &NO_TRACE,
                );
            }
        }
        TimerKind::Wait(wait) => calls::settle(
            shard,
            id,
            timer.id,
            *wait,
            Err(Fault::Timeout.into()),
            &NO_TRACE,
        ),
        TimerKind::Unhandled { .. } | TimerKind::Path(_) => {
            unreachable!("such a timer has no time")
        }
    }
}

/// Writes timers into an entity's record.
pub(crate) fn save_timers(timers: &[Timer], state: &mut wire::EntityState) {
    for timer in timers {
        let mut saved = wire::Timer {
            id: Some(timer.id),
            due: timer.due,
            ..wire::Timer::default()
        };
        match timer.kind.clone() {
            TimerKind::Once { call, sender } => {
                saved.call = Some(call.into());
                saved.sender = sender.map(Into::into);
            }
            TimerKind::Repeating { call, period } => {
                saved.call = Some(call.into());
                saved.period = period;
            }
            TimerKind::Unhandled { call, sender } => {
                saved.call = Some(call.into());
                saved.sender = sender.map(Into::into);
                saved.is_unhandled = true;
            }
            TimerKind::Wait(wait) => {
                let purpose = if wait.topic == Topic::Created {
                    Purpose::Creation
                } else {
                    Purpose::Unspecified
                };
                saved.call = Some(wait.call.into_wire(purpose));
                saved.asked = Some(wait.asked.into());
                saved.external_request = wait.request.unwrap_or_default();
                saved.relay = wait.relay.map(|relay| Box::new(relay.into()));
            }
            TimerKind::Path(search) => {
                state.path = Some(Box::new(search.into_wire(timer.id)));
                continue;
            }
        }
        state.timers.push(saved);
    }
}

/// Takes the timers out of an entity's record. The unhandled calls for which this version of the
/// game has a handler fall due at once, in their order.
pub(crate) fn restore_timers(
    state: &mut wire::EntityState,
    layout: &Layout,
) -> Result<Vec<Timer>, Malformed> {
    let mut timers = Vec::with_capacity(state.timers.len() + usize::from(state.path.is_some()));
    for (position, saved) in (0..).zip(std::mem::take(&mut state.timers)) {
        let is_creation = saved
            .call
            .as_ref()
            .is_some_and(|call| call.purpose() == Purpose::Creation);
        let call: Call = required(saved.call, "a timer's call")?;
        let sender = optional(saved.sender)?;
        let mut due = saved.due;
        let kind = if let Some(asked) = optional(saved.asked)? {
            TimerKind::Wait(Box::new(Wait {
                topic: if is_creation {
                    Topic::Created
                } else {
                    Topic::Reply
                },
                call,
                asked,
                request: Some(saved.external_request).filter(|request| !request.is_empty()),
                relay: optional(saved.relay.map(|relay| *relay))?,
            }))
        } else if saved.period > 0 {
            TimerKind::Repeating {
                call,
                period: saved.period,
            }
        } else if !saved.is_unhandled {
            TimerKind::Once { call, sender }
        } else if layout.handles(Topic::Call, &call.name) {
            // Any time that has passed will do. These keep the calls in their order.
            due = position;
            TimerKind::Once { call, sender }
        } else {
            TimerKind::Unhandled { call, sender }
        };
        timers.push(Timer {
            id: required(saved.id, "a timer's id")?,
            due,
            kind,
        });
    }

    if let Some(query) = state.path.take() {
        let id = required(query.ticket, "a path search's ticket")?;
        timers.push(Timer {
            id,
            due: NEVER,
            kind: TimerKind::Path(Box::new(PathSearch::from(*query))),
        });
    }
    Ok(timers)
}

#[cfg(test)]
mod tests {
    use crate::{prelude::*, testing::World};

    struct Player;

    impl Kind for Player {
        const NAME: &str = "Player";

        fn define(parts: &mut Parts) {
            parts.base().on(ask_and_cancel).on(ping);
        }
    }

    #[derive(Call)]
    #[call(exposed)]
    struct AskAndCancel;

    #[derive(Call)]
    struct Ping;

    #[handler]
    fn ask_and_cancel(_: AskAndCancel, ctx: &mut Ctx, responder: Responder<AskAndCancel>) {
        let ask = ctx.ask(ctx.mailbox(), Ping).answering(responder).id();
        ctx.cancel(TimerId(ask.0));
    }

    #[handler]
    fn ping(_: Ping) {}

    #[test]
    fn an_ask_cannot_be_cancelled_as_if_it_were_a_timer() {
        let mut world = World::new(Game::new::<Player>("timers"));
        let client = world.log_in("ada");
        assert_eq!(world.call(client, AskAndCancel), Ok(()));
    }
}
