//! Callbacks for a client's events.

use crate::{Change, Entity, EntityId, Event, Replica, ServerCall};

type Handler<S> = Box<dyn FnMut(&mut S, &Replica, &Event) + Send>;

/// Callbacks that each get the game's own state, an `S`. They run in [`dispatch`](Self::dispatch),
/// and nowhere else.
pub struct Handlers<S>(Vec<Handler<S>>);

impl<S> Default for Handlers<S> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<S> Handlers<S> {
    /// For every event.
    #[must_use]
    pub fn on_event(
        mut self,
        handler: impl FnMut(&mut S, &Replica, &Event) + Send + 'static,
    ) -> Self {
        self.0.push(Box::new(handler));
        self
    }

    /// The entity in control is there and takes calls: after the login, and after each handover.
    #[must_use]
    pub fn on_ready(self, mut handler: impl FnMut(&mut S, &Entity) + Send + 'static) -> Self {
        self.on_event(move |state, replica, event| {
            if let (Event::Ready(_), Some(player)) = (event, replica.base().or(replica.me())) {
                handler(state, player);
            }
        })
    }

    /// An entity has come into view, or is watched from now on.
    #[must_use]
    pub fn on_enter(self, mut handler: impl FnMut(&mut S, &Entity) + Send + 'static) -> Self {
        self.on_event(move |state, replica, event| {
            if let Event::Entered(id) = event
                && let Some(it) = replica
                    .entities()
                    .chain(replica.watched())
                    .find(|entity| entity.id() == *id)
            {
                handler(state, it);
            }
        })
    }

    /// An entity is gone from view. One call follows each [`on_enter`](Self::on_enter), even when a
    /// view starts afresh.
    #[must_use]
    pub fn on_leave(self, mut handler: impl FnMut(&mut S, EntityId) + Send + 'static) -> Self {
        self.on_event(move |state, _, event| {
            if let Event::Left(id) = event {
                handler(state, *id);
            }
        })
    }

    /// A field has changed, or something inside a field.
    #[must_use]
    pub fn on_change(self, mut handler: impl FnMut(&mut S, &Change) + Send + 'static) -> Self {
        self.on_event(move |state, _, event| {
            if let Event::Changed(change) = event {
                handler(state, change);
            }
        })
    }

    /// The server has made this call.
    #[must_use]
    pub fn on_call<C: ServerCall>(
        self,
        mut handler: impl FnMut(&mut S, C) + Send + 'static,
    ) -> Self {
        self.on_event(move |state, _, event| {
            if let Event::Call { name, args, .. } = event
                && name == C::NAME
                && let Some(call) = C::from_value(args)
            {
                handler(state, call);
            }
        })
    }

    /// Runs the callbacks for what [`Client::next`](crate::Client::next) has returned.
    pub fn dispatch(&mut self, state: &mut S, replica: &Replica, events: &[Event]) {
        for event in events {
            for handler in self.0.iter_mut() {
                handler(state, replica, event);
            }
        }
    }
}
