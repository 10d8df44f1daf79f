//! The way back of a [durable call](super::durable): its outcome, which may carry goods, goes to the part that handles it.
//!
//! It goes to the sender's base part first, which no logout puts out of reach. If the cell part is the one to handle it:
//!
//! | The cell part is | The outcome |
//! |---|---|
//! | In the world | Is passed on to its cell. If the part has left by then, it comes back to the base part |
//! | Out of the world | Is parked in the base part's record, and filed again when the cell part has returned |
//!
//! A row is deleted only in the save that has the work of all its handlers, or that has it parked.

use std::sync::Arc;

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    shard::{Call, DurableCall, EntityState, Id, Part},
};
use prost::Message;

use super::{Shard, calls::outcome_topic, durable::destination};
use crate::{
    AskId, Caller, Mailbox, Refusal, data,
    function::{Failure, Input},
    ids::Side,
    message::{Settled, Topic},
};

/// Outcomes in one base part's record, at most. Further ones stay in their rows, which are fetched again and again.
const PARKED_MAX: usize = 1024;

impl Shard {
    /// The part that has sent a call if that handles the outcome, or else the other part if that does.
    pub(super) fn handler_of_outcome(&self, kind: usize, durable: &DurableCall) -> Option<Side> {
        let from = durable.from?;
        let call = durable.call.as_ref()?;
        let sides: &[Side] = match from.part() {
            Part::Base => &[Side::Base, Side::Cell],
            _ if from.id().has_base() => &[Side::Cell, Side::Base],
            _ => &[Side::Cell],
        };
        let kind = &self.world.blueprint.kinds[kind];
        sides
            .iter()
            .copied()
            .find(|side| kind.layout(*side).handles(outcome_topic(call), &call.name))
    }

    /// Acts on an outcome whose destination is here, or does not exist.
    pub(super) fn take_outcome(&mut self, durable: DurableCall, result: Result<Bytes, Refusal>) {
        let part = destination(&durable);
        if self.residence.shelved.contains_key(&part) {
            return;
        }
        let entity = self
            .world
            .resident(part)
            .filter(|entity| entity.is_present());
        let is_present = entity.is_some();
        match entity.and_then(|entity| self.handler_of_outcome(entity.kind, &durable)) {
            Some(side) if side == self.world.side() => self.handle_outcome(durable, result),
            _ if durable.is_for_cell => self.file_at_home(DurableCall {
                is_for_cell: false,
                ..durable
            }),
            Some(_) => self.pass_to_cell(durable, result),
            None => {
                if !is_present {
                    self.report_unhandled(&durable, &result, "its sender is gone");
                } else if result.is_err() {
                    self.report_unhandled(&durable, &result, "no handler takes that");
                }
                self.finish_outcome(durable, result);
            }
        }
    }

    /// A handler that is undone gets the outcome again at the next fetch. Those that have taken it do not.
    fn handle_outcome(&mut self, mut durable: DurableCall, result: Result<Bytes, Refusal>) {
        let id = destination(&durable).id();
        let call = durable.call.clone().unwrap_or_default();
        let trace = durable.trace.clone();
        self.wake(id, &trace);
        let Some((index, _, entity)) = self.world.entities.get_full(&id) else {
            return;
        };
        let blueprint = Arc::clone(&self.world.blueprint);
        let handlers = blueprint.kinds[entity.kind]
            .layout(self.world.side())
            .handlers(outcome_topic(&call), &call.name);
        let message = outcome_message(&durable, &call, result.clone());

        let handled_before = durable.handled_by.len();
        let mut must_retry = false;
        for handler in handlers {
            let path = blueprint.functions[handler.binding.function].path;
            if durable.handled_by.iter().any(|done| done == path)
                || !self.world.entities[index].is_present()
            {
                continue;
            }
            match self.run_handler(
                &blueprint,
                index,
                &handler.binding,
                Input::from_engine(&message),
                &trace,
            ) {
                Ok(_) | Err(Failure::Refused(_)) => durable.handled_by.push(path.to_owned()),
                Err(Failure::Missing(_)) => {}
                Err(failure) => {
                    self.explain(id, &call.name, Caller::Engine, failure, &trace);
                    must_retry = true;
                }
            }
        }

        if !must_retry {
            if durable.handled_by.is_empty() {
                self.report_unhandled(&durable, &result, "the entity cannot run its handler");
            }
            self.finish_outcome(durable, result);
        } else if durable.handled_by.len() > handled_before {
            self.file(durable, Some(self.world.shard));
        }
    }

    fn pass_to_cell(&mut self, durable: DurableCall, result: Result<Bytes, Refusal>) {
        let base = destination(&durable);
        if let Some(away) = self.directory.get(&base.id()) {
            return self.file(
                DurableCall {
                    is_for_cell: true,
                    ..durable
                },
                Some(ShardId(away.shard)),
            );
        }
        let parked = &mut self.world.entities[&base.id()].base_mut().parked_outcomes;
        if parked.len() < PARKED_MAX {
            parked.push(DurableCall {
                relay: None,
                ..durable.clone()
            });
            self.touch(base);
            self.finish_outcome(durable, result);
        }
    }

    /// Files the parked outcomes of each cell part that is back in the world.
    pub(super) fn release_parked_outcomes(&mut self) {
        let has_parked = self.ids_where(|entity| !entity.base().parked_outcomes.is_empty());
        for id in has_parked {
            if self.directory.contains_key(&id) {
                self.touch(self.address(id));
                for durable in
                    std::mem::take(&mut self.world.entities[&id].base_mut().parked_outcomes)
                {
                    self.file_at_home(DurableCall {
                        is_for_cell: true,
                        ..durable
                    });
                }
            }
        }
    }

    /// Logs an outcome that no handler gets, with the call, so that an operator can hand over what either carried.
    fn report_unhandled(
        &mut self,
        durable: &DurableCall,
        result: &Result<Bytes, Refusal>,
        why: &str,
    ) {
        let Some(call) = &durable.call else { return };
        let outcome = match result {
            // The sender has paid nothing, and a caller hears of the refusal.
            Err(_) if !durable.is_paid && durable.relay.is_some() => return,
            Err(refusal) => refusal.to_string(),
            Ok(_) if outcome_topic(call) != Topic::Reply => return,
            Ok(reply) => match cellmesh_json::unpack(reply) {
                nothing if nothing.is_null() => return,
                reply => format!("the reply is {:.1000}", reply.to_string()),
            },
        };
        let args = cellmesh_json::unpack(&sent_arguments(call)).to_string();
        let message = format!(
            "{} {args:.1000} has come back, and {why}: {outcome}",
            call.name
        );
        self.out
            .log(Some(destination(durable).id()), &durable.trace, message);
    }

    /// Answers whoever else waits, and deletes the row.
    fn finish_outcome(&mut self, durable: DurableCall, result: Result<Bytes, Refusal>) {
        if let Some(asker) = durable.relay {
            let part = destination(&durable);
            let from = if self.world.is_present(part) {
                part
            } else {
                self.bouncer()
            };
            self.respond(from, asker, result, &durable.trace);
        }
        self.file(durable, None);
    }
}

/// What the game has said: a call's arguments, or the name of what it creates.
fn sent_arguments(call: &Call) -> Bytes {
    if outcome_topic(call) == Topic::Reply {
        return call.args.clone();
    }
    let base = EntityState::decode(call.args.clone())
        .ok()
        .and_then(|state| state.base);
    data::encode(&base.unwrap_or_default().name)
}

fn outcome_message(durable: &DurableCall, call: &Call, result: Result<Bytes, Refusal>) -> Bytes {
    let id: Id = durable.id.unwrap_or_default();
    let from = Mailbox::of(durable.to.unwrap_or_default());
    data::encode(&Settled::new(AskId(id), from, sent_arguments(call), result))
}
