//! Commits and durable calls.

use std::marker::PhantomData;

use bytes::Bytes;
use cellmesh_proto::shard::{Address, DurableCall, Id, Purpose};

use crate::{AskId, Call, Ctx, Mailbox, Responder, message, shard::Effect};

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
        self.effects.push(Effect::Commit(None));
    }

    /// [Commits](Self::commit), and calls this part when that is done.
    pub fn after_commit<C: Call>(&mut self, call: C) {
        self.effects.push(Effect::Commit(Some(message::encode(
            C::NAME,
            Purpose::Sequel,
            &call,
        ))));
    }

    /// [Commits](Self::commit) a call together with this function's changes. It then runs exactly once, and is committed
    /// together with what its handler does, which must not take a [`Responder`]. Durable calls keep no order.
    ///
    /// The outcome comes back just as surely, as a [`Reply`](crate::Reply) that holds the call: give back there what a
    /// refused call carried. It never times out. It comes to this entity's base part if there is one, also after a logout.
    pub fn send_durably<C: Call>(&mut self, to: Mailbox, call: C) -> Sending<'_, C> {
        let id = self.mint.id();
        self.file(id, to.address(), &call, Bytes::new())
    }

    pub(super) fn file<C: Call>(
        &mut self,
        id: Id,
        to: Address,
        call: &C,
        external_request: Bytes,
    ) -> Sending<'_, C> {
        let id = Some(id);
        let to = Some(to);
        let call = Some(message::encode_call(call));
        self.effects.push(Effect::SendDurably(Box::new(DurableCall {
            id,
            to,
            call,
            external_request,
            ..DurableCall::default()
        })));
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
        AskId(self.row.id.unwrap_or_default())
    }
}
