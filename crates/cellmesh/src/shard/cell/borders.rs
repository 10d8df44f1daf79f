//! What a cell tells its neighbours after each tick.

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{Border, CellStatus, GhostRemoval, Id},
};

use super::{
    buildings,
    crossing::Crossings,
    ghosts::{self, RENEWAL_PERIOD},
    neighbours::{self, Neighbour, Neighbours, Subscription},
    partition::Bounds,
    tiles,
};
use crate::{
    Space,
    shard::{
        Shard,
        domain::{Address, Hop, NO_TRACE},
        mail::{self, Payload},
        world::World,
    },
};

const REPORT_PERIOD: Micros = SECOND;
/// A neighbour with this many unacknowledged messages gets no more. Afterwards it gets whole news.
const BACKLOG_MAX: usize = 64;

pub(super) fn send(shard: &mut Shard, crossings: &Crossings) {
    let Some(space) = shard.world.space() else {
        return;
    };
    let neighbours = &shard.role.cell_mut().neighbours;
    let own_status = CellStatus {
        generation: shard.world.ids.generation().0,
        plan_version: neighbours.plan.version,
        reach: Some(own_reach(neighbours, &shard.world, space, crossings).rect()),
        is_ready: neighbours.has_all_news(shard.world.shard),
        is_offering: false,
        awaits_whole: false,
    };

    let from = Address::shard(shard.world.shard);
    let mut load = None;
    for other in Vec::from_iter(neighbours.by_cell.keys().copied()) {
        let to = Address::shard(other);
        let is_offering = crossings.values().any(|target| *target == other)
            || shard.handoffs.is_offering_to(other);
        let is_congested = shard.mail.pending(from, to) >= BACKLOG_MAX;

        let cell = shard.role.cell_mut();
        let neighbour = cell
            .neighbours
            .by_cell
            .get_mut(&other)
            .expect("it was just listed");
        if is_congested {
            neighbour.report_at = None;
            continue;
        }
        let status = CellStatus {
            is_offering,
            awaits_whole: neighbour.owes_whole_news(),
            ..own_status
        };
        let status_is_new = neighbour.told.replace(status) != Some(status);
        let may_know_nothing = neighbour.report_at.is_none();
        let report_is_due = neighbour.report_at.is_none_or(|at| at <= shard.world.now);
        if report_is_due {
            neighbour.report_at = Some(shard.world.now + REPORT_PERIOD);
        }
        let has_older_plan = neighbour
            .status
            .is_none_or(|theirs| theirs.plan_version < status.plan_version);

        let mut border = ghost_news(
            &mut cell.neighbours,
            other,
            &shard.world,
            crossings,
            may_know_nothing,
        );
        if has_older_plan && (status_is_new || report_is_due) {
            border.plan = Some(cell.neighbours.plan.clone());
        }
        if report_is_due {
            border.load = Some(
                load.get_or_insert_with(|| neighbours::load(cell, &shard.world))
                    .clone(),
            );
        }
        tiles::add_news(shard, other, report_is_due, may_know_nothing, &mut border);

        if status_is_new || border != Border::default() {
            let by_cell = &mut shard.role.cell_mut().neighbours.by_cell;
            let neighbour = by_cell.get_mut(&other).expect("it was just listed");
            border.builds_on = (!may_know_nothing).then_some(neighbour.told_version.0);
            neighbour.told_version = shard.world.version();
            border.version = neighbour.told_version.0;
            border.cell_status = Some(status);
            mail::send(
                shard,
                from,
                to,
                Payload::Border(Box::new(border)),
                &NO_TRACE,
            );
        }
    }
}

/// How far beyond a cell's part its ghosts must reach: as far as an entity that hangs over the
/// border sees, and a few ticks' walk more.
fn margin(space: &Space, view_radius: f32) -> f32 {
    view_radius * (1.0 + space.hysteresis) + 2.0 * space.overhang()
}

/// Where this cell needs ghosts: around its part and its buildings, and around the entities that see
/// further than others or wait to cross.
fn own_reach(
    neighbours: &Neighbours,
    world: &World,
    space: &Space,
    crossings: &Crossings,
) -> Bounds {
    let own_part = neighbours
        .parts
        .get(&world.shard)
        .copied()
        .unwrap_or(Bounds::NONE);
    let usual_places = own_part.grown(space.overhang());
    let mut parts = own_part.joined(neighbours.former_part.unwrap_or(Bounds::NONE));
    for corner in world.ground.built_extent().into_iter().flatten() {
        parts = parts.with(corner);
    }

    let mut reach = parts.grown(margin(space, space.view_radius));
    for entity in world.mobile_entities() {
        let position = entity.pose().position;
        let is_unusual = entity.presence.view_radius.is_some() || !usual_places.contains(position);
        if is_unusual && !crossings.contains_key(&entity.id()) && entity.id() != world.space_id() {
            let radius = entity.presence.view_radius.unwrap_or(space.view_radius);
            reach = reach.joined(Bounds::NONE.with(position).grown(margin(space, radius)));
        }
    }
    reach
}

/// What brings one neighbour's ghosts up to date.
fn ghost_news(
    neighbours: &mut Neighbours,
    other: ShardId,
    world: &World,
    crossings: &Crossings,
    may_know_nothing: bool,
) -> Border {
    let (Some(space), Some(neighbour)) = (world.space(), neighbours.by_cell.get_mut(&other)) else {
        return Border::default();
    };
    if may_know_nothing {
        for subscription in neighbour.subscriptions.values_mut() {
            subscription.revision = None;
        }
    }
    let planned = neighbours.parts.get(&other).map_or(Bounds::NONE, |part| {
        part.grown(margin(space, space.view_radius))
    });
    let reach = planned.joined(Bounds::of(neighbour.status.and_then(|status| status.reach)));
    let mut border = update_subscriptions(neighbour, world, reach, reach.grown(space.overhang()));

    neighbour.subscriptions.retain(|id, subscription| {
        let stays = subscription.in_reach_in == world.version();
        if !stays {
            let mut removal = removal(*id, subscription.hop, None);
            let broadcasts = neighbours.last_broadcasts.get(id).into_iter().flatten();
            removal.recent_broadcasts = broadcasts.cloned().map(Into::into).collect();
            border.ghost_removals.push(removal);
        }
        stays
    });
    for (id, successor) in crossings {
        if let Some(subscription) = neighbour.subscriptions.get(id) {
            border
                .ghost_removals
                .push(removal(*id, subscription.hop.next(), Some(*successor)));
        }
    }
    if world.is_first_cell() {
        buildings::add_news(neighbour, world, reach, may_know_nothing, &mut border);
    }
    border
}

/// An entity gets a ghost within `reach`, and keeps it within `outer_reach`.
fn update_subscriptions(
    neighbour: &mut Neighbour,
    world: &World,
    reach: Bounds,
    outer_reach: Bounds,
) -> Border {
    let mut border = Border::default();
    let mut moves = Vec::new();
    for entity in world.mobile_entities() {
        let id = entity.id();
        let pose = entity.pose();
        let is_space = id == world.space_id();
        if !is_space && !outer_reach.contains(pose.position) {
            continue;
        }
        let subscription = match neighbour.subscriptions.get_mut(&id) {
            Some(known) => known,
            None if is_space || reach.contains(pose.position) => {
                neighbour.subscriptions.entry(id).or_default()
            }
            None => continue,
        };

        let revision = entity.runtime.replicated.revision();
        let mut renew_at = subscription.renew_at;
        if subscription.revision.is_none()
            || subscription.hop != entity.hop
            || renew_at <= world.now
        {
            border
                .ghost_updates
                .push(ghosts::update_of(entity, None, world.now));
            // Spread by the id, so that the ghosts which came together are not renewed together.
            renew_at = world.now + RENEWAL_PERIOD
                - (id.low ^ id.high).wrapping_mul(0x9e37_79b9) % (RENEWAL_PERIOD / 4);
        } else if subscription.revision != Some(revision) {
            border
                .ghost_updates
                .push(ghosts::update_of(entity, subscription.revision, world.now));
        } else if subscription.pose != pose {
            moves.extend(id.to_bytes());
            moves.extend(ghosts::encode_pose(pose));
        }
        *subscription = Subscription {
            hop: entity.hop,
            revision: Some(revision),
            pose,
            in_reach_in: world.version(),
            renew_at,
        };
    }
    border.moves = moves.into();
    border
}

/// With a successor, the ghost stays and has a new owner.
pub(super) fn removal(id: Id, hop: Hop, successor: Option<ShardId>) -> GhostRemoval {
    GhostRemoval {
        entity: Bytes::copy_from_slice(&id.to_bytes()),
        hop: hop.0,
        successor: successor.map(|cell| cell.0),
        recent_broadcasts: Vec::new(),
    }
}
