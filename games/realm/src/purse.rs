//! A hero's gold. It is in the base part, which stays put while the hero travels.

use cellmesh::{Call, Component, Ctx, Part, handler};

pub(crate) fn add_to(base: &mut Part) {
    base.with::<Purse>().on(deposit);
}

#[derive(Component, Default)]
struct Purse {
    #[sync(owner)]
    #[persist]
    gold: u64,
}

#[derive(Call)]
pub(crate) struct Deposit {
    pub(crate) gold: u32,
}

#[derive(Call)]
#[call(client)]
struct Looted {
    gold: u32,
}

#[handler]
fn deposit(Deposit { gold }: Deposit, ctx: &mut Ctx, purse: &mut Purse) {
    purse.gold += u64::from(gold);
    ctx.client(ctx.id()).send(Looted { gold });
}
