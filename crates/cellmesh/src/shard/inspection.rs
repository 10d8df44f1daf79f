//! What an operator may see of a shard. Looking changes nothing, and wakes nothing.

use cellmesh_proto::shard::{
    Inspection, InspectionResult, Part,
    inspection_result::{self, Mark},
};

use super::{
    Shard,
    domain::Address,
    mail::{self, Route},
    storage::{self, Detail, SavedPart},
};

const MARKS_MAX: usize = 2000;

pub(super) fn inspect(shard: &Shard, inspection: Inspection) -> InspectionResult {
    let Some(part) = inspection.part else {
        return survey(shard);
    };
    let part = Address::try_from(part)
        .ok()
        .and_then(|address| find(shard, address));
    InspectionResult {
        part,
        ..InspectionResult::default()
    }
}

fn find(shard: &Shard, address: Address) -> Option<inspection_result::Part> {
    use inspection_result::Part::{Elsewhere, InTransit, Resting, Running, Unloaded};

    if let Some(entity) = shard.world.resident(address) {
        let part = SavedPart::of(&shard.world, entity, Detail::Checkpoint);
        return Some(Running(storage::encode_part(part)));
    }
    let is_cell = address.part == Part::Cell;
    if is_cell
        && let Some(offline) = shard
            .role
            .as_base()
            .and_then(|base| base.offline_part(address.id))
    {
        return Some(Resting(storage::encode_part(offline.saved.clone())));
    }

    match mail::route(shard, address) {
        Route::Elsewhere(other) => Some(Elsewhere(other.0)),
        Route::InTransit => Some(InTransit(true)),
        Route::Unloaded => Some(Unloaded(true)),
        // A cell part that is in no space is stored with its base part.
        _ if is_cell && mail::route(shard, Address::base(address.id)) == Route::Unloaded => {
            Some(Unloaded(true))
        }
        Route::Here | Route::Nowhere => None,
    }
}

/// Where a cell's entities stand, the players first.
fn survey(shard: &Shard) -> InspectionResult {
    let world = &shard.world;
    let placed = world
        .entities
        .iter()
        .filter(|entity| entity.id() != world.space_id());
    let (players, others): (Vec<_>, Vec<_>) = placed.partition(|entity| entity.control.is_some());
    let marks = players
        .iter()
        .chain(&others)
        .take(MARKS_MAX)
        .map(|entity| Mark {
            entity: Some(entity.id()),
            kind: entity.layout().kind_name.to_owned(),
            x: entity.pose().position.x,
            z: entity.pose().position.z,
            player: entity.control.is_some(),
        });
    InspectionResult {
        part: None,
        marks: marks.collect(),
        total: (players.len() + others.len()) as u32,
    }
}
