//! The part of a shard that game code can read.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use cellmesh_proto::{
    Micros, ShardId,
    shard::{Address, Id},
};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Entity, proximity::Proximity, resources::Resources};
use crate::{
    Grid, Space,
    blueprint::{Blueprint, Layout, micros},
    ids::Side,
    table::Contents,
};

pub(crate) struct World {
    pub(crate) blueprint: Arc<Blueprint>,
    pub(crate) tables: Arc<Contents>,
    pub(crate) shard: ShardId,
    pub(crate) base_shards: u32,
    /// An index into the blueprint's spaces; a base shard has none, and a [vacant](Self::is_vacant) cell one past them.
    pub(crate) space: Option<usize>,
    pub(crate) now: Micros,
    /// Base parts in a base shard, cell parts in a cell. A cell's indexes hold from the end of one step until the end
    /// of the next, for nothing is removed in between.
    pub(crate) entities: IndexMap<Id, Entity, FxBuildHasher>,
    pub(crate) proximity: Proximity,
    pub(crate) resources: Resources,
    /// The tiles that differ from the space's grid, by their places in it, and whether each is walkable now.
    pub(super) changed_tiles: BTreeMap<u32, bool>,
    /// That grid with those changes, once there have been any.
    pub(super) changed_grid: Option<Grid>,
    /// So much waits for SQL that calls which commit are refused.
    pub(super) is_backlogged: bool,
}

impl World {
    pub(crate) fn space(&self) -> Option<&Space> {
        self.space.map(|index| self.blueprint.spaces.get(index).unwrap_or(&self.blueprint.vacant))
    }

    /// Whether this is the cell of a space that only another version of the game has. It sends its players away, and
    /// keeps all else as it is.
    pub(crate) fn is_vacant(&self) -> bool {
        self.space == Some(self.blueprint.spaces.len())
    }

    pub(crate) fn grid(&self) -> Option<&Grid> {
        self.changed_grid.as_ref().or(self.space()?.grid.as_ref())
    }

    /// Which part of its entities this shard runs.
    pub(crate) fn side(&self) -> Side {
        if self.space.is_some() { Side::Cell } else { Side::Base }
    }

    pub(crate) fn layout(&self, kind: usize) -> &Layout {
        self.blueprint.kinds[kind].layout(self.side())
    }

    pub(crate) fn own_id(&self) -> Id {
        Id::of_shard(self.shard)
    }

    pub(crate) fn home(&self, id: Id) -> ShardId {
        id.home(self.base_shards)
    }

    /// A time that is later than now, by this much.
    pub(crate) fn after(&self, delay: Duration) -> Micros {
        self.now.saturating_add(micros(delay).max(1))
    }

    pub(crate) fn resident(&self, address: Address) -> Option<&Entity> {
        self.entities.get(&address.id()).filter(|_| address.part() == self.side().part())
    }

    pub(crate) fn resident_mut(&mut self, address: Address) -> Option<&mut Entity> {
        let here = address.part() == self.side().part();
        self.entities.get_mut(&address.id()).filter(|_| here)
    }

    /// Whether the part is here and still takes mail.
    pub(crate) fn is_present(&self, address: Address) -> bool {
        self.resident(address).is_some_and(Entity::is_present)
    }

    pub(crate) fn can_destroy(&self, id: Id, entity: &Entity) -> bool {
        !self.blueprint.kinds[entity.kind].is_service && (id != self.own_id() || self.shard.is_instance())
    }
}

/// The source of new ids and random numbers.
pub(crate) struct Mint {
    pub(crate) shard: ShardId,
    pub(crate) generation: u64,
    /// The count of the next id, and how many are passed over for the sake of other mints.
    pub(crate) next: u64,
    pub(crate) stride: u64,
    pub(crate) random: fastrand::Rng,
}

impl Mint {
    pub(crate) fn id(&mut self) -> Id {
        self.next += self.stride;
        Id::minted(self.shard, self.generation, self.next - self.stride)
    }

    /// One of several mints whose ids never meet, and whose output does not depend on when the others are used.
    pub(super) fn share(&mut self, index: usize, of: usize) -> Self {
        Self { next: self.next + index as u64, stride: of as u64, random: self.random.fork(), ..*self }
    }

    /// Goes on after all ids that a share has given out.
    pub(super) fn pass(&mut self, share: &Self) {
        self.next = self.next.max((share.next + 1).saturating_sub(share.stride));
    }
}
