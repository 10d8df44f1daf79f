//! Searches on the cell's grid. The open search is stored in its entity, and asked again after a move or a failure.

use bytes::Bytes;
use cellmesh_proto::{
    pathfinding::{Query, Tile},
    shard::{Id, PathQuery, Search, request},
};

use super::Shard;
use crate::{Grid, PathId, Vec3, hooks::PathFound};

impl Shard {
    pub(super) fn find_path(&mut self, id: Id, query: PathQuery, trace: &Bytes) {
        let (from, to, ticket) = (
            Vec3::restored(query.from),
            Vec3::restored(query.to),
            query.ticket,
        );
        if let Some(space) = self.world.space().filter(|space| space.grid.is_some()) {
            let tiles = Query {
                from: Some(Grid::tile(from)),
                to: Some(Grid::tile(to)),
                options: query.options.clone(),
            };
            let toggled = self.world.tiles.places().collect();
            let search = Search {
                space: space.name.clone(),
                toggled,
                query: Some(tiles),
            };
            self.world.entities[&id].path = Some(Box::new(query));
            self.out
                .request(id, ticket, trace, request::Body::Path(search));
        } else {
            self.queue_hook(
                id,
                &PathFound {
                    id: PathId(ticket.unwrap_or_default()),
                    waypoints: vec![to],
                },
                trace,
            );
        }
    }

    /// An empty path would say that there is no way, so the entity waits until a pathfinding pod answers.
    pub(super) fn search_again(&mut self, id: Id, ticket: Id, trace: &Bytes) {
        if let Some(query) = self.take_search(id, ticket) {
            self.find_path(id, *query, trace);
        }
    }

    /// The entity's open search, unless a later one has replaced it.
    fn take_search(&mut self, id: Id, ticket: Id) -> Option<Box<PathQuery>> {
        self.world
            .entities
            .get_mut(&id)?
            .path
            .take_if(|query| query.ticket == Some(ticket))
    }

    pub(super) fn take_path(&mut self, id: Id, ticket: Id, tiles: &[Tile], trace: &Bytes) {
        let Some(query) = self.take_search(id, ticket) else {
            return;
        };
        self.touch(self.address(id));
        self.queue_hook(
            id,
            &PathFound {
                id: PathId(ticket),
                waypoints: waypoints(&query, tiles),
            },
            trace,
        );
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
    let (skipped, end) = if query.options.is_none() {
        (1, tiles.len().saturating_sub(1))
    } else {
        (0, tiles.len())
    };
    let centres = tiles[..end]
        .iter()
        .skip(skipped)
        .map(|tile| Vec3::new(tile.x as f32 + 0.5, from.y, tile.y as f32 + 0.5));
    let mut waypoints = Vec::from_iter(centres.chain(arrives.then_some(goal)));
    waypoints.dedup();
    waypoints
}
