//! Loot: gold on the ground, sometimes with an item.
//!
//! A pick-up is a durable call, so no crash loses or repeats it. The loot stays on the ground,
//! reserved, until the hero replies with what it took.

use cellmesh::prelude::*;

use crate::{
    bag::{Collect, Collected},
    item::Item,
};

const LIFETIME: Duration = Duration::from_secs(45);

pub(crate) struct Loot;

impl Kind for Loot {
    const NAME: &str = "Loot";

    fn define(parts: &mut Parts) {
        parts
            .cell()
            .with::<Coins>()
            .with::<Reservation>()
            .optional::<Find>()
            .on(land)
            .on(take)
            .on(settle)
            .on(fade);
    }
}

#[derive(Component, Default)]
pub(crate) struct Coins {
    #[sync(all_clients)]
    pub(crate) gold: u32,
}

/// The item in a pile of loot.
#[derive(Component, Default)]
pub(crate) struct Find {
    #[sync(all_clients)]
    pub(crate) sort: String,
    #[sync(all_clients)]
    pub(crate) power: u32,
}

#[derive(Component, Default)]
struct Reservation {
    is_taken: bool,
}

#[derive(Call)]
pub(crate) struct Take;

#[derive(Call)]
struct Fade;

#[handler]
fn land(_: Ready, ctx: &mut Ctx) {
    ctx.after(LIFETIME, Fade);
}

/// Offers the loot to the calling hero. If two heroes reach for it at once, the second gets
/// nothing.
#[handler]
fn take(_: Take, ctx: &mut Ctx, coins: &Coins, find: Option<&Find>, reservation: &mut Reservation) {
    let Some(hero) = ctx.caller().mailbox().map(Mailbox::entity) else {
        return;
    };
    if reservation.is_taken {
        return;
    }

    reservation.is_taken = true;
    let item = find.map(|find| Item::new(&find.sort, find.power));
    ctx.send_durably(
        hero.base(),
        Collect {
            gold: coins.gold,
            item,
        },
    );
}

#[handler]
fn settle(reply: Reply<Collect>, ctx: &mut Ctx, coins: &mut Coins, reservation: &mut Reservation) {
    reservation.is_taken = false;
    match reply.result {
        Ok(Collected::All) => ctx.destroy(),
        Ok(Collected::GoldAlone) => coins.gold = 0,
        Err(_) => {}
    }
}

/// Removes old loot, unless a pick-up is in progress.
#[handler]
fn fade(_: Fade, ctx: &mut Ctx, reservation: &Reservation) {
    if reservation.is_taken {
        ctx.after(LIFETIME, Fade);
    } else {
        ctx.destroy();
    }
}
