//! The bazaar's first space splits. All who are in it wander over its borders, and mules pay tolls on the way.

use cellmesh::prelude::*;

use super::game::{SPACES, somewhere};

pub(super) const MULES: u64 = 6;
pub(super) const COINS_EACH: u64 = 100_000;
const SPEED: f32 = 40.0;

pub(super) fn wandering(parts: &mut Parts) {
    parts.cell().with::<Way>().system(wander);
}

pub(super) struct Road;

impl Kind for Road {
    const NAME: &str = "Road";

    fn define(parts: &mut Parts) {
        parts.uses::<Mule>().cell().with::<Pack>().on(set_out).on(take_toll);
    }
}

struct Mule;

impl Kind for Mule {
    const NAME: &str = "Mule";

    fn define(parts: &mut Parts) {
        parts.add(wandering).cell().with::<Pack>().system(pay_toll);
    }
}

#[derive(Component, Default)]
struct Way {
    goal: Option<Vec3>,
}

#[derive(Component, Default)]
struct Pack {
    #[public]
    coins: u64,
}

#[derive(Call)]
struct Toll;

#[handler]
fn set_out(_: Ready, ctx: &mut Ctx) {
    for _ in 0..MULES {
        let position = somewhere(ctx);
        ctx.spawn::<Mule>(position).with(Pack { coins: COINS_EACH }).durably();
    }
}

#[system]
fn wander(ctx: &mut Ctx, pose: &mut Pose, way: &mut Way) {
    if ctx.space_name() == SPACES[0] && way.goal.is_none_or(|goal| pose.step_towards(goal, SPEED * ctx.tick_seconds()))
    {
        way.goal = Some(somewhere(ctx));
    }
}

#[system]
fn pay_toll(ctx: &mut Ctx, pack: &mut Pack) {
    if ctx.random() < 0.04 {
        pack.coins -= 1;
        ctx.send_durably(ctx.space().cell(), Toll);
    }
}

#[handler]
fn take_toll(_: Toll, pack: &mut Pack) {
    pack.coins += 1;
}
