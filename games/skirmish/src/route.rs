//! Walking. A unit sidesteps whatever is in its way. If it makes no progress, it asks the
//! pathfinding service for a detour.

use cellmesh::prelude::*;

use crate::{
    body::{Body, Crowd},
    field,
    tables::Stats,
    unit::Troop,
};

/// In metres. A waypoint this near counts as reached, and getting this much nearer counts as
/// progress.
const NEAR: f32 = 0.3;
const STUCK_AFTER: Duration = Duration::from_millis(600);
/// A goal that has moved by less than this many metres needs no new route.
const DRIFT_MAX: f32 = 1.0;
/// A detour avoids the bodies within this many metres.
const DETOUR_HORIZON: f32 = 10.0;
/// The directions to try, in radians from straight ahead. Every unit tries the same side first, so
/// that two units that meet pass each other.
const SWERVES: [f32; 5] = [0.0, 0.6, -0.6, 1.2, -1.2];

#[derive(Component, Default)]
pub(crate) struct Route {
    /// The next waypoint comes first.
    #[sync(team)]
    pub(crate) waypoints: List<Vec3>,
    /// How many times the unit has been stuck.
    #[sync(team)]
    pub(crate) detours: u32,
    goal: Option<Vec3>,
    search: Option<PathId>,
    searched_at: Duration,
    is_detour: bool,
    /// The nearest that the unit has been to the next waypoint.
    nearest: f32,
    /// When the unit last made progress.
    progress_at: Duration,
}

impl Route {
    pub(crate) fn head_for(&mut self, ctx: &mut Ctx, from: Vec3, goal: Vec3, radius: f32) {
        if !self.is_over() && self.goal.is_some_and(|old| old.distance(goal) < DRIFT_MAX) {
            return;
        } else if ctx.can_walk(from, goal) {
            self.follow(ctx, [goal]);
        } else if ctx.now() >= self.searched_at + STUCK_AFTER / 2 {
            self.search = Some(
                ctx.find_path(from, goal)
                    .radius(radius)
                    .or_nearest()
                    .smooth()
                    .id(),
            );
            self.searched_at = ctx.now();
        } else {
            return;
        }

        self.goal = Some(goal);
        self.is_detour = false;
    }

    /// Whether the unit has come as near to `goal` as its route takes it.
    pub(crate) fn has_reached(&self, goal: Vec3) -> bool {
        self.is_over() && self.goal == Some(goal)
    }

    pub(crate) fn stop(&mut self) {
        self.waypoints.clear();
        self.goal = None;
        self.search = None;
    }

    fn is_over(&self) -> bool {
        self.waypoints.is_empty() && self.search.is_none()
    }

    fn follow(&mut self, ctx: &Ctx, waypoints: impl IntoIterator<Item = Vec3>) {
        self.waypoints = waypoints.into_iter().collect();
        self.search = None;
        self.nearest = f32::MAX;
        self.progress_at = ctx.now();
    }
}

#[handler]
pub(crate) fn take_path(path: PathFound, ctx: &Ctx, route: &mut Route) {
    if route.search != Some(path.id) {
        return;
    }

    let mut waypoints = path.waypoints;
    // Skip the centre of the goal's tile, which may lie beyond the goal.
    if let [.., before, centre, last] = waypoints[..]
        && route.goal == Some(last)
        && centre.distance(last) < DRIFT_MAX
        && ctx.can_walk(before, last)
    {
        waypoints.remove(waypoints.len() - 2);
    }

    // If no path was found, try a straight line. The unit searches again when it gets stuck.
    let straight = route.goal.filter(|_| waypoints.is_empty());
    // The first waypoint is the centre of the unit's own tile, and is normally skipped. A stuck
    // unit does go there, because the detour is clear only from that point.
    let skipped = usize::from(!route.is_detour);
    route.follow(ctx, waypoints.into_iter().skip(skipped).chain(straight));
}

#[system]
pub(crate) fn march(
    ctx: &mut Ctx,
    pose: &mut Pose,
    body: &Body,
    troop: &Troop,
    route: &mut Route,
    #[resource] crowd: &mut Crowd,
) {
    let Some((&next, goal)) = route.waypoints.get(0).zip(route.goal) else {
        return;
    };

    pose.face(next);
    let stride = (ctx.table::<Stats>()[&troop.class].speed * ctx.tick_seconds())
        .min(pose.position.distance(next));
    let steps = SWERVES.map(|swerve| field::beside(pose.position, pose.facing + swerve, stride));
    if let Some(step) = steps
        .into_iter()
        .find(|step| crowd.has_room(ctx, *step, body.radius))
    {
        pose.position = step;
        crowd.put(ctx.id(), step, body.radius);
    }

    let distance = pose.position.distance(next);
    let is_stuck = route.search.is_none() && ctx.now() >= route.progress_at + STUCK_AFTER;
    // A goal may be too near a wall or another body to stand on, so being stuck beside the goal
    // counts as arriving.
    if distance < NEAR || is_stuck && route.waypoints.len() == 1 && distance < DRIFT_MAX {
        route.waypoints.remove(0);
        route.nearest = f32::MAX;
        route.progress_at = ctx.now();
    } else if distance < route.nearest - NEAR {
        route.nearest = distance;
        route.progress_at = ctx.now();
    } else if is_stuck {
        let others = crowd.around(ctx, pose.position, DETOUR_HORIZON);
        let search = ctx
            .find_path(pose.position, goal)
            .radius(body.radius)
            .avoiding(others)
            .or_nearest()
            .smooth();
        route.search = Some(search.id());
        route.is_detour = true;
        route.detours += 1;
    }
}
