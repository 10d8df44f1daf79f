//! Trades between two base parts on any pods: both get what they agreed on, or both keep what they
//! had.
//!
//! The goods are any [`Data`] of the game's. The guide has an example, under "Durability".
//!
//! | Step | Who | What happens |
//! |---|---|---|
//! | Offer | Offerer | Puts its goods in escrow, and sends the terms |
//! | Accept | Receiver | Drops the offer, and pays by a [durable call](Ctx::send_durably) |
//! | Decide | Offerer | Takes the payment and replies with the goods, if the offer is still open |
//! | Settle | Receiver | Is owed the goods, or its payment back if that was refused |
//! | Cancel or expire | Either | Tells the other side. The offerer gets its goods back |
//!
//! Only the offerer decides a trade. Until they are collected, goods are always in exactly one
//! persisted place: in escrow, in the durable call, or owed to one side.

use std::time::Duration;

use bytes::Bytes;

use crate::{
    Call, Component, Ctx, Data, EntityId, Event, Map, Parts, Refusal, Reply, TradeId,
    blueprint::micros,
    data, handler,
    hooks::{Destroyed, Ready},
};

const OPEN_MAX: usize = 16;
const LIFETIME: Duration = Duration::from_secs(120);

/// Lets a kind's base part trade.
pub fn module(parts: &mut Parts) {
    let base = parts
        .base()
        .with::<Trades>()
        .on(wake)
        .on(take_proposal)
        .on(note_refusal)
        .on(take_payment)
        .on(take_goods);
    base.on(take_withdrawal).on(expire).on(withdraw_all);
}

/// An entity's open offers, and the goods that wait for it. An offer stays open for two minutes,
/// through logouts.
#[derive(Component, Default)]
pub struct Trades {
    #[persist]
    open: Map<TradeId, Offer>,
    #[persist]
    owed: Map<TradeId, Owed>,
}

#[derive(Data, Clone, Default)]
struct Offer {
    with: EntityId,
    /// Whether this entity made the offer, and so holds `goods` in escrow.
    is_own: bool,
    goods: Bytes,
    price: Bytes,
    /// In microseconds since the Unix epoch.
    ends_at: u64,
}

#[derive(Data, Clone, Default)]
struct Owed {
    with: EntityId,
    refusal: Option<Refusal>,
    goods: Option<Bytes>,
}

/// What an open offer says.
#[derive(Debug)]
#[non_exhaustive]
pub struct Terms<G> {
    /// The other side.
    pub with: EntityId,
    /// What is offered.
    pub goods: G,
    /// What is asked in return.
    pub price: G,
}

/// Another entity has made this one an offer.
#[derive(Event, Debug)]
#[non_exhaustive]
pub struct TradeOffered {
    /// The offer, whose [terms](Trades::terms) can now be read.
    pub id: TradeId,
}

/// To each side: a trade is over. [Collect](Trades::collect) what is due, or this event comes again
/// when the entity next wakes.
///
/// To tell a player only what no crash can undo, do that [after a commit](Ctx::after_commit).
#[derive(Event, Debug)]
#[non_exhaustive]
pub struct TradeEnded {
    /// The offer.
    pub id: TradeId,
    /// The other side.
    pub with: EntityId,
    /// Why the trade did not happen. `None` if it did.
    pub refusal: Option<Refusal>,
}

/// Why a trade does not happen.
#[derive(Refusal, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TradeError {
    /// No such offer is open.
    #[refusal("That offer is gone.")]
    NoSuchOffer,
    /// One of the two entities has 16 offers open, made or received.
    #[refusal("Too many offers are open.")]
    TooManyOffers,
    /// An entity has made an offer to itself, or tries to accept its own offer.
    #[refusal("A trade takes two.")]
    OwnOffer,
    /// One side has cancelled the offer, or has been destroyed.
    #[refusal("The trade was called off.")]
    Cancelled,
    /// The offer was not accepted in time.
    #[refusal("The offer has run out.")]
    Expired,
}

/// These methods panic if `G` is not the type that the offer was made with.
impl Trades {
    /// Offers the goods that `take` takes from this entity, for a price. Nothing is taken unless
    /// the offer is made.
    pub fn offer<G: Data>(
        &mut self,
        ctx: &mut Ctx,
        to: EntityId,
        price: &G,
        take: impl FnOnce() -> Result<G, Refusal>,
    ) -> Result<TradeId, Refusal> {
        if to == ctx.id() {
            return Err(TradeError::OwnOffer.into());
        }
        self.check_room()?;

        let id = TradeId(ctx.ids.id());
        let goods = data::encode(&take()?);
        let price = data::encode(price);
        ctx.ask(
            to.base(),
            TradeProposal {
                id,
                goods: goods.clone(),
                price: price.clone(),
            },
        );
        self.list(
            ctx,
            id,
            Offer {
                with: to,
                is_own: true,
                goods,
                price,
                ends_at: 0,
            },
        );
        Ok(id)
    }

    /// The terms of an open offer, made or received.
    pub fn terms<G: Data>(&self, id: TradeId) -> Option<Terms<G>> {
        self.open.get(&id).map(|offer| Terms {
            with: offer.with,
            goods: read(&offer.goods),
            price: read(&offer.price),
        })
    }

    /// Accepts an offer. `pay` gets the price, and takes the payment from this entity or refuses.
    pub fn accept<G: Data>(
        &mut self,
        ctx: &mut Ctx,
        id: TradeId,
        pay: impl FnOnce(G) -> Result<G, Refusal>,
    ) -> Result<(), Refusal> {
        let offer = self.open.get(&id).ok_or(TradeError::NoSuchOffer)?;
        if offer.is_own {
            return Err(TradeError::OwnOffer.into());
        }
        let payment = data::encode(&pay(read(&offer.price))?);
        ctx.send_durably(offer.with.base(), TradePayment { id, payment });
        self.open.remove(&id);
        Ok(())
    }

    /// Withdraws or declines an open offer.
    pub fn cancel(&mut self, ctx: &mut Ctx, id: TradeId) -> Result<(), TradeError> {
        self.open.get(&id).ok_or(TradeError::NoSuchOffer)?;
        self.call_off(ctx, id, TradeError::Cancelled.into());
        Ok(())
    }

    /// Takes what is due from a trade that has ended: the other side's goods, or this side's own
    /// goods if the trade did not happen.
    pub fn collect<G: Data>(&mut self, id: TradeId) -> Option<G> {
        self.owed.remove(&id)?.goods.map(|goods| read(&goods))
    }

    fn check_room(&self) -> Result<(), TradeError> {
        if self.open.len() < OPEN_MAX {
            Ok(())
        } else {
            Err(TradeError::TooManyOffers)
        }
    }

    fn list(&mut self, ctx: &mut Ctx, id: TradeId, offer: Offer) {
        self.open.insert(
            id,
            Offer {
                ends_at: micros(ctx.now() + LIFETIME),
                ..offer
            },
        );
        ctx.after(LIFETIME, TradeExpiry { id });
    }

    fn call_off(&mut self, ctx: &mut Ctx, id: TradeId, refusal: Refusal) {
        if let Some(offer) = self.open.get(&id) {
            ctx.send(
                offer.with.base(),
                TradeWithdrawal {
                    id,
                    refusal: refusal.clone(),
                },
            );
            self.unlist(ctx, id, refusal);
        }
    }

    fn unlist(&mut self, ctx: &mut Ctx, id: TradeId, refusal: Refusal) {
        if let Some(Offer {
            with,
            is_own,
            goods,
            ..
        }) = self.open.remove(&id)
        {
            self.end(
                ctx,
                id,
                Owed {
                    with,
                    refusal: Some(refusal),
                    goods: is_own.then_some(goods),
                },
            );
        }
    }

    fn end(&mut self, ctx: &mut Ctx, id: TradeId, owed: Owed) {
        ctx.publish(TradeEnded {
            id,
            with: owed.with,
            refusal: owed.refusal.clone(),
        });
        if owed.goods.is_some() {
            self.owed.insert(id, owed);
        }
    }

    /// The open offer `id`, if the caller is its other side.
    fn offer_with_caller(&self, ctx: &Ctx, id: TradeId) -> Option<&Offer> {
        self.open
            .get(&id)
            .filter(|offer| ctx.caller().mailbox() == Some(offer.with.base()))
    }
}

fn read<G: Data>(goods: &[u8]) -> G {
    data::decode(goods)
        .unwrap_or_else(|error| panic!("the goods of a trade are of another type: {error}"))
}

#[derive(Call)]
struct TradeProposal {
    id: TradeId,
    goods: Bytes,
    price: Bytes,
}

/// The reply is the goods.
#[derive(Call)]
#[call(reply = Bytes)]
struct TradePayment {
    id: TradeId,
    payment: Bytes,
}

#[derive(Call)]
struct TradeWithdrawal {
    id: TradeId,
    refusal: Refusal,
}

#[derive(Call)]
struct TradeExpiry {
    id: TradeId,
}

/// Starts the expiry timers again, since timers end at a logout, and announces again each trade
/// that has not been collected.
#[handler]
fn wake(_: Ready, ctx: &mut Ctx, trades: &Trades) {
    for (&id, offer) in trades.open.iter() {
        ctx.after(
            Duration::from_micros(offer.ends_at).saturating_sub(ctx.now()),
            TradeExpiry { id },
        );
    }
    for (&id, owed) in trades.owed.iter() {
        ctx.publish(TradeEnded {
            id,
            with: owed.with,
            refusal: owed.refusal.clone(),
        });
    }
}

#[handler]
fn take_proposal(
    proposal: TradeProposal,
    ctx: &mut Ctx,
    trades: &mut Trades,
) -> Result<(), TradeError> {
    let TradeProposal { id, goods, price } = proposal;
    let with = ctx.caller().mailbox().unwrap_or_default().entity();
    trades.check_room()?;
    trades.list(
        ctx,
        id,
        Offer {
            with,
            is_own: false,
            goods,
            price,
            ends_at: 0,
        },
    );
    ctx.publish(TradeOffered { id });
    Ok(())
}

#[handler]
fn note_refusal(reply: Reply<TradeProposal>, ctx: &mut Ctx, trades: &mut Trades) {
    if let Err(refusal) = reply.result {
        trades.call_off(ctx, reply.call.id, refusal);
    }
}

/// The one point at which a trade is decided.
#[handler]
fn take_payment(
    call: TradePayment,
    ctx: &mut Ctx,
    trades: &mut Trades,
) -> Result<Bytes, TradeError> {
    let offer = trades
        .offer_with_caller(ctx, call.id)
        .filter(|offer| offer.is_own)
        .ok_or(TradeError::NoSuchOffer)?;
    let Offer {
        with,
        goods,
        ends_at,
        ..
    } = offer.clone();
    if ends_at <= micros(ctx.now()) {
        return Err(TradeError::Expired);
    }

    trades.open.remove(&call.id);
    trades.end(
        ctx,
        call.id,
        Owed {
            with,
            refusal: None,
            goods: Some(call.payment),
        },
    );
    Ok(goods)
}

#[handler]
fn take_goods(reply: Reply<TradePayment>, ctx: &mut Ctx, trades: &mut Trades) {
    let TradePayment { id, payment } = reply.call;
    let refusal = reply.result.clone().err();
    trades.end(
        ctx,
        id,
        Owed {
            with: reply.from.entity(),
            refusal,
            goods: Some(reply.result.unwrap_or(payment)),
        },
    );
}

#[handler]
fn take_withdrawal(
    TradeWithdrawal { id, refusal }: TradeWithdrawal,
    ctx: &mut Ctx,
    trades: &mut Trades,
) {
    if trades.offer_with_caller(ctx, id).is_some() {
        trades.unlist(ctx, id, refusal);
    }
}

#[handler]
fn expire(TradeExpiry { id }: TradeExpiry, ctx: &mut Ctx, trades: &mut Trades) {
    trades.call_off(ctx, id, TradeError::Expired.into());
}

#[handler]
fn withdraw_all(_: Destroyed, ctx: &mut Ctx, trades: &Trades) {
    for (&id, offer) in trades.open.iter() {
        ctx.send(
            offer.with.base(),
            TradeWithdrawal {
                id,
                refusal: TradeError::Cancelled.into(),
            },
        );
    }
}
