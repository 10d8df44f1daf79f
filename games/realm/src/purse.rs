//! A hero's gold. The purse is in the base part, which does not move when the hero travels.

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

/// An admin call for support staff: gives a hero gold, or takes some away. The reply is the new
/// balance.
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
