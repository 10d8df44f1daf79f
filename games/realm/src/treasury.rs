//! A guild's treasury. Any member pays gold in, and the leader takes it out.

use cellmesh::{
    prelude::*,
    transfer::{self, Holder, Transfers},
};

use crate::{
    guild::{Charter, Membership},
    membership::MembershipError,
    purse::{Purse, TooPoor},
};

/// For a hero.
pub(crate) fn module(parts: &mut Parts) {
    transfer::holder::<Purse>(parts.base())
        .on(deposit)
        .on(withdraw);
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct DepositGold {
    pub(crate) gold: u64,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct WithdrawGold {
    pub(crate) gold: u64,
}

/// Gold on its way between a purse and a treasury.
#[derive(Call)]
pub(crate) struct Gold {
    amount: u64,
}

#[derive(Call)]
pub(crate) struct TakeGold {
    pub(crate) amount: u64,
}

#[derive(Refusal)]
#[refusal("Only the guild's leader takes gold out.")]
struct NotTheLeader;

fn take_from(gold: &mut u64, TakeGold { amount }: TakeGold) -> Result<Gold, Refusal> {
    *gold = gold.checked_sub(amount).ok_or(TooPoor)?;
    Ok(Gold { amount })
}

impl Holder for Purse {
    type Goods = Gold;
    type Order = TakeGold;

    fn take(&mut self, order: TakeGold, _: Mailbox) -> Result<Gold, Refusal> {
        take_from(&mut self.gold, order)
    }

    fn put(&mut self, gold: Gold) {
        self.gold += gold.amount;
    }
}

impl Holder for Charter {
    type Goods = Gold;
    type Order = TakeGold;

    fn take(&mut self, order: TakeGold, receiver: Mailbox) -> Result<Gold, Refusal> {
        if receiver.entity() != self.leader {
            return Err(NotTheLeader.into());
        }
        take_from(&mut self.gold, order)
    }

    fn admit(&self, _: &Gold, sender: Mailbox) -> Result<(), Refusal> {
        if !self.members.contains_key(&sender.entity()) {
            return Err(MembershipError::NotAMember.into());
        }
        Ok(())
    }

    fn put(&mut self, gold: Gold) {
        self.gold += gold.amount;
    }
}

#[handler]
fn deposit(
    DepositGold { gold }: DepositGold,
    ctx: &mut Ctx,
    purse: &mut Purse,
    transfers: &mut Transfers,
    responder: Responder<DepositGold>,
) -> Result<(), Refusal> {
    let guild = ctx
        .parent::<Membership>()
        .ok_or(MembershipError::NotAMember)?;
    transfers
        .give(ctx, purse, TakeGold { amount: gold }, guild)?
        .answering(responder);
    Ok(())
}

#[handler]
fn withdraw(
    WithdrawGold { gold }: WithdrawGold,
    ctx: &mut Ctx,
    responder: Responder<WithdrawGold>,
) -> Result<(), MembershipError> {
    let guild = ctx
        .parent::<Membership>()
        .ok_or(MembershipError::NotAMember)?;
    ctx.ask(guild, TakeGold { amount: gold })
        .answering(responder);
    Ok(())
}
