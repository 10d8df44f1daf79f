//! A hero's gold. It is in the base part, which stays put while the hero travels.

use cellmesh::prelude::*;

pub(crate) fn module(parts: &mut Parts) {
    parts.base().with::<Purse>().on(deposit);
}

#[derive(Component, Default)]
pub(crate) struct Purse {
    #[sync(owner)]
    #[persist]
    pub(crate) gold: u64,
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
    ctx.tell(ctx.client(), Looted { gold });
}
