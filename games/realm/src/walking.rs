//! Walking along a path that the pathfinding service has found.

use cellmesh::prelude::*;

/// A hero's walking speed, in metres a second.
const SPEED: f32 = 5.0;

pub(crate) fn module(parts: &mut Parts) {
    parts.cell().with::<Route>().system(walk);
}

#[derive(Component, Default)]
pub(crate) struct Route {
    /// The remaining waypoints in reverse order, so that the next one is popped from the end.
    ahead: Vec<Vec3>,
    search: Option<PathId>,
}

impl Route {
    /// Requests a path to a goal. The hero stands still meanwhile, because the path starts from
    /// here.
    pub(crate) fn head_for(&mut self, ctx: &mut Ctx, pose: &Pose, goal: Vec3) {
        *self = Self {
            ahead: Vec::new(),
            search: Some(ctx.find_path(pose.position, goal).id()),
        };
    }

    /// Follows the waypoints if they answer the latest search, and returns whether they do.
    pub(crate) fn follow(&mut self, search: PathId, waypoints: &[Vec3]) -> bool {
        let is_latest = self.search.take_if(|latest| *latest == search).is_some();
        if is_latest {
            self.ahead = waypoints.iter().rev().copied().collect();
        }
        is_latest
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.ahead.is_empty() && self.search.is_none()
    }

    pub(crate) fn stop(&mut self) {
        *self = Self::default();
    }
}

#[system]
fn walk(ctx: &Ctx, pose: &mut Pose, route: &mut Route) {
    let mut stride = SPEED * ctx.tick_seconds();
    while let Some(&next) = route.ahead.last() {
        let distance = pose.position.distance(next);
        if !pose.step_towards(next, stride) {
            break;
        }
        stride -= distance;
        route.ahead.pop();
    }
}
