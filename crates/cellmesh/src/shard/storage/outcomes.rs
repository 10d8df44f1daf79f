//! A durable call's way back. Its outcome may carry goods, so it must reach the part that handles it.
//!
//! It goes to the sender's base part first, which no logout puts out of reach. If the cell part is
//! the one to handle it:
//!
//! | The cell part is | The outcome |
//! |---|---|
//! | In the world | Is passed on to its cell. If the part has left by then, it comes back to the base part |
//! | Out of the world | Is parked in the base part's record, and filed again when the cell part has returned |
//!
//! Invariant: a row is deleted only in the save that has the work of all its handlers, or that has
//! it parked.

use std::sync::Arc;

use bytes::Bytes;
use cellmesh_proto::shard::{EntityState, ExternalResult, Id, Part};
use prost::Message;

use super::{DurableCall, DurableKind, durable_call::Outcome, outbox};
use crate::{
    AskId, Caller, data,
    function::{Failure, Incoming},
    ids::Side,
    message::Settled,
    outside,
    shard::{
        Shard, base,
        execution::{self, CallResult},
        observation::Label,
        world::World,
    },
};

/// Outcomes in one base part's record, at most. Further ones stay in their rows, which are fetched
/// again and again.
const PARKED_MAX: usize = 1024;

/// The part that has sent a call if that handles the outcome, or else the other part if that does.
pub(super) fn handling_side(world: &World, kind: usize, durable: &DurableCall) -> Option<Side> {
    let sides: &[Side] = match durable.from.part {
        Part::Base => &[Side::Base, Side::Cell],
        _ if durable.from.id.has_base() => &[Side::Cell, Side::Base],
        _ => &[Side::Cell],
    };
    let kind = &world.blueprint.kinds[kind];
    sides.iter().copied().find(|side| {
        kind.layout(*side)
            .handles(durable.outcome_topic(), &durable.call.name)
    })
}

/// Acts on an outcome whose destination is here, or does not exist.
pub(super) fn take(shard: &mut Shard, durable: DurableCall) {
    let part = durable.destination();
    if shard.storage.has_unknown_kind(part) {
        return;
    }
    let result = result_of(&durable);
    let sender = shard
        .world
        .resident(part)
        .filter(|entity| entity.is_present());
    let is_present = sender.is_some();

    match sender.and_then(|sender| handling_side(&shard.world, sender.kind(), &durable)) {
        Some(side) if side == shard.world.side() => handle(shard, durable, result),
        _ if outcome_of(&durable).is_for_cell => {
            outbox::file_at_home(shard, durable.for_cell(false))
        }
        Some(_) => pass_to_cell(shard, durable, result),
        None => {
            if !is_present {
                report_unhandled(shard, &durable, &result, "its sender is gone");
            } else if result.is_err() {
                report_unhandled(shard, &durable, &result, "no handler takes that");
            }
            finish(shard, &durable, result);
        }
    }
}

fn outcome_of(durable: &DurableCall) -> &Outcome {
    durable
        .outcome
        .as_ref()
        .expect("the call is on its way back")
}

/// The result as the game's handler takes it.
fn result_of(durable: &DurableCall) -> CallResult {
    let reply = outcome_of(durable).result.clone()?;
    match &durable.kind {
        DurableKind::External(request) => {
            outside::reply(request, ExternalResult::decode(reply).unwrap_or_default())
        }
        _ => Ok(reply),
    }
}

/// A handler that is undone gets the outcome again at the next fetch. Those that have taken it do not.
fn handle(shard: &mut Shard, mut durable: DurableCall, result: CallResult) {
    let id = durable.from.id;
    let trace = &durable.trace;
    base::wake(shard, id, trace);
    let layout = Arc::clone(shard.world.entities.of(id).layout());
    let settled = Settled::new(
        AskId(durable.id),
        durable.to.mailbox(),
        sent_arguments(&durable),
        result.clone(),
    );
    let message = data::encode(&settled);

    let mut handled_by = outcome_of(&durable).handled_by.clone();
    let label = Label {
        topic: durable.outcome_topic(),
        name: &durable.call.name,
    };
    let mut must_retry = false;
    for handler in layout.handlers(durable.outcome_topic(), &durable.call.name) {
        let path = shard.world.blueprint.functions[handler.binding.function].path;
        if handled_by.iter().any(|done| done == path) || !shard.world.entities.of(id).is_present() {
            continue;
        }
        match execution::run_handler(
            shard,
            id,
            label,
            &handler.binding,
            Incoming::from_engine(&message),
            trace,
        ) {
            Ok(_) | Err(Failure::Refused(_)) => handled_by.push(path.to_owned()),
            Err(Failure::Missing(_)) => {}
            Err(failure) => {
                execution::explain(
                    shard,
                    id,
                    &durable.call.name,
                    Caller::Engine,
                    failure,
                    trace,
                );
                must_retry = true;
            }
        }
    }

    if !must_retry {
        if handled_by.is_empty() {
            report_unhandled(
                shard,
                &durable,
                &result,
                "the entity cannot run its handler",
            );
        }
        finish(shard, &durable, result);
    } else if let Some(outcome) = &mut durable.outcome
        && outcome.handled_by != handled_by
    {
        outcome.handled_by = handled_by;
        outbox::pass_on(shard, durable, shard.world.shard);
    }
}

fn pass_to_cell(shard: &mut Shard, durable: DurableCall, result: CallResult) {
    let id = durable.from.id;
    if let Some(entry) = shard.mail.directory.get(id) {
        outbox::pass_on(shard, durable.for_cell(true), entry.shard);
    } else if shard.world.entities.of(id).base().parked_outcomes.len() < PARKED_MAX {
        let parked = DurableCall {
            relay: None,
            ..durable.clone()
        };
        shard
            .world
            .entities
            .change(id)
            .base_mut()
            .parked_outcomes
            .push(parked);
        finish(shard, &durable, result);
    }
}

/// Files the parked outcomes of each of these entities whose cell part is back in the world.
pub(crate) fn release_parked_outcomes(shard: &mut Shard, ids: &[Id]) {
    for &id in ids {
        if !shard
            .world
            .entities
            .of(id)
            .base()
            .parked_outcomes
            .is_empty()
            && shard.mail.directory.contains(id)
        {
            for durable in
                std::mem::take(&mut shard.world.entities.change(id).base_mut().parked_outcomes)
            {
                outbox::file_at_home(shard, durable.for_cell(true));
            }
        }
    }
}

/// Logs an outcome that no handler gets, with its call, so that an operator can hand over what
/// either carried.
fn report_unhandled(shard: &mut Shard, durable: &DurableCall, result: &CallResult, why: &str) {
    let outcome = match result {
        // The sender has paid nothing, and a caller hears of the refusal.
        Err(_) if !durable.is_paid && durable.relay.is_some() => return,
        Err(refusal) => refusal.to_string(),
        Ok(_) if durable.kind == DurableKind::Creation => return,
        Ok(reply) => match cellmesh_json::unpack(reply) {
            nothing if nothing.is_null() => return,
            reply => format!("the reply is {:.1000}", reply.to_string()),
        },
    };
    let args = cellmesh_json::unpack(&sent_arguments(durable)).to_string();
    let message = format!(
        "{} {args:.1000} has come back, and {why}: {outcome}",
        durable.call.name
    );
    shard
        .out
        .log_error(Some(durable.from.id), &durable.trace, message);
}

/// Answers whoever else waits, and deletes the row.
fn finish(shard: &mut Shard, durable: &DurableCall, result: CallResult) {
    if let Some(asker) = durable.relay {
        let part = durable.destination();
        let from = if shard.world.is_present(part) {
            part
        } else {
            shard.world.stand_in()
        };
        let trace = shard.observation.after_handler(&durable.trace);
        execution::respond(shard, from, asker, result, &trace);
    }
    outbox::delete(shard, durable);
}

/// What the game has said: a call's arguments, or the name of what it creates.
fn sent_arguments(durable: &DurableCall) -> Bytes {
    if durable.kind != DurableKind::Creation {
        return durable.call.args.clone();
    }
    let base = EntityState::decode(durable.call.args.clone())
        .ok()
        .and_then(|state| state.base);
    data::encode(&base.map(|base| base.name).unwrap_or_default())
}
