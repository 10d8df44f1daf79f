//! Commits and durable calls.

use std::marker::PhantomData;

use cellmesh_proto::shard::Id;

use crate::{
    AskId, Call, Ctx, Mailbox, Responder,
    shard::{self, Address, DurableCall, DurableKind, Effect},
};

/// Changes that must survive a crash. Without these methods, the entities of a pod that dies roll
/// back by up to a second.
///
/// The simulation never waits for a commit. During an SQL outage commits queue up. Once 16,384 are
/// waiting in a shard, a call whose handler commits is undone and refused as
/// [`Overloaded`](crate::Fault::Overloaded).
impl Ctx<'_> {
    /// Saves all of this function's changes to SQL at once, in one transaction. The function's
    /// replies wait until the transaction has committed.
    ///
    /// Changed fields reach clients, and other calls go out, without waiting. The transaction
    /// includes every other change in the shard, so a commit costs more in a busy cell than in a
    /// base part.
    pub fn commit(&mut self) {
        self.effects.push(Effect::Commit);
    }

    /// [Commits](Self::commit), and sends `call` to this part once the commit is done.
    pub fn after_commit<C: Call>(&mut self, call: C) {
        self.effects
            .push(Effect::AfterCommit(shard::Call::of(&call)));
    }

    /// [Commits](Self::commit) a call together with this function's changes. The call then runs
    /// exactly once, and is committed together with its handler's changes. That handler must not
    /// take a [`Responder`]. Durable calls are not ordered.
    ///
    /// The outcome comes back with the same guarantee, as a [`Reply`](crate::Reply) that holds the
    /// call. If the call was refused, refund what it carried in the reply's handler. The reply
    /// never times out, and arrives even after a logout. It goes to this part, or to the entity's
    /// other part if only that part has a handler for it.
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
    /// Forwards this call's outcome to `responder`, as the answer to another call. If this entity
    /// handles the [`Reply`](crate::Reply), that handler runs first.
    pub fn answering<Other: Call<Reply = C::Reply>>(self, responder: Responder<Other>) -> Self {
        self.row.relay = responder.asker;
        self
    }

    /// The id that the [`Reply`](crate::Reply) will carry.
    pub fn id(&self) -> AskId {
        AskId(self.row.id)
    }
}
