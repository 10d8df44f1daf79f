//! The bazaar's first space, which splits into cells. Everyone in it wanders over the borders, and
//! mules pay tolls on the way. Mayflies are short-lived entities that must each die just once,
//! which shows that sweeping a tombstone never lets an entity come back.

use cellmesh::prelude::*;

use super::{
    game::{SPACES, somewhere},
    huts,
};

pub(super) const MULES: u64 = 6;
pub(super) const COINS_EACH: u64 = 100_000;
const SPEED: f32 = 40.0;
const MAYFLY_TICKS: u32 = 20;
const GRAVES_MAX: usize = 100;

pub(super) fn wandering(parts: &mut Parts) {
    parts.cell().with::<Way>().system(wander);
}

pub(super) struct Road;

impl Kind for Road {
    const NAME: &str = "Road";

    fn define(parts: &mut Parts) {
        parts
            .add(huts::site)
            .uses::<Mule>()
            .uses::<Mayfly>()
            .cell()
            .with::<Pack>()
            .with::<Graves>()
            .on(set_out)
            .on(take_toll)
            .on(hatch)
            .on(mourn);
    }
}

struct Mule;

impl Kind for Mule {
    const NAME: &str = "Mule";

    fn define(parts: &mut Parts) {
        parts
            .add(wandering)
            .add(huts::builder)
            .cell()
            .with::<Pack>()
            .system(pay_toll);
    }
}

struct Mayfly;

impl Kind for Mayfly {
    const NAME: &str = "Mayfly";

    fn define(parts: &mut Parts) {
        parts.add(wandering).cell().with::<Wings>().system(die);
    }
}

#[derive(Component, Default)]
struct Wings {
    beats: u32,
}

#[derive(Component, Default)]
struct Graves {
    /// The mayflies that died most recently.
    mayflies: Vec<EntityId>,
    /// How many have died twice.
    revenants: u64,
}

#[derive(Call)]
struct Hatch;

#[derive(Call)]
struct Obituary {
    mayfly: EntityId,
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
        ctx.spawn::<Mule>(position)
            .with(Pack { coins: COINS_EACH })
            .durably();
    }
    ctx.every(Duration::from_secs(1), Hatch);
}

#[handler]
fn hatch(_: Hatch, ctx: &mut Ctx) {
    let position = somewhere(ctx);
    ctx.spawn::<Mayfly>(position);
}

#[system]
fn die(ctx: &mut Ctx, wings: &mut Wings) {
    wings.beats += 1;
    if wings.beats == MAYFLY_TICKS {
        ctx.send_durably(ctx.space().cell(), Obituary { mayfly: ctx.id() });
        ctx.destroy();
    }
}

#[handler]
fn mourn(Obituary { mayfly }: Obituary, graves: &mut Graves) {
    graves.revenants += u64::from(graves.mayflies.contains(&mayfly));
    graves.mayflies.insert(0, mayfly);
    graves.mayflies.truncate(GRAVES_MAX);
}

#[system]
fn wander(ctx: &mut Ctx, pose: &mut Pose, way: &mut Way) {
    if ctx.space_name() == SPACES[0]
        && way
            .goal
            .is_none_or(|goal| pose.step_towards(goal, SPEED * ctx.tick_seconds()))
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
