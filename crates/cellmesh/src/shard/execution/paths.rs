//! Path searches. An entity's open search is one of its timers, and is asked for again after a
//! move or a failure.

use cellmesh_proto::{
    pathfinding::{Options, Point, Query},
    shard::{Id, PathQuery, Search, request},
};

use super::{
    dispatch,
    timers::{self, Timer, TimerKind},
};
use crate::{
    PathId, Vec3,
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
    let space = shard.world.space().filter(|space| space.terrain.is_some());
    let Some(space) = space.map(|space| space.name.clone()) else {
        let found = PathFound {
            id: PathId(ticket),
            waypoints: vec![search.goal],
        };
        dispatch::queue_hook(shard, id, &found, trace);
        return;
    };

    let query = Query {
        from: search.from.for_searches(),
        to: search.goal.for_searches(),
        options: search.options.clone(),
    };
    let request = Search {
        space,
        changes: shard.world.ground.news_for_host(),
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
        Timer::new(ticket, None, TimerKind::Path(Box::new(search))),
    );
}

/// An empty path would say that there is no way, so the entity waits until a pathfinding pod answers.
pub(crate) fn search_again(shard: &mut Shard, id: Id, ticket: Id, trace: &Trace) {
    if let Some(search) = take_search(shard, id, ticket) {
        find(shard, id, ticket, search, trace);
    }
}

pub(crate) fn take_path(shard: &mut Shard, id: Id, ticket: Id, points: &[Point], trace: &Trace) {
    if take_search(shard, id, ticket).is_some() {
        let found = PathFound {
            id: PathId(ticket),
            waypoints: points
                .iter()
                .map(|&Point { x, y, z }| Vec3::new(x, y, z))
                .collect(),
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
