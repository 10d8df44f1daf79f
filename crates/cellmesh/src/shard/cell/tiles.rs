//! The tiles that the game has opened or closed. The doors of a mesh are treated as tiles.
//!
//! The first cell of a space has the grid that counts, and sends all its changed tiles to the other
//! cells whenever one changes. Each other cell changes its own copy at once, and keeps a log of its
//! changes, which is saved together with its entities. It sends the whole log to the first cell with
//! each change and each report. Whichever of the two crashes, the grid then agrees with the entities
//! that survive:
//!
//! | Crash of | What follows |
//! |---|---|
//! | The first cell | It has forgotten that it applied the last changes. They are still in the log, so it applies them again |
//! | The other cell | Its log lacks changes that the first cell has applied, so the first cell undoes them |
//!
//! Invariant: a change leaves the log only when SQL has it from both cells, and a cell closes only
//! with an empty log.

use std::collections::BTreeMap;

use cellmesh_proto::{
    Micros, SECOND, ShardId,
    pathfinding::Tile,
    shard::{
        Border, ShardState, TileChange, TileLog, border, shard_state::TileIntake,
        tile_change::Number,
    },
};

use super::neighbours;
use crate::shard::{Shard, domain::Version, ground::Ground, storage, world::World};

/// A longer log is saved at once. A shorter one waits for the write-behind, since a commit is dear
/// in a busy cell.
const LOG_PATIENCE: usize = 256;
/// How long the first cell remembers what it has applied for a silent cell, which would send it all
/// again after a recovery.
const INTAKE_MEMORY: Micros = 24 * 3600 * SECOND;

#[derive(Default)]
pub(crate) struct Tiles {
    /// In a further cell: its own changes.
    log: TileLog,
    /// In the first cell: what it has taken from each other cell's log.
    intakes: BTreeMap<ShardId, TileIntake>,
    /// The other cells must hear of a change in this tick.
    has_news: bool,
    /// In a cell that lacks its space: the opened tiles and the closed, as they were stored.
    kept_without_grid: (Vec<Tile>, Vec<Tile>),
}

impl Tiles {
    /// How many of this cell's changes are in its log.
    pub(crate) fn logged(&self) -> usize {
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

    /// In the first cell: the last of another cell's changes that SQL has from this cell.
    fn stored_part_of_log(
        &mut self,
        cell: ShardId,
        version: Version,
        stored_version: Version,
    ) -> Option<Number> {
        let intake = self.intakes.get_mut(&cell)?;
        if Version(intake.saving_version) <= stored_version {
            intake.stored = intake.saving;
            intake.saving = intake.applied;
            intake.saving_version = version.0;
        }
        intake.stored
    }

    /// In the first cell: applies another cell's log. Says whether it has changes that SQL lacks from this cell.
    fn apply_log(
        &mut self,
        world: &mut World,
        cell: ShardId,
        generation: u64,
        log: &TileLog,
    ) -> bool {
        let intake = self.intakes.remove(&cell);
        if intake.is_none() && log.changes.is_empty() {
            return false;
        }
        let mut intake = intake.unwrap_or_else(|| TileIntake {
            cell: cell.0,
            ..TileIntake::default()
        });
        intake.heard_at = world.now;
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
            change(world, lost.place, lost.walkable);
            self.has_news = true;
        }

        let known = log
            .changes
            .partition_point(|change| change.number <= intake.applied);
        for logged in &log.changes[known..] {
            let was_walkable = change(world, logged.place, logged.walkable);
            self.supersede(logged.place);
            self.has_news = true;
            intake.undo.push(TileChange {
                walkable: was_walkable,
                ..*logged
            });
            intake.applied = logged.number;
        }

        let is_unsaved = intake.stored < intake.applied;
        self.intakes.insert(cell, intake);
        is_unsaved
    }

    /// Makes this cell's grid the first cell's, but for its own changes that the first cell has not applied yet.
    fn adopt(&mut self, world: &mut World, told: &border::Tiles) {
        let mut wanted = BTreeMap::new();
        if world.is_first_cell() {
            // A world that 0.1.0 has stored can hold a message in which a cell sent its changes like this.
            self.has_news = true;
        } else {
            wanted.extend(toggled(&world.ground).map(|(place, walkable)| (place, !walkable)));
        }
        wanted.extend(
            told.places
                .iter()
                .copied()
                .zip(told.walkable.iter().copied()),
        );
        let unapplied = self
            .log
            .changes
            .iter()
            .filter(|change| change.number > told.applied);
        wanted.extend(unapplied.map(|change| (change.place, change.walkable)));

        for (place, walkable) in wanted {
            if world.ground.is_open(place) != Some(walkable) {
                change(world, place, walkable);
            }
        }
    }

    /// Drops the changes that SQL has both from this cell and from the first.
    fn trim_log(&mut self, stored_version: Version, stored_by_first_cell: Option<Number>) {
        let is_safe = |change: &&TileChange| {
            let is_stored_here = change
                .number
                .is_some_and(|number| Version(number.version) <= stored_version);
            is_stored_here && change.number <= stored_by_first_cell
        };
        let safe = self.log.changes.iter().take_while(is_safe).count();
        if let Some(last) = self.log.changes.drain(..safe).next_back() {
            self.log.settled = last.number;
        }
    }

    pub(super) fn save(&self, state: &mut ShardState, world: &World) {
        (state.opened, state.closed) = self.kept_without_grid.clone();
        for (place, walkable) in toggled(&world.ground) {
            let tile = world.ground.stored_tile(place);
            if walkable {
                state.opened.push(tile)
            } else {
                state.closed.push(tile)
            }
        }
        state.tile_log = Some(self.log.clone()).filter(|log| *log != TileLog::default());
        state.tile_intakes = self.intakes.values().cloned().collect();
    }

    pub(super) fn restore(&mut self, state: &mut ShardState, world: &mut World) {
        for (tiles, walkable) in [(&state.opened, true), (&state.closed, false)] {
            for tile in tiles {
                if let Some(place) = world.ground.restored_place(*tile) {
                    change(world, place, walkable);
                }
            }
        }
        if world.lacks_space() {
            self.kept_without_grid = (state.opened.clone(), state.closed.clone());
        }
        self.log = state.tile_log.take().unwrap_or_default();
        self.intakes = state
            .tile_intakes
            .drain(..)
            .map(|intake| (ShardId(intake.cell), intake))
            .collect();

        let undos = self
            .intakes
            .values_mut()
            .flat_map(|intake| &mut intake.undo);
        for change in undos.chain(&mut self.log.changes) {
            world.ground.migrate_place(&mut change.place);
        }
    }
}

/// Each toggled place, and whether it is walkable now.
fn toggled(ground: &Ground) -> impl Iterator<Item = (u32, bool)> {
    let places = ground.toggled().iter();
    places.filter_map(|place| Some((*place, ground.is_open(*place)?)))
}

/// Changes a tile in this cell alone, and returns whether it was walkable.
fn change(world: &mut World, place: u32, walkable: bool) -> bool {
    let was_walkable = world.ground.is_open(place).unwrap_or(walkable);
    world.ground.set_open(place, walkable);
    world.mark_changed();
    was_walkable
}

/// A change by the game's code in this cell.
pub(crate) fn set_walkable(shard: &mut Shard, place: u32, walkable: bool) {
    let world = &mut shard.world;
    if world.ground.is_open(place).is_none() {
        return;
    }
    let tiles = &mut shard.role.cell_mut().tiles;
    change(world, place, walkable);
    tiles.has_news = true;
    if world.is_first_cell() {
        tiles.supersede(place);
        return;
    }

    let version = world.version().0;
    let last = tiles.log.changes.last().and_then(|change| change.number);
    let index = last
        .filter(|last| last.version == version)
        .map_or(0, |last| last.index + 1);
    let number = Number {
        generation: world.ids.generation().0,
        version,
        index,
    };
    tiles.log.changes.push(TileChange {
        number: Some(number),
        place,
        walkable,
    });
}

/// Adds what a neighbour must know of the grid.
pub(super) fn add_news(
    shard: &mut Shard,
    neighbour: ShardId,
    report_is_due: bool,
    may_know_nothing: bool,
    border: &mut Border,
) {
    let is_retired = neighbours::is_retired(shard);
    let tiles = &mut shard.role.cell_mut().tiles;
    if shard.world.is_first_cell() {
        if tiles.has_news || may_know_nothing {
            let (places, walkable) = toggled(&shard.world.ground).unzip();
            let applied = tiles
                .intakes
                .get(&neighbour)
                .and_then(|intake| intake.applied);
            border.tiles = Some(border::Tiles {
                places,
                walkable,
                applied,
            });
        }
        if report_is_due {
            border.tiles_stored = tiles.stored_part_of_log(
                neighbour,
                shard.world.version(),
                shard.storage.stored_version(),
            );
        }
    } else if neighbour == shard.world.first_cell && (tiles.has_news || report_is_due) {
        // Even an empty log goes, since that is how the first cell learns of a rollback.
        border.tile_log = Some(tiles.log.clone());
        if tiles.logged() > LOG_PATIENCE || tiles.logged() > 0 && is_retired {
            storage::save_soon(shard);
        }
    }
}

/// Takes what a neighbour has said of the grid.
pub(super) fn take_news(shard: &mut Shard, sender: ShardId, border: &mut Border) {
    let logged = border.tile_log.iter_mut().flat_map(|log| &mut log.changes);
    let told = border.tiles.iter_mut().flat_map(|tiles| &mut tiles.places);
    for place in logged.map(|change| &mut change.place).chain(told) {
        shard.world.ground.migrate_place(place);
    }

    let cell = shard.role.cell_mut();
    let mut must_save = false;
    if let Some(log) = border.tile_log.take() {
        let generation = border.cell_status.map_or(0, |status| status.generation);
        let is_unsaved = cell
            .tiles
            .apply_log(&mut shard.world, sender, generation, &log);
        let sender_is_closing = !cell.neighbours.parts.contains_key(&sender);
        must_save = is_unsaved && (log.changes.len() > LOG_PATIENCE || sender_is_closing);
    }
    if let Some(told) = border.tiles.take() {
        cell.tiles.adopt(&mut shard.world, &told);
    }
    cell.tiles
        .trim_log(shard.storage.stored_version(), border.tiles_stored);

    if must_save {
        storage::save_soon(shard);
    }
}
