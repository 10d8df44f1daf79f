//! The part of a shard that game code can read.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use cellmesh_proto::{
    Micros, ShardId,
    shard::{Id, Part},
};

use super::{
    domain::{Address, Generation, Version},
    entities::{Entities, EntityRef, Resources},
    ground::Ground,
};
use crate::{
    Cell, Space,
    blueprint::{Blueprint, Layout, micros},
    ids::{self, Side},
    table::Contents,
};

pub(crate) struct World {
    pub(crate) blueprint: Arc<Blueprint>,
    pub(crate) tables: Arc<Contents>,
    pub(crate) shard: ShardId,
    /// The cell that has the space's own entity and gives the space its id. Outside a split
    /// space, that is this shard.
    pub(crate) first_cell: ShardId,
    pub(crate) base_shards: u32,
    /// An index into the blueprint's spaces. A base shard has none, and a
    /// cell that [lacks its space](Self::lacks_space) has the one past the last.
    pub(crate) space: Option<usize>,
    /// The time of this step. It never goes back.
    pub(crate) now: Micros,
    /// How far UTC is behind `now`. Zero unless a clock that was ahead has been corrected.
    pub(super) utc_lag: Micros,
    /// Game code has asked for the time since the systems last began.
    pub(super) clock_was_read: AtomicBool,
    pub(crate) entities: Entities,
    pub(crate) resources: Resources,
    pub(crate) ids: IdGenerator,
    pub(crate) ground: Ground,
    /// The space's cells, for [`Ctx::cells`](crate::Ctx::cells).
    pub(crate) cells: Vec<Cell>,
}

impl World {
    /// The world's time. Unlike `now`, it goes back when a clock that was ahead is corrected.
    pub(crate) fn utc(&self) -> Micros {
        self.now.saturating_sub(self.utc_lag)
    }

    /// Notes that game code goes by the time, so that its cell must not [idle](super::step).
    #[inline]
    pub(crate) fn note_clock_read(&self) {
        // Read first, so that systems on several threads do not contend for the cache line.
        if !self.clock_was_read.load(Ordering::Relaxed) {
            self.clock_was_read.store(true, Ordering::Relaxed);
        }
    }

    /// The time after a delay, which is later than now even for a delay of zero.
    pub(crate) fn after(&self, delay: Duration) -> Micros {
        self.now.saturating_add(micros(delay).max(1))
    }

    pub(super) fn version(&self) -> Version {
        self.entities.version()
    }

    pub(crate) fn space(&self) -> Option<&Space> {
        let index = self.space?;
        Some(
            self.blueprint
                .spaces
                .get(index)
                .unwrap_or(&self.blueprint.missing_space),
        )
    }

    /// Whether this is the cell of a space that only another version of the game has. Such a cell
    /// sends its players away, and keeps all else as it is.
    pub(crate) fn lacks_space(&self) -> bool {
        self.space == Some(self.blueprint.spaces.len())
    }

    pub(super) fn is_first_cell(&self) -> bool {
        self.shard == self.first_cell
    }

    /// The entities that may cross a border, which is all but the first cell's buildings.
    pub(super) fn mobile_entities(&self) -> impl Iterator<Item = EntityRef<'_>> {
        let buildings = (!self.is_first_cell()).then(|| self.entities.buildings());
        self.entities
            .all_but_buildings()
            .chain(buildings.into_iter().flatten())
    }

    /// Which part of its entities this shard runs.
    pub(crate) fn side(&self) -> Side {
        if self.space.is_some() {
            Side::Cell
        } else {
            Side::Base
        }
    }

    pub(crate) fn layout(&self, kind: usize) -> &Arc<Layout> {
        self.blueprint.kinds[kind].layout(self.side())
    }

    /// The id of this shard's own record.
    pub(crate) fn own_id(&self) -> Id {
        Id::of_shard(self.shard)
    }

    /// The id of the space's own entity.
    pub(crate) fn space_id(&self) -> Id {
        Id::of_shard(self.first_cell)
    }

    /// The address of the part of an entity that this shard runs.
    pub(crate) fn address(&self, id: Id) -> Address {
        Address::new(id, self.side().part())
    }

    /// The sender of answers on behalf of parts that are not here.
    pub(super) fn stand_in(&self) -> Address {
        Address::new(self.own_id(), Part::Home)
    }

    /// The shard that always knows where an entity is.
    pub(crate) fn home(&self, id: Id) -> ShardId {
        id.home(self.base_shards)
    }

    pub(super) fn is_home_of(&self, id: Id) -> bool {
        self.home(id) == self.shard
    }

    /// The part at an address, if it is in this shard's memory.
    pub(crate) fn resident(&self, address: Address) -> Option<EntityRef<'_>> {
        if address.part == self.side().part() {
            self.entities.get(address.id)
        } else {
            None
        }
    }

    /// Whether a part is here and still takes mail.
    pub(crate) fn is_present(&self, address: Address) -> bool {
        self.resident(address)
            .is_some_and(|entity| entity.is_present())
    }

    /// Notes that the record with an address's streams must be saved again. That is its part's
    /// record, or else the shard's own.
    pub(super) fn mark_streams_changed(&mut self, address: Address) {
        if self.resident(address).is_some() {
            self.entities.change(address.id);
        } else {
            self.mark_changed();
        }
    }

    /// Notes that something outside the entities must be saved again.
    pub(super) fn mark_changed(&mut self) {
        self.entities.mark_shard_changed();
    }

    pub(crate) fn can_destroy(&self, entity: EntityRef<'_>) -> bool {
        let is_permanent_space = entity.id() == self.space_id() && !self.shard.is_instance();
        !self.blueprint.kinds[entity.kind()].is_service && !is_permanent_space
    }
}

/// The source of new ids and random numbers.
#[derive(Clone, PartialEq)]
pub(crate) struct IdGenerator {
    shard: ShardId,
    generation: Generation,
    /// The count in the next id.
    next: u64,
    /// How far the count goes on with each id. The counts between belong to other shares.
    stride: u64,
    pub(crate) random: fastrand::Rng,
}

impl IdGenerator {
    pub(super) fn new(shard: ShardId, generation: Generation, issued: u64, seed: u64) -> Self {
        Self {
            shard,
            generation,
            next: issued + 1,
            stride: 1,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    pub(super) fn generation(&self) -> Generation {
        self.generation
    }

    pub(super) fn issued(&self) -> u64 {
        self.next - 1
    }

    pub(crate) fn id(&mut self) -> Id {
        let id = Id::issued(self.shard, self.generation.0, self.next);
        self.next += self.stride;
        id
    }

    /// The id of a cell that is opened at run time.
    pub(crate) fn cell(&mut self) -> ShardId {
        ShardId::of_instance(u64::from_be_bytes(ids::digest(&[&self.id().to_bytes()])))
    }

    /// One of `count` generators whose ids never meet. What each gives does not depend on when the
    /// others are used, so systems can run in any order or at once.
    pub(super) fn share(&mut self, index: usize, count: usize) -> Self {
        Self {
            next: self.next + index as u64,
            stride: count as u64,
            random: self.random.fork(),
            ..*self
        }
    }

    /// Goes on after all the ids that a share has given out.
    pub(super) fn skip_past(&mut self, share: &Self) {
        self.next = self.next.max((share.next + 1).saturating_sub(share.stride));
    }
}
