//! What the other cells of a space know of its buildings.
//!
//! Buildings never cross a border: the first cell runs them all. Each other cell has all footprints,
//! and ghosts of the buildings around its part. The first cell sends both in one message, so they
//! agree. There may be very many buildings, so their ghosts are not renewed as others are:
//!
//! | When | A neighbour gets |
//! |---|---|
//! | It may have missed something, as after a crash of either cell | All of it, and drops the rest |
//! | Its reach has left the area that it has ghosts for | The ghosts that a new area adds and takes away |
//! | A building has come, changed or gone | That building's ghost, and the changed footprints |
//!
//! A further cell saves its footprints, so that nobody walks through a wall just after a crash.

use cellmesh_proto::{pathfinding::Chunk, shard::Border};

use super::{borders::removal, ghosts, neighbours::Neighbour, partition::Bounds};
use crate::shard::{
    Shard,
    domain::Hop,
    entities::{EntityRef, Exit},
    world::World,
};

/// In the first cell. `reach` is where the neighbour needs ghosts.
pub(super) fn add_news(
    neighbour: &mut Neighbour,
    world: &World,
    reach: Bounds,
    may_know_nothing: bool,
    border: &mut Border,
) {
    let Some(space) = world.space() else { return };
    border.footprints = if may_know_nothing {
        neighbour.building_area = None;
        world.ground.footprints().chunks()
    } else {
        world.ground.changed_chunks()
    };

    let old_area = neighbour.building_area.unwrap_or(Bounds::NONE);
    let update = |building: EntityRef<'_>| ghosts::update_of(building, None, world.now);
    for change in world.entities.building_changes() {
        match world.entities.get(change.id) {
            Some(building) if old_area.contains(building.pose().position) => {
                border.ghost_updates.push(update(building));
            }
            _ if old_area.contains(change.from) => {
                // The building may be gone, so its hop is unknown. This one outranks any ghost's.
                let mut removal = removal(change.id, Hop(u64::MAX), None);
                removal.recent_broadcasts = change
                    .last_broadcasts
                    .iter()
                    .cloned()
                    .map(Into::into)
                    .collect();
                border.ghost_removals.push(removal);
            }
            _ => {}
        }
    }

    // The margin keeps a reach that wavers from causing a scan in each tick.
    if neighbour.building_area.is_some() && old_area.joined(reach) == old_area {
        return;
    }
    let area = reach.grown(space.view_radius / 2.0);
    neighbour.building_area = Some(area);
    for building in world.entities.buildings() {
        let position = building.pose().position;
        match (old_area.contains(position), area.contains(position)) {
            (false, true) => border.ghost_updates.push(update(building)),
            (true, false) => border
                .ghost_removals
                .push(removal(building.id(), building.hop, None)),
            _ => {}
        }
    }
}

/// In a further cell, before the ghosts of the same message.
pub(super) fn take_news(shard: &mut Shard, footprints: &[Chunk], is_whole: bool) {
    shard.world.ground.adopt_chunks(footprints, is_whole);
    if is_whole {
        // All ghosts are marked to go. The updates that follow unmark those that still stand.
        let entities = &mut shard.world.entities;
        for key in Vec::from_iter(entities.building_ghosts().map(|ghost| ghost.key())) {
            entities.visit_at(key).1.set_exit(Exit::Destroyed);
        }
    }
}
