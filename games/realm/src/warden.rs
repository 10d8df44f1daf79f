//! The service that gives a crypt to each guild, and to each hero without a guild.

use cellmesh::prelude::*;

use crate::zone::CRYPT;

pub(crate) struct Warden;

impl Kind for Warden {
    const NAME: &str = "Warden";

    fn define(parts: &mut Parts) {
        parts
            .service()
            .base()
            .with::<Ledger>()
            .on(find_crypt)
            .on(forget_crypt);
    }
}

/// The warden adopts each crypt's own entity as a child, so that it hears when the crypt closes.
struct Crypts;

impl Hierarchy for Crypts {
    const NAME: &str = "Crypts";
}

#[derive(Component, Default)]
struct Ledger {
    crypts: Map<Team, SpaceId>,
}

#[derive(Call)]
#[call(reply = SpaceId)]
pub(crate) struct FindCrypt {
    pub(crate) party: Team,
    /// A crypt that the caller has found closed. The warden may not have heard yet, and never will
    /// if a crash undid the adoption.
    pub(crate) closed: Option<SpaceId>,
}

#[handler]
fn find_crypt(
    FindCrypt { party, closed }: FindCrypt,
    ctx: &mut Ctx,
    ledger: &mut Ledger,
) -> SpaceId {
    if ledger
        .crypts
        .get(&party)
        .is_none_or(|crypt| Some(*crypt) == closed)
    {
        let crypt = ctx.open_space(CRYPT.name).id();
        ctx.adopt::<Crypts>(crypt.cell());
        ledger.crypts.insert(party, crypt);
    }
    ledger.crypts[&party]
}

#[handler]
fn forget_crypt(closed: ChildLeft<Crypts>, ledger: &mut Ledger) {
    ledger
        .crypts
        .retain(|_, crypt| crypt.cell() != closed.child);
}
