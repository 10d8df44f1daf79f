//! Calls that are answered: running one for its asker, and waiting for another's reply.

use std::time::Duration;

use bytes::Bytes;
use cellmesh_proto::{
    client::{self, Outcome},
    shard::{self as wire, ExternalResult, Id, request, response},
};

use super::{
    dispatch::{self, Work},
    timers::{self, Timer, TimerKind, Wait},
};
use crate::{
    AskId, Caller, Fault, Refusal,
    function::{Failure, Incoming},
    message::{Settled, Topic},
    outside::{self, Denied},
    shard::{
        Shard,
        domain::{Address, Call, Malformed, Trace, required},
        mail::{self, Payload},
        observation,
        replication::{self, ClientCall},
        storage,
    },
};

pub(crate) const ASK_TIMEOUT: Duration = Duration::from_secs(10);

/// An encoded reply, or a refusal.
pub(crate) type CallResult = Result<Bytes, Refusal>;

/// Who waits for the outcome of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Asker {
    /// A part, whose [`Wait`] has the ticket as its id.
    Entity { part: Address, ticket: Id },
    /// The client of a part.
    Client { part: Address, call: ClientCall },
}

#[derive(Clone)]
pub(crate) struct Response {
    pub(crate) asker: Asker,
    pub(crate) result: CallResult,
}

impl Asker {
    pub(crate) fn of_ticket(part: Address, ticket: Option<Id>) -> Option<Self> {
        ticket.map(|ticket| Self::Entity { part, ticket })
    }

    fn part(self) -> Address {
        match self {
            Self::Entity { part, .. } | Self::Client { part, .. } => part,
        }
    }
}

/// Runs a call from another part.
pub(crate) fn take_call(
    shard: &mut Shard,
    id: Id,
    call: Call,
    caller: Caller,
    asker: Option<Asker>,
    trace: &Trace,
) {
    if let Some(asker) = asker
        && let Err(refusal) = dispatch::check_kind(&shard.world, id, &call.name)
    {
        respond(shard, shard.world.address(id), asker, Err(refusal), trace);
        return;
    }
    answer(
        shard,
        id,
        &call.name,
        Incoming::new(&call.args, caller, asker),
        trace,
    );
    if asker.is_none() {
        timers::keep_if_unhandled(
            shard,
            id,
            call,
            caller.mailbox().map(|sender| sender.address()),
        );
    }
}

/// Runs a call, and tells its asker what came of it. If the handler has committed, the reply waits for SQL.
pub(crate) fn answer(shard: &mut Shard, id: Id, name: &str, input: Incoming<'_>, trace: &Trace) {
    if matches!(input.caller, Caller::Client(_)) {
        report_unknown_arguments(shard, id, name, input.args, trace);
    }

    let own = shard.world.address(id);
    let commits_before = shard.storage.commit_count();
    let result = match dispatch::run_handlers(shard, id, Topic::Call, name, input, trace) {
        Ok(None) => return,
        Ok(Some(reply)) => Ok(reply),
        Err(Failure::Refused(refusal)) => Err(refusal),
        Err(failure) => {
            let refusal = dispatch::explain(shard, id, name, input.caller, failure, trace);
            if let Some(asker) = input.asker {
                refuse_unrun(shard, own, asker, refusal, trace);
            }
            return;
        }
    };

    let Some(asker) = input.asker else { return };
    let trace = &shard.observation.after_handler(trace);
    if shard.storage.commit_count() > commits_before {
        respond_after_commit(shard, id, asker, result, trace);
    } else {
        respond(shard, own, asker, result, trace);
    }
}

/// The call runs all the same, as it would for a client of another version.
pub(crate) fn report_unknown_arguments(
    shard: &mut Shard,
    id: Id,
    name: &str,
    args: &[u8],
    trace: &Trace,
) {
    if !shard.execution.reports_unknown_arguments {
        return;
    }
    let exposed = &shard.world.blueprint.schema.kinds[shard.world.entities.of(id).kind()].calls;
    let shape = exposed
        .iter()
        .find(|call| call.name == name)
        .and_then(|call| call.args.as_ref());
    if let Some(shape) = shape
        && let Ok(mut args) = cellmesh_replica::decode(args)
        && let Some(unknown) = cellmesh_replica::remove_unknown_names(shape, &mut args)
    {
        shard.out.log_error(
            Some(id),
            trace,
            format!("a client has called {name}, and {unknown}"),
        );
    }
}

/// Refuses a call that has had no effect. A client is told that, and so may send the call again.
pub(crate) fn refuse_unrun(
    shard: &mut Shard,
    from: Address,
    asker: Asker,
    refusal: Refusal,
    trace: &Trace,
) {
    match asker {
        Asker::Entity { .. } => respond(shard, from, asker, Err(refusal), trace),
        Asker::Client { part, call } => {
            observation::report_reply(shard, part, Some(refusal.code()), trace);
            replication::reply(
                &mut shard.world,
                part,
                call,
                Err(refusal.into_wire().with_outcome(Outcome::NotRun)),
            );
        }
    }
}

pub(crate) fn respond(
    shard: &mut Shard,
    from: Address,
    asker: Asker,
    result: CallResult,
    trace: &Trace,
) {
    let response = Response { asker, result };
    match asker {
        // At once, so that the reply keeps its place among the calls to that client.
        Asker::Client { part, .. } if part == from => take_response(shard, response, trace),
        _ => mail::send(
            shard,
            from,
            asker.part(),
            Payload::Response(Box::new(response)),
            trace,
        ),
    }
}

pub(super) fn respond_after_commit(
    shard: &mut Shard,
    id: Id,
    asker: Asker,
    result: CallResult,
    trace: &Trace,
) {
    let response = Payload::Response(Box::new(Response { asker, result }));
    storage::send_after_commit(
        shard,
        shard.world.address(id),
        asker.part(),
        response,
        trace,
    );
}

pub(crate) fn take_response(
    shard: &mut Shard,
    Response { asker, result }: Response,
    trace: &Trace,
) {
    match asker {
        Asker::Entity { part, ticket } if shard.world.is_present(part) => {
            end_wait(shard, part.id, ticket, result, trace)
        }
        Asker::Entity { .. } => {}
        Asker::Client { part, call } => {
            let refusal = result.as_ref().err().map(Refusal::code);
            shard.observation.count_reply(part, call, refusal.is_some());
            observation::report_reply(shard, part, refusal, trace);
            replication::reply(&mut shard.world, part, call, result.map_err(after_running))
        }
    }
}

/// The refusal of a client's call whose handler has run. If the handler passed the call on and
/// heard nothing, its effect is unknown.
fn after_running(refusal: Refusal) -> client::Refusal {
    let is_unknown =
        refusal.cause() == Some(Fault::Timeout) || refusal.cause() == Some(Denied::Unreachable);
    refusal.into_wire().with_outcome(if is_unknown {
        Outcome::Unknown
    } else {
        Outcome::Ran
    })
}

/// Starts a wait, and sends its call or its external request.
pub(super) fn ask(shard: &mut Shard, id: Id, timer: Timer, trace: &Trace) {
    let wait = timer.wait().expect("only a wait is asked");
    let ticket = Some(timer.id);
    if let Some(request) = &wait.request {
        shard.out.request(
            id,
            ticket,
            trace,
            request::Body::ExternalRequest(request.clone()),
        );
    } else {
        let payload = Payload::Call {
            call: wait.call.clone(),
            ticket,
        };
        mail::send(shard, shard.world.address(id), wait.asked, payload, trace);
    }
    let trace = trace.clone();
    timers::start(shard, id, Timer { trace, ..timer });
}

pub(crate) fn take_external_result(
    shard: &mut Shard,
    id: Id,
    ticket: Id,
    result: ExternalResult,
    trace: &Trace,
) {
    if shard.world.is_present(shard.world.address(id))
        && let Some(wait) = take_wait(shard, id, ticket)
    {
        let reply = outside::reply(wait.request.as_deref().unwrap_or_default(), result);
        settle(shard, id, ticket, wait, reply, trace);
    }
}

/// Ends a wait, unless it has ended.
pub(super) fn end_wait(shard: &mut Shard, id: Id, ticket: Id, result: CallResult, trace: &Trace) {
    if let Some(wait) = take_wait(shard, id, ticket) {
        settle(shard, id, ticket, wait, result, trace);
    }
}

/// The ticket may have come from a client, and be the id of another kind of timer.
fn take_wait(shard: &mut Shard, id: Id, ticket: Id) -> Option<Wait> {
    shard
        .world
        .entities
        .get(id)?
        .timers
        .iter()
        .find(|timer| timer.id == ticket)?
        .wait()?;
    match timers::take(shard, id, ticket)?.kind {
        TimerKind::Wait(wait) => Some(*wait),
        _ => None,
    }
}

/// Tells the part that has waited, and then whoever it was asking for.
pub(super) fn settle(
    shard: &mut Shard,
    id: Id,
    ticket: Id,
    wait: Wait,
    result: CallResult,
    trace: &Trace,
) {
    let Wait {
        topic,
        call,
        asked,
        relay,
        ..
    } = wait;
    if relay.is_none() && !dispatch::takes(&shard.world, id, topic, &call.name) {
        shard.out.log_error(
            Some(id),
            trace,
            format!(
                "{0} was asked, but no handler takes `Reply<{0}>`",
                call.name
            ),
        );
    }

    let settled = Settled::new(AskId(ticket), asked.mailbox(), call.args, result.clone());
    dispatch::queue(shard, id, topic, &call.name, &settled, trace);
    if let Some(asker) = relay {
        dispatch::queue_work(shard, id, Work::Respond(asker, result), trace);
    }
}

pub(crate) fn result_from_wire(
    outcome: Option<response::Outcome>,
) -> Result<CallResult, Malformed> {
    Ok(match outcome.ok_or(Malformed("a response's outcome"))? {
        response::Outcome::Value(value) => Ok(value),
        response::Outcome::Refusal(refusal) => Err(Refusal::from_wire(refusal)),
    })
}

pub(crate) fn result_to_wire(result: CallResult) -> Option<response::Outcome> {
    Some(match result {
        Ok(value) => response::Outcome::Value(value),
        Err(refusal) => response::Outcome::Refusal(refusal.into_wire()),
    })
}

impl TryFrom<wire::Asker> for Asker {
    type Error = Malformed;

    fn try_from(asker: wire::Asker) -> Result<Self, Malformed> {
        let part = required(asker.part, "an asker's part")?;
        if let Some(ticket) = asker.ticket {
            return Ok(Self::Entity { part, ticket });
        }
        let call = ClientCall {
            client: required(asker.session, "an asker's session")?,
            turn: asker.turn,
            number: asker.client_number,
            wants_reply: asker.wants_reply,
        };
        Ok(Self::Client { part, call })
    }
}

impl From<Asker> for wire::Asker {
    fn from(asker: Asker) -> Self {
        let part = Some(asker.part().into());
        match asker {
            Asker::Entity { ticket, .. } => Self {
                part,
                ticket: Some(ticket),
                ..Self::default()
            },
            Asker::Client { call, .. } => Self {
                part,
                ticket: None,
                session: Some(call.client),
                turn: call.turn,
                client_number: call.number,
                wants_reply: call.wants_reply,
            },
        }
    }
}
