//! One step of an agent, clear of walls and of other agents.
//!
//! All agents step at once, and each sees the others where they were. So an agent takes at most half
//! of the gap to another that is moving, and the two cannot overlap whatever the other does.

use cellmesh::{Other, prelude::*};
use cellmesh_walker::Walker;

use crate::Agent;

/// The directions to try, in radians from straight ahead. All agents prefer the same side, so two that
/// meet pass each other.
const SWERVES: [f32; 8] = [0.4, 0.8, 1.2, 1.6, -0.4, -0.8, -1.2, -1.6];
/// What a step to the other side is worth, against one to the preferred side.
const OTHER_SIDE_WORTH: f32 = 0.6;
/// What a metre sideways is worth, against a metre ahead.
const SIDESTEP_WORTH: f32 = 0.3;
/// Agents keep this far apart, so that rounding never makes them overlap.
const SKIN: f32 = 1e-3;
/// How far another agent may have come since the spatial grid last saw it, in metres.
const INDEX_LAG: f32 = 0.5;

pub(crate) fn clamped(radius: f32) -> f32 {
    if radius > 0.0 {
        radius.min(Agent::RADIUS_MAX)
    } else {
        0.0
    }
}

/// The other agents, as one agent sees them.
#[derive(Clone, Copy)]
pub(crate) struct Others<'w> {
    pub(crate) agents: Query<'w, Agent>,
    pub(crate) own_radius: f32,
    /// Whether the agent may pass through those that move, as a last resort.
    pub(crate) may_squeeze: bool,
}

pub(crate) struct Neighbour {
    pub(crate) position: Vec3,
    pub(crate) radius: f32,
    /// Between the two agents' edges.
    pub(crate) gap: f32,
    pub(crate) is_moving: bool,
    pub(crate) goal: Vec3,
    has_arrived: bool,
}

impl Neighbour {
    pub(crate) fn has_reached(&self, goal: Vec3) -> bool {
        self.has_arrived && self.goal == goal
    }
}

impl Others<'_> {
    /// The agents on the same floor whose edges are within `reach` of this one's.
    pub(crate) fn near(self, position: Vec3, reach: f32) -> Vec<Neighbour> {
        /// Floors are at least this far apart, and a slope rises at most a metre for each metre.
        const FLOOR_GAP: f32 = 1.5;

        if self.own_radius == 0.0 {
            return Vec::new();
        }
        let neighbour = |other: Other<'_, Agent>| {
            let offset = other.position() - position;
            let distance = length(offset);
            let radius = clamped(*other.radius);
            let gap = distance - radius - self.own_radius;
            let is_near =
                radius > 0.0 && gap <= reach && offset.y.abs() < FLOOR_GAP + distance / 2.0;
            is_near.then(|| Neighbour {
                position: other.position(),
                radius,
                gap,
                is_moving: *other.is_moving,
                goal: *other.last_goal,
                has_arrived: *other.has_arrived,
            })
        };
        let radius = reach + self.own_radius + Agent::RADIUS_MAX + INDEX_LAG;
        self.agents
            .within(position, radius)
            .filter_map(neighbour)
            .collect()
    }
}

/// Where an agent is after one step of up to `stride` towards a point.
pub(crate) fn step(
    ctx: &Ctx,
    from: Vec3,
    towards: Vec3,
    stride: f32,
    radius: f32,
    neighbours: &[Neighbour],
) -> Vec3 {
    let distance = length(towards - from);
    if distance == 0.0 {
        return from;
    }
    let ahead = flat(towards - from) * distance.recip();
    let stride = stride.min(distance);
    // The end of a step in a direction, and the share of it that the neighbours leave free.
    let attempt = |direction: Vec3| {
        let end = along_walls(ctx, from, direction, stride, radius);
        let shares = neighbours.iter().map(|other| free_share(from, end, other));
        (end, shares.fold(1.0, f32::min))
    };

    let (mut best_end, mut best_share) = attempt(ahead);
    if best_share < 1.0 {
        let worth = |end: Vec3, share: f32| {
            share * (dot(end - from, ahead) + SIDESTEP_WORTH * length(end - from))
        };
        let mut best_worth = worth(best_end, best_share);
        for swerve in SWERVES {
            let (sin, cos) = swerve.sin_cos();
            let (end, share) = attempt(ahead * cos + Vec3::new(-ahead.z, 0.0, ahead.x) * sin);
            let worth = worth(end, share) * if swerve > 0.0 { 1.0 } else { OTHER_SIDE_WORTH };
            if worth > best_worth {
                best_worth = worth;
                best_end = end;
                best_share = share;
            }
        }
    }
    if best_share < 1.0 {
        return ctx.slide_on_mesh(from, from + (best_end - from) * best_share);
    }
    best_end
}

fn along_walls(ctx: &Ctx, from: Vec3, direction: Vec3, stride: f32, radius: f32) -> Vec3 {
    let straight = from + direction * stride;
    let Some(grid) = ctx.grid() else {
        return ctx.slide_on_mesh(from, straight);
    };
    // An agent that something was built on walks out.
    if radius == 0.0 && ctx.can_walk(from, straight) || !ctx.is_walkable(from) {
        return straight;
    }
    let walker = Walker {
        speed: stride,
        radius,
    };
    let is_open = |x: i32, z: i32| grid.is_tile_walkable(x, z);
    let [x, z] = walker.step(
        [from.x, from.z],
        [direction.x, direction.z],
        1.0,
        is_open,
        &[],
    );
    let end = Vec3::new(x, from.y, z);
    if ctx.can_walk(from, end) {
        return end;
    }
    // A walker cannot tell a wall that it starts on the very edge of, as a thin agent may.
    let along_x = Vec3 {
        z: from.z,
        ..straight
    };
    let along_z = Vec3 {
        x: from.x,
        ..straight
    };
    let slides = [along_x, along_z]
        .into_iter()
        .filter(|end| ctx.can_walk(from, *end));
    let longest = slides.max_by(|a, b| a.distance(from).total_cmp(&b.distance(from)));
    longest.unwrap_or(from)
}

/// How much of a step an agent can take before it has used up its part of the gap to a neighbour.
pub(crate) fn free_share(from: Vec3, to: Vec3, other: &Neighbour) -> f32 {
    let step = to - from;
    let offset = other.position - from;
    let distance = length(offset);
    let approach = dot(step, offset) / distance;
    let gap = (other.gap - SKIN).max(0.0);
    if distance == 0.0 || approach <= 0.0 {
        return 1.0;
    }
    if other.is_moving {
        return gap / 2.0 / approach;
    }

    // Where the step meets the circle around an agent that stands.
    let step_squared = dot(step, step);
    let half_b = approach * distance;
    let discriminant = half_b * half_b - step_squared * gap * (2.0 * distance - gap);
    if discriminant <= 0.0 {
        return 1.0;
    }
    (half_b - discriminant.sqrt()) / step_squared
}

/// On the ground plane.
pub(crate) fn length(offset: Vec3) -> f32 {
    dot(offset, offset).sqrt()
}

fn dot(one: Vec3, other: Vec3) -> f32 {
    one.x * other.x + one.z * other.z
}

fn flat(offset: Vec3) -> Vec3 {
    Vec3 { y: 0.0, ..offset }
}
