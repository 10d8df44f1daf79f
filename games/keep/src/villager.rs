//! Villagers, who go from one of the yard's sights to another, round whatever players have built.

use cellmesh::prelude::*;
use cellmesh_crowd::{self as crowd, Agent};

use crate::yard::CENTRE;

const VILLAGERS: usize = 12;
/// The middle of the yard, the garden, the rampart, the tower, and under the bridge.
const SIGHTS: [Vec3; 5] = [
    CENTRE,
    Vec3::new(11.0, 0.0, 35.0),
    Vec3::new(20.0, 3.0, 6.5),
    Vec3::new(39.0, 3.0, 33.0),
    Vec3::new(39.0, 0.0, 18.0),
];
/// How far from a sight a villager stops, in metres.
const SPREAD: f32 = 5.0;

/// For the space's own entity.
pub(crate) fn village(parts: &mut Parts) {
    parts.uses::<Villager>().cell().on(populate);
}

pub(crate) struct Villager;

impl Kind for Villager {
    const NAME: &str = "Villager";

    fn define(parts: &mut Parts) {
        parts.add(crowd::agent).cell().on(wake).on(think);
    }
}

#[derive(Call)]
struct Think;

fn near_a_sight(ctx: &mut Ctx) -> Option<Vec3> {
    let sight = SIGHTS[ctx.random_below(SIGHTS.len())];
    ctx.random_reachable(ctx.nearest_walkable(sight)?, SPREAD)
}

#[handler]
fn populate(_: Ready, ctx: &mut Ctx) {
    for _ in 0..VILLAGERS {
        let position = near_a_sight(ctx).unwrap_or(CENTRE);
        ctx.spawn::<Villager>(position).with(Agent::new(2.5, 0.35));
    }
}

#[handler]
fn wake(_: Ready, ctx: &mut Ctx) {
    ctx.every(Duration::from_secs(1), Think);
}

#[handler]
fn think(_: Think, ctx: &mut Ctx, pose: &Pose, agent: &mut Agent) {
    if agent.goal().is_none()
        && ctx.random() < 0.4
        && let Some(goal) = near_a_sight(ctx)
    {
        agent.go_to(ctx, pose, goal);
    }
}
