//! The component that a game gives orders to, and the events that it gets back.

use cellmesh::prelude::*;

use crate::{
    steering::{self, Others},
    trip::{Outcome, Trip},
};

/// The module, for [`Parts::add`]. Add it after the systems that give orders, so that a unit obeys in
/// the same tick.
pub fn agent(parts: &mut Parts) {
    parts
        .cell()
        .with::<Agent>()
        .on(take_path)
        .on(forget_trip)
        .system(advance);
}

/// Something that walks to goals, and that others walk round. One that gets no orders is an obstacle.
#[derive(Component, Debug, Default)]
pub struct Agent {
    /// In metres a second.
    pub speed: f32,
    /// In metres, up to [`RADIUS_MAX`](Self::RADIUS_MAX). With 0, it passes through other agents.
    #[public]
    pub radius: f32,
    /// Whether it never overlaps another agent. Otherwise it squeezes through moving agents that have held it
    /// for seconds, which gets two agents past each other in a corridor.
    pub is_solid: bool,
    /// Whether it may move in this tick.
    #[public]
    pub(crate) is_moving: bool,
    #[public]
    pub(crate) last_goal: Vec3,
    #[public]
    pub(crate) has_arrived: bool,
    trip: Option<Trip>,
    /// The far end of the link that it is on. No order stops it before it is there.
    link_exit: Option<Vec3>,
}

/// The agent is at its goal, or beside another agent that has arrived at the same goal.
#[derive(Event, Debug)]
#[non_exhaustive]
pub struct Arrived {
    /// As it was given.
    pub goal: Vec3,
}

/// Walls or standing agents keep the agent from its goal. It has come as near as it can, and stopped.
#[derive(Event, Debug)]
#[non_exhaustive]
pub struct NoWay {
    /// As it was given.
    pub goal: Vec3,
}

impl Agent {
    /// A larger radius counts as this one.
    pub const RADIUS_MAX: f32 = 4.0;

    /// An agent that stands still.
    pub fn new(speed: f32, radius: f32) -> Self {
        Self {
            speed,
            radius,
            ..Self::default()
        }
    }

    /// Sets out for a goal. [`Arrived`] or [`NoWay`] follows, unless another order or a teleport comes
    /// first. To chase something, call this in each tick: a goal that has barely moved costs no search.
    ///
    /// The agent uses its entity's one [path search](Ctx::find_path).
    ///
    /// # Panics
    /// If the goal is not finite.
    pub fn go_to(&mut self, ctx: &mut Ctx, pose: &Pose, goal: Vec3) {
        assert!(
            goal.distance(pose.position).is_finite(),
            "{goal:?} is not a finite goal"
        );
        let from = self.link_exit.unwrap_or(pose.position);
        let radius = self.clamped_radius();
        match &mut self.trip {
            Some(trip) if trip.is_bound_near(goal) => trip.shift_goal(ctx, from, goal, radius),
            trip => *trip = Some(Trip::begin(ctx, from, goal, radius)),
        }
        self.is_moving = true;
        self.last_goal = goal;
        self.has_arrived = false;
    }

    /// Drops the goal, with no event.
    pub fn stop(&mut self) {
        self.trip = None;
        self.is_moving = self.link_exit.is_some();
    }

    /// Where it is going.
    pub fn goal(&self) -> Option<Vec3> {
        self.trip.as_ref().map(Trip::goal)
    }

    /// Whether it has arrived at this goal, and has had no other since.
    pub fn has_reached(&self, goal: Vec3) -> bool {
        self.has_arrived && self.last_goal == goal
    }

    /// The points that it has yet to pass, the next one first.
    pub fn waypoints(&self) -> impl Iterator<Item = Vec3> {
        self.trip.iter().flat_map(Trip::waypoints)
    }

    /// How often it has been blocked on its way to this goal, and has searched again.
    pub fn detours(&self) -> u32 {
        self.trip.as_ref().map_or(0, Trip::detours)
    }

    fn clamped_radius(&self) -> f32 {
        steering::clamped(self.radius)
    }
}

#[handler]
fn take_path(path: PathFound, ctx: &Ctx, pose: &Pose, agent: &mut Agent) {
    let from = agent.link_exit.unwrap_or(pose.position);
    let radius = agent.clamped_radius();
    if let Some(trip) = &mut agent.trip {
        trip.take_path(ctx, from, radius, path);
    }
}

#[handler]
fn forget_trip(_: EnteredSpace, agent: &mut Agent) {
    // An agent that was given its first order in `Ready` has only just set out.
    if agent.trip.as_ref().is_some_and(Trip::has_moved) {
        agent.link_exit = None;
        agent.stop();
    }
}

#[system]
fn advance(ctx: &mut Ctx, pose: &mut Pose, agent: &mut Agent, agents: Query<Agent>) {
    if !agent.is_moving {
        return;
    }
    let stride = agent.speed.max(0.0) * ctx.tick_seconds();
    if let Some(exit) = agent.link_exit {
        // The game may have moved the agent off its link.
        if !ctx.is_on_link(pose.position, exit) || pose.step_towards(exit, stride) {
            agent.link_exit = None;
            agent.is_moving = agent.trip.is_some();
        }
        return;
    }

    let others = Others {
        agents,
        own_radius: agent.clamped_radius(),
        may_squeeze: !agent.is_solid,
    };
    let Some(trip) = &mut agent.trip else { return };
    let goal = trip.goal();
    match trip.advance(ctx, pose, stride, others) {
        Outcome::UnderWay => {}
        Outcome::TakesLink { exit } => agent.link_exit = Some(exit),
        Outcome::Arrived => {
            agent.stop();
            agent.has_arrived = true;
            ctx.publish(Arrived { goal });
        }
        Outcome::NoWay => {
            agent.stop();
            ctx.publish(NoWay { goal });
        }
    }
}
