//! Calls, replies and events.

use std::{marker::PhantomData, time::Duration};

use bytes::Bytes;
use cellmesh_proto::shard::{Id, Role};

use crate::{
    AskId, Call, ClientCall, Clients, Ctx, Event, Mailbox, Refusal, Responder, data,
    message::Topic,
    shard::{self, ASK_TIMEOUT, Address, Effect, Payload, Relation, Timer, TimerKind, Wait, World},
};

/// Calls and events. Those from one part to another run once each, in order, wherever the two are.
impl Ctx<'_> {
    /// Sends a call one way. A refusal is dropped, and so is a call to a part that does not exist.
    pub fn send(&mut self, to: Mailbox, call: impl Call) {
        self.effects.push(Effect::Send(
            to.address(),
            Payload::Call {
                call: shard::Call::of(&call),
                ticket: None,
            },
        ));
    }

    /// Sends a call, whose outcome this part then handles as a [`Reply`](crate::Reply). It times out after 10 s.
    ///
    /// The wait goes wherever the part goes. A cell part stops waiting when it leaves the world.
    pub fn ask<C: Call>(&mut self, to: Mailbox, call: C) -> Asking<'_, C> {
        let id = self.ids.id();
        self.wait_for(id, to.address(), &call, None)
    }

    /// Asks a part, or with an encoded `request` the outside.
    pub(super) fn wait_for<C: Call>(
        &mut self,
        id: Id,
        asked: Address,
        call: &C,
        request: Option<Bytes>,
    ) -> Asking<'_, C> {
        let wait = Wait {
            topic: Topic::Reply,
            call: shard::Call::of(call),
            asked,
            request,
            relay: None,
        };
        self.effects.push(Effect::Ask(Timer {
            id,
            due: self.world.after(ASK_TIMEOUT),
            kind: TimerKind::Wait(Box::new(wait)),
        }));
        let Some(Effect::Ask(timer)) = self.effects.last_mut() else {
            unreachable!("it was just pushed")
        };
        Asking {
            world: self.world,
            timer,
            call: PhantomData,
        }
    }

    /// Stops waiting for a reply: the ask times out now. One that has ended is ignored.
    pub fn give_up(&mut self, ask: AskId) {
        self.effects.push(Effect::GiveUp { ask: ask.0 });
    }

    /// Answers a call whose handler took a [`Responder`].
    pub fn respond<C: Call>(&mut self, responder: Responder<C>, result: Result<C::Reply, Refusal>) {
        if let Some(asker) = responder.asker {
            let result = result.map(|reply| data::encode(&reply));
            self.effects.push(Effect::Respond(asker, result));
        }
    }

    /// Sends a call to clients. One whose connection is broken gets it when it resumes.
    pub fn tell<C: ClientCall>(&mut self, clients: Clients, call: C) {
        self.effects
            .push(Effect::Tell(clients, shard::Call::new(C::NAME, &call)));
    }

    /// This entity's own client.
    pub fn client(&self) -> Clients {
        self.id().client()
    }

    /// This entity's own client, with all that have this cell part in view or that watch this base part.
    pub fn viewers(&self) -> Clients {
        Clients::Seeing(self.mailbox())
    }

    /// Sends an event to every handler of it in both parts of this entity, and to this part's subscribers.
    pub fn publish<E: Event>(&mut self, event: E) {
        self.effects
            .push(Effect::Publish(shard::Call::new(E::NAME, &event)));
    }

    /// Has this part's handlers get each `E` that another part publishes, on whatever pod.
    ///
    /// It lasts until this part logs out or sleeps, or either part is destroyed or leaves the world.
    pub fn subscribe<E: Event>(&mut self, publisher: Mailbox) {
        self.effects.push(Effect::Relate(Relation::new(
            Role::Publisher,
            E::NAME,
            publisher.address(),
        )));
    }

    /// Ends a subscription at once: no event that is still on its way is handled.
    pub fn unsubscribe<E: Event>(&mut self, publisher: Mailbox) {
        self.effects.push(Effect::Unrelate(Relation::new(
            Role::Publisher,
            E::NAME,
            publisher.address(),
        )));
    }
}

/// A call that is being [asked](Ctx::ask).
pub struct Asking<'a, C> {
    world: &'a World,
    timer: &'a mut Timer,
    call: PhantomData<C>,
}

impl<C: Call> Asking<'_, C> {
    /// How long to wait. `Duration::MAX` waits until the reply comes or this part [gives up](Ctx::give_up). None comes if the
    /// other drops its [`Responder`], or if a pod dies with the call.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.timer.due = self.world.after(timeout);
        self
    }

    /// Makes the outcome of this call the answer to another, once this part has handled the [`Reply`](crate::Reply), if it
    /// does.
    pub fn answering<Other: Call<Reply = C::Reply>>(self, responder: Responder<Other>) -> Self {
        if let Some(wait) = self.timer.wait_mut() {
            wait.relay = responder.asker;
        }
        self
    }

    /// What the reply will carry.
    pub fn id(&self) -> AskId {
        AskId(self.timer.id)
    }
}
