//! The auction house.
//!
//! Each auction is an entity that holds the item and the best bid. A durable timer closes it, so
//! nobody needs to be online.
//!
//! | Step          | What moves                                                          |
//! |---------------|---------------------------------------------------------------------|
//! | Sell          | The item, from the seller's bag to a new auction                    |
//! | Bid           | The gold, from the bidder to the auction, and back if it is refused |
//! | Outbid        | The earlier bid's gold, back to its bidder                          |
//! | Close, sold   | The item to the best bidder, and the gold to the seller             |
//! | Close, unsold | The item, back to the seller                                        |
//!
//! Every transfer is durable, so no crash loses or duplicates gold or an item.

use cellmesh::{
    outside::{Cursor, Find, Page},
    prelude::*,
};

use crate::{
    bag::Bag,
    hero::Identity,
    item::Item,
    mail::{Inbox, Letter},
    purse::{Purse, TooPoor},
};

const SECONDS_MAX: u32 = 48 * 3600;
const OPEN_MAX: u32 = 20;

pub(crate) fn module(parts: &mut Parts) {
    let base = parts.uses::<Auction>().base().with::<Dealings>();
    base.on(sell).on(browse).on(bid).on(take_back).on(collect);
}

pub(crate) struct Auction;

impl Kind for Auction {
    const NAME: &str = "Auction";

    fn define(parts: &mut Parts) {
        parts.base().with::<Lot>().on(open).on(take_bid).on(close);
    }
}

/// An auction's state. `Browse` searches its indexes and returns its public fields.
#[derive(Component, Data, Clone, Default)]
#[index(ByPrice: sort, price)]
#[index(ByEnd: ends)]
pub(crate) struct Lot {
    #[persist]
    #[public]
    pub(crate) sort: String,
    #[persist]
    #[public]
    pub(crate) item: Item,
    /// The lowest bid that the auction will accept next.
    #[persist]
    #[public]
    pub(crate) price: u64,
    #[persist]
    #[public]
    ends: Time,
    #[persist]
    seller: Party,
    #[persist]
    best: Option<Offer>,
}

/// A seller or a bidder. The account is included because a hero's id comes from its name, and
/// another account can take the name once the hero is deleted.
#[derive(Data, Clone, Copy, Default, PartialEq)]
struct Party {
    hero: EntityId,
    account: EntityId,
}

impl Party {
    fn of(ctx: &Ctx, identity: &Identity) -> Self {
        Self {
            hero: ctx.id(),
            account: identity.account,
        }
    }

    fn pay(self, ctx: &mut Ctx, gold: u64, item: Option<Item>, is_for_seller: bool) {
        ctx.send_durably(
            self.hero.base(),
            Proceeds {
                account: self.account,
                gold,
                item,
                is_for_seller,
            },
        );
    }
}

#[derive(Data, Clone, Default)]
struct Offer {
    bidder: Party,
    gold: u64,
}

#[derive(Component, Default)]
pub(crate) struct Dealings {
    /// The number of the hero's own auctions that are still open.
    #[sync(owner)]
    #[persist]
    pub(crate) selling: u32,
}

#[derive(Refusal)]
enum AuctionError {
    #[refusal("An auction lasts from a second to two days.")]
    BadDuration,
    #[refusal("A hero has at most {OPEN_MAX} auctions at a time.")]
    TooManyAuctions,
    #[refusal("The bid must be {least} gold at least.")]
    BidTooLow { least: u64 },
    #[refusal("That is your own auction.")]
    OwnAuction,
    #[refusal("That auction has closed.")]
    AuctionClosed,
}

#[derive(Call)]
#[call(exposed, reply = EntityId)]
pub(crate) struct Sell {
    pub(crate) item: u32,
    pub(crate) price: u64,
    pub(crate) seconds: u32,
}

/// Lists auctions: those of one `sort` of item, cheapest first, or else all of them, soonest to
/// close first.
#[derive(Call)]
#[call(exposed, reply = Page<Lot>)]
pub(crate) struct Browse {
    pub(crate) sort: Option<String>,
    pub(crate) after: Option<Cursor>,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct Bid {
    pub(crate) auction: EntityId,
    pub(crate) gold: u64,
}

/// Carries a bid's gold from the bidder to the auction.
#[derive(Call)]
struct Raise {
    offer: Offer,
    /// Comes back with the reply, so that the bidder can then answer its client.
    bidder: Responder<Bid>,
}

#[derive(Call)]
struct Close;

/// A payment from an auction: the refund of a beaten bid, the seller's gold, or the item.
#[derive(Call)]
struct Proceeds {
    account: EntityId,
    gold: u64,
    item: Option<Item>,
    is_for_seller: bool,
}

#[handler]
fn sell(
    call: Sell,
    ctx: &mut Ctx,
    identity: &Identity,
    dealings: &mut Dealings,
    bag: &mut Bag,
    responder: Responder<Sell>,
) -> Result<(), Refusal> {
    if !(1..=SECONDS_MAX).contains(&call.seconds) {
        return Err(AuctionError::BadDuration.into());
    } else if dealings.selling >= OPEN_MAX {
        return Err(AuctionError::TooManyAuctions.into());
    }

    let item = bag.take(call.item)?;
    let ends = ctx.utc() + Duration::from_secs(call.seconds.into());
    let sort = item.sort.clone();
    let seller = Party::of(ctx, identity);
    let lot = Lot {
        sort,
        item,
        price: call.price.max(1),
        ends,
        seller,
        best: None,
    };

    ctx.create::<Auction>()
        .with(lot)
        .durably()
        .answering(responder);
    dealings.selling += 1;
    Ok(())
}

#[handler]
fn browse(call: Browse, ctx: &mut Ctx, responder: Responder<Browse>) {
    let after = call.after.clone();
    match call.sort.clone() {
        Some(sort) => ctx
            .request(Find::<ByPrice>::all().equal(sort).after(after), call)
            .answering(responder),
        None => ctx
            .request(Find::<ByEnd>::all().within(ctx.utc()..).after(after), call)
            .answering(responder),
    };
}

#[handler]
fn bid(
    Bid { auction, gold }: Bid,
    ctx: &mut Ctx,
    identity: &Identity,
    purse: &mut Purse,
    bidder: Responder<Bid>,
) -> Result<(), TooPoor> {
    purse.gold = purse.gold.checked_sub(gold).ok_or(TooPoor)?;
    ctx.send_durably(
        auction.base(),
        Raise {
            offer: Offer {
                bidder: Party::of(ctx, identity),
                gold,
            },
            bidder,
        },
    );
    Ok(())
}

/// Answers the client's bid, and refunds the gold if the auction refused it.
#[handler]
fn take_back(reply: Reply<Raise>, ctx: &mut Ctx, purse: &mut Purse) {
    let result = reply.result.map_err(|refusal| {
        purse.gold += reply.call.offer.gold;
        if refusal.cause::<Fault>().is_some() {
            AuctionError::AuctionClosed.into()
        } else {
            refusal
        }
    });
    ctx.respond(reply.call.bidder, result);
}

/// Takes a payment from an auction. The auction may be gone, so nothing can be refused: even a full
/// bag takes the item, and gold that would overflow the purse waits in a letter.
#[handler]
fn collect(
    proceeds: Proceeds,
    identity: &Identity,
    dealings: &mut Dealings,
    purse: &mut Purse,
    bag: &mut Bag,
    inbox: &mut Inbox,
) {
    // The payment was for a deleted hero whose name another account has taken.
    if proceeds.account != identity.account {
        return;
    }

    match purse.gold.checked_add(proceeds.gold) {
        Some(sum) => purse.gold = sum,
        None => inbox.add(Letter {
            from: "The auction house".to_owned(),
            gold: proceeds.gold,
            ..Letter::default()
        }),
    }

    if let Some(item) = proceeds.item {
        bag.add(item);
    }
    dealings.selling = dealings
        .selling
        .saturating_sub(proceeds.is_for_seller.into());
}

#[handler]
fn open(ready: Ready, ctx: &mut Ctx, lot: &Lot) {
    if ready.first {
        ctx.at_durably(lot.ends, Close);
    }
}

#[handler]
fn take_bid(Raise { offer, .. }: Raise, ctx: &mut Ctx, lot: &mut Lot) -> Result<(), AuctionError> {
    if ctx.utc() >= lot.ends {
        return Err(AuctionError::AuctionClosed);
    } else if offer.bidder == lot.seller {
        return Err(AuctionError::OwnAuction);
    } else if offer.gold < lot.price {
        return Err(AuctionError::BidTooLow { least: lot.price });
    }

    lot.price = offer.gold.saturating_add(1);
    if let Some(Offer { bidder, gold }) = lot.best.replace(offer) {
        bidder.pay(ctx, gold, None, false);
    }
    Ok(())
}

#[handler]
fn close(_: Close, ctx: &mut Ctx, lot: &Lot) {
    let mut gold = 0;
    let mut item = Some(lot.item.clone());
    if let Some(best) = &lot.best {
        best.bidder.pay(ctx, 0, item.take(), false);
        gold = best.gold;
    }
    lot.seller.pay(ctx, gold, item, true);
    ctx.destroy();
}
