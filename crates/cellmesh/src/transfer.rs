//! Moving goods between two entities on any pods, such as a player and a chest: the goods arrive, or
//! they are back where they came from. The guide has an example, under "Building".
//!
//! | Step | Who | What happens |
//! |---|---|---|
//! | Ask, only to fetch goods | Receiver | Sends the other side an [`Order`](Holder::Order) |
//! | Give | Sender | [Takes](Holder::take) the goods out, and sends them by a [durable call](Ctx::send_durably) |
//! | Receive | Receiver | [Checks](Holder::admit) the goods, and [puts](Holder::put) them in |
//! | Settle | Sender | Puts the goods back in if they were refused, for any reason |
//!
//! The goods are always in exactly one persisted place: in a holder, or in the durable call.

use crate::{
    Call, Component, Ctx, Mailbox, Message, Part, Refusal, Reply, Responder, Sending, handler,
};

/// A component that holds goods. Two holders can exchange goods if their `Goods` are the same type.
pub trait Holder: Component {
    /// What moves, such as an amount of gold or an item. Send it only through this module.
    type Goods: Call<Reply = ()>;

    /// Names some of this holder's goods, such as an amount or an item's key. To fetch goods,
    /// [`ask`](Ctx::ask) the holder's part this call. The reply says whether they have arrived.
    type Order: Call<Reply = ()>;

    /// Takes goods out for `receiver`, or refuses and changes nothing.
    fn take(&mut self, order: Self::Order, receiver: Mailbox) -> Result<Self::Goods, Refusal>;

    /// Refuses goods that do not fit, or whose sender may not put any in. The default refuses none.
    fn admit(&self, _goods: &Self::Goods, _sender: Mailbox) -> Result<(), Refusal> {
        Ok(())
    }

    /// Puts goods in. Goods that come back are not checked, so this must work even if the holder has
    /// filled up meanwhile.
    fn put(&mut self, goods: Self::Goods);
}

/// Lets a part give, receive and be asked for the goods in its `H`: `transfer::holder::<Bag>(parts.base())`.
pub fn holder<H: Holder>(part: &mut Part) -> &mut Part {
    const {
        assert!(
            !<H::Goods as Message>::EXPOSED && !<H::Order as Message>::EXPOSED,
            "a holder's calls must not be exposed, or clients could make goods from nothing"
        );
    }
    part.with::<H>()
        .with::<Transfers>()
        .on(hand_over::<H>)
        .on(receive::<H>)
        .on(settle::<H>)
}

/// A part's goods that are on their way.
#[derive(Component, Debug, Default)]
pub struct Transfers {
    #[persist]
    open: u32,
}

impl Transfers {
    /// Moves goods from this part's holder to another's. To pass the outcome on to a client, add
    /// [`answering`](Sending::answering).
    pub fn give<'c, H: Holder>(
        &mut self,
        ctx: &'c mut Ctx,
        from: &mut H,
        order: H::Order,
        to: Mailbox,
    ) -> Result<Sending<'c, H::Goods>, Refusal> {
        let goods = from.take(order, to)?;
        self.open += 1;
        Ok(ctx.send_durably(to, goods))
    }

    /// Whether no goods can come back. Do not destroy a holder before that, or they have nowhere to go.
    pub fn are_settled(&self) -> bool {
        self.open == 0
    }
}

fn other_side(ctx: &Ctx) -> Mailbox {
    ctx.caller().mailbox().unwrap_or(ctx.mailbox())
}

#[handler]
fn hand_over<H: Holder>(
    order: H::Order,
    ctx: &mut Ctx,
    holder: &mut H,
    transfers: &mut Transfers,
    responder: Responder<H::Order>,
) -> Result<(), Refusal> {
    let receiver = other_side(ctx);
    transfers
        .give(ctx, holder, order, receiver)?
        .answering(responder);
    Ok(())
}

#[handler]
fn receive<H: Holder>(goods: H::Goods, ctx: &Ctx, holder: &mut H) -> Result<(), Refusal> {
    holder.admit(&goods, other_side(ctx))?;
    holder.put(goods);
    Ok(())
}

#[handler]
fn settle<H: Holder>(reply: Reply<H::Goods>, holder: &mut H, transfers: &mut Transfers) {
    transfers.open = transfers.open.saturating_sub(1);
    if reply.result.is_err() {
        holder.put(reply.call);
    }
}
