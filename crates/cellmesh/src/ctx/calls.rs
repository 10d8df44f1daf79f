//! Calls, replies and events.

use std::{marker::PhantomData, time::Duration};

use bytes::Bytes;
use cellmesh_proto::shard::{Id, Role};

use crate::{
    AskId, Call, ClientCall, Clients, Ctx, Event, Mailbox, Refusal, Responder, data,
    message::Topic,
    shard::{self, ASK_TIMEOUT, Address, Effect, Payload, Relation, Timer, TimerKind, Wait, World},
};

/// Calls and events. Messages from one part to another are handled once each and in order, wherever
/// the two parts run.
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

    /// Sends a call, whose outcome this part then handles as a [`Reply`](crate::Reply). The ask
    /// times out after 10 s.
    ///
    /// A pending ask moves with its part. A cell part stops waiting when it leaves the world.
    pub fn ask<C: Call>(&mut self, to: Mailbox, call: C) -> Asking<'_, C> {
        let id = self.ids.id();
        self.wait_for(id, to.address(), &call, None)
    }

    /// Queues an ask and its timeout. If `request` holds an encoded external request, that request
    /// is sent instead of `call`.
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
        self.effects.push(Effect::Ask(Timer::new(
            id,
            Some(self.world.after(ASK_TIMEOUT)),
            TimerKind::Wait(Box::new(wait)),
        )));
        let Some(Effect::Ask(timer)) = self.effects.last_mut() else {
            unreachable!("it was just pushed")
        };
        Asking {
            world: self.world,
            timer,
            call: PhantomData,
        }
    }

    /// Stops waiting for a reply: the ask times out now. Does nothing if the ask has already ended.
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

    /// Sends a call to clients. A client whose connection is broken gets the call when it resumes.
    pub fn tell<C: ClientCall>(&mut self, clients: Clients, call: C) {
        self.effects
            .push(Effect::Tell(clients, shard::Call::new(C::NAME, &call)));
    }

    /// This entity's own client.
    pub fn client(&self) -> Clients {
        self.id().client()
    }

    /// This entity's own client, plus every client that has this cell part in view or watches this
    /// base part.
    pub fn viewers(&self) -> Clients {
        Clients::Seeing(self.mailbox())
    }

    /// Sends an event to its handlers in both parts of this entity, and to this part's subscribers.
    pub fn publish<E: Event>(&mut self, event: E) {
        self.effects
            .push(Effect::Publish(shard::Call::new(E::NAME, &event)));
    }

    /// Subscribes this part's handlers to each `E` that `publisher` publishes, on any pod.
    ///
    /// The subscription lasts until this part logs out or sleeps, or either part is destroyed or
    /// leaves the world.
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
    /// Sets how long to wait. `Duration::MAX` waits until the reply comes or this part [gives
    /// up](Ctx::give_up). No reply comes if the receiver drops its [`Responder`], or if a pod dies
    /// while it holds the call.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.timer.due = Some(self.world.after(timeout));
        self
    }

    /// Forwards this call's outcome to `responder`, as the answer to another call. If this part
    /// handles the [`Reply`](crate::Reply), that handler runs first.
    pub fn answering<Other: Call<Reply = C::Reply>>(self, responder: Responder<Other>) -> Self {
        if let Some(wait) = self.timer.wait_mut() {
            wait.relay = responder.asker;
        }
        self
    }

    /// The id that the [`Reply`](crate::Reply) will carry.
    pub fn id(&self) -> AskId {
        AskId(self.timer.id)
    }
}
