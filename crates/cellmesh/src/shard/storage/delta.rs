//! Copying a shard ahead of a move, so that it need stand still only for what has changed since.
//!
//! The target opens a snapshot while the source goes on. The source then sends a *delta*, which is a
//! snapshot without the records of the entities that have at most moved. The target opens that too,
//! and takes those entities over from its copy.
//!
//! Invariants:
//!
//! - The copy has never stepped.
//! - The result is the shard that a whole snapshot would have given.

use cellmesh_proto::shard::{Id, Records};
use rustc_hash::FxHashSet;

use super::Unreadable;
use crate::shard::{
    Shard,
    domain::{Address, Malformed, Version},
    entities::{EntityRef, decode_rows},
    execution,
};

/// Whether a delta needs an entity's record.
pub(super) fn needs_record(entity: EntityRef<'_>, copied_version: Version) -> bool {
    // A restore renews a link, and asks again for what an entity waits for.
    let is_waiting = entity
        .timers
        .iter()
        .any(|timer| timer.wait().is_some() || timer.is_path_search());
    entity.record_version() > copied_version || entity.runtime.links.any() || is_waiting
}

/// Moves the entities whose records a delta leaves out from the copy into an empty shard.
pub(super) fn take_over_unchanged(
    shard: &mut Shard,
    copy: &mut Shard,
    delta: &Records,
    rows: &[u8],
) -> Result<(), Unreadable> {
    let own_part = shard.world.side().part();
    let addresses = delta.records.iter().filter_map(|record| record.address);
    let has_record: FxHashSet<Id> = addresses
        .filter(|address| address.part() == own_part)
        .filter_map(|address| address.entity)
        .collect();
    let unchanged = || decode_rows(rows).filter(|row| !has_record.contains(&row.id));

    let entities = &mut copy.world.entities;
    entities.restore_versions(shard.world.version(), Version::default());
    for ghost in Vec::from_iter(entities.ghosts().map(|ghost| ghost.id())) {
        entities.remove_ghost(ghost);
    }
    for id in entities.update_rows(unchanged()) {
        execution::take_out(copy, id);
    }

    for part in copy.storage.unknown_kinds.values() {
        copy.world.ground.set_built(&part.saved.footprint, false);
    }
    copy.world.ground.untoggle();
    std::mem::swap(&mut shard.world.ground, &mut copy.world.ground);

    // The rest are of kinds that only the source's version of the game has.
    if unchanged().count() > copy.world.entities.len() {
        for row in unchanged().filter(|row| !copy.world.entities.contains(row.id)) {
            let address = Address::new(row.id, own_part);
            let kept = copy.storage.unknown_kinds.remove(&address);
            let mut part = kept.ok_or(Malformed("a record that its copy lacks too"))?;
            part.changed_version = row.changed_version;
            if let Some(place) = &mut part.saved.place {
                place.position = row.pose.position;
                place.facing = row.pose.facing;
            }
            shard.storage.keep_unknown_kind(address, part);
        }
    }

    std::mem::swap(&mut shard.world.entities, &mut copy.world.entities);
    let entities = &shard.world.entities;
    shard
        .execution
        .take_over(&mut copy.execution, |id| entities.contains(id));
    Ok(())
}
