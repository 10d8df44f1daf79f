//! Trades between heroes: gold and an item, for a price in gold.
//!
//! The engine's `trade` module holds the goods in escrow, so no crash loses or duplicates them.
//! This module moves goods in and out of the purse and the bag, and keeps the clients informed.
//!
//! | Handler    | Runs in  | Does                                                |
//! |------------|----------|-----------------------------------------------------|
//! | `offer`    | Seller   | Puts the goods in escrow                            |
//! | `list`     | Buyer    | Shows the offer                                     |
//! | `accept`   | Buyer    | Pays the price                                      |
//! | `cancel`   | Either   | Calls the trade off                                 |
//! | `settle`   | Both     | Collects what the trade has brought, or a refund    |
//! | `announce` | Both     | Tells the client, once the outcome is committed     |

use cellmesh::{
    TradeId,
    prelude::*,
    trade::{self, TradeOffered, Trades},
};

use crate::{
    bag::Bag,
    hero::{Hero, Identity},
    item::Item,
    purse::Purse,
    text,
};

/// The most outcomes that are kept for a hero whose client is not connected.
const UNTOLD_MAX: usize = 16;

pub(crate) fn module(parts: &mut Parts) {
    let base = parts.add(trade::module).base().with::<Market>();
    base.on(offer)
        .on(accept)
        .on(cancel)
        .on(list)
        .on(settle)
        .on(announce)
        .on(log_in)
        .on(come_back);
}

#[derive(Component, Default)]
pub(crate) struct Market {
    #[sync(owner)]
    #[persist]
    pub(crate) offers: Map<TradeId, Listing>,
    /// Outcomes that the client has not been told yet, oldest first.
    #[persist]
    untold: Vec<Outcome>,
}

#[derive(Data, Clone, Default)]
struct Outcome {
    trade: TradeId,
    with: String,
    failure: Option<String>,
}

#[derive(Data, Clone, Default)]
pub(crate) struct Listing {
    /// The other hero's name.
    pub(crate) with: String,
    is_own: bool,
    gold: u64,
    item: Option<Item>,
    price: u64,
}

#[derive(Data, Clone, Default)]
struct Goods {
    owner: String,
    gold: u64,
    item: Option<Item>,
}

#[derive(Refusal)]
#[refusal("You do not have that much gold.")]
struct TooPoor;

#[derive(Call)]
#[call(exposed, reply = TradeId)]
pub(crate) struct OfferTrade {
    pub(crate) to: String,
    pub(crate) gold: u64,
    pub(crate) item: Option<u32>,
    pub(crate) price: u64,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct AcceptTrade {
    pub(crate) trade: TradeId,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct CancelTrade {
    pub(crate) trade: TradeId,
}

#[derive(Call)]
struct Announce {
    outcome: Outcome,
}

/// Tells the client how a trade ended. Sent after the commit, so no crash undoes the outcome.
#[derive(Call)]
#[call(client)]
pub(crate) struct TradeEnded {
    trade: TradeId,
    with: String,
    /// Why the trade failed, or `None` if it succeeded.
    pub(crate) failure: Option<String>,
}

impl Market {
    fn tell(&mut self, ctx: &mut Ctx) {
        for Outcome {
            trade,
            with,
            failure,
        } in self.untold.drain(..)
        {
            ctx.tell(
                ctx.client(),
                TradeEnded {
                    trade,
                    with,
                    failure,
                },
            );
        }
    }
}

#[handler]
fn offer(
    call: OfferTrade,
    ctx: &mut Ctx,
    identity: &Identity,
    trades: &mut Trades,
    market: &mut Market,
    purse: &mut Purse,
    bag: &mut Bag,
) -> Result<TradeId, Refusal> {
    let OfferTrade { gold, price, .. } = &call;
    let with = text::known_name(&call.to)?.to_owned();
    let mut listing = Listing {
        is_own: true,
        gold: *gold,
        item: None,
        price: *price,
        with,
    };

    let to = EntityId::named::<Hero>(&text::key(&listing.with));
    let id = trades.offer(
        ctx,
        to,
        &Goods {
            gold: *price,
            ..Goods::default()
        },
        || {
            let left = purse.gold.checked_sub(*gold).ok_or(TooPoor)?;
            listing.item = call.item.map(|key| bag.take(key)).transpose()?;
            purse.gold = left;
            Ok(Goods {
                owner: identity.name.clone(),
                gold: *gold,
                item: listing.item.clone(),
            })
        },
    )?;
    market.offers.insert(id, listing);
    Ok(id)
}

#[handler]
fn list(offered: TradeOffered, trades: &Trades, market: &mut Market) {
    if let Some(terms) = trades.terms::<Goods>(offered.id) {
        let Goods { owner, gold, item } = terms.goods;
        market.offers.insert(
            offered.id,
            Listing {
                with: owner,
                is_own: false,
                gold,
                item,
                price: terms.price.gold,
            },
        );
    }
}

#[handler]
fn accept(
    call: AcceptTrade,
    ctx: &mut Ctx,
    trades: &mut Trades,
    purse: &mut Purse,
    bag: &Bag,
) -> Result<(), Refusal> {
    let item = trades
        .terms::<Goods>(call.trade)
        .and_then(|terms| terms.goods.item);
    trades.accept(ctx, call.trade, |price: Goods| {
        item.iter().try_for_each(|item| bag.check_room(item))?;
        purse.gold = purse.gold.checked_sub(price.gold).ok_or(TooPoor)?;
        Ok(price)
    })
}

#[handler]
fn cancel(call: CancelTrade, ctx: &mut Ctx, trades: &mut Trades) -> Result<(), Refusal> {
    Ok(trades.cancel(ctx, call.trade)?)
}

#[handler]
fn settle(
    ended: trade::TradeEnded,
    ctx: &mut Ctx,
    trades: &mut Trades,
    market: &mut Market,
    purse: &mut Purse,
    bag: &mut Bag,
) {
    let goods: Goods = trades.collect(ended.id).unwrap_or_default();
    purse.gold += goods.gold;
    if let Some(item) = goods.item {
        bag.add(item);
    }

    let failure = ended.refusal.map(|refusal| match refusal.cause() {
        Some(Fault::NoSuchEntity) => "No hero has that name.".to_owned(),
        _ => refusal.reason().to_owned(),
    });
    if let Some(Listing { with, .. }) = market.offers.remove(&ended.id) {
        ctx.after_commit(Announce {
            outcome: Outcome {
                trade: ended.id,
                with,
                failure,
            },
        });
    }
}

#[handler]
fn announce(Announce { outcome }: Announce, ctx: &mut Ctx, market: &mut Market) {
    market.untold.push(outcome);
    market
        .untold
        .drain(..market.untold.len().saturating_sub(UNTOLD_MAX));
    if ctx.is_connected() {
        market.tell(ctx);
    }
}

#[handler]
fn log_in(_: Login, ctx: &mut Ctx, market: &mut Market) {
    market.tell(ctx);
}

#[handler]
fn come_back(_: Reconnect, ctx: &mut Ctx, market: &mut Market) {
    market.tell(ctx);
}
