//! Path searches. An entity's open search is one of its timers, and is asked for again after a
//! move or a failure.

use cellmesh_proto::{
    pathfinding::{Options, Query, Tile},
    shard::{Id, PathQuery, Search, request},
};

use super::{
    dispatch,
    timers::{self, NEVER, Timer, TimerKind},
};
use crate::{
    Grid, PathId, Vec3,
    hooks::PathFound,
    shard::{Shard, domain::Trace},
};

#[derive(Clone)]
pub(crate) struct PathSearch {
    pub(crate) from: Vec3,
    pub(crate) goal: Vec3,
    pub(crate) options: Option<Options>,
}

/// Starts a search, which replaces any that the entity has open.
pub(super) fn find(shard: &mut Shard, id: Id, ticket: Id, search: PathSearch, trace: &Trace) {
    let space = shard.world.space().filter(|space| space.grid.is_some());
    let Some((space, cell)) = space.zip(shard.role.as_cell()) else {
        let found = PathFound {
            id: PathId(ticket),
            waypoints: vec![search.goal],
        };
        dispatch::queue_hook(shard, id, &found, trace);
        return;
    };

    let query = Query {
        from: Some(Grid::tile(search.from)),
        to: Some(Grid::tile(search.goal)),
        options: search.options.clone(),
    };
    let request = Search {
        space: space.name.clone(),
        toggled: cell.tiles().places().collect(),
        query: Some(query),
    };
    shard
        .out
        .request(id, Some(ticket), trace, request::Body::Path(request));

    shard
        .world
        .entities
        .change(id)
        .timers
        .retain(|timer| !matches!(timer.kind, TimerKind::Path(_)));
    timers::start(
        shard,
        id,
        Timer {
            id: ticket,
            due: NEVER,
            kind: TimerKind::Path(Box::new(search)),
        },
    );
}

/// An empty path would say that there is no way, so the entity waits until a pathfinding pod answers.
pub(crate) fn search_again(shard: &mut Shard, id: Id, ticket: Id, trace: &Trace) {
    if let Some(search) = take_search(shard, id, ticket) {
        find(shard, id, ticket, search, trace);
    }
}

pub(crate) fn take_path(shard: &mut Shard, id: Id, ticket: Id, tiles: &[Tile], trace: &Trace) {
    if let Some(search) = take_search(shard, id, ticket) {
        let found = PathFound {
            id: PathId(ticket),
            waypoints: search.waypoints(tiles),
        };
        dispatch::queue_hook(shard, id, &found, trace);
    }
}

/// The entity's open search, unless a later one has replaced it.
fn take_search(shard: &mut Shard, id: Id, ticket: Id) -> Option<PathSearch> {
    match timers::take(shard, id, ticket)?.kind {
        TimerKind::Path(search) => Some(*search),
        _ => unreachable!("the ticket of a search is the id of no other timer"),
    }
}

impl PathSearch {
    /// The tiles' centres, and then the true goal if the last tile is the goal's.
    ///
    /// A plain search leaves out the first centre and the last. That is safe: a straight run stays
    /// in its own row or column, and a diagonal one stays within the tiles on both sides of it,
    /// which are open since no corner is cut. What options promise holds only between centres.
    fn waypoints(&self, tiles: &[Tile]) -> Vec<Vec3> {
        let arrives = tiles.last() == Some(&Grid::tile(self.goal));
        let turns = match tiles {
            _ if self.options.is_some() => tiles,
            [_, between @ .., _] => between,
            _ => &[],
        };

        let centre = |tile: &Tile| Vec3::new(tile.x as f32 + 0.5, self.from.y, tile.y as f32 + 0.5);
        let mut waypoints = Vec::from_iter(turns.iter().map(centre));
        if arrives {
            waypoints.push(self.goal);
        }
        waypoints.dedup();
        waypoints
    }

    pub(super) fn into_wire(self, ticket: Id) -> PathQuery {
        PathQuery {
            ticket: Some(ticket),
            from: self.from.stored(),
            to: self.goal.stored(),
            options: self.options,
        }
    }
}

impl From<PathQuery> for PathSearch {
    fn from(query: PathQuery) -> Self {
        Self {
            from: Vec3::restored(query.from),
            goal: Vec3::restored(query.to),
            options: query.options,
        }
    }
}
