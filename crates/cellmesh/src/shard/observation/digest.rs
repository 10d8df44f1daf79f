//! Checksums of what a step has changed. A recording has them, and a replay compares its own.
//!
//! An entity is named by its kind and its row, which take less room than its id. The id is part of
//! each checksum, so a row that holds another entity differs too.

use cellmesh_proto::shard::{
    Digest,
    digest::{Checksums, Kind},
};
use crc32fast::Hasher;

use crate::{
    blueprint::Layout,
    component::Fields,
    data::Writer,
    shard::{domain::Version, entities::EntityRef, world::World},
};

/// The entities that the last step has changed, kind by kind.
pub(crate) fn changed(world: &World) -> impl Iterator<Item = EntityRef<'_>> {
    world.entities.changed_since(Version(world.version().0 - 1))
}

pub(super) fn of_step(world: &World) -> Digest {
    let changed = Vec::from_iter(changed(world));
    let mut kinds = Vec::new();
    for entities in changed.chunk_by(|a, b| a.kind() == b.kind()) {
        let layout = entities[0].layout();
        let mut summer = FieldSummer::new(layout);
        let mut poses = Checksums::default();
        let mut fields = Checksums::default();
        for &entity in entities {
            let row = entity.key().row() as u32;
            poses.rows.push(row);
            poses.sums.push(pose_sum(entity));
            if entity.record_version() == world.version() {
                fields.rows.push(row);
                fields.sums.push(summer.sum(entity));
            }
        }
        kinds.push(Kind {
            name: layout.kind_name.to_owned(),
            poses: Some(poses),
            fields: Some(fields),
        });
    }
    Digest {
        kinds,
        gone: world.entities.removed().to_vec(),
    }
}

pub(crate) fn pose_sum(entity: EntityRef<'_>) -> u32 {
    let pose = entity.pose();
    let numbers = [
        pose.position.x,
        pose.position.y,
        pose.position.z,
        pose.facing,
    ];
    let mut hasher = Hasher::new();
    hasher.update(&entity.id().to_bytes());
    hasher.update(numbers.map(f32::to_le_bytes).as_flattened());
    hasher.finalize()
}

/// Sums the fields of one kind's entities. It leaves out those that have their defaults, so that a
/// field which a later version adds makes no difference until it is used.
pub(crate) struct FieldSummer {
    /// By slot.
    defaults: Vec<Box<dyn Fields>>,
    writer: Writer,
}

impl FieldSummer {
    pub(crate) fn new(layout: &Layout) -> Self {
        Self {
            defaults: layout.components.iter().map(|spec| (spec.new)()).collect(),
            writer: Writer::with_capacity(0),
        }
    }

    pub(crate) fn sum(&mut self, entity: EntityRef<'_>) -> u32 {
        let bytes = self.writer.bytes();
        bytes.clear();
        bytes.extend(entity.id().to_bytes());
        for (slot, spec) in entity.layout().components.iter().enumerate() {
            let Some(component) = entity.components().get(slot) else {
                continue;
            };
            if spec.optional {
                self.writer.str(spec.name);
            }
            let differing = self.defaults[slot].differences(component);
            for (index, field) in spec.fields.iter().enumerate() {
                if differing >> index & 1 == 1 {
                    self.writer.str(field.name);
                    component.field(index).write(&mut self.writer);
                }
            }
        }
        crc32fast::hash(self.writer.bytes())
    }
}
