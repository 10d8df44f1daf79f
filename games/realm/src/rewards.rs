//! Rewards from outside combat: a daily reward, gift codes, and purchases.
//!
//! A purchase takes three durable steps, so a receipt pays exactly once despite crashes:
//!
//! 1. `buy` asks the studio's shop to verify the receipt.
//! 2. `spend_receipt` claims the shop's order id for ever. Only one claim of an id can win.
//! 3. `pay_out` adds the gold if the claim has won.

use cellmesh::{
    LiveTables, Reset,
    outside::{Claim, Http, HttpResponse, Redeem},
    prelude::*,
};

use crate::{bag::Bag, hero::Identity, item::Item, purse::Purse, tables::ItemSort, text};

const DAY: Reset = Reset::daily("Europe/London", 4, 0);
const DAILY_GOLD: u64 = 25;
const PURCHASES_KEPT: usize = 10;
const ORDER_BYTES_MAX: usize = 256;
const RECEIPT_CHARS_MAX: usize = 4096;

pub(crate) fn module(parts: &mut Parts) {
    let base = parts
        .base()
        .with::<Daily>()
        .with::<Purchases>()
        .on(claim_daily)
        .on(redeem)
        .on(open_gift);
    base.on(buy).on(spend_receipt).on(pay_out);
}

#[derive(Component, Default)]
pub(crate) struct Daily {
    #[sync(owner)]
    #[persist]
    pub(crate) next: Time,
}

/// The shop can take longer to answer than a client waits, so the hero keeps what it must show.
#[derive(Component, Default)]
pub(crate) struct Purchases {
    /// How many receipts are being checked.
    #[sync(owner)]
    #[persist]
    pub(crate) pending: u32,
    /// The last few that were paid, newest first.
    #[sync(owner)]
    #[persist]
    pub(crate) latest: Vec<Purchase>,
}

#[derive(Data, Clone, Default)]
pub(crate) struct Purchase {
    order: String,
    pub(crate) gold: u32,
    at: Time,
}

/// What a gift code pays: `{"gold": 100, "items": ["Potion"]}`.
#[derive(Data, Clone, Debug, Default, PartialEq)]
pub(crate) struct Gift {
    pub(crate) gold: u32,
    pub(crate) items: Vec<String>,
}

pub(crate) fn check_gift(gift: &Gift, tables: &LiveTables<'_>) -> Result<(), Refusal> {
    for sort in &gift.items {
        if tables.table::<ItemSort>().get(sort).is_none() {
            return Err(Refusal::new(
                "no_such_item",
                format!("the table `items` has no `{sort}`"),
            ));
        }
    }
    Ok(())
}

/// The request that is sent to the shop.
#[derive(Data, Clone)]
struct Proof {
    receipt: String,
    hero: EntityId,
}

/// The shop's answer to a valid receipt.
#[derive(Data, Clone, Default)]
struct Order {
    order: String,
    gold: u32,
}

#[derive(Refusal)]
enum RewardError {
    #[refusal("The next reward comes at {next}.")]
    NotYet { next: Time },
    #[refusal("The shop does not know that receipt.")]
    BadReceipt,
    #[refusal("That receipt has been used.")]
    ReceiptUsed,
    #[refusal("The shop has named no valid order.")]
    BadOrder,
}

#[derive(Call)]
#[call(exposed, reply = u64)]
pub(crate) struct ClaimDaily;

#[derive(Call)]
#[call(exposed, reply = Gift)]
pub(crate) struct RedeemCode {
    pub(crate) code: String,
}

/// Redeems a receipt from the shop. The reply is the gold that was bought.
#[derive(Call)]
#[call(exposed, reply = u32)]
pub(crate) struct Buy {
    pub(crate) receipt: String,
}

#[derive(Call)]
#[call(reply = HttpResponse)]
struct Verify {
    /// The buyer's account. Before the shop answers, the hero may be deleted and another account
    /// may take its name.
    account: EntityId,
    buyer: Responder<Buy>,
}

#[derive(Call)]
struct Spend {
    order: Order,
    buyer: Responder<Buy>,
}

#[derive(Event)]
pub(crate) struct Purchased {
    order: String,
    gold: u32,
}

#[handler]
fn claim_daily(
    _: ClaimDaily,
    ctx: &mut Ctx,
    daily: &mut Daily,
    purse: &mut Purse,
) -> Result<u64, RewardError> {
    if ctx.utc() < daily.next {
        return Err(RewardError::NotYet { next: daily.next });
    }

    daily.next = DAY.next(ctx.utc());
    purse.gold += DAILY_GOLD;
    // The reply waits for the commit, so a crash cannot take back a reward that was confirmed.
    ctx.commit();
    Ok(DAILY_GOLD)
}

#[handler]
fn redeem(call: RedeemCode, ctx: &mut Ctx, responder: Responder<RedeemCode>) {
    ctx.request_durably(Redeem::<Gift>::new(&call.code), call)
        .answering(responder);
}

#[handler]
fn open_gift(reply: Reply<RedeemCode>, purse: &mut Purse, bag: &mut Bag) {
    let gift = reply.result.unwrap_or_default();
    purse.gold += u64::from(gift.gold);
    for sort in gift.items.iter() {
        bag.add(Item::new(sort, 1));
    }
}

#[handler]
fn buy(
    call: Buy,
    ctx: &mut Ctx,
    identity: &Identity,
    purchases: &mut Purchases,
    buyer: Responder<Buy>,
) -> Result<(), Refusal> {
    let proof = Proof {
        receipt: text::within(&call.receipt, 1, RECEIPT_CHARS_MAX)?.to_owned(),
        hero: ctx.id(),
    };
    ctx.request_durably(
        Http::post("shop", &["verify"]).json(&proof),
        Verify {
            account: identity.account,
            buyer,
        },
    );
    purchases.pending += 1;
    Ok(())
}

/// Claims the shop's order id rather than the receipt, because one receipt can be written in
/// several ways.
#[handler]
fn spend_receipt(
    reply: Reply<Verify>,
    ctx: &mut Ctx,
    identity: &Identity,
    purchases: &mut Purchases,
) {
    let Verify { account, buyer } = reply.call;
    if account != identity.account {
        return;
    }
    purchases.pending = purchases.pending.saturating_sub(1);
    let order = reply.result.and_then(|response| match response.status {
        400 | 404 | 422 => Err(RewardError::BadReceipt.into()),
        _ => response.json::<Order>(),
    });
    match order {
        Ok(order) if order.gold == 0 || !(1..=ORDER_BYTES_MAX).contains(&order.order.len()) => {
            ctx.respond(buyer, Err(RewardError::BadOrder.into()))
        }
        Ok(order) => {
            let claim = Claim::new("order", &order.order).for_ever();
            ctx.request_durably(claim, Spend { order, buyer });
            purchases.pending += 1;
        }
        Err(refusal) => ctx.respond(buyer, Err(refusal)),
    }
}

#[handler]
fn pay_out(reply: Reply<Spend>, ctx: &mut Ctx, purchases: &mut Purchases, purse: &mut Purse) {
    let Spend {
        order: Order { order, gold },
        buyer,
    } = reply.call;
    purchases.pending = purchases.pending.saturating_sub(1);
    if reply.result.is_ok() {
        purse.gold += u64::from(gold);
        purchases.latest.insert(
            0,
            Purchase {
                order: order.clone(),
                gold,
                at: ctx.utc(),
            },
        );
        purchases.latest.truncate(PURCHASES_KEPT);
        ctx.record(Purchased { order, gold });
    }
    ctx.respond(
        buyer,
        reply
            .result
            .map(|()| gold)
            .map_err(|_| RewardError::ReceiptUsed.into()),
    );
}
