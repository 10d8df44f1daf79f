//! The space's grid as the game has changed it.
//!
//! The first cell of a space has the grid that counts, and sends all its changed tiles to the other cells whenever one changes.
//! Each other cell changes its own copy at once, and keeps a log of its changes, which is saved together with its entities. It
//! sends the whole log to the first cell with each change and each report. Whichever of the two crashes, the grid then agrees
//! with the entities that survive:
//!
//! | Crash of | What follows |
//! |---|---|
//! | The first cell | It has forgotten that it applied the last changes. They are still in the log, so it applies them again |
//! | The other cell | Its log lacks changes that the first cell has applied, so the first cell undoes them |
//!
//! A change leaves the log when SQL has it from both cells, and a cell closes only with an empty log.

use std::collections::BTreeMap;

use cellmesh_proto::{
    Micros, SECOND, ShardId,
    pathfinding::Tile,
    shard::{
        Border, ShardState, TileChange, TileLog, border, shard_state::TileIntake,
        tile_change::Number,
    },
};

use super::Shard;
use crate::Grid;

/// A longer log is saved at once. A shorter one waits for the write-behind, since a commit is dear in a busy cell.
const LOG_PATIENCE: usize = 256;
/// How long the first cell remembers what it has applied for a silent cell, which would send it all again after a recovery.
const INTAKE_MEMORY: Micros = 24 * 3600 * SECOND;

#[derive(Default)]
pub(crate) struct Tiles {
    /// The tiles that differ from the space's grid, by their places in it, and whether each is walkable now.
    changed: BTreeMap<u32, bool>,
    /// That grid with those changes, once there have been any.
    grid: Option<Grid>,
    /// In a further cell.
    log: TileLog,
    /// In the first cell.
    intakes: BTreeMap<ShardId, TileIntake>,
    /// The other cells must hear of a change in this tick.
    has_news: bool,
}

impl Tiles {
    pub(super) fn grid(&self) -> Option<&Grid> {
        self.grid.as_ref()
    }

    pub(super) fn count(&self) -> usize {
        self.changed.len()
    }

    pub(super) fn is_changed(&self, place: u32) -> bool {
        self.changed.contains_key(&place)
    }

    pub(super) fn places(&self) -> impl Iterator<Item = u32> {
        self.changed.keys().copied()
    }

    /// How many of this cell's changes are in its log.
    pub(super) fn logged(&self) -> usize {
        self.log.changes.len()
    }

    pub(super) fn end_tick(&mut self) {
        self.has_news = false;
    }

    pub(super) fn forget_silent_cells(&mut self, now: Micros) {
        self.intakes
            .retain(|_, intake| now < intake.heard_at + INTAKE_MEMORY);
    }

    /// A tile that has been set since is no longer an earlier change's to undo.
    fn supersede(&mut self, place: u32) {
        for intake in self.intakes.values_mut() {
            intake.undo.retain(|change| change.place != place);
        }
    }
}

impl Shard {
    fn is_first_cell(&self) -> bool {
        self.world.shard == self.world.first_cell
    }

    /// A change by the game's code in this cell.
    pub(super) fn set_walkable(&mut self, tile: Tile, walkable: bool) {
        let Some(place) = self
            .world
            .grid()
            .and_then(|grid| grid.place(tile.x, tile.y))
        else {
            return;
        };
        self.change_tile(place, walkable);
        let is_first_cell = self.is_first_cell();
        let tiles = &mut self.world.tiles;
        tiles.has_news = true;
        if is_first_cell {
            return tiles.supersede(place);
        }
        let last = tiles.log.changes.last().and_then(|change| change.number);
        let index = last
            .filter(|last| last.version == self.version)
            .map_or(0, |last| last.index + 1);
        let number = Number {
            generation: self.mint.generation,
            version: self.version,
            index,
        };
        tiles.log.changes.push(TileChange {
            number: Some(number),
            place,
            walkable,
        });
    }

    /// Changes a tile in this cell alone, and returns whether it was walkable.
    fn change_tile(&mut self, place: u32, walkable: bool) -> bool {
        let Some(original) = self.world.space().and_then(|space| space.grid.clone()) else {
            return walkable;
        };
        let Some(is_open_originally) = original.contains(place).then(|| original.is_open(place))
        else {
            return walkable;
        };
        let differs = walkable != is_open_originally;
        let tiles = &mut self.world.tiles;
        let before = if differs {
            tiles.changed.insert(place, walkable)
        } else {
            tiles.changed.remove(&place)
        };
        tiles
            .grid
            .get_or_insert_with(|| original.clone())
            .set(place, &original, differs);
        self.changed_version = self.version;
        before.unwrap_or(is_open_originally)
    }

    /// Adds what another cell must know of the grid. `is_due` is for a report, and `is_new` for a cell that may know nothing.
    pub(super) fn tell_tiles(
        &mut self,
        cell: ShardId,
        is_due: bool,
        is_new: bool,
        border: &mut Border,
    ) {
        let tiles = &self.world.tiles;
        if cell == self.world.first_cell && (tiles.has_news || is_due) {
            border.tile_log = Some(tiles.log.clone());
            if tiles.logged() > LOG_PATIENCE || tiles.logged() > 0 && self.is_retired() {
                self.save_soon();
            }
        } else if self.is_first_cell() {
            if tiles.has_news || is_new {
                let (places, walkable) = tiles.changed.iter().unzip();
                let applied = tiles.intakes.get(&cell).and_then(|intake| intake.applied);
                border.tiles = Some(border::Tiles {
                    places,
                    walkable,
                    applied,
                });
            }
            if is_due {
                border.tiles_stored = self.stored_part_of_log(cell);
            }
        }
    }

    /// The last of another cell's changes that SQL has from this cell.
    fn stored_part_of_log(&mut self, cell: ShardId) -> Option<Number> {
        let intake = self.world.tiles.intakes.get_mut(&cell)?;
        if intake.saving_version <= self.commits.stored_version {
            intake.stored = intake.saving;
            intake.saving = intake.applied;
            intake.saving_version = self.version;
        }
        intake.stored
    }

    /// Takes what another cell has said of the grid.
    pub(super) fn take_tiles(&mut self, sender: ShardId, border: &mut Border) {
        if let Some(log) = border.tile_log.take() {
            self.apply_log(sender, border.standing.unwrap_or_default().generation, &log);
        }
        if let Some(told) = border.tiles.take() {
            self.adopt_tiles(&told);
        }
        let log = &mut self.world.tiles.log;
        let is_safe = |change: &TileChange| {
            let is_stored_here = change
                .number
                .is_some_and(|number| number.version <= self.commits.stored_version);
            is_stored_here && change.number <= border.tiles_stored
        };
        let safe = log
            .changes
            .iter()
            .take_while(|change| is_safe(change))
            .count();
        if let Some(last) = log.changes.drain(..safe).next_back() {
            log.settled = last.number;
        }
    }

    fn apply_log(&mut self, cell: ShardId, generation: u64, log: &TileLog) {
        let intake = self.world.tiles.intakes.remove(&cell);
        if intake.is_none() && log.changes.is_empty() {
            return;
        }
        let mut intake = intake.unwrap_or_else(|| TileIntake {
            cell: cell.0,
            ..TileIntake::default()
        });
        intake.heard_at = self.world.now;
        intake.undo.retain(|change| change.number > log.settled);

        let is_rolled_back = |change: &mut TileChange| {
            let is_logged = log
                .changes
                .binary_search_by_key(&change.number, |logged| logged.number)
                .is_ok();
            !is_logged
                && change
                    .number
                    .is_some_and(|number| number.generation < generation)
        };
        while let Some(lost) = intake.undo.pop_if(is_rolled_back) {
            self.change_tile(lost.place, lost.walkable);
            self.world.tiles.has_news = true;
        }

        let known = log
            .changes
            .partition_point(|change| change.number <= intake.applied);
        for change in &log.changes[known..] {
            let was_walkable = self.change_tile(change.place, change.walkable);
            self.world.tiles.supersede(change.place);
            self.world.tiles.has_news = true;
            intake.undo.push(TileChange {
                walkable: was_walkable,
                ..*change
            });
            intake.applied = change.number;
        }

        let is_closing = !self.neighbours.cells.contains_key(&cell);
        if intake.stored < intake.applied && (log.changes.len() > LOG_PATIENCE || is_closing) {
            self.save_soon();
        }
        self.world.tiles.intakes.insert(cell, intake);
    }

    /// Makes this cell's grid the first cell's, but for its own changes that the first cell has not applied yet.
    fn adopt_tiles(&mut self, told: &border::Tiles) {
        let tiles = &self.world.tiles;
        let mut wanted = BTreeMap::new();
        if self.is_first_cell() {
            // Only from a world that 0.1.0 has stored, in which a cell sent its changes like this.
            self.world.tiles.has_news = true;
        } else {
            wanted.extend(
                tiles
                    .changed
                    .iter()
                    .map(|(place, walkable)| (*place, !walkable)),
            );
        }
        wanted.extend(
            told.places
                .iter()
                .copied()
                .zip(told.walkable.iter().copied()),
        );
        let unapplied = self
            .world
            .tiles
            .log
            .changes
            .iter()
            .filter(|change| change.number > told.applied);
        wanted.extend(unapplied.map(|change| (change.place, change.walkable)));
        for (place, walkable) in wanted {
            if self.world.tiles.changed.get(&place) != Some(&walkable) {
                self.change_tile(place, walkable);
            }
        }
    }

    pub(super) fn save_tiles(&self, state: &mut ShardState) {
        let tiles = &self.world.tiles;
        let width = self.world.grid().map_or(1, |grid| grid.walkable.width);
        for (place, walkable) in &tiles.changed {
            let tile = Tile {
                x: (place % width).cast_signed(),
                y: (place / width).cast_signed(),
            };
            if *walkable {
                state.opened.push(tile)
            } else {
                state.closed.push(tile)
            }
        }
        state.tile_log = Some(tiles.log.clone()).filter(|log| *log != TileLog::default());
        state.tile_intakes = tiles.intakes.values().cloned().collect();
    }

    pub(super) fn restore_tiles(&mut self, state: &mut ShardState) {
        for (tiles, walkable) in [(&state.opened, true), (&state.closed, false)] {
            for tile in tiles {
                if let Some(place) = self
                    .world
                    .grid()
                    .and_then(|grid| grid.place(tile.x, tile.y))
                {
                    self.change_tile(place, walkable);
                }
            }
        }
        self.world.tiles.log = state.tile_log.take().unwrap_or_default();
        self.world.tiles.intakes = state
            .tile_intakes
            .drain(..)
            .map(|intake| (ShardId(intake.cell), intake))
            .collect();
    }
}
