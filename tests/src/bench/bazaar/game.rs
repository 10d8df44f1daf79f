//! Merchants trade gold for gold, and carry it between their two parts. Only a trade changes what a
//! merchant is worth.

use cellmesh::{
    TradeId,
    outside::{Board, Claim, Score},
    prelude::*,
    trade::{self, TradeEnded, TradeOffered, Trades},
};

use super::caravan::{self, Road};
use crate::marks::{Mark, mark};

pub(crate) const SPACES: [&str; 4] = ["north", "east", "south", "west"];
pub(super) const GOLD_AT_START: u64 = 1000;

pub(crate) fn game() -> Game {
    let small = |space: Space| space.tick_hz(10).view_radius(1.0);
    let square = |name| small(Space::new::<Square>(name)).never_split();
    let game = Game::new::<Merchant>("bazaar").sleep_after(Duration::from_secs(2));
    let game = game.template(square("tent").close_when_empty_for(Duration::from_secs(3)));
    SPACES[1..].iter().fold(
        game.space(small(
            Space::new::<Road>(SPACES[0]).grid(super::huts::grid()),
        )),
        |game, name| game.space(square(name)),
    )
}

struct Square;

impl Kind for Square {
    const NAME: &str = "Square";

    fn define(_: &mut Parts) {}
}

struct Merchant;

impl Kind for Merchant {
    const NAME: &str = "Merchant";

    fn define(parts: &mut Parts) {
        let base = parts
            .add(trade::module)
            .base()
            .with::<Purse>()
            .on(endow)
            .on(log_in)
            .on(count_in_base);
        base.on(offer)
            .on(agree)
            .on(collect)
            .on(acknowledge)
            .on(settle_up)
            .on(commit)
            .on(hoard)
            .on(stow)
            .on(gossip)
            .on(fill_pocket)
            .on(donate)
            .on(lend)
            .on(pledge)
            .on(redeem_pledge)
            .on(bank)
            .on(take_back);
        parts
            .add(caravan::wandering)
            .cell()
            .system(send_a_coin_home);
        parts
            .cell()
            .with::<Pocket>()
            .on(count_in_cell)
            .on(pocket)
            .on(empty_pocket)
            .on(travel)
            .on(stay);
    }
}

#[derive(Component, Default)]
struct Purse {
    #[persist]
    gold: u64,
    /// How often each trade has paid out here, by the number that its bot gave it.
    #[persist]
    trades: Map<u64, u32>,
    #[persist]
    offers: Vec<TradeId>,
    #[persist]
    count: u64,
}

#[derive(Component, Default)]
struct Pocket {
    #[persist]
    gold: u64,
    #[persist]
    count: u64,
}

#[derive(Data, Clone, Default)]
struct Goods {
    number: u64,
    gold: u64,
}

#[derive(Refusal)]
#[refusal("Not enough gold.")]
struct TooPoor;

macro_rules! calls {
    ($($(#[$attribute:meta])* $name:ident { $($field:ident: $type:ty),* })*) => {
        $(#[derive(Call)] $(#[$attribute])* pub(crate) struct $name { $(pub(crate) $field: $type),* })*
    };
}

calls! {
    #[call(exposed)] Offer { to: EntityId, number: u64, gold: u64, price: u64 }
    #[call(exposed)] FillPocket { gold: u64 }
    #[call(exposed)] EmptyPocket {}
    /// Sends gold to an entity that does not exist, so that the gold comes back.
    #[call(exposed)] Donate { gold: u64 }
    /// Teleports to one of `SPACES`, or to a new instance if the index is past their end.
    #[call(exposed)] Travel { space: u32 }
    /// Withdraws all offers, and commits.
    #[call(exposed)] SettleUp {}
    #[call(exposed)] Commit {}
    /// Sends its padding to itself, durably.
    #[call(exposed)] Hoard { padding: String }
    Stow { padding: String }
    /// Each of these two calls replies with the `count` of the call that ran before it.
    #[call(exposed, reply = u64)] CountInBase { count: u64 }
    #[call(exposed, reply = u64)] CountInCell { count: u64 }
    #[call(client)] Traded { number: u64 }
    Acknowledge { number: u64 }
    Credit { gold: u64 }
}

impl Purse {
    fn take(&mut self, gold: u64) -> Result<u64, TooPoor> {
        self.gold = self.gold.checked_sub(gold).ok_or(TooPoor)?;
        Ok(gold)
    }
}

pub(super) fn somewhere(ctx: &mut Ctx) -> Vec3 {
    Vec3::new(ctx.random(), 0.0, ctx.random()) * 100.0
}

#[handler]
fn endow(ready: Ready, purse: &mut Purse) {
    purse.gold += if ready.first { GOLD_AT_START } else { 0 };
}

#[derive(Refusal)]
#[refusal("Thieves are not welcome.")]
struct Unwelcome;

#[handler]
fn log_in(login: Login, ctx: &mut Ctx) -> Result<(), Unwelcome> {
    if login.name == "thief" {
        return Err(Unwelcome);
    }
    let space = SPACES[ctx.random_below(SPACES.len())];
    let position = somewhere(ctx);
    ctx.enter_world(space, position);
    Ok(())
}

#[handler]
fn offer(
    Offer {
        to,
        number,
        gold,
        price,
    }: Offer,
    ctx: &mut Ctx,
    trades: &mut Trades,
    purse: &mut Purse,
) -> Result<(), Refusal> {
    let id = trades.offer(
        ctx,
        to,
        &Goods {
            number,
            gold: price,
        },
        || {
            Ok(Goods {
                number,
                gold: purse.take(gold)?,
            })
        },
    )?;
    purse.offers.push(id);
    Ok(())
}

#[handler]
fn agree(offered: TradeOffered, ctx: &mut Ctx, trades: &mut Trades, purse: &mut Purse) {
    if trades
        .accept(ctx, offered.id, |price: Goods| {
            Ok(purse.take(price.gold).map(|_| price)?)
        })
        .is_err()
    {
        let _ = trades.cancel(ctx, offered.id);
    }
}

#[handler]
fn collect(ended: TradeEnded, ctx: &mut Ctx, trades: &mut Trades, purse: &mut Purse) {
    let Some(Goods { number, gold }) = trades.collect(ended.id) else {
        return;
    };
    purse.gold += gold;
    purse.offers.retain(|id| *id != ended.id);
    if ended.refusal.is_none() {
        *purse.trades.get_or_default(number) += 1;
        ctx.after_commit(Acknowledge { number });
    }
}

#[handler]
fn acknowledge(Acknowledge { number }: Acknowledge, ctx: &mut Ctx) {
    ctx.tell(ctx.client(), Traded { number });
}

#[handler]
fn settle_up(_: SettleUp, ctx: &mut Ctx, trades: &mut Trades, purse: &Purse) {
    for id in purse.offers.iter() {
        let _ = trades.cancel(ctx, *id);
    }
    ctx.commit();
}

#[handler]
fn commit(_: Commit, ctx: &mut Ctx) {
    ctx.commit();
}

#[handler]
fn hoard(Hoard { padding }: Hoard, ctx: &mut Ctx) {
    ctx.send_durably(ctx.id().base(), Stow { padding });
}

#[handler]
fn stow(_: Stow) {}

/// Asks SQL who has pledged most.
#[derive(Call)]
#[call(exposed, reply = cellmesh::outside::Standings)]
struct Gossip {}

#[handler]
fn gossip(call: Gossip, ctx: &mut Ctx, responder: Responder<Gossip>) {
    ctx.request(Board::new("pledges").top(20), call)
        .answering(responder);
}

#[handler]
fn fill_pocket(call: FillPocket, ctx: &mut Ctx, purse: &mut Purse) -> Result<(), TooPoor> {
    ctx.send_durably(
        ctx.id().cell(),
        Credit {
            gold: purse.take(call.gold)?,
        },
    );
    Ok(())
}

#[handler]
fn donate(call: Donate, ctx: &mut Ctx, purse: &mut Purse) -> Result<(), TooPoor> {
    ctx.send_durably(
        EntityId::named::<Square>("nobody").base(),
        Credit {
            gold: purse.take(call.gold)?,
        },
    );
    Ok(())
}

/// Gold that a durable timer brings back.
#[derive(Call)]
#[call(exposed)]
struct Lend {
    gold: u64,
}

/// Gold that comes back with the outcome of a claim. All merchants contend for a few keys.
#[derive(Call)]
#[call(exposed)]
struct Pledge {
    gold: u64,
}

#[handler]
fn lend(call: Lend, ctx: &mut Ctx, purse: &mut Purse) -> Result<(), TooPoor> {
    let gold = purse.take(call.gold)?;
    ctx.at_durably(
        ctx.utc() + Duration::from_millis(100 * gold),
        Credit { gold },
    );
    Ok(())
}

#[handler]
fn pledge(call: Pledge, ctx: &mut Ctx, purse: &mut Purse) -> Result<(), TooPoor> {
    purse.take(call.gold)?;
    ctx.request_durably(Claim::new("pledge", &(call.gold % 4).to_string()), call);
    Ok(())
}

#[handler]
fn redeem_pledge(reply: Reply<Pledge>, ctx: &mut Ctx, purse: &mut Purse) {
    purse.gold += reply.call.gold;
    ctx.release_claim(Claim::new("pledge", &(reply.call.gold % 4).to_string()));
    ctx.score(Board::new("pledges"), Score::Add(1), "");
}

#[handler]
fn empty_pocket(_: EmptyPocket, ctx: &mut Ctx, pocket: &mut Pocket) {
    ctx.send_durably(
        ctx.id().base(),
        Credit {
            gold: std::mem::take(&mut pocket.gold),
        },
    );
}

/// Makes durable calls at random, so that commits fall into each step of a crossing.
#[system]
fn send_a_coin_home(ctx: &mut Ctx, pocket: &mut Pocket) {
    if ctx.space_name() == SPACES[0] && pocket.gold > 0 && ctx.random() < 0.02 {
        pocket.gold -= 1;
        ctx.send_durably(ctx.id().base(), Credit { gold: 1 });
    }
}

#[handler]
fn bank(call: Credit, purse: &mut Purse) {
    purse.gold += call.gold;
}

#[handler]
fn pocket(call: Credit, pocket: &mut Pocket) {
    pocket.gold += call.gold;
}

#[handler]
fn take_back(reply: Reply<Credit>, ctx: &Ctx, purse: &mut Purse) {
    let Err(refusal) = reply.result else { return };
    purse.gold += reply.call.gold;
    if refusal.cause() == Some(Fault::NoSuchEntity) {
        mark(Mark::DurableCallFindsNoReceiver);
    }
    if ctx.account().is_none() {
        mark(Mark::DurableCallReturnsAfterLogout);
    }
}

#[handler]
fn travel(call: Travel, ctx: &mut Ctx) {
    let space = SPACES
        .get(call.space as usize)
        .map_or_else(|| ctx.open_space("tent").id(), |name| SpaceId::named(name));
    let position = somewhere(ctx);
    ctx.teleport(space, position);
}

#[handler]
fn stay(_: TeleportFailed) {}

#[handler]
fn count_in_base(call: CountInBase, purse: &mut Purse) -> u64 {
    std::mem::replace(&mut purse.count, call.count)
}

#[handler]
fn count_in_cell(call: CountInCell, pocket: &mut Pocket) -> u64 {
    std::mem::replace(&mut pocket.count, call.count)
}
