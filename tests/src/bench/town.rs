//! A game in which one player's call reaches many others: all who are logged in, or all who watch
//! the guild.

use cellmesh::prelude::*;

use crate::bazaar::Traded;

pub(crate) fn game() -> Game {
    Game::new::<Citizen>("town")
        .kind::<Guild>()
        .space(Space::new::<Hall>("hall"))
}

struct Hall;

impl Kind for Hall {
    const NAME: &str = "Hall";

    fn define(_: &mut Parts) {}
}

struct Citizen;

impl Kind for Citizen {
    const NAME: &str = "Citizen";

    fn define(parts: &mut Parts) {
        parts.base().on(announce).on(join).on(donate);
    }
}

struct Guild;

impl Kind for Guild {
    const NAME: &str = "Guild";

    fn define(parts: &mut Parts) {
        parts.service().base().with::<Treasury>().on(deposit);
    }
}

#[derive(Component, Default)]
struct Treasury {
    #[sync(all_clients)]
    gold: u64,
}

#[derive(Call)]
#[call(exposed)]
struct Announce;

#[derive(Call)]
#[call(exposed)]
struct Join;

#[derive(Call)]
#[call(exposed)]
struct Donate;

#[derive(Call)]
struct Deposit;

/// The call is the bazaar's, because a new one would show in the generated types of each game here.
#[handler]
fn announce(_: Announce, ctx: &mut Ctx) {
    ctx.tell(Clients::Everyone, Traded { number: 0 });
}

#[handler]
fn join(_: Join, ctx: &mut Ctx) {
    ctx.watch(EntityId::service::<Guild>());
}

#[handler]
fn donate(_: Donate, ctx: &mut Ctx) {
    ctx.send(EntityId::service::<Guild>().base(), Deposit);
}

#[handler]
fn deposit(_: Deposit, treasury: &mut Treasury) {
    treasury.gold += 1;
}
