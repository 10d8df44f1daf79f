//! The cell's grid as the game has changed it, and searches on it. The open search is stored in its entity, and asked
//! again after a move.

use bytes::Bytes;
use cellmesh_proto::{
    pathfinding::{Query, Tile},
    shard::{Id, PathQuery, Search, border::Tiles, request},
};

use super::Shard;
use crate::{Grid, PathId, Vec3, hooks::PathFound};

/// Tiles that differ from the space's grid, at most. Each search carries them.
const CHANGED_TILES_MAX: usize = 16_384;

impl Shard {
    pub(super) fn set_walkable(&mut self, id: Id, Tile { x, y }: Tile, walkable: bool) {
        let original = self.world.space().and_then(|space| space.grid.as_ref());
        let Some((original, place)) = original.and_then(|grid| Some((grid.clone(), grid.place(x, y)?))) else { return };
        let changed = &mut self.world.changed_tiles;
        if original.walkable.is_open(x, y) == walkable {
            changed.remove(&place);
        } else if changed.len() < CHANGED_TILES_MAX || changed.contains_key(&place) {
            changed.insert(place, walkable);
        } else {
            let message = format!("the tile {x}, {y} stays as it is: {CHANGED_TILES_MAX} have been changed");
            return self.out.log(Some(id), &Bytes::new(), message);
        }
        let is_changed = changed.contains_key(&place);
        self.world.changed_grid.get_or_insert_with(|| original.clone()).set(place, &original, is_changed);
        self.changed_version = self.version;
        self.seams.tiles.places.push(place);
        self.seams.tiles.walkable.push(walkable);
    }

    /// The first cell of a space takes the others' changes, and they take all of its.
    pub(super) fn take_tiles(&mut self, tiles: &Tiles) {
        let (width, is_first) =
            (self.world.grid().map_or(1, |grid| grid.walkable.width), self.world.shard == self.world.first_cell);
        let own = (!is_first).then(|| std::mem::take(&mut self.seams.tiles));
        let undone = Vec::from_iter(
            self.world.changed_tiles.iter().filter(|_| !is_first).map(|(place, walkable)| (*place, !walkable)),
        );
        for (place, walkable) in
            undone.into_iter().chain(tiles.places.iter().copied().zip(tiles.walkable.iter().copied()))
        {
            self.set_walkable(self.world.own_id(), tile_at(place, width), walkable);
        }
        own.into_iter().for_each(|own| self.seams.tiles = own);
    }

    pub(super) fn changed_tiles(&self, opened: bool) -> Vec<Tile> {
        let width = self.world.grid().map_or(1, |grid| grid.walkable.width);
        let places = self.world.changed_tiles.iter().filter(|(_, walkable)| **walkable == opened);
        places.map(|(place, _)| tile_at(*place, width)).collect()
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

fn tile_at(place: u32, width: u32) -> Tile {
    Tile { x: (place % width).cast_signed(), y: (place / width).cast_signed() }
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
