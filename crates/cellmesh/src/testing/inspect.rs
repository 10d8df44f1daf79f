//! The server's own state.

use std::{any::TypeId, collections::BTreeSet};

use cellmesh_proto::shard::{Record, Records};
use prost::Message;

use super::{World, host::Host};
use crate::{
    Census, Component, EntityId, Kind, SpaceId, Vec3,
    shard::{self, EntityRef},
};

/// What the server knows.
impl World {
    /// A copy of an entity's component, with all its fields: from a part that runs, or else from
    /// one that is stored.
    pub fn get<C: Component>(&self, entity: EntityId) -> Option<C> {
        self.running().get(entity).or_else(|| self.stored(entity))
    }

    /// The space that an entity's cell part is in, unless it is on its way to one.
    pub fn space_of(&self, entity: EntityId) -> Option<SpaceId> {
        let (world, _) = self.running().cell_part(entity)?;
        Some(SpaceId::of(world.first_cell))
    }

    /// The position of an entity's cell part, unless it is on its way to a space.
    pub fn position(&self, entity: EntityId) -> Option<Vec3> {
        self.running().position(entity)
    }

    /// The entities of a kind that have a part in memory.
    pub fn entities<K: Kind>(&self) -> Vec<EntityId> {
        self.running().entities::<K>()
    }

    /// The running spaces: the permanent ones, and the instances that are open.
    pub fn spaces(&self) -> Vec<SpaceId> {
        let firsts = self
            .hosts
            .iter()
            .filter(|(shard, host)| shard.is_cell() && host.shard().world.first_cell == **shard);
        firsts.map(|(shard, _)| SpaceId::of(*shard)).collect()
    }

    /// All entities, whether they run or sleep.
    pub fn census(&self) -> Census {
        Census::new(self.all_records())
    }

    /// Checks the game's [invariants](crate::Game::invariant) now. An error has a line for each that
    /// is broken.
    pub fn check_invariants(&self) -> Result<(), String> {
        let records = Records {
            records: self.all_records().collect(),
            ..Records::default()
        };
        self.code
            .library
            .check_invariants(records.encode_to_vec().into())
    }

    /// The shards' records come last, because they are newer than the store's.
    fn all_records(&self) -> impl Iterator<Item = Record> {
        let running = self.hosts.values().flat_map(|host| host.snapshot().records);
        self.store.all_records().cloned().chain(running)
    }

    fn running(&self) -> Shards<'_> {
        Shards(self.hosts.values().map(Host::shard).collect())
    }

    fn stored<C: Component>(&self, entity: EntityId) -> Option<C> {
        let home = entity.0.home(self.store.base_shards);
        let in_memory = self.hosts.get(&home)?.snapshot().records;
        let records = self
            .store
            .load(home, entity.0)
            .records
            .into_iter()
            .chain(in_memory);
        let is_own = |record: &Record| {
            record.address.unwrap_or_default().id() == entity.0
                && shard::decode_part(&record.data).is_ok()
        };
        Census::new(records.filter(is_own)).get(entity)
    }
}

/// The running shards of a world or a replay.
pub(super) struct Shards<'a>(pub(super) Vec<&'a shard::Shard>);

impl<'a> Shards<'a> {
    pub(super) fn get<C: Component>(&self, entity: EntityId) -> Option<C> {
        let (slot, part) = self
            .parts(entity)
            .find_map(|(_, part)| Some((part.layout().slot_of(TypeId::of::<C>())?, part)))?;
        let mut copy = C::default();
        copy.copy_fields(part.components().get(slot)?.get(), u64::MAX);
        Some(copy)
    }

    pub(super) fn position(&self, entity: EntityId) -> Option<Vec3> {
        Some(self.cell_part(entity)?.1.pose().position)
    }

    pub(super) fn entities<K: Kind>(&self) -> Vec<EntityId> {
        let mut ids = BTreeSet::new();
        for world in self.0.iter().map(|shard| &shard.world) {
            // In a rolling upgrade, a shard may run a version that lacks the kind.
            if let Some(kind) = world.blueprint.kind_named(K::NAME) {
                ids.extend(world.entities.tables()[kind].ids());
            }
        }
        ids.into_iter().map(EntityId).collect()
    }

    fn cell_part(&self, entity: EntityId) -> Option<(&'a shard::World, EntityRef<'a>)> {
        self.parts(entity).find(|(world, _)| world.space.is_some())
    }

    fn parts(&self, id: EntityId) -> impl Iterator<Item = (&'a shard::World, EntityRef<'a>)> {
        let worlds = self.0.iter().map(|shard| &shard.world);
        worlds.filter_map(move |world| Some((world, world.entities.get(id.0)?)))
    }
}
