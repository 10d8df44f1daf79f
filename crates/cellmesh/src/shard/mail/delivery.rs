//! Sending a payload, and handing one that has come to the folder that acts on it.

use cellmesh_proto::{
    Destination, ShardId,
    shard::{self as wire, Part, Progress, Receipt},
};

use super::{
    Envelope, Incoming, Message, Payload, directory, instances,
    relations::{self, Change},
    routing,
    streams::Pair,
};
use crate::{
    Caller, Fault, SpaceId,
    message::Topic,
    shard::{
        Shard,
        base::{self, Watch},
        cell,
        domain::{Address, Malformed, Trace, required},
        execution::{self, Asker},
        handoff,
        outgoing::{Outgoing, ReceiptKey},
        replication, storage,
    },
};

/// Why a part that is nowhere takes no call.
pub(crate) fn absence_of(part: Address) -> Fault {
    if part.part == Part::Cell && part.id.has_base() {
        Fault::NotInASpace
    } else {
        Fault::NoSuchEntity
    }
}

/// Within the shard, the message runs in this step, unless earlier ones to that part are in a stream.
pub(crate) fn send(shard: &mut Shard, from: Address, to: Address, payload: Payload, trace: &Trace) {
    let world = &mut shard.world;
    let mail = &mut shard.mail;
    if world.is_present(to) && mail.local_budget > 0 && mail.pending(from, to) == 0 {
        mail.local_budget -= 1;
        mail.local.push_back(Message {
            from,
            to,
            payload,
            trace: trace.clone(),
        });
    } else if routing::can_exist(world, to) {
        world.mark_streams_changed(from);
        mail.streams.send(
            Pair { from, to },
            payload.into_wire(trace),
            &mut world.ids,
            world.now,
        );
    } else {
        bounce(
            shard,
            Message {
                from,
                to,
                payload,
                trace: trace.clone(),
            },
        );
    }
}

/// Puts what is due in each stream into this step's mail.
pub(crate) fn send_envelopes(shard: &mut Shard) {
    let silent = shard.mail.streams.silent(shard.world.now);
    for home in Vec::from_iter(silent.map(|to| shard.world.home(to.id))) {
        instances::inquire(shard, home);
    }

    let Shard {
        world,
        role,
        mail,
        out,
        ..
    } = shard;
    let reply_to = Destination::Shard(world.shard).route();
    mail.streams.poll(world.now, |to, last_seen_in, envelope| {
        let listed = match to.part {
            Part::Cell => mail.directory.get(to.id),
            _ => None,
        };
        let target = (world.resident(to).map(|_| world.shard))
            .or_else(|| cell::ghost_owner(role, world, to))
            .or(listed.map(|entry| entry.shard))
            .or(last_seen_in)
            .unwrap_or_else(|| mail.instances.home_of(world, to.id));
        out.mail_for(target).envelopes.push(wire::Envelope {
            reply_to,
            ..envelope
        });
    });
}

pub(crate) fn take_receipt(
    shard: &mut Shard,
    sender: ShardId,
    receipt: Receipt,
) -> Result<(), Malformed> {
    let pair = Pair {
        from: required(receipt.from, "a receipt's sender")?,
        to: required(receipt.to, "a receipt's receiver")?,
    };
    let stream = required(receipt.stream, "a receipt's stream")?;
    let progress = required(receipt.progress, "a receipt's progress")?;
    if shard
        .mail
        .streams
        .acknowledge(pair, stream, progress, sender, shard.world.now)
    {
        shard.world.mark_streams_changed(pair.from);
    }
    Ok(())
}

/// Takes what has come for a part that is here, or that does not exist.
pub(crate) fn accept(shard: &mut Shard, incoming: Incoming) {
    let Some(payer) = shard.storage.payer_for(&incoming) else {
        // Left unacknowledged, it stays with its sender, who sends it again.
        return;
    };
    storage::on_account_of(shard, payer, |shard| {
        match incoming {
            Incoming::Durable(call) => storage::take_durable(shard, *call),
            Incoming::Envelope(envelope) if envelope.from.part == Part::Client => {
                base::take_from_client(shard, envelope)
            }
            Incoming::Envelope(envelope) => open_envelope(shard, envelope),
        }
        deliver_local(shard);
    });
}

fn open_envelope(shard: &mut Shard, envelope: Envelope) {
    let (is_next, progress) = shard.mail.streams.accept(&envelope, shard.world.now);
    acknowledge(&mut shard.out, &envelope, progress);
    if !is_next {
        return;
    }

    let Envelope {
        from,
        to,
        body,
        trace,
        ..
    } = envelope;
    shard.world.mark_streams_changed(to);
    match body.try_into() {
        Ok(payload) => deliver(
            shard,
            Message {
                from,
                to,
                payload,
                trace,
            },
        ),
        Err(error) => shard.out.log_error(
            Some(to.id),
            &trace,
            format!("a message is dropped: {error}"),
        ),
    }
}

pub(crate) fn acknowledge(out: &mut Outgoing, envelope: &Envelope, progress: Progress) {
    let Envelope {
        from,
        to,
        stream,
        turn,
        reply_to: Some(reply_to),
        ..
    } = *envelope
    else {
        return;
    };
    let receipt = Receipt {
        from: Some(from.into()),
        to: Some(to.into()),
        stream: Some(stream),
        turn,
        progress: Some(progress),
    };
    out.receipt(
        ReceiptKey {
            stream,
            turn,
            receiver: to,
        },
        reply_to,
        receipt,
    );
}

/// Runs the queued hooks and the messages within the shard, and all that they cause. Each message's
/// hooks run before the next message.
pub(crate) fn deliver_local(shard: &mut Shard) {
    execution::run_queued(shard);
    while let Some(message) = shard.mail.local.pop_front() {
        deliver(shard, message);
        execution::run_queued(shard);
    }
}

/// Acts on the payloads that need no receiving part, and passes on the rest.
fn deliver(shard: &mut Shard, message: Message) {
    let Message {
        from,
        to,
        payload,
        trace,
    } = message;
    match (to.part, payload) {
        (_, Payload::End) => {}
        (_, Payload::Response(response)) => execution::take_response(shard, *response, &trace),
        (Part::Base, Payload::Create { order, ticket }) => {
            execution::take_creation(shard, to.id, &order, Asker::of_ticket(from, ticket), &trace);
        }
        (Part::Client, Payload::Call { call, .. }) => {
            replication::tell_own_client(&mut shard.world, Address::base(to.id), call)
        }
        (Part::Home, Payload::Location(location)) => {
            directory::take_location(shard, to.id, *location, &trace)
        }
        (Part::Shard, Payload::DirectoryTransfer(id, location)) => {
            directory::take_location(shard, id, *location, &trace)
        }
        (Part::Shard, Payload::Border(border)) => {
            cell::take_border(shard, ShardId(from.id.high), *border)
        }
        (Part::Shard, Payload::BroadcastToAll(call)) => {
            replication::tell_base_shards(shard, &call, &trace)
        }
        (Part::Shard, Payload::Broadcast(call)) => {
            replication::tell_accounts(&mut shard.world, call)
        }
        (_, payload) if shard.world.is_present(to) => deliver_to_part(
            shard,
            Message {
                from,
                to,
                payload,
                trace,
            },
        ),
        (_, payload) => bounce(
            shard,
            Message {
                from,
                to,
                payload,
                trace,
            },
        ),
    }
}

fn deliver_to_part(shard: &mut Shard, message: Message) {
    let Message {
        from,
        to,
        payload,
        trace,
    } = message;
    let id = to.id;
    match payload {
        Payload::Call { call, ticket } => {
            if from.id != id {
                base::keep_awake(&mut shard.world, id);
            }
            execution::take_call(
                shard,
                id,
                call,
                Caller::Entity(from.mailbox()),
                Asker::of_ticket(from, ticket),
                &trace,
            );
        }
        Payload::AfterCommit(call) => {
            if from.id != id {
                base::keep_awake(&mut shard.world, id);
            }
            execution::take_call(shard, id, call, Caller::Engine, None, &trace);
        }
        Payload::Hook(hook) => execution::queue_call(shard, id, Topic::Hook, hook, &trace),
        Payload::Event(event) => relations::take_event(shard, from, id, &event, &trace),
        Payload::Relation(change) => relations::take_change(shard, id, change, &trace),
        Payload::Attach(attach) if to.part == Part::Base => {
            base::take_client(shard, from.id, id, attach.control, &trace)
        }
        Payload::Attach(attach) => base::take_attach(shard, id, *attach, &trace),
        Payload::HandBack { turn, refusal } => base::take_hand_back(
            shard,
            from.id,
            id,
            turn,
            refusal.map(|refusal| *refusal),
            &trace,
        ),
        Payload::Watch(watch) => base::take_watch(shard, from.id, id, watch, &trace),
        Payload::Broadcast(call) => replication::broadcast(&mut shard.world, id, call),
        Payload::Teleport(place) => handoff::request_teleport(&mut shard.world, id, place),
        Payload::CloseSpace if id == shard.world.space_id() => execution::destroy(shard, id),
        _ => {}
    }
}

/// Answers for a part that does not exist, so that nobody waits for it or stays related to it.
fn bounce(shard: &mut Shard, message: Message) {
    let Message {
        from,
        to,
        payload,
        trace,
    } = message;
    let fault = absence_of(to);
    match payload {
        Payload::Call {
            ticket: Some(ticket),
            ..
        }
        | Payload::Create {
            ticket: Some(ticket),
            ..
        } => {
            let asker = Asker::Entity { part: from, ticket };
            execution::respond(
                shard,
                shard.world.stand_in(),
                asker,
                Err(fault.into()),
                &trace,
            );
        }
        Payload::Event(event) if from.id != to.id => {
            relations::refuse_event(shard, from, to, &event, &trace)
        }
        Payload::Relation(news) if news.change == Change::Made => {
            relations::tell_other_end(shard, to, &news.relation, Change::Ended, &trace);
        }
        Payload::Attach(attach) if to.part == Part::Base => {
            if let Some(control) = &attach.control {
                base::hand_back(shard, to.id, control, Some(fault.into()), &trace);
            }
        }
        Payload::Teleport(place) => handoff::fail_teleport(
            shard,
            from.id,
            SpaceId::of(place.space),
            fault.into(),
            &trace,
        ),
        Payload::Watch(Watch::Show(_)) => {
            base::send_watch(shard, to.id, from.id, Watch::Ended, &trace)
        }
        _ => {}
    }
}
