//! Who controls an entity, and what its client watches.

use crate::{Ctx, EntityId, ids::Side, shard::Effect};

/// Clients.
impl Ctx<'_> {
    /// The account of the player who controls this entity, from the login until the logout.
    pub fn account(&self) -> Option<EntityId> {
        Some(EntityId(self.entity().control.as_ref()?.account))
    }

    /// Whether a client is connected to this part now.
    pub fn is_connected(&self) -> bool {
        self.entity().session().is_some()
    }

    /// From an account that is logged in: hands the client to the base part of another entity,
    /// which gets [`Login`](crate::hooks::Login). The previous avatar, if any, gets
    /// [`Logout`](crate::hooks::Logout).
    ///
    /// The client still sees and calls the account's base part. If the avatar refuses, or has no
    /// handler for `Login`, the account gets [`ClientReturned`](crate::hooks::ClientReturned).
    pub fn give_client(&mut self, avatar: EntityId) {
        self.only_in_account("give_client");
        let avatar = if avatar == self.id() {
            None
        } else {
            Some(avatar.0)
        };
        self.effects.push(Effect::GiveClient { avatar });
    }

    /// From an account: takes the client back from its avatar, which gets
    /// [`Logout`](crate::hooks::Logout).
    pub fn take_client(&mut self) {
        self.only_in_account("take_client");
        self.effects.push(Effect::GiveClient { avatar: None });
    }

    /// From an account: the entity that the account has handed its client to.
    pub fn avatar(&self) -> Option<EntityId> {
        self.only_in_account("avatar");
        self.entity().base().avatar().map(EntityId)
    }

    /// From an account: closes the connection with a reason, and logs the player out at once.
    pub fn kick(&mut self, reason: impl Into<String>) {
        self.only_in_account("kick");
        self.effects.push(Effect::Kick {
            reason: reason.into(),
        });
    }

    /// From a base part: shows another entity's base part to this entity's client, until the player
    /// logs out or this part sleeps.
    ///
    /// The client sees the watched part's `all_clients` and `other_clients` fields, and is among
    /// its [`viewers`](Self::viewers), but cannot call it. A watched entity stays awake.
    pub fn watch(&mut self, entity: EntityId) {
        self.only_in(Side::Base, "watch");
        self.effects.push(Effect::Watch(entity.0));
    }

    /// Ends a [`watch`](Self::watch).
    pub fn unwatch(&mut self, entity: EntityId) {
        self.only_in(Side::Base, "unwatch");
        self.effects.push(Effect::Unwatch(entity.0));
    }

    fn only_in_account(&self, method: &str) {
        self.only_in(Side::Base, method);
        assert!(
            self.entity().is_account(),
            "`Ctx::{method}` is for the kind that clients log in as"
        );
    }
}
