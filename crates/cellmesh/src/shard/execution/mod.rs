//! Running game code.
//!
//! A function only reads the world while it runs. What it does to its own fields is [kept or
//! undone](job) as a whole, and all else that it asks for is a list of [effects]. Carrying out an
//! effect never runs game code: a hook that it causes is queued, and runs before the next message.
//!
//! | File | Has |
//! |---|---|
//! | [`dispatch`] | Finding a message's handlers, and the queue of hooks |
//! | [`systems`] | The systems of one tick |
//! | [`job`], [`limits`] | One function for some entities, and when it is undone |
//! | [`effects`] | What a function can ask for |
//! | [`timers`] | All that an entity waits for. A new kind of timer is a [`TimerKind`] |
//! | [`calls`], [`paths`] | Waiting for a reply, or for a path |
//! | [`life`] | Making entities, and their last hooks |

mod activity;
mod calls;
mod dispatch;
mod effects;
mod job;
mod life;
mod limits;
mod paths;
mod systems;
mod timers;

use std::sync::Arc;

use cellmesh_proto::{Micros, machine::Activity, shard::Id};

pub(crate) use self::{
    activity::Probe,
    calls::{
        ASK_TIMEOUT, Asker, CallResult, Response, answer, refuse_unrun, report_unknown_arguments,
        respond, result_from_wire, result_to_wire, take_call, take_external_result, take_response,
    },
    dispatch::{
        check_kind, dispatch, explain, queue, queue_call, queue_hook, run_handler, run_hook,
        run_queued, takes,
    },
    effects::Effect,
    job::panic_message,
    life::{
        Creation, Origin, create_as_ordered, create_base, create_permanent_entities, destroy,
        insert, queue_arrival_hooks, queue_installed_hooks, remove_leavers, take_creation,
        take_out,
    },
    limits::{RELATIONS_MAX, WAITING_BYTES_MAX},
    paths::{PathSearch, search_again, take_path},
    systems::{has_system_work, run_systems},
    timers::{
        Timer, TimerKind, Wait, cancel_timers, fire_timers, release_unhandled, restore_timers,
        save_timers,
    },
};
use crate::blueprint::Blueprint;

pub(crate) struct Execution {
    timers: timers::TimerQueue,
    /// Empty between steps, but for the hooks of a shard that was just opened.
    queue: Vec<dispatch::Queued>,
    probes: Arc<activity::Probes>,
    /// Whether to log the names in a client's call that the game lacks.
    reports_unknown_arguments: bool,
}

impl Execution {
    pub(crate) fn new(blueprint: &Arc<Blueprint>, reports_unknown_arguments: bool) -> Self {
        Self {
            timers: timers::TimerQueue::default(),
            queue: Vec::new(),
            probes: activity::Probes::new(blueprint),
            reports_unknown_arguments,
        }
    }

    /// Takes the timers of a shard whose entities this one has taken, and the hooks of those that it has kept.
    pub(crate) fn take_over(&mut self, copy: &mut Self, is_kept: impl Fn(Id) -> bool) {
        self.timers = std::mem::take(&mut copy.timers);
        self.queue
            .extend(copy.queue.drain(..).filter(|queued| is_kept(queued.id)));
    }

    pub(crate) fn has_queued_work(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(crate) fn next_timer_at(&self) -> Option<Micros> {
        self.timers.next_due()
    }

    pub(crate) fn activity(&self) -> Arc<dyn Activity> {
        Arc::clone(&self.probes) as _
    }

    pub(crate) fn visibility_probe(&self) -> &Probe {
        self.probes.of_visibility_rule()
    }
}
