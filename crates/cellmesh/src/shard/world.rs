//! The part of a shard that game code can read.

use std::sync::Arc;

use cellmesh_proto::{
    Micros, ShardId,
    shard::{self, Address, Id},
};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Entity, proximity::Proximity};
use crate::{Part, Space, blueprint::Blueprint};

pub(crate) struct World {
    pub(crate) blueprint: Arc<Blueprint>,
    pub(crate) shard: ShardId,
    pub(crate) base_shards: u32,
    /// An index into the blueprint's spaces; a base shard has none.
    pub(crate) space: Option<usize>,
    pub(crate) now: Micros,
    /// Base parts in a base shard, cell parts in a cell. Indexes hold from the end of one step until the end of the
    /// next, for nothing is removed in between.
    pub(crate) entities: IndexMap<Id, Entity, FxBuildHasher>,
    pub(crate) proximity: Proximity,
}

impl World {
    pub(crate) fn space(&self) -> Option<&Space> {
        self.space.map(|index| &self.blueprint.spaces[index])
    }

    /// The part of a kind that runs in this shard.
    pub(crate) fn part(&self, kind: usize) -> &Part {
        let parts = &self.blueprint.kinds[kind].parts;
        if self.space.is_some() { &parts.cell } else { &parts.base }
    }

    pub(crate) fn own_part(&self) -> shard::Part {
        if self.space.is_some() { shard::Part::Cell } else { shard::Part::Base }
    }

    pub(crate) fn own_id(&self) -> Id {
        Id::of_shard(self.shard)
    }

    pub(crate) fn home(&self, id: Id) -> ShardId {
        id.home(self.base_shards)
    }

    pub(crate) fn is_resident(&self, address: Address) -> bool {
        address.part() == self.own_part() && self.entities.contains_key(&address.id())
    }

    pub(crate) fn resident_mut(&mut self, address: Address) -> Option<&mut Entity> {
        let here = address.part() == self.own_part();
        self.entities.get_mut(&address.id()).filter(|_| here)
    }
}

/// The source of new ids and random numbers.
pub(crate) struct Mint {
    pub(crate) shard: ShardId,
    pub(crate) generation: u64,
    pub(crate) minted: u64,
    pub(crate) random: fastrand::Rng,
}

impl Mint {
    pub(crate) fn id(&mut self) -> Id {
        self.minted += 1;
        Id::minted(self.shard, self.generation, self.minted)
    }
}
