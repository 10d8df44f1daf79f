//! Who crosses a border, and whether an entity that has crossed may run before its claim.
//!
//! The [hand-off](crate::shard::handoff) itself is like any other. This file keeps the ghosts and
//! the viewers going across it.

use std::collections::BTreeMap;

use cellmesh_proto::{
    ShardId,
    shard::{Crossing, Id},
};

use super::{
    neighbours::{ADMISSION_MEMORY, Subscription},
    partition::{self, Bounds},
};
use crate::shard::{
    Shard,
    domain::{Generation, Hop, Malformed, Place, Version, all},
    entities::{Components, Entity, NewEntity},
    handoff, mail, replication,
};

/// Entities that leave one cell in a tick, at most. A split then costs no long tick.
const CROSSINGS_MAX: usize = 64;

/// The entities that cross in this tick, and where to.
pub(super) type Crossings = BTreeMap<Id, ShardId>;

/// An entity that cannot cross yet plays on here, however far it goes.
pub(super) fn choose(shard: &Shard) -> Crossings {
    let world = &shard.world;
    let mut crossings = Crossings::new();
    let (Some(cell), Some(space)) = (shard.role.as_cell(), world.space()) else {
        return crossings;
    };
    let Some(partition) = &cell.neighbours.plan.partition else {
        return crossings;
    };
    let own_part = cell
        .neighbours
        .parts
        .get(&world.shard)
        .map_or(Bounds::NONE, |part| part.grown(space.overhang()));

    for entity in world.mobile_entities() {
        let position = entity.pose().position;
        // A building is here only if its kind was none in the version that made it.
        let is_stray = entity.layout().is_building;
        let is_fixed = entity.id() == world.space_id() || !entity.footprint.is_empty();
        if own_part.contains(position) && !is_stray || is_fixed {
            continue;
        }
        // Its claim would otherwise save one half of a commit.
        let is_saved = entity.runtime.committed_version <= shard.storage.stored_version();
        let is_free = is_saved
            && entity
                .runtime
                .stays_until
                .is_none_or(|until| until <= world.now)
            && !shard.handoffs.involves(entity.id());
        let target = if is_stray {
            world.first_cell
        } else {
            partition::cell_at(partition, position)
        };
        if is_free && cell.neighbours.is_ready(target) {
            crossings.insert(entity.id(), target);
        }
        if crossings.len() == CROSSINGS_MAX {
            break;
        }
    }
    crossings
}

pub(super) fn cross(shard: &mut Shard, crossings: &Crossings) {
    if crossings.is_empty() {
        return;
    }
    // The frames and mail that they have made in this tick would otherwise wait for the next.
    replication::send_frames(shard);
    mail::send_envelopes(shard);

    for id in crossings.keys() {
        replication::remember_view(&mut shard.world, *id);
    }
    for (&id, &target) in crossings {
        cross_one(shard, id, target);
    }
}

fn cross_one(shard: &mut Shard, id: Id, target: ShardId) {
    let neighbours = &mut shard.role.cell_mut().neighbours;
    let mut subscribers = Vec::new();
    for (cell, neighbour) in &mut neighbours.by_cell {
        if neighbour.subscriptions.swap_remove(&id).is_some() && *cell != target {
            subscribers.push(cell.0);
        }
    }
    subscribers.push(shard.world.shard.0);
    let crossing = Crossing {
        target_generation: neighbours
            .status_of(target)
            .map_or(0, |status| status.generation),
        left_at: shard.world.now,
        subscribers,
        ..Crossing::default()
    };

    // The entity leaves a ghost behind, so that its viewers here miss nothing.
    let entity = shard.world.entities.of(id);
    let kind = entity.kind();
    let pose = entity.pose();
    let public_fields = entity
        .runtime
        .replicated
        .encode_public(entity.components(), None);
    let components = Components::decode(entity.layout(), &public_fields)
        .expect("a shard reads what it has written");
    let departed = handoff::cross(shard, id, target, crossing);

    let mut state = Entity {
        hop: departed.hop.next(),
        presence: departed.presence,
        ..Entity::default()
    };
    state.runtime.replicated = departed.runtime.replicated.into_ghost();
    shard.role.cell_mut().ghosts.insert(
        &mut shard.world,
        id,
        target,
        NewEntity {
            kind,
            pose,
            components,
            state,
        },
    );
}

/// In a space's first cell: another cell, if an entity that enters at a place belongs there.
pub(crate) fn cell_to_enter(shard: &Shard, place: Place) -> Option<ShardId> {
    if !shard.world.is_first_cell() {
        return None;
    }
    let neighbours = &shard.role.as_cell()?.neighbours;
    let cell = partition::cell_at(neighbours.plan.partition.as_ref()?, place.position);
    neighbours.is_ready(cell).then_some(cell)
}

/// Whether an entity that crosses can go on at once. It cannot if this copy of the offer may have
/// been taken before, or if its source has been recovered since.
pub(crate) fn may_run_unclaimed(
    shard: &Shard,
    id: Id,
    hop: Hop,
    source: ShardId,
    source_generation: Generation,
    crossing: &Crossing,
) -> bool {
    let Some(cell) = shard.role.as_cell() else {
        return false;
    };
    let world = &shard.world;
    // An admission is this cell's note that it has taken an offer. Its absence proves something only
    // if the cell has not been recovered since, and the offer is not so old that it was forgotten.
    let remembers = Generation(crossing.target_generation) == world.ids.generation()
        && world.now < crossing.left_at + ADMISSION_MEMORY / 2;
    let is_first_copy = cell
        .neighbours
        .admissions
        .get(&id)
        .is_none_or(|(admitted, _)| *admitted < hop);
    let is_current = cell
        .neighbours
        .status_of(source)
        .is_none_or(|status| Generation(status.generation) <= source_generation);
    remembers && is_first_copy && is_current && !world.entities.contains(id)
}

/// Takes over the ghosts and the revisions of an entity that has crossed into this cell, and runs.
pub(crate) fn admit_crossing(
    shard: &mut Shard,
    id: Id,
    hop: Hop,
    crossing: Crossing,
) -> Result<(), Malformed> {
    let neighbours = &mut shard.role.cell_mut().neighbours;
    neighbours.admissions.insert(id, (hop, shard.world.now));
    if !shard.world.entities.contains(id) {
        return Ok(());
    }

    let is_building = shard.world.entities.of(id).layout().is_building;
    for cell in crossing.subscribers.into_iter().filter(|_| !is_building) {
        if let Some(neighbour) = neighbours.by_cell.get_mut(&ShardId(cell)) {
            neighbour.subscriptions.insert(
                id,
                Subscription {
                    hop,
                    ..Subscription::default()
                },
            );
        }
    }
    let runtime = shard.world.entities.visit(id);
    runtime.committed_version = Version::default();
    runtime
        .replicated
        .restore_crossing(crossing.revisions, all(crossing.recent_broadcasts)?);
    shard.out.metrics.repartitioning.handoffs += 1;
    Ok(())
}
