//! A hero's gold. It is in the base part, which stays put while the hero travels.

use cellmesh::prelude::*;

pub(crate) fn module(parts: &mut Parts) {
    parts.base().with::<Purse>().on(grant);
}

#[derive(Component, Default)]
pub(crate) struct Purse {
    #[sync(owner)]
    #[persist]
    pub(crate) gold: u64,
}

/// For support: gives a hero gold, or takes some away. The reply is what the hero has then.
#[derive(Call)]
#[call(admin, reply = u64)]
pub(crate) struct GrantGold {
    pub(crate) gold: i64,
}

#[derive(Refusal)]
#[refusal("There is not that much gold.")]
pub(crate) struct TooPoor;

#[handler]
fn grant(call: GrantGold, purse: &mut Purse) -> Result<u64, TooPoor> {
    purse.gold = purse.gold.checked_add_signed(call.gold).ok_or(TooPoor)?;
    Ok(purse.gold)
}
