//! Gold on the ground, and now and then an item with it.

use cellmesh::prelude::*;

use crate::{bag::Receive, item::Item, purse::Deposit};

const LIFETIME: Duration = Duration::from_secs(45);

pub(crate) struct Loot;

impl Kind for Loot {
    const NAME: &str = "Loot";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Coins>().optional::<Find>().on(land).on(take).on(fade);
    }
}

#[derive(Component, Default)]
pub(crate) struct Coins {
    #[sync(all_clients)]
    pub(crate) gold: u32,
}

#[derive(Component, Default)]
pub(crate) struct Find {
    #[sync(all_clients)]
    pub(crate) sort: String,
    #[sync(all_clients)]
    pub(crate) power: u32,
}

#[derive(Call)]
pub(crate) struct Take;

#[derive(Call)]
struct Fade;

#[handler]
fn land(_: Ready, ctx: &mut Ctx) {
    ctx.after(LIFETIME, Fade);
}

/// Of two heroes who reach for it in one tick, the second finds nothing: a destroyed entity handles no more calls.
#[handler]
fn take(_: Take, ctx: &mut Ctx, coins: &Coins, find: Option<&Find>) {
    let Some(hero) = ctx.caller().mailbox().map(Mailbox::entity) else { return };
    ctx.send(hero.base(), Deposit { gold: coins.gold });
    find.into_iter().for_each(|find| ctx.send(hero.base(), Receive { item: Item::new(&find.sort, find.power) }));
    ctx.destroy();
}

#[handler]
fn fade(_: Fade, ctx: &mut Ctx) {
    ctx.destroy();
}
