//! Identifiers for entities, their parts and clients, spaces, teams, and pending operations.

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
    /// An entity, wherever it is. The default id refers to no entity.
    EntityId
    /// A space: a permanent one, or an instance that was [opened](crate::Ctx::open_space).
    SpaceId
    /// A side that entities are on, made from a number or from an entity such as a party.
    Team
    /// A timer's id, used to [cancel](crate::Ctx::cancel) the timer.
    TimerId
    /// A path search's id, used to match the search with its answer.
    PathId
    /// The id of a call that was [asked](crate::Ctx::ask), used to match the call with its reply.
    AskId
    /// An offer to [trade](crate::trade).
    TradeId
}

/// Reads the 32 hex digits that `cellmesh ctl` and the log show.
impl std::str::FromStr for EntityId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

impl EntityId {
    /// The id that [`create_named`](crate::Ctx::create_named) gives an entity of this name, whether
    /// or not that entity exists yet.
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

    /// The entity's base part. A message to an offline base part loads it.
    pub fn base(self) -> Mailbox {
        Mailbox {
            entity: self,
            part: Side::Base,
        }
    }

    /// The entity's cell part, in whatever space and on whatever pod.
    pub fn cell(self) -> Mailbox {
        Mailbox {
            entity: self,
            part: Side::Cell,
        }
    }

    /// The entity's client, if it has one.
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
    /// The space's id, and a name for the error message if there is no such space.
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

/// One part of one entity, to send calls to. A mailbox holds no location, so it can be stored and
/// sent, and never goes stale.
#[derive(Data, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mailbox {
    entity: EntityId,
    part: Side,
}

impl Mailbox {
    /// The entity that this part belongs to.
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

/// A set of clients to [tell](crate::Ctx::tell) something. Like a [`Mailbox`], it can be stored and
/// sent.
#[derive(Data, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clients {
    /// The client that controls an entity.
    Of(EntityId),
    /// A part's own client, plus every client that has the cell part in view or watches the base
    /// part.
    Seeing(Mailbox),
    /// Every client in a space.
    In(SpaceId),
    /// Every client that is logged in.
    Everyone,
}

impl Default for Clients {
    /// No clients.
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
