//! The cell's grid as the game has changed it, and searches on it. The open search is stored in its entity, and asked
//! again after a move.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND,
    pathfinding::{Query, Tile},
    shard::{Id, PathQuery, Search, border::Tiles, request},
};

use super::Shard;
use crate::{Grid, PathId, Vec3, hooks::PathFound};

/// Tiles that differ from the space's grid, at most. Each search carries them.
const CHANGED_TILES_MAX: usize = 16_384;

/// A cell's change to a tile, which the space's first cell has not repeated yet.
pub(super) struct Unechoed {
    walkable: bool,
    until: Micros,
    /// The first cell has said otherwise since, perhaps before it knew.
    is_contradicted: bool,
}

impl Shard {
    pub(super) fn set_walkable(&mut self, id: Id, tile: Tile, walkable: bool) {
        let Some(place) = self.change_tile(id, tile, walkable) else { return };
        self.seams.tiles.places.push(place);
        self.seams.tiles.walkable.push(walkable);
        if self.world.shard != self.world.first_cell {
            let until = self.world.now + SECOND;
            self.seams.unechoed.insert(place, Unechoed { walkable, until, is_contradicted: false });
        }
    }

    /// Changes it in this cell alone, and returns its place.
    pub(super) fn change_tile(&mut self, id: Id, Tile { x, y }: Tile, walkable: bool) -> Option<u32> {
        let original = self.world.space()?.grid.clone()?;
        let place = original.place(x, y)?;
        let changed = &mut self.world.changed_tiles;
        if original.walkable.is_open(x, y) == walkable {
            changed.remove(&place);
        } else if changed.len() < CHANGED_TILES_MAX || changed.contains_key(&place) {
            changed.insert(place, walkable);
        } else {
            let message = format!("the tile {x}, {y} stays as it is: {CHANGED_TILES_MAX} have been changed");
            self.out.log(Some(id), &Bytes::new(), message);
            return None;
        }
        let is_changed = changed.contains_key(&place);
        self.world.changed_grid.get_or_insert_with(|| original.clone()).set(place, &original, is_changed);
        self.changed_version = self.version;
        Some(place)
    }

    /// The first cell of a space takes the others' changes, and they take all of its.
    pub(super) fn take_tiles(&mut self, tiles: &Tiles) {
        let told = tiles.places.iter().copied().zip(tiles.walkable.iter().copied());
        if self.world.shard == self.world.first_cell {
            return told.for_each(|(place, it)| self.set_walkable(self.world.own_id(), self.tile_at(place), it));
        }
        let undone = self.world.changed_tiles.iter().map(|(place, walkable)| (*place, !walkable));
        let mut wanted = BTreeMap::from_iter(undone.chain(told));
        self.seams.unechoed.retain(|place, own| {
            // A tile that is not listed is as the grid has it, here and there.
            own.is_contradicted = wanted.insert(*place, own.walkable).is_some_and(|told| told != own.walkable);
            own.is_contradicted
        });
        wanted.into_iter().for_each(|(place, it)| _ = self.change_tile(self.world.own_id(), self.tile_at(place), it));
    }

    /// If two cells have changed a tile at once, the first cell's word holds.
    pub(super) fn give_up_unechoed(&mut self) {
        let now = self.world.now;
        let expired = Vec::from_iter(self.seams.unechoed.extract_if(.., |_, own| own.until <= now));
        for (place, own) in expired.into_iter().filter(|(_, own)| own.is_contradicted) {
            self.change_tile(self.world.own_id(), self.tile_at(place), !own.walkable);
        }
    }

    fn tile_at(&self, place: u32) -> Tile {
        let width = self.world.grid().map_or(1, |grid| grid.walkable.width);
        Tile { x: (place % width).cast_signed(), y: (place / width).cast_signed() }
    }

    pub(super) fn changed_tiles(&self, opened: bool) -> Vec<Tile> {
        let places = self.world.changed_tiles.iter().filter(|(_, walkable)| **walkable == opened);
        places.map(|(place, _)| self.tile_at(*place)).collect()
    }

    pub(super) fn find_path(&mut self, id: Id, query: PathQuery, trace: &Bytes) {
        let (from, to, ticket) = (Vec3::restored(query.from), Vec3::restored(query.to), query.ticket);
        if let Some(space) = self.world.space().filter(|space| space.grid.is_some()) {
            let tiles =
                Query { from: Some(Grid::tile(from)), to: Some(Grid::tile(to)), options: query.options.clone() };
            let toggled = self.world.changed_tiles.keys().copied().collect();
            let search = Search { space: space.name.clone(), toggled, query: Some(tiles) };
            self.world.entities[&id].path = Some(Box::new(query));
            self.out.request(id, ticket, trace, request::Body::Path(search));
        } else {
            self.queue_hook(id, &PathFound { id: PathId(ticket.unwrap_or_default()), waypoints: vec![to] }, trace);
        }
    }

    pub(super) fn take_path(&mut self, id: Id, ticket: Id, tiles: &[Tile], trace: &Bytes) {
        let open = self.world.entities.get_mut(&id).map(|entity| &mut entity.path);
        let Some(query) = open.and_then(|open| open.take_if(|query| query.ticket == Some(ticket))) else { return };
        self.touch(self.address(id));
        self.queue_hook(id, &PathFound { id: PathId(ticket), waypoints: waypoints(&query, tiles) }, trace);
    }
}

/// Tile centres, and then the true goal if the last is its tile.
///
/// A plain search leaves out the first centre and the last. That is safe: a straight run stays in its own row or column,
/// and a diagonal one stays within the tiles on both sides of it, which are open since no corner is cut. What options
/// promise holds only from centre to centre.
fn waypoints(query: &PathQuery, tiles: &[Tile]) -> Vec<Vec3> {
    let (from, goal) = (Vec3::restored(query.from), Vec3::restored(query.to));
    let arrives = tiles.last() == Some(&Grid::tile(goal));
    let (skipped, end) = if query.options.is_none() { (1, tiles.len().saturating_sub(1)) } else { (0, tiles.len()) };
    let centres =
        tiles[..end].iter().skip(skipped).map(|tile| Vec3::new(tile.x as f32 + 0.5, from.y, tile.y as f32 + 0.5));
    let mut waypoints = Vec::from_iter(centres.chain(arrives.then_some(goal)));
    waypoints.dedup();
    waypoints
}
