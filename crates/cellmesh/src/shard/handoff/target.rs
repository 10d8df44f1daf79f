//! The target of a hand-off: taking an offer, claiming it, and running the part.

use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{self as wire, Claim, Id, Record, Residence, request},
};

use super::{Arrival, Deferred, HandoffFailure, Offer, Reason, SourceState, TargetState, source};
use crate::{
    Fault, SpaceId,
    ids::Side,
    shard::{
        Shard, base, cell,
        domain::{Address, Continuity, Hop, Malformed, NO_TRACE, Trace, Version},
        execution, mail,
        storage::{self, Decoded, SavedPart, Unreadable},
    },
};

/// An entity whose crossing was refused waits this long before it tries again.
const CROSSING_RETRY_DELAY: Micros = 10 * SECOND;

pub(crate) fn take_offer(
    shard: &mut Shard,
    sender: ShardId,
    transfer: wire::Transfer,
) -> Result<(), Malformed> {
    let is_passed_on = transfer.on_behalf_of.is_some();
    let offer = Offer::from_wire(transfer, sender)?;
    if shard.handoffs.arrivals.contains_key(&offer.entity) {
        return Ok(());
    }

    // Once claimed, a record that cannot be read would be lost. Unclaimed, it is safe with its source.
    let part = read(shard, &offer);
    let is_crossing = part
        .as_ref()
        .is_ok_and(|part| part.reason.crossing().is_some());
    let is_shut = !cell::takes_entities(shard, is_crossing);
    if is_passed_on && (is_shut || cell::is_retired(shard)) {
        // The source offers it to the first cell again, which by then knows better.
        return Ok(());
    }

    match part {
        _ if is_shut => refuse(shard, &offer, Fault::NoSuchSpace),
        Ok(part) => accept(shard, offer, part),
        Err(error) => {
            shard.out.log_error(
                Some(offer.entity),
                &offer.trace,
                format!("an entity cannot enter: {error}"),
            );
            refuse(shard, &offer, Fault::InternalError);
        }
    }
    Ok(())
}

fn read(shard: &Shard, offer: &Offer) -> Result<SavedPart, Unreadable> {
    let part = storage::decode_part(&offer.data)?;
    if shard.world.side() == Side::Cell {
        part.decode(&shard.world.blueprint, Side::Cell)?;
    }
    Ok(part)
}

fn refuse(shard: &mut Shard, offer: &Offer, fault: Fault) {
    shard
        .out
        .mail_for(offer.source)
        .handoff_acks
        .push(offer.ack(Some(fault.into())));
}

fn accept(shard: &mut Shard, offer: Offer, part: SavedPart) {
    let crossing = part.reason.crossing();
    // One who enters a split space starts in the right cell, so its first hooks find its surroundings.
    if crossing.is_none()
        && let Some(place) = part.place
        && let Some(other) = cell::cell_to_enter(shard, place)
    {
        let transfer = offer.into_wire(shard.world.shard);
        shard.out.mail_for(other).transfers.push(transfer);
        return;
    }

    let id = offer.entity;
    let hop = offer.hop;
    let token = shard.world.ids.id();
    if let Some(crossing) = crossing
        && cell::may_run_unclaimed(
            shard,
            id,
            hop,
            offer.source,
            offer.source_generation,
            crossing,
        )
    {
        let state = TargetState::RunningUnclaimed(Deferred::default());
        claim(
            shard,
            Arrival {
                offer,
                token,
                state,
            },
        );
        run_unclaimed(shard, id, hop, crossing.clone(), part);
        mail::deliver_local(shard);
    } else {
        let state = TargetState::Claiming;
        claim(
            shard,
            Arrival {
                offer,
                token,
                state,
            },
        );
    }
}

pub(super) fn claim(shard: &mut Shard, arrival: Arrival) {
    let Arrival { offer, token, .. } = &arrival;
    let record = Record {
        address: Some(Address::cell(offer.entity).into()),
        hop: offer.hop.0,
        residence: Residence::Live.into(),
        data: offer.data.clone(),
        ..Record::default()
    };
    let claim = Claim {
        record: Some(record),
        token: Some(*token),
        source: offer.source.0,
        source_generation: offer.source_generation.0,
        source_version: offer.source_version.0,
    };
    shard.out.request(
        offer.entity,
        Some(*token),
        &offer.trace,
        request::Body::Claim(claim),
    );

    let id = offer.entity;
    assert!(
        shard.handoffs.arrivals.insert(id, arrival).is_none(),
        "there are two claims for {id}"
    );
}

fn run_unclaimed(shard: &mut Shard, id: Id, hop: Hop, crossing: wire::Crossing, part: SavedPart) {
    // The part has been elsewhere since it left here, whether or not that acknowledgement has come.
    shard.handoffs.departures.remove(&id);

    let arrived = arrive(shard, id, hop, part, None, Continuity::Exact, &NO_TRACE);
    if let Err(error) = arrived.and_then(|()| Ok(cell::admit_crossing(shard, id, hop, crossing)?)) {
        shard.out.log_error(
            Some(id),
            &NO_TRACE,
            format!("an entity that has crossed cannot be run: {error}"),
        );
    }
}

pub(crate) fn take_claim_result(shard: &mut Shard, id: Id, token: Id, has_won: bool) {
    // An answer to a claim from before a move can come as well as that to its repeat.
    if shard
        .handoffs
        .arrivals
        .get(&id)
        .is_none_or(|arrival| arrival.token != token)
    {
        return;
    }
    let Some(Arrival { offer, state, .. }) = shard.handoffs.arrivals.remove(&id) else {
        return;
    };
    if offer.source == shard.world.shard {
        source::take_ack(shard, offer.ack(None)).expect("an offer names its entity");
    } else {
        shard
            .out
            .mail_for(offer.source)
            .handoff_acks
            .push(offer.ack(None));
    }

    match (state, has_won) {
        (TargetState::Claiming, true) => run_claimed(shard, offer),
        (TargetState::Claiming, false) => {}
        (TargetState::RunningUnclaimed(deferred), true) => confirm(shard, id, offer.hop, deferred),
        (TargetState::RunningUnclaimed(_), false) => drop_unclaimed(shard, &offer),
    }
}

fn run_claimed(
    shard: &mut Shard,
    Offer {
        entity: id,
        hop,
        data,
        trace,
        ..
    }: Offer,
) {
    // The part has been elsewhere since it left here, whether or not that acknowledgement has come.
    shard.handoffs.departures.remove(&id);

    let arrived = storage::decode_part(&data).and_then(|part| {
        // A crossing that has had to wait for its claim may have run elsewhere meanwhile.
        let continuity = if part.reason.crossing().is_some() {
            Continuity::RolledBack
        } else {
            Continuity::Exact
        };
        arrive(shard, id, hop, part, None, continuity, &trace)
    });
    match arrived {
        Err(error) => shard.out.log_error(
            Some(id),
            &trace,
            format!("an entity that has entered cannot be run: {error}"),
        ),
        Ok(()) if !shard.world.is_home_of(id) => mail::report_location(shard, id, &trace),
        Ok(()) => base::renew_offline_link(shard, id),
    }
}

/// The part is this shard's in SQL. It may have left again, or have been destroyed, meanwhile.
fn confirm(shard: &mut Shard, id: Id, hop: Hop, deferred: Deferred) {
    let version = shard.world.version();
    let commits =
        deferred.commits || !deferred.durable_calls.is_empty() || !deferred.held.is_empty();
    for message in deferred.held {
        shard.storage.hold(version, message);
    }
    for call in deferred.durable_calls {
        storage::file_at_home(shard, call);
    }
    if commits {
        storage::save_soon(shard);
    }

    shard.world.mark_changed();
    if shard.world.entities.contains(id) {
        shard.world.entities.change(id).runtime.committed_version =
            if commits { version } else { Version::default() };
        if !shard.world.is_home_of(id) {
            mail::report_location(shard, id, &NO_TRACE);
        }
    } else if let Some(departure) = shard.handoffs.departures.get_mut(&id) {
        // The part has left again while it was unclaimed. Its offer was held back, and must now
        // wait for the commits that the claim has released.
        debug_assert!(
            matches!(
                departure.state,
                SourceState::AwaitingCommit(_) | SourceState::Due
            ),
            "{id} was offered on before it was claimed"
        );
        departure.frozen_in = version;
        departure.state = SourceState::AwaitingCommit(shard.storage.last_commit());
    } else {
        storage::add_tombstone(shard, Address::cell(id), hop);
    }
    fetch_deferred_calls(shard);
}

/// The source has crashed, and has the part as it was a moment before it left.
fn drop_unclaimed(shard: &mut Shard, offer: &Offer) {
    let id = offer.entity;
    if shard.world.is_home_of(id) {
        // The part's arrival has taken it out of the directory.
        shard
            .mail
            .directory
            .insert(id, offer.source, offer.hop.previous());
        shard.world.mark_changed();
    }
    execution::take_out(shard, id);
    shard.mail.take_streams(Address::cell(id));
    shard.handoffs.departures.remove(&id);
    shard.storage.remove_tombstone(Address::cell(id));
}

pub(super) fn fetch_deferred_calls(shard: &mut Shard) {
    if std::mem::take(&mut shard.handoffs.has_deferred_durable_calls) {
        storage::fetch_calls(shard);
    }
}

/// Takes in a cell part: from a claim, from a snapshot or from storage. `decoded` has its
/// components, if those have been read already.
pub(crate) fn arrive(
    shard: &mut Shard,
    id: Id,
    hop: Hop,
    mut part: SavedPart,
    decoded: Option<Decoded>,
    continuity: Continuity,
    trace: &Trace,
) -> Result<(), Unreadable> {
    shard
        .mail
        .restore_streams(part.streams.take(), continuity, shard.world.now)?;
    shard.world.mark_changed();
    if shard
        .mail
        .directory
        .remove(id)
        .is_some_and(|entry| entry.is_base_destroyed)
    {
        storage::add_tombstone(shard, Address::cell(id), hop);
        return Ok(());
    }
    if shard.world.side() == Side::Base {
        base::take_in_cell_part(shard, id, hop, part, continuity, trace);
        return Ok(());
    }

    let reason = std::mem::take(&mut part.reason);
    let failure = part.failure.take();
    let stored_components = part.components.clone();
    let mut entity = part.into_entity(shard, decoded, continuity)?;
    entity.state.hop = hop;
    execution::insert(shard, id, entity);
    cell::replace_ghost(shard, id);

    match reason {
        Reason::Restored | Reason::Crossing(_) => {
            execution::queue_installed_hooks(shard, id, &stored_components);
        }
        Reason::Teleport => {
            execution::queue_installed_hooks(shard, id, &stored_components);
            execution::queue_arrival_hooks(shard, id, &reason, trace);
        }
        Reason::First | Reason::Return | Reason::Destroyed => {
            execution::queue_arrival_hooks(shard, id, &reason, trace);
        }
    }

    if let Some(HandoffFailure { space, refusal }) = failure.map(|failure| *failure) {
        if let Reason::Crossing(_) = reason {
            let retry_at = shard.world.now + CROSSING_RETRY_DELAY;
            shard.world.entities.visit(id).stays_until = Some(retry_at);
        } else if let Some(refusal) = refusal {
            source::fail_teleport(shard, id, SpaceId::of(space), refusal, trace);
        }
    }
    Ok(())
}
