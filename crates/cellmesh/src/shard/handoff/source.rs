//! The source of a hand-off: freezing a part for each of the four reasons, and offering it.

use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{self as wire, Id},
};

use super::{
    Arrival, Course, Departure, HandoffFailure, Offer, Reason, SourceState, TargetState, target,
};
use crate::{
    Fault, Message, Pose, Refusal, SpaceId,
    hooks::TeleportFailed,
    shard::{
        Shard, base,
        domain::{Address, Generation, Hop, Malformed, NO_TRACE, Place, Trace, required},
        entities::{Entity, Exit, HooksRun, Presence},
        execution, mail,
        storage::{self, Detail, SavedPart},
        world::World,
    },
};

const OFFER_PERIOD: Micros = SECOND / 2;
/// How long an offer stands. A dead pod's cells are back sooner.
pub(super) const PATIENCE: Micros = 15 * SECOND;

/// Has a cell part teleport at the end of the tick. The last request holds, but a part that is
/// destroyed or called home goes nowhere.
pub(crate) fn request_teleport(world: &mut World, id: Id, place: Place) {
    let entity = world.entities.of(id);
    if matches!(entity.runtime.exit(), Some(Exit::Destroyed | Exit::Home(_))) {
        return;
    }
    let key = entity.key();
    let facing = entity.pose().facing;
    // Within its own space the part needs only a new pose, unless its leave hooks have already run.
    if place.space == world.first_cell && entity.runtime.hooks_run() == HooksRun::None {
        world.entities.visit(id).leaving = None;
        world.entities.set_pose(
            key,
            Pose {
                position: place.position,
                facing,
            },
        );
    } else {
        world
            .entities
            .change(id)
            .runtime
            .set_exit(Exit::Teleport(Box::new(Place { facing, ..place })));
    }
}

pub(crate) fn fail_teleport(
    shard: &mut Shard,
    id: Id,
    space: SpaceId,
    refusal: Refusal,
    trace: &Trace,
) {
    if !execution::takes(
        &shard.world,
        id,
        TeleportFailed::TOPIC,
        TeleportFailed::NAME,
    ) {
        shard
            .out
            .log_error(Some(id), trace, format!("a teleport has failed: {refusal}"));
    }
    execution::queue_hook(shard, id, &TeleportFailed { space, refusal }, trace);
}

/// Sends a part to another space, with all but its view and its path search.
pub(crate) fn teleport(shard: &mut Shard, id: Id, place: Place) {
    forget_view(&mut shard.world, id);
    let mut part = SavedPart::of(&shard.world, shard.world.entities.of(id), Detail::Exact);
    let origin = part.place.replace(place);
    part.reason = Reason::Teleport;
    part.timers.retain(|timer| !timer.is_path_search());
    part.replication.throttles.clear();
    if !shard.world.first_cell.is_instance() {
        part.presence.return_to = origin;
    }

    let hop = take_out(shard, id).hop;
    depart(shard, id, hop, place.space, part, origin, &NO_TRACE);
}

/// Sends a part out of the world, with its persisted fields and its link.
pub(crate) fn go_home(
    shard: &mut Shard,
    id: Id,
    reason: Reason,
    failure: Option<Box<HandoffFailure>>,
) {
    forget_view(&mut shard.world, id);
    let entity = shard.world.entities.of(id);
    let link = entity.runtime.links.own.as_ref();
    let mut part = SavedPart::of(&shard.world, entity, Detail::Persisted);
    part.replication.link = link.map(|link| Box::new(link.snapshot()));
    part.failure = failure;
    part.reason = reason;

    let hop = take_out(shard, id).hop;
    depart(shard, id, hop, shard.world.home(id), part, None, &NO_TRACE);
}

/// Sends a part to the next cell of its space, with all that it has. Returns what is left of it.
pub(crate) fn cross(
    shard: &mut Shard,
    id: Id,
    target: ShardId,
    mut crossing: wire::Crossing,
) -> Entity {
    let entity = shard.world.entities.of(id);
    entity.runtime.replicated.save_crossing(&mut crossing);
    let mut part = SavedPart::of(&shard.world, entity, Detail::Exact);
    part.reason = Reason::Crossing(Box::new(crossing));

    let origin = part.place;
    let entity = take_out(shard, id);
    depart(shard, id, entity.hop, target, part, origin, &NO_TRACE);
    entity
}

/// Sends out the cell parts that their base parts want in the world.
pub(crate) fn send_out_entering(shard: &mut Shard) {
    for (id, trace) in std::mem::take(&mut shard.handoffs.entering) {
        enter_world(shard, id, &trace);
    }
}

fn enter_world(shard: &mut Shard, id: Id, trace: &Trace) {
    let Some(entity) = shard.world.entities.get(id) else {
        return;
    };
    let Some(entry) = entity.base().entry else {
        return;
    };
    if shard.mail.directory.contains(id) {
        return;
    }
    let kind = entity.layout().kind_name;

    let (hop, mut part) = base::take_offline_part(shard, id);
    if part.is_blank() {
        part.kind = kind.to_owned();
        part.reason = Reason::First;
    }
    let link = base::take_offline_link(shard, id);
    part.replication.link = link.map(|link| Box::new(link.snapshot()));
    part.control = base::attachment(shard, id).control.map(Box::new);

    let origin = part.place;
    let mut place = entry.place;
    let mut return_to = None;
    if let Some(last_place) = origin
        && entry.resumes
        && shard.world.blueprint.may_have_cell(last_place.space)
    {
        place = last_place;
        return_to = part.presence.return_to;
    }
    part.place = Some(place);
    part.presence = Presence {
        entry: Some(entry.id),
        entered_hop: hop.next(),
        return_to,
        ..Presence::default()
    };
    depart(shard, id, hop, place.space, part, origin, trace);
}

fn forget_view(world: &mut World, id: Id) {
    if let Some(link) = &mut world.entities.visit(id).links.own {
        link.forget_view();
    }
}

fn take_out(shard: &mut Shard, id: Id) -> Entity {
    execution::take_out(shard, id).expect("a part that departs is here")
}

/// Freezes a part, with its streams.
fn depart(
    shard: &mut Shard,
    id: Id,
    hop: Hop,
    target: ShardId,
    mut part: SavedPart,
    origin: Option<Place>,
    trace: &Trace,
) {
    assert!(
        shard.world.resident(Address::cell(id)).is_none(),
        "the frozen part {id} still runs"
    );
    part.streams = Some(shard.mail.take_streams(Address::cell(id)));
    let course = if part.reason.crossing().is_some() {
        Course::Crossing
    } else if target.is_cell() {
        Course::ToSpace {
            give_up_at: shard.world.now + PATIENCE,
        }
    } else {
        Course::Home
    };
    // An entity crosses only once its own commits are stored, so it waits for no other's.
    let source_state = if course == Course::Crossing {
        SourceState::Due
    } else {
        SourceState::AwaitingCommit(shard.storage.last_commit())
    };

    let departure = Departure {
        target,
        course,
        hop,
        data: storage::encode_part(part),
        origin,
        frozen_in: shard.world.version(),
        trace: trace.clone(),
        state: source_state,
    };
    shard.handoffs.departures.insert(id, departure);
    if shard.world.is_home_of(id) {
        shard.mail.directory.insert(id, target, hop.next());
    }
    shard.world.mark_changed();
}

/// Makes or repeats each offer that is due, and takes back those that can have no answer.
pub(crate) fn send_offers(shard: &mut Shard) {
    let now = shard.world.now;
    let stored_version = shard.storage.stored_version();
    let mut due = Vec::new();
    for (&id, departure) in &shard.handoffs.departures {
        let is_due = departure
            .offer_at(stored_version, now)
            .is_some_and(|at| at <= now);
        if is_due && !shard.handoffs.is_unclaimed(id) {
            due.push(id);
        }
    }

    for id in due {
        let departure = shard
            .handoffs
            .departures
            .get_mut(&id)
            .expect("it was just listed");
        let Departure {
            target,
            course,
            state,
            ..
        } = *departure;
        departure.state = SourceState::Offered {
            again_at: now + OFFER_PERIOD,
        };

        if shard.mail.instances.is_closed(target) {
            reclaim(shard, id, Fault::NoSuchSpace.into());
        } else if matches!(course, Course::ToSpace { give_up_at } if give_up_at <= now) {
            reclaim(shard, id, Fault::Timeout.into());
        } else {
            let offer = offer_of(shard, id).into_wire(shard.world.shard);
            shard.out.mail_for(target).transfers.push(offer);
            if let SourceState::Offered { .. } = state {
                mail::inquire(shard, target);
            }
        }
    }
}

fn offer_of(shard: &Shard, id: Id) -> Offer {
    let departure = &shard.handoffs.departures[&id];
    Offer {
        entity: id,
        hop: departure.hop.next(),
        data: departure.data.clone(),
        source: shard.world.shard,
        source_generation: shard.world.ids.generation(),
        source_version: departure.frozen_in,
        trace: departure.trace.clone(),
    }
}

pub(crate) fn take_ack(shard: &mut Shard, ack: wire::HandoffAck) -> Result<(), Malformed> {
    let id = required(ack.entity, "an acknowledgement's entity")?;
    let Some(departure) = shard.handoffs.departures.get(&id) else {
        return Ok(());
    };
    // A claim for an earlier generation's offer loses just because of that, and the record stays here.
    if departure.hop.next() != Hop(ack.hop)
        || Generation(ack.source_generation) != shard.world.ids.generation()
    {
        return Ok(());
    }

    match ack.refusal {
        Some(_) if departure.course == Course::Home => {}
        Some(refusal) => reclaim(shard, id, Refusal::from_wire(refusal)),
        None => {
            shard.handoffs.departures.remove(&id);
            // The next save tells SQL so, which may then let go of the entity's tombstone.
            shard.world.mark_changed();
            target::fetch_deferred_calls(shard);
        }
    }
    Ok(())
}

/// Claims a frozen part for the source itself, to go on where it was.
fn reclaim(shard: &mut Shard, id: Id, refusal: Refusal) {
    // This is under way already, or the part has been elsewhere and is coming back.
    if shard.handoffs.arrivals.contains_key(&id) {
        return;
    }
    let mut offer = offer_of(shard, id);
    let mut part = storage::decode_part(&offer.data).expect("a shard can read what it has frozen");
    let departure = shard
        .handoffs
        .departures
        .get_mut(&id)
        .expect("it was just offered");
    departure.state = SourceState::Reclaiming;

    part.place = departure.origin;
    part.failure = Some(Box::new(HandoffFailure {
        space: departure.target,
        refusal: Some(refusal),
    }));
    offer.data = storage::encode_part(part);
    let token = shard.world.ids.id();
    target::claim(
        shard,
        Arrival {
            offer,
            token,
            state: TargetState::Claiming,
        },
    );
}
