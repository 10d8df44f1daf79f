//! An agent's way to one goal.
//!
//! The first search knows only walls, and is quick. Steering gets the agent past most others. When
//! it does not:
//!
//! | The agent has | So it |
//! |---|---|
//! | Been blocked for a moment by a moving agent that is nearer to its own goal | Backs away, and lets that one through |
//! | Come no nearer to its waypoint for a moment | Searches precisely, round all agents that stand |
//! | Come to the end of a path that stops short of the goal | Searches precisely from there, and gives up if that leads no further |
//! | Found that the way round the group at its goal ends behind a wall | Walks up to the group instead, and joins it |
//! | Been held in one spot by moving agents for seconds | Squeezes through them, as where neither can back away |

use cellmesh::prelude::*;

use crate::steering::{self, Neighbour, Others, length};

/// A goal this near that can be walked to straight needs no search. All lengths are in metres.
const SIGHT: f32 = 8.0;
/// A goal that has moved by less than this keeps its path.
const DRIFT_MAX: f32 = 1.0;
/// A point this near is reached.
const NEAR: f32 = 0.01;
/// From this near to a waypoint, an agent heads for the next if it can. In a crowd not all can touch it.
const SHORTCUT_REACH: f32 = 2.5;
/// Getting this much nearer to a waypoint counts as progress.
const PROGRESS_MIN: f32 = 0.05;
/// An agent that stays within this of one spot is held.
const HELD_RADIUS: f32 = 0.6;
/// An agent this near to another touches it.
const TOUCH: f32 = 0.15;
/// A precise search goes round the standing agents within this distance, and round at most so many.
/// It is precise in a square that reaches 40 m to each side, and this is the way to its corners.
const HORIZON: f32 = 56.0;
const AVOIDED_MAX: usize = 1024;
/// A path round standing agents keeps this much more than their radius.
const CLEARANCE: f32 = 0.004;
/// After so many paths that stop short of the goal, an agent gives up.
const SHORT_PATHS_MAX: u32 = 8;
/// In a long corridor an agent could otherwise be driven back all the way.
const YIELDS_MAX: u32 = 6;
/// Standing agents beyond the horizon can send an agent to and fro for ever.
const DETOURS_MAX: u32 = 100;

const STUCK_AFTER: Duration = Duration::from_millis(400);
/// Behind a moving agent a search seldom helps, and waiting does.
const STUCK_IN_A_CROWD_AFTER: Duration = Duration::from_secs(3);
const YIELDING_TIME: Duration = Duration::from_millis(300);
const SQUEEZING_TIME: Duration = Duration::from_millis(500);
const SQUEEZE_AFTER: Duration = Duration::from_secs(4);
/// An agent that is held for this long cannot follow any path that it is given.
const GIVE_UP_AFTER: Duration = Duration::from_secs(20);

pub(crate) enum Outcome {
    UnderWay,
    TakesLink { exit: Vec3 },
    Arrived,
    NoWay,
}

#[derive(Data, Clone, Debug, Default)]
pub(crate) struct Trip {
    goal: Vec3,
    /// The goal as it was when the way to it was last planned.
    planned_goal: Vec3,
    /// The next waypoint is last.
    ahead: Vec<Vec3>,
    /// The search that it waits for.
    search: Option<PathId>,
    /// Whether the path, or the search for it, is a precise one.
    is_precise: bool,
    /// Whether a precise search has found that the agent can get no nearer.
    is_at_dead_end: bool,
    /// Whether the last precise search has found a way on, so that only moving agents block it.
    is_way_clear: bool,
    /// Whether it heads for the group at its goal, and no longer tries to get round that.
    heads_for_group: bool,
    has_moved: bool,
    detours: u32,
    short_paths: u32,
    /// The nearest that it has been to its goal.
    record: Option<f32>,
    /// The nearest that it has been to the next waypoint, and when.
    nearest: f32,
    progress_at: Duration,
    /// It backs away in this direction until then.
    retreat: Vec3,
    yields_until: Duration,
    /// How often it has backed away since it last got nearer to its goal.
    yields: u32,
    squeezes_until: Duration,
    /// The spot that it has been at since `held_since`.
    held_at: Vec3,
    held_since: Duration,
}

impl Trip {
    pub(crate) fn begin(ctx: &mut Ctx, from: Vec3, goal: Vec3, radius: f32) -> Self {
        let mut trip = Self {
            goal,
            held_at: from,
            held_since: ctx.now(),
            ..Self::default()
        };
        trip.plan(ctx, from, radius);
        trip
    }

    pub(crate) fn goal(&self) -> Vec3 {
        self.goal
    }

    pub(crate) fn waypoints(&self) -> impl Iterator<Item = Vec3> {
        self.ahead.iter().rev().copied()
    }

    pub(crate) fn detours(&self) -> u32 {
        self.detours
    }

    pub(crate) fn has_moved(&self) -> bool {
        self.has_moved
    }

    pub(crate) fn is_bound_near(&self, goal: Vec3) -> bool {
        self.goal.distance(goal) < DRIFT_MAX
    }

    /// Follows a goal that moves. The agent keeps walking while it waits for a new path.
    pub(crate) fn shift_goal(&mut self, ctx: &mut Ctx, from: Vec3, goal: Vec3, radius: f32) {
        if let Some(last) = self.ahead.first_mut().filter(|last| **last == self.goal) {
            *last = goal;
        }
        self.goal = goal;
        if self.search.is_none() && self.planned_goal.distance(goal) >= DRIFT_MAX {
            self.short_paths = 0;
            self.plan(ctx, from, radius);
        }
    }

    fn plan(&mut self, ctx: &mut Ctx, from: Vec3, radius: f32) {
        self.planned_goal = self.goal;
        self.is_precise = false;
        self.is_at_dead_end = false;
        self.heads_for_group = false;
        if from.distance(self.goal) <= SIGHT && ctx.can_walk(from, self.goal) {
            self.ahead = vec![self.goal];
            self.note_progress(ctx, f32::MAX);
        } else {
            let search = ctx.find_path(from, self.goal).radius(radius);
            self.search = Some(search.or_nearest().smooth().id());
        }
    }

    fn plan_precisely(&mut self, ctx: &mut Ctx, from: Vec3, others: Others<'_>) {
        let mut standing = others.near(from, HORIZON);
        standing.retain(|other| !other.is_moving);
        if self.heads_for_group {
            standing.retain(|other| !other.has_reached(self.goal));
        }
        standing.sort_by(|a, b| a.gap.total_cmp(&b.gap));
        standing.truncate(AVOIDED_MAX);
        let circles = standing
            .iter()
            .map(|other| (other.position, other.radius + CLEARANCE));

        let search = ctx.find_path(from, self.goal).radius(others.own_radius);
        self.search = Some(search.avoiding(circles).precise().or_nearest().id());
        self.planned_goal = self.goal;
        self.is_precise = true;
        self.ahead.clear();
        self.detours += 1;
    }

    pub(crate) fn take_path(&mut self, ctx: &Ctx, from: Vec3, radius: f32, path: PathFound) {
        if self.search.take_if(|search| *search == path.id).is_none() {
            return;
        }
        let mut waypoints = path.waypoints;
        let end = waypoints.last().copied().unwrap_or(from);
        let ends_behind_wall = end != self.planned_goal && !ctx.can_walk(end, self.goal);
        if self.is_precise && ends_behind_wall && !self.heads_for_group {
            self.heads_for_group = true;
            return;
        }

        let is_here = |point: &Vec3| point.distance(from) <= 2.0 * PROGRESS_MIN;
        self.is_at_dead_end = self.is_precise && waypoints.iter().all(is_here);
        if let Some(last) = waypoints
            .last_mut()
            .filter(|last| **last == self.planned_goal)
        {
            *last = self.goal;
        }
        self.is_way_clear = self.is_precise
            && waypoints.last().is_some_and(|end| {
                end.distance(from) > SHORTCUT_REACH || self.is_at_goal(*end, radius)
            });
        self.ahead = waypoints.into_iter().rev().collect();
        self.note_progress(ctx, f32::MAX);
    }

    pub(crate) fn advance(
        &mut self,
        ctx: &mut Ctx,
        pose: &mut Pose,
        stride: f32,
        others: Others<'_>,
    ) -> Outcome {
        let is_waiting = self.ahead.is_empty() && self.search.is_some();
        // The wait for the first path is not the crowd's doing. That for a detour is.
        let is_held = if is_waiting {
            self.detours > 0
        } else {
            stride > 0.0 && pose.position.distance(self.held_at) <= HELD_RADIUS
        };
        if !is_held {
            self.held_at = pose.position;
            self.held_since = ctx.now();
        }
        if is_waiting || stride == 0.0 {
            self.progress_at = ctx.now();
            return Outcome::UnderWay;
        }
        self.has_moved = true;
        let left = pose.position.distance(self.goal);
        if self.record.is_none_or(|record| left < record - HELD_RADIUS) {
            self.record = Some(left);
            self.yields = 0;
        }

        let mut neighbours = others.near(pose.position, (2.0 * stride).max(TOUCH));
        let leader = self.leader(pose.position, &neighbours);
        if let Some(leader) = leader {
            // One who waits behind another is not held, however long the queue is.
            self.held_since = ctx.now();
            self.yield_if_blocked(ctx, pose.position - leader);
        }
        if ctx.now() < self.yields_until {
            let away = pose.position + self.retreat;
            pose.position = steering::step(
                ctx,
                pose.position,
                away,
                stride,
                others.own_radius,
                &neighbours,
            );
            return Outcome::UnderWay;
        }

        let held_for = ctx.now().saturating_sub(self.held_since);
        if others.may_squeeze && held_for >= SQUEEZE_AFTER && self.is_way_clear {
            self.squeezes_until = ctx.now() + SQUEEZING_TIME;
        }
        if ctx.now() < self.squeezes_until {
            neighbours.retain(|other| !other.is_moving);
        }
        if let Some(exit) = self.walk(ctx, pose, stride, others, &neighbours) {
            return Outcome::TakesLink { exit };
        }

        let patience = if leader.is_some() {
            STUCK_IN_A_CROWD_AFTER
        } else {
            STUCK_AFTER
        };
        let is_stuck = ctx.now() >= self.progress_at + patience;
        if !is_stuck && !self.ahead.is_empty() {
            return Outcome::UnderWay;
        }
        if self.is_at_goal(pose.position, others.own_radius) {
            return Outcome::Arrived;
        }
        if self.search.is_some() {
            return Outcome::UnderWay;
        }

        self.short_paths += u32::from(self.ahead.is_empty());
        let gives_up = self.is_at_dead_end
            || self.short_paths > SHORT_PATHS_MAX
            || self.detours >= DETOURS_MAX
            || held_for >= GIVE_UP_AFTER;
        let beside = others.near(pose.position, 2.0 * others.own_radius);
        // A neighbour may be behind a thin wall, or on a ledge above.
        let joins_group = beside.iter().any(|other| {
            other.has_reached(self.goal) && ctx.can_walk(pose.position, other.position)
        });
        let is_near_enough = || self.heads_for_group || self.is_group_packed(pose.position, others);
        if joins_group && (gives_up || is_near_enough()) {
            return Outcome::Arrived;
        } else if gives_up {
            return Outcome::NoWay;
        }
        self.plan_precisely(ctx, pose.position, others);
        Outcome::UnderWay
    }

    /// The position of a moving agent that touches this one, and is nearer to its own goal.
    fn leader(&self, position: Vec3, neighbours: &[Neighbour]) -> Option<Vec3> {
        // The position breaks a tie, so that exactly one of two leads.
        let rank = |at: Vec3, goal: Vec3| (at.distance(goal), at.x, at.z);
        let leads = |other: &&Neighbour| {
            other.is_moving
                && other.gap <= TOUCH
                && rank(other.position, other.goal) < rank(position, self.goal)
        };
        neighbours.iter().find(leads).map(|other| other.position)
    }

    fn yield_if_blocked(&mut self, ctx: &Ctx, away: Vec3) {
        let is_blocked = ctx.now() >= self.progress_at.max(self.yields_until) + YIELDING_TIME;
        if is_blocked && self.yields < YIELDS_MAX {
            self.yields += 1;
            self.retreat = away;
            self.yields_until = ctx.now() + YIELDING_TIME;
        }
    }

    /// Whether those who have arrived fill the circle around the goal that reaches to this agent. If all
    /// stopped at the first that they touch, they would form a queue back along their way.
    fn is_group_packed(&self, position: Vec3, others: Others<'_>) -> bool {
        /// The share of the circle that they must cover.
        const PACKED: f32 = 0.35;

        let radius = length(self.goal - position);
        let group = others.near(self.goal, radius);
        let arrived = group.iter().filter(|other| other.has_reached(self.goal));
        arrived.map(|other| other.radius.powi(2)).sum::<f32>() >= PACKED * radius.powi(2)
    }

    /// A goal may be too near to a wall for the agent to stand on it.
    fn is_at_goal(&self, position: Vec3, radius: f32) -> bool {
        /// A goal on a mesh may be this far above the ground, or in the margin that the mesh leaves.
        const HEIGHT_MAX: f32 = 1.0;
        const MARGIN: f32 = 0.5;

        let offset = self.goal - position;
        length(offset) <= (1.5 * radius).max(MARGIN) && offset.y.abs() <= HEIGHT_MAX
    }

    /// Takes one step. Returns the far end of a link, if that is the next leg.
    fn walk(
        &mut self,
        ctx: &Ctx,
        pose: &mut Pose,
        mut stride: f32,
        others: Others<'_>,
        neighbours: &[Neighbour],
    ) -> Option<Vec3> {
        while let Some(&next) = self.ahead.last() {
            let from = pose.position;
            if self.can_skip_waypoint(ctx, from, others, neighbours) {
                self.pass_waypoint(ctx);
                continue;
            }
            pose.face(next);
            pose.position = steering::step(ctx, from, next, stride, others.own_radius, neighbours);
            stride -= length(pose.position - from);

            let distance = length(next - pose.position);
            if distance > NEAR {
                if distance < self.nearest - PROGRESS_MIN {
                    self.note_progress(ctx, distance);
                }
                break;
            }
            self.pass_waypoint(ctx);
            let exit = self
                .ahead
                .pop_if(|exit| ctx.is_on_link(next, *exit) && !ctx.can_walk(next, *exit));
            // A second step could use up a gap that a neighbour counts on.
            if exit.is_some() || !neighbours.is_empty() || stride <= NEAR {
                return exit;
            }
        }
        None
    }

    /// A precise path is kept to, unless moving agents push the agent off it anyway.
    fn can_skip_waypoint(
        &self,
        ctx: &Ctx,
        from: Vec3,
        others: Others<'_>,
        neighbours: &[Neighbour],
    ) -> bool {
        let [.., after, next] = self.ahead[..] else {
            return false;
        };
        let is_free = || {
            let on_the_way = others.near(from, from.distance(after).min(SIGHT));
            on_the_way
                .iter()
                .all(|other| other.is_moving || steering::free_share(from, after, other) >= 1.0)
        };
        from.distance(next) <= SHORTCUT_REACH
            && (!self.is_precise || neighbours.iter().any(|other| other.is_moving) && is_free())
            && ctx.can_walk(from, after)
    }

    fn pass_waypoint(&mut self, ctx: &Ctx) {
        self.ahead.pop();
        self.note_progress(ctx, f32::MAX);
    }

    fn note_progress(&mut self, ctx: &Ctx, distance: f32) {
        self.nearest = distance;
        self.progress_at = ctx.now();
    }
}
