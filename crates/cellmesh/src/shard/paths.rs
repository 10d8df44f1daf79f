//! Path searches. The open one is stored in its entity, and asked again after a move.

use bytes::Bytes;
use cellmesh_proto::{
    pathfinding::{Query, Tile},
    shard::{Id, PathQuery, Search, request},
};

use super::Shard;
use crate::{Grid, PathId, Vec3, hooks::PathFound};

impl Shard {
    pub(super) fn find_path(&mut self, id: Id, query: PathQuery, trace: &Bytes) {
        let (from, to) = (Vec3::restored(query.from), Vec3::restored(query.to));
        if let Some(space) = self.world.space().filter(|space| space.grid.is_some()) {
            let tiles = Query { from: Some(Grid::tile(from)), to: Some(Grid::tile(to)) };
            let search = Search { space: space.name.clone(), query: Some(tiles) };
            self.world.entities[&id].path = Some(query);
            self.out.request(id, query.ticket, trace, request::Body::Path(search));
        } else {
            self.queue_hook(
                id,
                &PathFound { id: PathId(query.ticket.unwrap_or_default()), waypoints: vec![to] },
                trace,
            );
        }
    }

    pub(super) fn take_path(&mut self, id: Id, ticket: Id, tiles: &[Tile], trace: &Bytes) {
        let open = self.world.entities.get_mut(&id).map(|entity| &mut entity.path);
        let Some(query) = open.and_then(|open| open.take_if(|query| query.ticket == Some(ticket))) else { return };
        self.touch(self.address(id));
        let waypoints = waypoints(Vec3::restored(query.from), Vec3::restored(query.to), tiles);
        self.queue_hook(id, &PathFound { id: PathId(ticket), waypoints }, trace);
    }
}

/// Tile centres, with the true goal in place of the last.
///
/// The first centre is left out. That is safe: a straight run stays in its own row or column, and a diagonal one
/// stays within the tiles on both sides of it, which are open since no corner is cut.
fn waypoints(from: Vec3, goal: Vec3, tiles: &[Tile]) -> Vec<Vec3> {
    let Some((_, before_goal)) = tiles.split_last() else { return Vec::new() };
    let centre = |tile: &Tile| Vec3::new(tile.x as f32 + 0.5, from.y, tile.y as f32 + 0.5);
    before_goal.iter().skip(1).map(centre).chain([goal]).collect()
}
