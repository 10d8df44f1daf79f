//! Bodies: things that take up room and can be hit. Units, cores and blockers each have one.

use cellmesh::prelude::*;
use cellmesh_crowd::Agent;

pub(crate) fn module(parts: &mut Parts) {
    parts
        .cell()
        .with::<Body>()
        .with::<Agent>()
        .on(take_side)
        .on(take_hit)
        .on(take_up_room);
}

#[derive(Component, Default)]
pub(crate) struct Body {
    /// 0 or 1. A blocker has none.
    #[sync(all_clients)]
    pub(crate) side: Option<u8>,
    #[sync(all_clients)]
    pub(crate) radius: f32,
    #[sync(all_clients)]
    pub(crate) hp: u32,
    #[sync(all_clients)]
    pub(crate) hp_max: u32,
    /// How far the body sees through the fog, in metres.
    #[sync(all_clients)]
    pub(crate) sight: f32,
    /// Whether the fog hides the body from the other side.
    #[public]
    pub(crate) is_hidden: bool,
}

#[derive(Call)]
pub(crate) struct Hit {
    pub(crate) damage: u32,
}

/// Whether a body at `centre` would be clear of walls and of other bodies. The wall check tests four
/// corners, so it works only for a body up to one tile wide.
pub(crate) fn has_room(ctx: &Ctx, bodies: Query<Body>, centre: Vec3, radius: f32) -> bool {
    let corners = [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)];
    let is_open = |(x, z): (f32, f32)| ctx.is_walkable(centre + Vec3::new(x, 0.0, z) * radius);
    corners.into_iter().all(is_open)
        && bodies
            .iter()
            .all(|other| other.position().distance(centre) >= radius + other.radius)
}

pub(crate) fn team(side: u8) -> Team {
    u32::from(side).into()
}

#[handler]
fn take_side(_: Ready, ctx: &mut Ctx, body: &Body, agent: &mut Agent) {
    agent.radius = body.radius;
    agent.is_solid = true;
    ctx.set_team(body.side.map(team));
}

#[handler]
fn take_hit(hit: Hit, ctx: &mut Ctx, body: &mut Body) {
    body.hp = body.hp.saturating_sub(hit.damage);
    if body.hp == 0 {
        ctx.destroy();
    }
}

/// For a match that was stored without agents.
#[handler]
fn take_up_room(_: Installed<Agent>, body: &Body, agent: &mut Agent) {
    agent.radius = body.radius;
    agent.is_solid = true;
}
