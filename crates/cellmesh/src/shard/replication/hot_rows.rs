//! All that most viewers need of each entity, side by side, so that composing a frame seldom misses
//! the processor's cache.
//!
//! A row is filled when a viewer first needs it in a tick, so an entity that nobody sees costs nothing.

use cellmesh_proto::{client, movement::Delta, shard::Id};

use super::interest::Interest;
use crate::{
    Vec3,
    shard::entities::{Entities, EntityRef, Key},
};

#[derive(Default)]
pub(super) struct HotRows {
    rows: Vec<HotRow>,
    /// Where each table's rows begin, and where the last table's end.
    offsets: Vec<usize>,
    /// Count the ticks and the frames, so that nothing has to be cleared.
    tick: u64,
    frame: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct HotRow {
    pub(super) id: Id,
    pub(super) position: Vec3,
    pub(super) pose: client::Pose,
    pub(super) movement: Delta,
    pub(super) revision: u64,
    /// It is present, on no team, and has at most moved.
    pub(super) is_plain: bool,
    /// It is a building that has not even moved.
    pub(super) may_rest: bool,
    filled_in_tick: u64,
    /// The last frame whose viewer has it in view.
    pub(super) seen_in_frame: u64,
}

impl HotRows {
    pub(super) fn begin_tick(&mut self, entities: &Entities) {
        self.tick += 1;
        self.offsets.clear();
        let mut total = 0;
        for table in entities.tables() {
            self.offsets.push(total);
            total += table.len();
        }
        self.offsets.push(total);
        self.rows.resize(total, HotRow::default());
    }

    pub(super) fn begin_frame(&mut self) {
        self.frame += 1;
    }

    /// The number of the frame that is being composed.
    #[inline]
    pub(super) fn frame(&self) -> u64 {
        self.frame
    }

    /// The movement in a row that has been filled in this tick.
    #[inline]
    pub(super) fn movement(&self, index: u32) -> &Delta {
        &self.rows[index as usize].movement
    }

    #[inline]
    pub(super) fn index(&self, key: Key) -> usize {
        self.offsets[key.table()] + key.row()
    }

    /// `None` for a key that has gone stale.
    #[inline(always)]
    pub(super) fn get(&mut self, key: Key, interest: &Interest<'_>) -> Option<&mut HotRow> {
        let index = self.index(key);
        if index >= self.offsets[key.table() + 1] {
            return None;
        }
        let row = &mut self.rows[index];
        if row.filled_in_tick != self.tick {
            *row = HotRow {
                filled_in_tick: self.tick,
                ..HotRow::of(interest.world.entities.at(key), interest)
            };
        }
        Some(row)
    }

    #[inline]
    pub(super) fn is_seen(&self, key: Key) -> bool {
        self.rows[self.index(key)].seen_in_frame == self.frame
    }
}

impl HotRow {
    #[inline(never)]
    fn of(entity: EntityRef<'_>, interest: &Interest<'_>) -> Self {
        let replicated = &entity.runtime.replicated;
        let is_quiet = replicated.revision() == replicated.previous_revision()
            && replicated.broadcasts().is_empty();
        let is_ordinary =
            entity.presence.team.is_none() && entity.id() != interest.world.space_id();
        let precision = interest.space.precision;
        let pose = entity.pose().quantized(precision);
        let mut movement = Delta::default();
        if entity.pose() != entity.shown_pose() {
            movement = Delta::between(entity.shown_pose().quantized(precision), pose);
        }
        Self {
            id: entity.id(),
            position: entity.pose().position,
            pose,
            movement,
            revision: replicated.revision(),
            is_plain: is_quiet && is_ordinary && entity.is_present(),
            may_rest: entity.layout().is_building && entity.pose() == entity.shown_pose(),
            ..Self::default()
        }
    }
}
