//! Finding and running the handlers of a message, and the queue of hooks.

use std::sync::Arc;

use bytes::Bytes;
use cellmesh_proto::{client::Close, shard::Id};

use super::{
    calls::{self, Asker, CallResult},
    effects,
    job::Job,
    limits::Limits,
};
use crate::{
    Caller, Fault, Message, Refusal,
    blueprint::Binding,
    data::{self, Wire},
    function::{Failure, Incoming},
    hooks::{Destroyed, LeftSpace, Login, Reconnect},
    message::Topic,
    shard::{
        Shard, base,
        domain::{Call, Trace},
        observation::{self, Handling, Label},
        world::World,
    },
};

/// A hook that is more hooks than this away from its first cause counts as chained.
const FREE_DEPTH: usize = 8;
/// Hooks cannot wait for a later step, so an endless chain is cut after this many.
const CHAINED_HOOKS_MAX: usize = 1000;

/// Work that runs game code, or must follow some, and so cannot be done where it arises.
pub(super) struct Queued {
    pub(super) id: Id,
    pub(super) work: Work,
    pub(super) trace: Trace,
}

pub(super) enum Work {
    Hook(Topic, Call),
    /// Passes a result on, after the entity's own handlers have seen it.
    Respond(Asker, CallResult),
    Kick {
        reason: String,
    },
}

/// Whether an entity is here, and has a handler for a message.
pub(crate) fn takes(world: &World, id: Id, topic: Topic, name: &str) -> bool {
    world
        .entities
        .get(id)
        .is_some_and(|entity| entity.layout().handles(topic, name))
}

/// Refuses a call that only other kinds take. That is no error of the game's if the sender hears
/// it, since a player may have named the entity.
pub(crate) fn check_kind(world: &World, id: Id, name: &str) -> Result<(), Refusal> {
    let Some(entity) = world.entities.get(id) else {
        return Ok(());
    };
    let mut kinds = 0..world.blueprint.kinds.len();
    if !entity.layout().handles(Topic::Call, name)
        && kinds.any(|kind| world.layout(kind).handles(Topic::Call, name))
    {
        return Err(no_handler(entity.layout().kind_name, name));
    }
    Ok(())
}

/// Runs an entity's handlers for a message. The reply is `None` if the handler has taken a
/// responder, or if there is no handler for a message that needs none.
pub(crate) fn dispatch(
    shard: &mut Shard,
    id: Id,
    topic: Topic,
    name: &str,
    input: Incoming<'_>,
    trace: &Trace,
) -> Result<Option<Bytes>, Refusal> {
    run_handlers(shard, id, topic, name, input, trace)
        .map_err(|failure| explain(shard, id, name, input.caller, failure, trace))
}

/// As [`dispatch`], for a caller that must know whether a handler ran.
pub(super) fn run_handlers(
    shard: &mut Shard,
    id: Id,
    topic: Topic,
    name: &str,
    input: Incoming<'_>,
    trace: &Trace,
) -> Result<Option<Bytes>, Failure> {
    let layout = Arc::clone(
        shard
            .world
            .entities
            .get(id)
            .ok_or(Failure::Absent)?
            .layout(),
    );
    let is_last_hook = topic == Topic::Hook && [LeftSpace::NAME, Destroyed::NAME].contains(&name);
    let is_vote = topic == Topic::Hook && [Login::NAME, Reconnect::NAME].contains(&name);

    let mut result = if topic == Topic::Call {
        Err(Failure::Unknown)
    } else {
        Ok(None)
    };
    for handler in layout.handlers(topic, name) {
        if !handler.is_open_to(input.caller) {
            continue;
        }
        base::wake(shard, id, trace);
        if !is_last_hook && !shard.world.entities.of(id).is_present() {
            return Err(Failure::Absent);
        }
        match run_handler(
            shard,
            id,
            Label { topic, name },
            &handler.binding,
            input,
            trace,
        ) {
            // A hook or an event passes over a handler whose optional component is absent.
            Err(Failure::Missing(_)) if topic != Topic::Call => {}
            Err(failure) if is_vote => return Err(failure),
            ran => result = ran,
        }
    }
    result
}

/// Runs one handler, and carries out its effects.
pub(crate) fn run_handler(
    shard: &mut Shard,
    id: Id,
    label: Label<'_>,
    binding: &Binding,
    mut input: Incoming<'_>,
    cause: &Trace,
) -> Result<Option<Bytes>, Failure> {
    let blueprint = Arc::clone(&shard.world.blueprint);
    let function = &blueprint.functions[binding.function];
    let entity = shard.world.entities.of(id);
    for &slot in &binding.required_slots {
        if entity.components().get(slot).is_none() {
            return Err(Failure::Missing(entity.layout().components[slot].name));
        }
    }

    let kind = entity.kind();
    let key = entity.key();
    let handling = Handling::begin(shard, id, label, function.name, input, cause);
    let trace = &handling.trace;
    input.is_traced = !trace.is_empty();

    let mut job = Job::new(function);
    job.add(
        &mut shard.world,
        kind,
        binding,
        Vec::from_iter(Some(key.row()..key.row() + 1)),
    );
    let mut ids = shard.world.ids.clone();
    let notes = job.run(Limits::of(shard), &shard.execution.probes, &mut ids, input);
    shard.world.ids = ids;

    let mut outcome = None;
    job.finish(&mut shard.world, &mut shard.out, trace, |_, kept| {
        outcome = Some(kept)
    });
    let kept = outcome.expect("a handler stops at its one entity");
    if let Some(Asker::Client { part, call }) = input.asker
        && function.defers()
        && kept.reply.is_ok()
    {
        shard.observation.expect_reply(part, call, label.name);
    }
    effects::apply_all(shard, key, kept.effects, trace);
    handling.end(&mut shard.observation, &shard.world, notes, &kept.reply);
    kept.reply
        .map(|reply| (!function.defers()).then_some(reply))
}

/// The refusal for a message that has failed.
pub(crate) fn explain(
    shard: &mut Shard,
    id: Id,
    name: &str,
    caller: Caller,
    failure: Failure,
    trace: &Trace,
) -> Refusal {
    let kind = shard
        .world
        .entities
        .get(id)
        .map_or("", |entity| entity.layout().kind_name);
    let is_from_outside = matches!(caller, Caller::Client(_) | Caller::Operator);
    let is_mistake = matches!(failure, Failure::Unknown | Failure::BadArguments(_));
    let has_not_run = matches!(
        failure,
        Failure::Absent | Failure::Unknown | Failure::Missing(_)
    );
    let refusal = match failure {
        Failure::Refused(refusal) => refusal,
        Failure::Absent => Fault::NoSuchEntity.into(),
        Failure::Unknown if caller == Caller::Operator => {
            Fault::UnknownCall.because(format!("a {kind} takes no admin call `{name:.64}`"))
        }
        Failure::Unknown if is_from_outside => {
            Fault::UnknownCall.because(format!("there is no exposed call `{name:.64}` here"))
        }
        Failure::Unknown => no_handler(kind, name),
        Failure::BadArguments(error) => Fault::BadArguments.because(format!("{name}: {error}")),
        Failure::Missing(lacked) => {
            Fault::MissingComponent.because(format!("{name}: the entity has no {lacked}"))
        }
        Failure::Panicked => Fault::InternalError.because(format!("{name} failed on the server")),
        Failure::OverLimit(limit) => {
            Fault::Overloaded.because(format!("{name} was undone: {limit}"))
        }
        Failure::Backlogged => Fault::Overloaded.because("Too much waits to be saved.".to_owned()),
    };

    if has_not_run {
        observation::report_unhandled(&mut shard.observation, id, name, &refusal, trace);
    }
    // A client is told of its own mistakes, but those of the server's code could go unseen.
    if is_mistake && !is_from_outside {
        shard
            .out
            .log_error(Some(id), trace, refusal.reason().to_owned());
    }
    refusal
}

fn no_handler(kind: &str, call: &str) -> Refusal {
    Fault::UnknownCall.because(format!("{kind} has no handler for {call} in this part"))
}

/// Runs a hook now. Only a login's refusal means anything.
pub(crate) fn run_hook<M: Message + Wire>(
    shard: &mut Shard,
    id: Id,
    hook: &M,
    trace: &Trace,
) -> Result<(), Refusal> {
    if takes(&shard.world, id, M::TOPIC, M::NAME) {
        dispatch(
            shard,
            id,
            M::TOPIC,
            M::NAME,
            Incoming::from_engine(&data::encode(hook)),
            trace,
        )?;
    }
    Ok(())
}

/// Runs a hook before the next message, if the entity is still there then.
pub(crate) fn queue_hook<M: Message + Wire>(shard: &mut Shard, id: Id, hook: &M, trace: &Trace) {
    queue(shard, id, M::TOPIC, M::NAME, hook, trace);
}

/// As [`queue_hook`], for a hook whose name comes from the game, such as a reply.
pub(crate) fn queue(
    shard: &mut Shard,
    id: Id,
    topic: Topic,
    name: &str,
    message: &impl Wire,
    trace: &Trace,
) {
    if takes(&shard.world, id, topic, name) {
        queue_call(shard, id, topic, Call::new(name, message), trace);
    }
}

/// As [`queue`], for a hook that is encoded already.
pub(crate) fn queue_call(shard: &mut Shard, id: Id, topic: Topic, hook: Call, trace: &Trace) {
    queue_work(shard, id, Work::Hook(topic, hook), trace);
}

pub(super) fn queue_work(shard: &mut Shard, id: Id, work: Work, trace: &Trace) {
    shard.execution.queue.push(Queued {
        id,
        work,
        trace: trace.clone(),
    });
}

/// Runs what is queued, and what that queues.
pub(crate) fn run_queued(shard: &mut Shard) {
    let mut depth = 0;
    let mut chained = 0;
    while shard.execution.has_queued_work() {
        depth += 1;
        for Queued { id, work, trace } in std::mem::take(&mut shard.execution.queue) {
            chained += usize::from(depth > FREE_DEPTH);
            match work {
                Work::Hook(_, hook) if chained > CHAINED_HOOKS_MAX => {
                    let message = format!(
                        "a hook for {} was dropped: handlers cause each other without end",
                        hook.name
                    );
                    shard.out.log_error(Some(id), &trace, message);
                }
                Work::Hook(topic, hook) => {
                    // Nobody waits for a hook's refusal.
                    let _ = dispatch(
                        shard,
                        id,
                        topic,
                        &hook.name,
                        Incoming::from_engine(&hook.args),
                        &trace,
                    );
                }
                Work::Respond(asker, result) => {
                    calls::respond(shard, shard.world.address(id), asker, result, &trace)
                }
                Work::Kick { reason } => {
                    base::kick(shard, id, Close::new("kicked", reason), &trace)
                }
            }
        }
    }
}
