//! What only a cell does.
//!
//! A space starts as one cell, its *first*. Under load the first cell splits it among several. In
//! each tick every cell then tells each of its neighbours what has changed within that neighbour's
//! reach, and hands off the entities that have walked into the neighbour's part.
//!
//! | File | Has |
//! |---|---|
//! | [`tiles`] | The tiles and doors that the game has opened or closed |
//! | [`buildings`] | What the other cells know of the first cell's buildings |
//! | [`instance`] | When a space closes, and how a cell empties itself |
//! | [`partition`], [`plans`] | Which cell runs which part, and how the first cell changes that |
//! | [`neighbours`] | What this cell knows of the others |
//! | [`borders`] | What it tells them after each tick |
//! | [`ghosts`] | Its copies of their entities |
//! | [`crossing`] | Who crosses a border, and whether an arrival may run at once |

mod borders;
mod buildings;
mod crossing;
mod ghosts;
mod instance;
mod neighbours;
mod partition;
mod plans;
mod tiles;

use std::collections::BTreeMap;

use cellmesh_proto::{
    Micros,
    shard::{Area, Id, Inputs, ShardState, Splitting},
};

pub(crate) use self::{
    crossing::{admit_crossing, cell_to_enter, may_run_unclaimed},
    ghosts::{ghost_owner, replace_ghost},
    instance::{close, evacuate_if_closing, finish_closing, is_closing, takes_entities},
    neighbours::{is_retired, note_departure, take_border},
    plans::adopt_committed_plan,
    tiles::{Tiles, set_walkable},
};
use super::{
    Shard,
    domain::{Continuity, Malformed},
    world::World,
};

pub(crate) struct Cell {
    tiles: Tiles,
    instance: instance::Instance,
    neighbours: neighbours::Neighbours,
    ghosts: ghosts::Ghosts,
    /// The host's limits for splitting.
    splitting: Splitting,
    /// How long a tick takes, averaged over the last second or two.
    tick_micros: u32,
    /// For people.
    pod: String,
}

impl Cell {
    pub(crate) fn new(pod: String) -> Self {
        Self {
            tiles: Tiles::default(),
            instance: instance::Instance::default(),
            neighbours: neighbours::Neighbours::default(),
            ghosts: ghosts::Ghosts::default(),
            splitting: Splitting::default(),
            tick_micros: 0,
            pod,
        }
    }

    pub(crate) fn begin_step(&mut self, inputs: &Inputs) {
        const AVERAGED_STEPS: u64 = 32;

        self.splitting = inputs.splitting.unwrap_or_default();
        let sum =
            u64::from(self.tick_micros) * (AVERAGED_STEPS - 1) + u64::from(inputs.step_micros);
        self.tick_micros = ((sum + AVERAGED_STEPS / 2) / AVERAGED_STEPS) as u32;
    }

    pub(crate) fn tiles(&self) -> &Tiles {
        &self.tiles
    }

    pub(crate) fn is_split(&self) -> bool {
        !self.neighbours.by_cell.is_empty()
    }

    /// A time at which all cells of a split space tick.
    pub(crate) fn shared_tick_at(&self) -> Option<Micros> {
        self.is_split().then_some(self.neighbours.plan.tick_at)
    }

    /// The entities and ghosts that have lately gone from here.
    pub(crate) fn recently_gone(&self) -> &BTreeMap<Id, Micros> {
        &self.neighbours.recently_gone
    }

    pub(crate) fn area(&self, world: &World) -> Option<Area> {
        let rect = self
            .neighbours
            .parts
            .get(&world.shard)
            .map(|bounds| bounds.rect());
        self.is_split().then_some(Area {
            first_cell: world.first_cell.0,
            rect,
        })
    }

    pub(crate) fn save(&self, state: &mut ShardState, world: &World, is_snapshot: bool) {
        self.instance.save(state);
        self.tiles.save(state, world);
        state.neighbours = neighbours::save(self, world, is_snapshot);
    }
}

pub(crate) fn restore(
    shard: &mut Shard,
    state: &mut ShardState,
    continuity: Continuity,
) -> Result<(), Malformed> {
    let cell = shard.role.cell_mut();
    cell.tiles.restore(state, &mut shard.world);
    cell.instance = instance::Instance::restore(state, continuity);
    neighbours::restore(shard, state.neighbours.take().unwrap_or_default())
}

/// Once a second.
pub(crate) fn upkeep(shard: &mut Shard) {
    instance::close_if_long_empty(shard);
    let cell = shard.role.cell_mut();
    cell.neighbours.forget_stale(shard.world.now);
    cell.tiles.forget_silent_cells(shard.world.now);
    cell.ghosts.expire(&mut shard.world);
    neighbours::publish_cells(cell, &mut shard.world);

    if shard.world.is_first_cell() {
        plans::consider(shard);
    } else {
        neighbours::close_if_done(shard);
    }
}

/// `needs_save` says whether the tick has had any mail but receipts for frames, or any answer.
pub(crate) fn end_tick(shard: &mut Shard, needs_save: bool) {
    let mut crossings = crossing::Crossings::new();
    if shard.role.cell_mut().is_split() && !shard.world.lacks_space() {
        crossings = crossing::choose(shard);
        borders::send(shard, &crossings);
    }
    let cell = shard.role.cell_mut();
    cell.neighbours.last_broadcasts.clear();
    cell.tiles.end_tick();
    shard.world.ground.end_tick();
    ghosts::sweep(shard);
    crossing::cross(shard, &crossings);

    // Any other tick in which no entity has changed needs no save, so an idle room costs the stores nothing.
    if needs_save || shard.role.cell_mut().is_split() || is_closing(&shard.role) {
        shard.world.mark_changed();
    }
}
