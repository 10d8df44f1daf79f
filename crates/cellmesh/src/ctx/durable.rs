//! Commits and durable calls.

use std::marker::PhantomData;

use cellmesh_proto::shard::Id;

use crate::{
    AskId, Call, Ctx, Mailbox, Responder,
    shard::{self, Address, DurableCall, DurableKind, Effect},
};

/// What no crash may undo. Without these, a pod that dies takes its entities back by up to a second.
///
/// Play never waits for a commit. While SQL is away commits gather, and when 16,384 wait in a shard, a call whose
/// handler commits is undone and refused as [`Overloaded`](crate::Fault::Overloaded).
impl Ctx<'_> {
    /// Saves all that this function does to SQL at once, in one transaction. Its replies wait until that is done.
    ///
    /// Changed fields reach clients, and other calls go out, without waiting. The transaction holds all else that has
    /// changed in the shard, so it is dearer in a busy cell than in a base part.
    pub fn commit(&mut self) {
        self.effects.push(Effect::Commit);
    }

    /// [Commits](Self::commit), and calls this part when that is done.
    pub fn after_commit<C: Call>(&mut self, call: C) {
        self.effects
            .push(Effect::AfterCommit(shard::Call::of(&call)));
    }

    /// [Commits](Self::commit) a call together with this function's changes. It then runs exactly once, and is committed
    /// together with what its handler does, which must not take a [`Responder`]. Durable calls keep no order.
    ///
    /// The outcome comes back just as surely, as a [`Reply`](crate::Reply) that holds the call: give back there what a
    /// refused call carried. It never times out. It comes to this part, or to the other if only that
    /// handles it, also after a logout.
    pub fn send_durably<C: Call>(&mut self, to: Mailbox, call: C) -> Sending<'_, C> {
        let id = self.ids.id();
        self.push_durable_call(id, to.address(), DurableKind::Call, &call)
    }

    pub(super) fn push_durable_call<C: Call>(
        &mut self,
        id: Id,
        to: Address,
        kind: DurableKind,
        call: &C,
    ) -> Sending<'_, C> {
        let row = DurableCall::new(id, self.address(), to, kind, shard::Call::of(call));
        self.effects.push(Effect::SendDurably(Box::new(row)));
        let Some(Effect::SendDurably(row)) = self.effects.last_mut() else {
            unreachable!("it was just pushed")
        };
        Sending {
            row,
            call: PhantomData,
        }
    }
}

/// A call that is being [sent durably](Ctx::send_durably).
pub struct Sending<'a, C> {
    row: &'a mut DurableCall,
    call: PhantomData<C>,
}

impl<C: Call> Sending<'_, C> {
    /// Makes the outcome of this call the answer to another, once this entity has handled the [`Reply`](crate::Reply), if
    /// it does.
    pub fn answering<Other: Call<Reply = C::Reply>>(self, responder: Responder<Other>) -> Self {
        self.row.relay = responder.asker;
        self
    }

    /// What the reply will carry.
    pub fn id(&self) -> AskId {
        AskId(self.row.id)
    }
}
