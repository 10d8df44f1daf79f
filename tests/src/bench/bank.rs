//! A game whose players do nothing but give each other gold, as docs/guide/durability.md shows it.

use cellmesh::prelude::*;

pub(crate) const GOLD_AT_START: u64 = 1_000_000;

pub(crate) fn game() -> Game {
    Game::new::<Customer>("bank").space(Space::new::<Hall>("hall"))
}

/// Nobody enters it. A game-cell pod with no cell would not be a usual one.
struct Hall;

impl Kind for Hall {
    const NAME: &str = "Hall";

    fn define(_: &mut Parts) {}
}

struct Customer;

impl Kind for Customer {
    const NAME: &str = "Customer";

    fn define(parts: &mut Parts) {
        parts
            .base()
            .with::<Purse>()
            .on(open_account)
            .on(give)
            .on(credit)
            .on(take_back);
    }
}

#[derive(Component, Default)]
struct Purse {
    #[sync(owner)]
    #[persist]
    gold: u64,
}

#[derive(Call)]
#[call(exposed)]
struct Give {
    to: EntityId,
    gold: u64,
}

#[derive(Call)]
struct Credit {
    gold: u64,
}

#[handler]
fn open_account(ready: Ready, ctx: &mut Ctx, purse: &mut Purse) {
    if ready.first {
        purse.gold = GOLD_AT_START;
        ctx.commit();
    }
}

#[handler]
fn give(
    Give { to, gold }: Give,
    ctx: &mut Ctx,
    purse: &mut Purse,
    responder: Responder<Give>,
) -> Result<(), Refusal> {
    let too_poor = || Refusal::new("too_poor", "You have less.");
    purse.gold = purse.gold.checked_sub(gold).ok_or_else(too_poor)?;
    ctx.send_durably(to.base(), Credit { gold })
        .answering(responder);
    Ok(())
}

#[handler]
fn credit(call: Credit, purse: &mut Purse) {
    purse.gold += call.gold;
}

#[handler]
fn take_back(reply: Reply<Credit>, purse: &mut Purse) {
    if reply.result.is_err() {
        purse.gold += reply.call.gold;
    }
}
