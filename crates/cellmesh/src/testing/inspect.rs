//! The server's own state.

use std::{
    any::TypeId,
    collections::{BTreeMap, BTreeSet},
};

use cellmesh_proto::shard::{Record, Residence};

use super::{BASE_SHARDS, World};
use crate::{
    Component, EntityId, Kind, SpaceId, Vec3,
    component::read_fields,
    data::{Decoded, Reader},
    shard::{self, EntityRef, Extent, decode_entity},
};

/// What the server knows.
impl World {
    /// A copy of an entity's component, with all its fields: from a part that runs, or else from
    /// one that is stored.
    pub fn get<C: Component>(&self, entity: EntityId) -> Option<C> {
        for (_, part) in self.parts(entity) {
            if let Some(slot) = part.layout().slot_of(TypeId::of::<C>()) {
                let mut copy = C::default();
                copy.copy_fields(part.components().get(slot)?.get(), u64::MAX);
                return Some(copy);
            }
        }
        self.stored(entity)
    }

    /// The space that an entity's cell part is in, unless it is on its way to one.
    pub fn space_of(&self, entity: EntityId) -> Option<SpaceId> {
        self.parts(entity)
            .find(|(world, _)| world.space.is_some())
            .map(|(world, _)| SpaceId::of(world.first_cell))
    }

    /// The position of an entity's cell part, unless it is on its way to a space.
    pub fn position(&self, entity: EntityId) -> Option<Vec3> {
        self.parts(entity)
            .find(|(world, _)| world.space.is_some())
            .map(|(_, entity)| entity.pose().position)
    }

    /// The entities of a kind that have a part in memory.
    pub fn entities<K: Kind>(&self) -> Vec<EntityId> {
        let kind = self.blueprint.kind_of::<K>();
        let mut ids = BTreeSet::new();
        for host in self.hosts.values() {
            ids.extend(host.shard.world.entities.tables()[kind].ids());
        }
        ids.into_iter().map(EntityId).collect()
    }

    /// The running spaces: the permanent ones, and the instances that are open.
    pub fn spaces(&self) -> Vec<SpaceId> {
        let firsts = self
            .hosts
            .iter()
            .filter(|(shard, host)| shard.is_cell() && host.shard.world.first_cell == **shard);
        firsts.map(|(shard, _)| SpaceId::of(*shard)).collect()
    }

    fn parts(&self, id: EntityId) -> impl Iterator<Item = (&shard::World, EntityRef<'_>)> {
        self.hosts
            .values()
            .filter_map(move |host| Some((&host.shard.world, host.shard.world.entities.get(id.0)?)))
    }

    /// Reads a component from an entity's records. The records in its home shard's memory take
    /// precedence, because they are newer than the store's.
    fn stored<C: Component>(&self, EntityId(id): EntityId) -> Option<C> {
        let home = id.home(BASE_SHARDS);
        let in_memory = self.hosts.get(&home)?.shard.records(Extent::Snapshot);
        let mut newest = BTreeMap::new();
        for record in self
            .store
            .load(home, id)
            .records
            .into_iter()
            .chain(in_memory.records)
        {
            if record.address.unwrap_or_default().id() == id {
                newest.insert(record.address, record);
            }
        }
        let mut existing = newest
            .into_values()
            .filter(|record| record.residence() != Residence::Gone);
        existing.find_map(read_from_record)
    }
}

fn read_from_record<C: Component>(record: Record) -> Option<C> {
    let components = decode_entity(record.data).ok()?.components;
    let mut component = Reader::new(&components).member(C::NAME).ok()??;
    read(&mut component).ok()
}

/// Reads a component from a map of its fields by name.
pub(super) fn read<C: Component>(reader: &mut Reader<'_>) -> Decoded<C> {
    let mut component = C::default();
    read_fields(&mut component, C::FIELDS, reader).map(|()| component)
}
