//! The part of a shard that game code can read.

use std::{sync::Arc, time::Duration};

use cellmesh_proto::{
    Micros, ShardId,
    shard::{Address, Id},
};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::{Entity, ghosts::Ghost, proximity::Proximity, resources::Resources, tiles::Tiles};
use crate::{
    Cell, Grid, Space,
    blueprint::{Blueprint, Layout, micros},
    ids::{self, Side},
    table::Contents,
};

/// Added to a ghost's place to make its index.
pub(super) const GHOST: usize = 1 << 31;

pub(crate) struct World {
    pub(crate) blueprint: Arc<Blueprint>,
    pub(crate) tables: Arc<Contents>,
    pub(crate) shard: ShardId,
    /// The cell that has the space's own entity, and gives the space its id. Elsewhere, this shard.
    pub(crate) first_cell: ShardId,
    pub(crate) base_shards: u32,
    /// An index into the blueprint's spaces; a base shard has none, and a [vacant](Self::is_vacant) cell one past them.
    pub(crate) space: Option<usize>,
    pub(crate) now: Micros,
    /// Base parts in a base shard, cell parts in a cell. A cell's indexes hold from the end of one step until the end
    /// of the next, for nothing is removed in between.
    pub(crate) entities: IndexMap<Id, Entity, FxBuildHasher>,
    /// The entities of the space's other cells that are near this one. Their indexes hold for as long.
    pub(super) ghosts: IndexMap<Id, Ghost, FxBuildHasher>,
    pub(crate) cells: Vec<Cell>,
    pub(crate) proximity: Proximity,
    pub(crate) resources: Resources,
    pub(super) tiles: Tiles,
    /// So much waits for SQL that calls which commit are refused.
    pub(super) is_backlogged: bool,
    /// So many bytes wait for SQL that no event can be recorded.
    pub(super) is_journal_full: bool,
    /// The client whose call is running has too much waiting already.
    pub(super) is_caller_over_budget: bool,
    /// How far UTC is behind `now`. Zero unless a clock that was ahead has been corrected.
    pub(super) utc_lag: Micros,
}

impl World {
    /// The world's time. Unlike `now`, it goes back when a clock that was ahead is corrected.
    pub(crate) fn utc(&self) -> Micros {
        self.now.saturating_sub(self.utc_lag)
    }

    pub(crate) fn space(&self) -> Option<&Space> {
        self.space.map(|index| {
            self.blueprint
                .spaces
                .get(index)
                .unwrap_or(&self.blueprint.vacant)
        })
    }

    /// Whether this is the cell of a space that only another version of the game has. It sends its players away, and
    /// keeps all else as it is.
    pub(crate) fn is_vacant(&self) -> bool {
        self.space == Some(self.blueprint.spaces.len())
    }

    pub(crate) fn grid(&self) -> Option<&Grid> {
        self.tiles.grid().or(self.space()?.grid.as_ref())
    }

    /// Which part of its entities this shard runs.
    pub(crate) fn side(&self) -> Side {
        if self.space.is_some() {
            Side::Cell
        } else {
            Side::Base
        }
    }

    pub(crate) fn layout(&self, kind: usize) -> &Layout {
        self.blueprint.kinds[kind].layout(self.side())
    }

    pub(crate) fn own_id(&self) -> Id {
        Id::of_shard(self.shard)
    }

    /// The space's own entity.
    pub(crate) fn space_id(&self) -> Id {
        Id::of_shard(self.first_cell)
    }

    /// The index of an entity, or else of its ghost.
    pub(crate) fn find(&self, id: Id) -> Option<usize> {
        self.entities
            .get_index_of(&id)
            .or_else(|| Some(GHOST + self.ghosts.get_index_of(&id)?))
    }

    /// The index of each entity, and of each ghost whose entity has not come.
    pub(crate) fn indexes(&self) -> impl Iterator<Item = usize> {
        let ghosts = self
            .ghosts
            .values()
            .enumerate()
            .filter(|(_, ghost)| !ghost.has_come);
        (0..self.entities.len()).chain(ghosts.map(|(place, _)| GHOST + place))
    }

    pub(crate) fn at(&self, index: usize) -> Option<(Id, &Entity)> {
        let Some(place) = index.checked_sub(GHOST) else {
            return self
                .entities
                .get_index(index)
                .map(|(id, entity)| (*id, entity));
        };
        let (&id, ghost) = self.ghosts.get_index(place)?;
        Some((
            id,
            if ghost.has_come {
                self.entities.get(&id)?
            } else {
                &ghost.entity
            },
        ))
    }

    pub(crate) fn home(&self, id: Id) -> ShardId {
        id.home(self.base_shards)
    }

    /// A time that is later than now, by this much.
    pub(crate) fn after(&self, delay: Duration) -> Micros {
        self.now.saturating_add(micros(delay).max(1))
    }

    pub(crate) fn resident(&self, address: Address) -> Option<&Entity> {
        self.entities
            .get(&address.id())
            .filter(|_| address.part() == self.side().part())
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
        !self.blueprint.kinds[entity.kind].is_service
            && (id != self.space_id() || self.shard.is_instance())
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

    /// The id of a cell that is opened at run time.
    pub(crate) fn cell(&mut self) -> ShardId {
        ShardId::of_instance(u64::from_be_bytes(ids::digest(&[&self.id().to_bytes()])))
    }

    /// One of several mints whose ids never meet, and whose output does not depend on when the others are used.
    pub(super) fn share(&mut self, index: usize, of: usize) -> Self {
        Self {
            next: self.next + index as u64,
            stride: of as u64,
            random: self.random.fork(),
            ..*self
        }
    }

    /// Goes on after all ids that a share has given out.
    pub(super) fn pass(&mut self, share: &Self) {
        self.next = self.next.max((share.next + 1).saturating_sub(share.stride));
    }
}
