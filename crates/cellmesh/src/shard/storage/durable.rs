//! A durable call's way to its receiver: sending it, and running it.

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND,
    client::Close,
    shard::{CallChange, Id},
};
use prost::Message;

use super::{DurableCall, DurableKind, commits, outbox, outcomes};
use crate::{
    Caller, Fault, Refusal, data,
    function::Incoming,
    message::Topic,
    shard::{
        Shard, base,
        domain::{Address, Call, Trace, Version},
        execution::{self, CallResult},
        mail,
    },
};

const TIMER_RETRY_DELAY: Micros = 60 * SECOND;

pub(crate) fn send_durably(shard: &mut Shard, mut call: DurableCall, trace: &Trace) {
    let sender = shard.world.entities.of(call.from.id);
    call.trace = trace.clone();
    call.wants_reply = outcomes::handling_side(&shard.world, sender.kind(), &call).is_some();
    if !mail::can_exist(&shard.world, call.to) {
        call = call.with_result(Err(Fault::NoSuchEntity.into()));
    }

    if let Some(deferred) = shard.handoffs.deferred_for(call.from.id) {
        shard
            .storage
            .budget
            .charge_row(call.size(), call.is_for_outside());
        deferred.durable_calls.push(call);
    } else {
        outbox::file_at_home(shard, call);
    }
    commits::commit(shard);
}

/// Acts on a row whose destination is here, or does not exist.
pub(crate) fn take_durable(shard: &mut Shard, mut call: DurableCall) {
    // While its entity was loading, a second fetch may have brought the row again.
    if shard.storage.outbox.get(call.id).is_some() {
        return;
    }
    let destination = call.destination();
    if shard.world.resident(destination).is_some() {
        shard.world.entities.visit(destination.id).committed_version = shard.world.version();
    }
    call.trace = shard
        .observation
        .report_delivery(&call.trace, destination.id);
    if call.outcome.is_some() {
        outcomes::take(shard, call);
        return;
    }

    let result = run(shard, &call);
    call.trace = shard.observation.after_handler(&call.trace);
    shard.observation.awaits_commit(&call.trace);
    if call.kind == DurableKind::Timer {
        end_timer(shard, call, result.err());
    } else if result.is_err() || call.wants_reply || call.relay.is_some() {
        outbox::file_at_home(shard, call.with_result(result));
    } else {
        outbox::delete(shard, &call);
    }
}

fn run(shard: &mut Shard, durable: &DurableCall) -> CallResult {
    let DurableCall {
        to, call, trace, ..
    } = durable;
    if durable.kind != DurableKind::Creation && !shard.world.is_present(*to) {
        return Err(mail::absence_of(*to).into());
    }

    match durable.kind {
        DurableKind::Creation => {
            execution::create_as_ordered(shard, to.id, call.args.clone(), trace)
        }
        DurableKind::Kick => {
            let entity = shard.world.entities.of(to.id);
            let was_logged_in = entity.is_account() && entity.control.is_some();
            if was_logged_in {
                base::kick(
                    shard,
                    to.id,
                    Close::decode(call.args.clone()).unwrap_or_default(),
                    trace,
                );
            }
            Ok(data::encode(&was_logged_in))
        }
        DurableKind::Erasure => {
            execution::destroy(shard, to.id);
            Ok(data::encode(&()))
        }
        DurableKind::Timer => run_handler(shard, durable, Caller::Engine),
        DurableKind::Call if durable.from == Address::outside() => {
            run_handler(shard, durable, Caller::Operator)
        }
        DurableKind::Call => run_handler(shard, durable, Caller::Entity(durable.from.mailbox())),
        DurableKind::External(_) => unreachable!("an external request is for no part"),
    }
}

fn run_handler(shard: &mut Shard, durable: &DurableCall, caller: Caller) -> CallResult {
    let DurableCall {
        to, call, trace, ..
    } = durable;
    let layout = shard.world.entities.of(to.id).layout();
    let functions = &shard.world.blueprint.functions;
    if layout
        .handlers(Topic::Call, &call.name)
        .any(|handler| functions[handler.binding.function].defers())
    {
        let reason = format!(
            "{} was sent durably, but its handler takes a Responder",
            call.name
        );
        shard.out.log_error(Some(to.id), trace, reason.clone());
        return Err(Fault::InternalError.because(reason));
    }

    base::keep_awake(&mut shard.world, to.id);
    if let Caller::Entity(_) = caller {
        execution::check_kind(&shard.world, to.id, &call.name)?;
    }
    let reply = execution::dispatch(
        shard,
        to.id,
        Topic::Call,
        &call.name,
        Incoming::new(&call.args, caller, None),
        trace,
    )?;
    Ok(reply.expect("only a handler that takes a Responder gives no reply"))
}

pub(crate) fn start_durable_timer(
    shard: &mut Shard,
    id: Id,
    timer: Id,
    due: Micros,
    call: Call,
    trace: &Trace,
) {
    let own = shard.world.address(id);
    let mut row = DurableCall::new(timer, own, own, DurableKind::Timer, call);
    row.trace = trace.clone();
    set_timer(shard, row, due);
    commits::commit(shard);
}

fn set_timer(shard: &mut Shard, row: DurableCall, due: Micros) {
    let owner = row.to.id;
    let holder = shard.world.shard;
    let change = outbox::put(shard, row, holder);
    // SQL's integers are signed.
    change.due = due.min(i64::MAX.cast_unsigned());
    change.timer_of = Some(owner);
}

/// The timer's id may have come from a client, and be that of another entity's row. The deletion
/// names the owner, so SQL leaves such a row alone.
pub(crate) fn cancel_durable_timer(shard: &mut Shard, id: Id, timer: Id) {
    let stored_version = shard.storage.stored_version();
    let may_replace = |change: &CallChange| {
        let is_stored_cancellation = change.holder.is_none()
            && change.timer_of.is_some()
            && Version(change.version) <= stored_version;
        change.timer_of == Some(id) || is_stored_cancellation
    };
    if shard.storage.outbox.get(timer).is_none_or(may_replace) {
        shard.storage.budget.charge_row(0, false);
        outbox::change(shard, timer, None, Bytes::new()).timer_of = Some(id);
    }
    commits::commit(shard);
}

/// Tries a timer again if its handler has not run, since a later version of the game may mend that.
fn end_timer(shard: &mut Shard, mut row: DurableCall, refusal: Option<Refusal>) {
    use Fault::{BadArguments, InternalError, Overloaded, UnknownCall};

    let fault = refusal.and_then(|refusal| refusal.cause());
    if matches!(
        fault,
        Some(InternalError | Overloaded | UnknownCall | BadArguments)
    ) || shard.storage.has_unknown_kind(row.to)
    {
        row.trace.clear();
        set_timer(shard, row, shard.world.utc() + TIMER_RETRY_DELAY);
        commits::save_soon(shard);
    } else {
        outbox::delete(shard, &row);
    }
}
