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
const STAKES_MAX: usize = 100;
const ENDINGS_KEPT: usize = 10;

pub(crate) fn module(parts: &mut Parts) {
    let base = parts.uses::<Auction>().base().with::<Dealings>();
    base.on(sell).on(browse).on(bid).on(finish_bid).on(collect);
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
    /// The auctions that hold an item or gold of the hero's.
    #[sync(owner)]
    #[persist]
    pub(crate) stakes: Vec<Stake>,
    /// How the last few stakes have ended, newest first.
    #[sync(owner)]
    #[persist]
    pub(crate) endings: Vec<Ending>,
}

#[derive(Data, Clone, Default)]
pub(crate) struct Stake {
    auction: EntityId,
    /// `None` for the seller.
    pub(crate) bid: Option<u64>,
    /// `None` until the auction has accepted the bid.
    pub(crate) listing: Option<Listing>,
}

#[derive(Data, Clone, Default)]
pub(crate) struct Listing {
    item: Item,
    ends: Time,
}

#[derive(Data, Clone, Default)]
pub(crate) struct Ending {
    pub(crate) outcome: Outcome,
    item: Option<Item>,
    /// What the item has sold for, or the hero's bid.
    pub(crate) gold: u64,
    at: Time,
}

#[derive(Data, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Outcome {
    #[default]
    Unsold,
    Sold,
    Won,
    Outbid,
}

impl Dealings {
    fn take_stake(&mut self, is_meant: impl Fn(&Stake) -> bool) -> Option<Stake> {
        let index = self.stakes.iter().position(is_meant)?;
        Some(self.stakes.remove(index))
    }

    /// Turns the stake that a payment settles into an ending.
    fn settle(&mut self, auction: EntityId, proceeds: &Proceeds, now: Time) {
        let outcome = match (proceeds.is_for_seller, &proceeds.item) {
            (true, Some(_)) => Outcome::Unsold,
            (true, None) => Outcome::Sold,
            (false, Some(_)) => Outcome::Won,
            (false, None) => Outcome::Outbid,
        };
        // A hero that raises its own bid has two stakes in one auction for a moment.
        let is_settled = |stake: &Stake| {
            stake.auction == auction
                && (outcome != Outcome::Outbid || stake.bid == Some(proceeds.gold))
        };
        let stake = self.take_stake(is_settled).unwrap_or_default();
        if outcome == Outcome::Outbid && self.stakes.iter().any(|it| it.auction == auction) {
            return;
        }
        let ending = Ending {
            outcome,
            item: proceeds.item.clone().or(stake.listing.map(|it| it.item)),
            gold: stake.bid.unwrap_or(proceeds.gold),
            at: now,
        };
        self.endings.insert(0, ending);
        self.endings.truncate(ENDINGS_KEPT);
    }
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
    #[refusal("A hero takes part in at most {STAKES_MAX} auctions at a time.")]
    TooManyBids,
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

/// Carries a bid's gold from the bidder to the auction. The reply is optional because a stored world may hold one
/// from before it had a value.
#[derive(Call)]
#[call(reply = Option<Listing>)]
struct Raise {
    auction: EntityId,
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
    let listing = Some(Listing {
        item: item.clone(),
        ends,
    });
    let seller = Party::of(ctx, identity);
    let lot = Lot {
        sort,
        item,
        price: call.price.max(1),
        ends,
        seller,
        best: None,
    };

    let auction = ctx
        .create::<Auction>()
        .with(lot)
        .durably()
        .answering(responder)
        .id();
    dealings.selling += 1;
    dealings.stakes.push(Stake {
        auction,
        bid: None,
        listing,
    });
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
    dealings: &mut Dealings,
    purse: &mut Purse,
    bidder: Responder<Bid>,
) -> Result<(), Refusal> {
    if dealings.stakes.len() >= STAKES_MAX {
        return Err(AuctionError::TooManyBids.into());
    }
    purse.gold = purse.gold.checked_sub(gold).ok_or(TooPoor)?;
    dealings.stakes.push(Stake {
        auction,
        bid: Some(gold),
        listing: None,
    });
    ctx.send_durably(
        auction.base(),
        Raise {
            auction,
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
fn finish_bid(
    reply: Reply<Raise>,
    ctx: &mut Ctx,
    dealings: &mut Dealings,
    purse: &mut Purse,
    inbox: &mut Inbox,
) {
    let Raise {
        auction,
        offer,
        bidder,
    } = reply.call;
    // The stake is gone already if a higher bid's refund has come first.
    let stake = dealings.take_stake(|it| {
        it.auction == auction && it.bid == Some(offer.gold) && it.listing.is_none()
    });
    let result = match reply.result {
        Ok(listing) => {
            dealings
                .stakes
                .extend(stake.map(|stake| Stake { listing, ..stake }));
            Ok(())
        }
        Err(refusal) => {
            receive_gold(offer.gold, purse, inbox);
            let is_gone = refusal.cause::<Fault>().is_some();
            Err(if is_gone {
                AuctionError::AuctionClosed.into()
            } else {
                refusal
            })
        }
    };
    ctx.respond(bidder, result);
}

/// Gold that would overflow the purse waits in a letter.
fn receive_gold(gold: u64, purse: &mut Purse, inbox: &mut Inbox) {
    match purse.gold.checked_add(gold) {
        Some(sum) => purse.gold = sum,
        None => inbox.add(Letter {
            from: "The auction house".to_owned(),
            gold,
            ..Letter::default()
        }),
    }
}

/// Takes a payment from an auction. The auction may be gone, so nothing can be refused: even a full
/// bag takes the item.
#[handler]
fn collect(
    proceeds: Proceeds,
    ctx: &Ctx,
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

    let auction = ctx.caller().mailbox().unwrap_or_default().entity();
    dealings.settle(auction, &proceeds, ctx.utc());
    receive_gold(proceeds.gold, purse, inbox);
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
fn take_bid(
    Raise { offer, .. }: Raise,
    ctx: &mut Ctx,
    lot: &mut Lot,
) -> Result<Option<Listing>, AuctionError> {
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
    Ok(Some(Listing {
        item: lot.item.clone(),
        ends: lot.ends,
    }))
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
