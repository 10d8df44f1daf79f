//! What names an entity, a part of one, its clients, a space, a team, and things that are under way.

use std::fmt;

pub(crate) use cellmesh_proto::digest;
use cellmesh_proto::{
    ShardId,
    shard::{self, Id},
};

use crate::{Data, Kind, shard::Address};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) Id);

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }
    )*};
}

ids! {
    /// An entity, wherever it is. The default stands for none that exists.
    EntityId
    /// A space: a permanent one, or an instance that was [opened](crate::Ctx::open_space).
    SpaceId
    /// A side that entities are on, made from a number or from an entity such as a party.
    Team
    /// A timer, to [cancel](crate::Ctx::cancel) it by.
    TimerId
    /// A path search, to know its answer by.
    PathId
    /// A call that was [asked](crate::Ctx::ask), to know its reply by.
    AskId
    /// An offer to [trade](crate::trade).
    TradeId
}

impl EntityId {
    /// The entity that [`create_named`](crate::Ctx::create_named) makes for a name, whether or not it has.
    pub fn named<K: Kind>(name: &str) -> Self {
        Self(Id::named(K::NAME, name))
    }

    /// The one entity of a kind that is a [service](crate::Parts::service).
    pub fn service<K: Kind>() -> Self {
        Self::of_service(K::NAME)
    }

    pub(crate) fn of_service(kind: &str) -> Self {
        Self(Id::of_service(kind))
    }

    /// Its base part. Mail loads that if it is offline.
    pub fn base(self) -> Mailbox {
        Mailbox {
            entity: self,
            part: Side::Base,
        }
    }

    /// Its cell part, in whatever space and on whatever pod.
    pub fn cell(self) -> Mailbox {
        Mailbox {
            entity: self,
            part: Side::Cell,
        }
    }

    /// Its client, if it has one.
    pub fn client(self) -> Clients {
        Clients::Of(self)
    }
}

impl SpaceId {
    /// The permanent space of this name.
    pub fn named(name: &str) -> Self {
        Self::of(ShardId::of_space(name))
    }

    /// The space's own entity, which holds the state of the whole space.
    pub fn entity(self) -> EntityId {
        EntityId(self.0)
    }

    /// The mailbox of the space's own entity.
    pub fn cell(self) -> Mailbox {
        self.entity().cell()
    }

    pub(crate) fn of(shard: ShardId) -> Self {
        Self(Id::of_shard(shard))
    }

    pub(crate) fn shard(self) -> ShardId {
        ShardId(self.0.high)
    }
}

/// A [`SpaceId`], or the name of a permanent space.
pub trait ToSpace {
    /// The space, and what to call it if there is none.
    #[doc(hidden)]
    fn to_space(&self) -> (SpaceId, &dyn fmt::Display);
}

impl ToSpace for SpaceId {
    fn to_space(&self) -> (SpaceId, &dyn fmt::Display) {
        (*self, self)
    }
}

impl<T: AsRef<str> + fmt::Display> ToSpace for T {
    fn to_space(&self) -> (SpaceId, &dyn fmt::Display) {
        (SpaceId::named(self.as_ref()), self)
    }
}

impl From<u32> for Team {
    fn from(number: u32) -> Self {
        Self(Id {
            high: 0,
            low: number.into(),
        })
    }
}

impl From<EntityId> for Team {
    fn from(entity: EntityId) -> Self {
        Self(entity.0)
    }
}

/// One of the two parts that run on the server.
#[derive(Data, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Side {
    #[default]
    Base,
    Cell,
}

impl Side {
    pub(crate) fn part(self) -> shard::Part {
        match self {
            Self::Base => shard::Part::Base,
            Self::Cell => shard::Part::Cell,
        }
    }
}

/// One part of one entity, to send calls to. It holds no address, so it can be stored and sent, and never goes stale.
#[derive(Data, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mailbox {
    entity: EntityId,
    part: Side,
}

impl Mailbox {
    /// The entity that it is a part of.
    pub fn entity(self) -> EntityId {
        self.entity
    }

    pub(crate) fn address(self) -> Address {
        Address::new(self.entity.0, self.part.part())
    }

    pub(crate) fn of(address: Address) -> Self {
        let entity = EntityId(address.id);
        if address.part == shard::Part::Cell {
            entity.cell()
        } else {
            entity.base()
        }
    }
}

/// Clients, to [tell](crate::Ctx::tell) something. Like a [`Mailbox`], it can be stored and sent.
#[derive(Data, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clients {
    /// The one that controls an entity.
    Of(EntityId),
    /// A part's own client, with all that have a cell part in view or that watch a base part: a view, or a group.
    Seeing(Mailbox),
    /// All that are in a space.
    In(SpaceId),
    /// All that are logged in.
    Everyone,
}

impl Default for Clients {
    /// None at all.
    fn default() -> Self {
        Self::Of(EntityId::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stands_for_the_same_stored_entity_in_every_release() {
        assert_eq!(
            EntityId::of_service("Post").to_string(),
            "faff0ca6f9402bcee34fde5a84cadb12"
        );
    }
}
