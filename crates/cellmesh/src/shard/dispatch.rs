//! Finding and running the handlers of a message.

use std::sync::Arc;

use bytes::Bytes;
use cellmesh_proto::{client::Close, shard::Id};

use super::{Due, Shard, job::Job};
use crate::{
    Caller, Fault, Message, Refusal,
    blueprint::{Binding, Blueprint},
    data::{self, Wire},
    function::{Failure, Input},
    hooks::{Destroyed, LeftSpace, Login, Reconnect},
    message::Topic,
};

/// A hook that is so many hooks away from its first cause counts as chained, and so many of those run at most.
const FREE_DEPTH: usize = 8;
const CHAINED_HOOKS_MAX: usize = 1000;

/// The reply, unless the handler has taken a responder.
pub(super) type Handled = Result<Option<Bytes>, Refusal>;

fn no_handler(kind: &str, call: &str) -> Refusal {
    Fault::UnknownCall.because(format!("{kind} has no handler for {call} in this part"))
}

impl Shard {
    /// Refuses a call that only other kinds take. If its sender hears that, it is no error, for a player may have named the entity.
    pub(super) fn check_kind(&self, id: Id, name: &str) -> Result<(), Refusal> {
        let kinds = &self.world.blueprint.kinds;
        let takes = |kind: usize| self.world.layout(kind).handles(Topic::Call, name);
        match self.world.entities.get(&id) {
            Some(entity) if !takes(entity.kind) && (0..kinds.len()).any(takes) => {
                Err(no_handler(kinds[entity.kind].name, name))
            }
            _ => Ok(()),
        }
    }

    /// Runs the entity's handlers for a message, having woken it if it has any.
    pub(super) fn dispatch(
        &mut self,
        id: Id,
        topic: Topic,
        name: &str,
        input: Input<'_>,
        trace: &Bytes,
    ) -> Handled {
        self.run_handlers(id, topic, name, input, trace)
            .map_err(|it| self.explain(id, name, input.caller, it, trace))
    }

    /// As [`dispatch`](Self::dispatch), for a caller that must know whether a handler ran.
    pub(super) fn run_handlers(
        &mut self,
        id: Id,
        topic: Topic,
        name: &str,
        input: Input<'_>,
        trace: &Bytes,
    ) -> Result<Option<Bytes>, Failure> {
        let (index, _, entity) = self.world.entities.get_full(&id).ok_or(Failure::Absent)?;
        let blueprint = Arc::clone(&self.world.blueprint);
        let is_hook = |names: [&str; 2]| topic == Topic::Hook && names.contains(&name);
        let mut result = if topic == Topic::Call {
            Err(Failure::Unknown)
        } else {
            Ok(None)
        };

        let handlers = blueprint.kinds[entity.kind]
            .layout(self.world.side())
            .handlers(topic, name);
        for handler in handlers.filter(|handler| handler.is_open_to(input.caller)) {
            self.wake(id, trace);
            if !self.world.entities[index].is_present()
                && !is_hook([LeftSpace::NAME, Destroyed::NAME])
            {
                return Err(Failure::Absent);
            }
            match self.run_handler(&blueprint, index, &handler.binding, input, trace) {
                Err(Failure::Missing(_)) if topic != Topic::Call => {}
                Err(failure) if is_hook([Login::NAME, Reconnect::NAME]) => return Err(failure),
                ran => result = ran,
            }
        }
        result
    }

    /// Runs one handler for the entity at an index, and carries out its effects.
    pub(super) fn run_handler(
        &mut self,
        blueprint: &Blueprint,
        index: usize,
        binding: &Binding,
        input: Input<'_>,
        trace: &Bytes,
    ) -> Result<Option<Bytes>, Failure> {
        let mut job = Job::new(blueprint, binding.function);
        job.add(&mut self.world, index, binding)
            .map_err(Failure::Missing)?;
        job.run(&self.world, &self.post, &self.lanes, &mut self.mint, input);
        let mut done = None;
        self.keep(job, trace, |turn| done = Some(turn));
        let done = done.expect("the job has one turn");
        self.apply_all(index, done.effects, trace);
        done.result
            .map(|reply| (!blueprint.functions[binding.function].defers()).then_some(reply))
    }

    /// The refusal for a message that has failed.
    pub(super) fn explain(
        &mut self,
        id: Id,
        name: &str,
        caller: Caller,
        failure: Failure,
        trace: &Bytes,
    ) -> Refusal {
        let kind = self
            .world
            .entities
            .get(&id)
            .map_or("", |entity| self.world.blueprint.kinds[entity.kind].name);
        let is_from_outside = matches!(caller, Caller::Client(_) | Caller::Operator);
        let is_mistake = matches!(failure, Failure::Unknown | Failure::BadArguments(_));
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
            Failure::Panicked => {
                Fault::InternalError.because(format!("{name} failed on the server"))
            }
            Failure::OverLimit(limit) => {
                Fault::Overloaded.because(format!("{name} was undone: {limit}"))
            }
            Failure::Backlogged => {
                Fault::Overloaded.because("Too much waits to be saved.".to_owned())
            }
        };
        // A client is told of its own mistakes. Those of the server could go unseen.
        if is_mistake && !is_from_outside {
            self.out.log(Some(id), trace, refusal.reason().to_owned());
        }
        refusal
    }

    /// Runs a hook now.
    pub(super) fn hook<M: Message + Wire>(&mut self, id: Id, hook: &M, trace: &Bytes) -> Handled {
        if !self.takes(id, M::TOPIC, M::NAME) {
            return Ok(None);
        }
        self.dispatch(
            id,
            M::TOPIC,
            M::NAME,
            Input::from_engine(&data::encode(hook)),
            trace,
        )
    }

    /// Runs a hook before the next note, if the entity is still there then.
    pub(super) fn queue_hook<M: Message + Wire>(&mut self, id: Id, hook: &M, trace: &Bytes) {
        self.queue(id, M::TOPIC, M::NAME, hook, trace);
    }

    pub(super) fn queue(
        &mut self,
        id: Id,
        topic: Topic,
        name: &str,
        message: &impl Wire,
        trace: &Bytes,
    ) {
        if self.takes(id, topic, name) {
            let (name, args, trace) = (name.to_owned(), data::encode(message), trace.clone());
            self.due.push(Due::Hook {
                id,
                topic,
                name,
                args,
                trace,
            });
        }
    }

    /// Runs what is queued, and what that queues. Hooks cannot wait for a later step, so an endless chain is cut.
    pub(super) fn run_due(&mut self) {
        let (mut depth, mut chained) = (0, 0);
        while !self.due.is_empty() {
            depth += 1;
            for due in std::mem::take(&mut self.due) {
                chained += usize::from(depth > FREE_DEPTH);
                match due {
                    Due::Hook {
                        id, name, trace, ..
                    } if chained > CHAINED_HOOKS_MAX => {
                        let message = format!(
                            "a hook for {name} was dropped: handlers cause each other without end"
                        );
                        self.out.log(Some(id), &trace, message);
                    }
                    Due::Hook {
                        id,
                        topic,
                        name,
                        args,
                        trace,
                    } => {
                        let _ = self.dispatch(id, topic, &name, Input::from_engine(&args), &trace);
                    }
                    Due::Relay {
                        id,
                        asker,
                        result,
                        trace,
                    } => self.respond(self.address(id), asker, result, &trace),
                    Due::Kick { id, reason, trace } => {
                        self.kick(id, Close::new("kicked", reason), &trace)
                    }
                }
            }
        }
    }

    pub(super) fn takes(&self, id: Id, topic: Topic, name: &str) -> bool {
        self.world
            .entities
            .get(&id)
            .is_some_and(|entity| self.world.layout(entity.kind).handles(topic, name))
    }
}
