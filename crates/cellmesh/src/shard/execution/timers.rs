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
    function::Incoming,
    message::Topic,
    shard::{
        Shard,
        domain::{Address, Call, Malformed, NO_TRACE, Trace, optional, required},
        mail,
    },
};

/// How many calls one part keeps for a version of the game that handles them.
const UNHANDLED_MAX: usize = 256;

#[derive(Clone)]
pub(crate) struct Timer {
    pub(crate) id: Id,
    /// `None` for an unhandled call and a path search, which only something else can end.
    pub(crate) due: Option<Micros>,
    pub(crate) kind: TimerKind,
    /// That of the handler which has started it.
    pub(crate) trace: Trace,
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
    pub(crate) fn new(id: Id, due: Option<Micros>, kind: TimerKind) -> Self {
        let trace = Trace::new();
        Self {
            id,
            due,
            kind,
            trace,
        }
    }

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

    pub(crate) fn is_path_search(&self) -> bool {
        matches!(self.kind, TimerKind::Path(_))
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

impl Entry {
    fn of(entity: Id, timer: &Timer) -> Option<Self> {
        Some(Self {
            due: timer.due?,
            timer: timer.id,
            entity,
        })
    }
}

impl TimerQueue {
    pub(super) fn add(&mut self, entity: Id, timer: &Timer) {
        self.0.extend(Entry::of(entity, timer));
    }

    pub(super) fn remove(&mut self, entity: Id, timer: &Timer) {
        if let Some(entry) = Entry::of(entity, timer) {
            self.0.remove(&entry);
        }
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
                &timer.trace,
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
        let timer = Timer::new(
            shard.world.ids.id(),
            None,
            TimerKind::Unhandled { call, sender },
        );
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
            fire(shard, entry.entity, timer, entry.due);
            mail::deliver_local(shard);
        }
    }
}

fn fire(shard: &mut Shard, id: Id, timer: Timer, due: Micros) {
    match timer.kind {
        TimerKind::Once { call, sender } => {
            let caller = sender.map_or(Caller::Engine, |sender| Caller::Entity(sender.mailbox()));
            calls::answer(
                shard,
                id,
                &call.name,
                Incoming::new(&call.args, caller, None),
                &timer.trace,
            );
            keep_if_unhandled(shard, id, call, sender);
        }
        TimerKind::Repeating { call, period } => {
            // After a long pause it does not catch up. Only its first firing is traced.
            let now = shard.world.now;
            let on_time = due.saturating_add(period);
            let due = if on_time > now {
                on_time
            } else {
                now.saturating_add(period)
            };
            let next = TimerKind::Repeating {
                call: call.clone(),
                period,
            };
            start(shard, id, Timer::new(timer.id, Some(due), next));

            // If its module has been taken out of the game, it idles until that is back.
            if dispatch::takes(&shard.world, id, Topic::Call, &call.name) {
                calls::answer(
                    shard,
                    id,
                    &call.name,
                    Incoming::from_engine(&call.args),
                    &timer.trace,
                );
            }
        }
        TimerKind::Wait(wait) => {
            let trace = shard
                .observation
                .report_timeout(&timer.trace, id, &wait.call.name);
            calls::settle(
                shard,
                id,
                timer.id,
                *wait,
                Err(Fault::Timeout.into()),
                &trace,
            );
        }
        TimerKind::Unhandled { .. } | TimerKind::Path(_) => {
            unreachable!("such a timer has no time")
        }
    }
}

/// Has the unhandled calls for which this version of the game has a handler run in the next step.
pub(crate) fn release_unhandled(timers: &mut [Timer], layout: &Layout) {
    // Timers fire in the order of their times, so rising times long past keep the calls in order.
    for (long_past, timer) in (0..).zip(timers) {
        if let TimerKind::Unhandled { call, sender } = &timer.kind
            && layout.handles(Topic::Call, &call.name)
        {
            timer.due = Some(long_past);
            timer.kind = TimerKind::Once {
                call: call.clone(),
                sender: *sender,
            };
        }
    }
}

/// A record has the path search apart from the other timers.
pub(crate) fn save_timers(timers: Vec<Timer>) -> (Vec<wire::Timer>, Option<Box<wire::PathQuery>>) {
    let mut saved_timers = Vec::with_capacity(timers.len());
    let mut path = None;
    for timer in timers {
        let mut saved = wire::Timer {
            id: Some(timer.id),
            // This is how a record says "never".
            due: timer.due.unwrap_or(Micros::MAX),
            trace: timer.trace,
            ..wire::Timer::default()
        };
        match timer.kind {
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
                path = Some(Box::new(search.into_wire(timer.id)));
                continue;
            }
        }
        saved_timers.push(saved);
    }
    (saved_timers, path)
}

pub(crate) fn restore_timers(
    saved_timers: Vec<wire::Timer>,
    path: Option<Box<wire::PathQuery>>,
) -> Result<Vec<Timer>, Malformed> {
    let mut timers = Vec::with_capacity(saved_timers.len() + usize::from(path.is_some()));
    for saved in saved_timers {
        timers.push(saved.try_into()?);
    }
    if let Some(query) = path {
        let ticket = required(query.ticket, "a path search's ticket")?;
        let search = TimerKind::Path(Box::new(PathSearch::from(*query)));
        timers.push(Timer::new(ticket, None, search));
    }
    Ok(timers)
}

impl TryFrom<wire::Timer> for Timer {
    type Error = Malformed;

    fn try_from(saved: wire::Timer) -> Result<Self, Malformed> {
        let call: wire::Call = required(saved.call, "a timer's call")?;
        let topic = match call.purpose() {
            Purpose::Creation => Topic::Created,
            _ => Topic::Reply,
        };
        let call = Call::from(call);
        let sender = optional(saved.sender)?;

        let kind = if let Some(asked) = optional(saved.asked)? {
            TimerKind::Wait(Box::new(Wait {
                topic,
                call,
                asked,
                request: Some(saved.external_request).filter(|request| !request.is_empty()),
                relay: optional(saved.relay.map(|relay| *relay))?,
            }))
        } else if saved.period > 0 {
            let period = saved.period;
            TimerKind::Repeating { call, period }
        } else if saved.is_unhandled {
            TimerKind::Unhandled { call, sender }
        } else {
            TimerKind::Once { call, sender }
        };
        Ok(Self {
            id: required(saved.id, "a timer's id")?,
            due: (!saved.is_unhandled).then_some(saved.due),
            kind,
            trace: saved.trace,
        })
    }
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
