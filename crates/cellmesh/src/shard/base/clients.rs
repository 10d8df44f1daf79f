//! What comes from a gate: logins, a client's calls to any of its parts, and disconnections.

use cellmesh_proto::{
    ECHO,
    client::Close,
    shard::{self as wire, Id, Part, VoidTokens, payload::Body},
};

use super::{cell_part, sessions};
use crate::{
    Caller, EntityId, Fault,
    blueprint::ACCOUNT,
    data,
    function::Incoming,
    ids::Side,
    shard::{
        Shard,
        domain::{Address, Trace},
        entities::NewEntity,
        execution::{self, Asker},
        mail::{self, Envelope},
        replication::{self, ClientCall, link_of},
        storage,
    },
};

/// Enough for a number.
const ECHO_BYTES_MAX: usize = 16;

pub(crate) fn take_from_client(shard: &mut Shard, envelope: Envelope) {
    let Envelope {
        to,
        stream: session,
        ref trace,
        ..
    } = envelope;
    let is_for_account = to.part == Part::Base && envelope.turn == 0;
    match &envelope.body {
        // It has no number: the gate repeats it until it hears that SQL has it.
        Body::VoidTokens(tokens) => {
            if sessions::void_tokens(shard, to.id, *tokens) {
                shard.out.mail_for_gate_of(session).voided.push(session.low);
            }
            return;
        }
        Body::Login(login) if is_for_account && !shard.storage.has_unknown_kind(to) => {
            let is_accepted = take_login(shard, to.id, session, login, trace);
            if !is_accepted {
                return;
            }
        }
        _ if to.part == Part::Cell && shard.world.side() == Side::Base => {
            cell_part::provide_offline_link(shard, to.id)
        }
        _ => {}
    }

    let now = shard.world.now;
    let is_in_space = shard.world.side() == Side::Cell;
    let link = link_of(&mut shard.world, to).filter(|link| {
        link.binding().session == Some(session) && link.binding().turn == envelope.turn
    });
    let Some(link) = link else {
        // Another part may not have heard of the session yet, but an account knows that it is over.
        if is_for_account {
            shard
                .out
                .kick(session, Close::new("unavailable", "the session has ended"));
        }
        return;
    };

    let (is_next, progress) = link.accept(envelope.number, envelope.floor);
    let is_acknowledged_by_frame = is_next && is_in_space && link.gets_frame(now);
    match &envelope.body {
        _ if !is_next => {}
        Body::Call(call) => {
            if let Some(numbered) = link.take_call(call.client_number, call.wants_reply) {
                run_call(shard, to, call, numbered, trace);
            }
        }
        Body::Disconnect(disconnect) if disconnect.logout => sessions::log_out(shard, to.id, trace),
        Body::Disconnect(_) => sessions::lose_client(shard, to.id, trace),
        _ => {}
    }
    if !is_acknowledged_by_frame {
        mail::acknowledge(&mut shard.out, &envelope, progress);
    }
}

/// Says whether the login has been dealt with. If not, it gets no receipt.
fn take_login(shard: &mut Shard, id: Id, session: Id, login: &wire::Login, trace: &Trace) -> bool {
    let is_new = !shard.world.entities.contains(id);
    if login.attempt > 0 {
        if is_new {
            shard.out.kick(session, sessions::expired());
            return false;
        }
        // Whoever has a token has had the Welcome that brought it, so the earlier ones are void.
        sessions::void_tokens(
            shard,
            id,
            VoidTokens {
                origin: login.origin,
                attempt: login.token_attempt,
            },
        );
        if shard.world.now < shard.world.entities.of(id).base().account.resumes_from {
            return false;
        }
    }

    if is_new {
        execution::create_base(
            shard,
            id,
            NewEntity::new(ACCOUNT, shard.world.layout(ACCOUNT)),
            trace,
        );
        mail::deliver_local(shard);
    }
    sessions::log_in(shard, id, session, login, trace);
    // The game has refused the very first login, so there is no player to keep an account for.
    if is_new && shard.world.entities.of(id).control.is_none() {
        execution::destroy(shard, id);
    }
    true
}

fn run_call(
    shard: &mut Shard,
    part: Address,
    call: &wire::Call,
    numbered: ClientCall,
    trace: &Trace,
) {
    let asker = Asker::Client {
        part,
        call: numbered,
    };
    if call.name == ECHO && call.args.len() <= ECHO_BYTES_MAX {
        execution::respond(shard, part, asker, Ok(call.args.clone()), trace);
        return;
    }
    if let Some(input) = replication::input_named(&shard.world, part, &call.name) {
        execution::report_unknown_arguments(shard, part.id, &call.name, &call.args, trace);
        match replication::buffer_input(&mut shard.world, part, input, call) {
            Ok(()) => execution::respond(shard, part, asker, Ok(data::encode(&())), trace),
            Err(refusal) => execution::refuse_unrun(shard, part, asker, refusal, trace),
        }
        return;
    }

    let Some(account) = shard
        .world
        .resident(part)
        .and_then(|entity| Some(entity.control.as_ref()?.account))
    else {
        let refusal =
            Fault::NotInASpace.because(format!("{:.64}: the entity is in no space", call.name));
        execution::refuse_unrun(shard, part, asker, refusal, trace);
        return;
    };

    let mut incoming = Incoming::new(&call.args, Caller::Client(EntityId(account)), Some(asker));
    incoming.is_over_budget = storage::is_over_budget(shard, part);
    let has_drawn_tick = call.drawn_tick > 0;
    if has_drawn_tick && let Some(link) = link_of(&mut shard.world, part) {
        link.history.set_drawn_tick(call.drawn_tick);
    }
    execution::answer(shard, part.id, &call.name, incoming, trace);
    if has_drawn_tick && let Some(link) = link_of(&mut shard.world, part) {
        link.history.clear_drawn_tick();
    }
}
