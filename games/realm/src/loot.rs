//! Gold on the ground.

use std::time::Duration;

use cellmesh::{Call, Component, Ctx, EntityId, Kind, Parts, handler, hooks::Ready};

use crate::purse::Deposit;

const LIFETIME: Duration = Duration::from_secs(45);

pub(crate) struct Loot;

impl Kind for Loot {
    const NAME: &str = "Loot";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Coins>().on(land).on(take).on(fade);
    }
}

#[derive(Component, Default)]
pub(crate) struct Coins {
    #[sync(all_clients)]
    pub(crate) gold: u32,
}

#[derive(Call)]
pub(crate) struct Take {
    pub(crate) by: EntityId,
}

#[derive(Call)]
struct Fade;

#[handler]
fn land(_: Ready, ctx: &mut Ctx) {
    ctx.after(LIFETIME, Fade);
}

/// Of two heroes who reach for it in one tick, the second finds nothing: a despawned entity handles no more calls.
#[handler]
fn take(call: Take, ctx: &mut Ctx, coins: &Coins) {
    ctx.base(call.by).send(Deposit { gold: coins.gold });
    ctx.despawn();
}

#[handler]
fn fade(_: Fade, ctx: &mut Ctx) {
    ctx.despawn();
}
