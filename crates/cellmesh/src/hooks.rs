//! Hooks: what the engine tells an entity. Handle the hooks that you need, like calls. Each hook
//! may have several handlers.
//!
//! Only [`Login`] and an account's [`Reconnect`] can be refused.

use std::marker::PhantomData;

use cellmesh_proto::shard;

use crate::{
    Component, Data, EntityId, Hierarchy, Mailbox, Message, PathId, Refusal, SpaceId, Vec3,
    data::{Decoded, Reader, Wire},
    message::Topic,
};

macro_rules! hooks {
    ($($(#[$doc:meta])* pub struct $name:ident $fields:tt)*) => {$(
        $(#[$doc])*
        #[derive(Data, Clone, Debug)]
        #[non_exhaustive]
        pub struct $name $fields

        impl Message for $name {
            type Reply = ();
            const TOPIC: Topic = Topic::Hook;
            const NAME: &str = stringify!($name);

            fn read(reader: &mut Reader<'_>) -> Decoded<Self> {
                Self::decode(reader)
            }
        }
    )*};
}

hooks! {
    /// The part's persisted fields have come back, and its other fields have their defaults.
    /// [`Ready`] follows.
    ///
    /// A base part gets it when mail wakes it, and a cell part when it returns to the world.
    pub struct Loaded {}

    /// The part starts to run: it has been made, or [`Loaded`]. None of its calls, timers or
    /// systems runs earlier.
    ///
    /// Start the part's repeating timers and subscriptions here. `Ready` does not come again after
    /// a move, a teleport or a restart, because timers and subscriptions survive those.
    pub struct Ready {
        /// Whether the part has just been made.
        pub first: bool,
    }

    /// To a base part: a client has logged in as it, or has been handed to it. Refuse to turn the
    /// client away.
    pub struct Login {
        /// The name in the client's hello: any text of up to 64 bytes.
        pub name: String,
        /// The entity that the client logged in as.
        pub account: EntityId,
        /// What the gate knows of the client.
        pub visitor: Visitor,
    }

    /// To each part that a client controls: its connection is gone. [`Reconnect`] or [`Logout`]
    /// follows.
    pub struct Disconnect {}

    /// To each part that a client controls: the player is back, or has logged in again from
    /// elsewhere.
    ///
    /// If the account refuses, the new connection is closed and an old one plays on.
    pub struct Reconnect {
        /// The name in the new client's hello.
        pub name: String,
        /// What the gate knows of the new client.
        pub visitor: Visitor,
    }

    /// To each part that a client controls: the player has left, or the account has taken the
    /// client back.
    ///
    /// Afterwards the cell part leaves the world, timers and subscriptions end, and only persisted
    /// fields stay.
    pub struct Logout {}

    /// To an account: the avatar that it [gave](crate::Ctx::give_client) its client to has not kept
    /// the client.
    pub struct ClientReturned {
        /// The avatar that was given the client.
        pub avatar: EntityId,
        /// Why the avatar did not take the client. `None` if it did, and has since been destroyed.
        pub refusal: Option<Refusal>,
    }

    /// To a cell part that has come into a space, and then to that space's own entity.
    pub struct EnteredSpace {
        /// Who has come.
        pub entity: EntityId,
    }

    /// To a cell part that is about to leave its space for any reason, and then to that space's own
    /// entity.
    pub struct LeftSpace {
        /// Who leaves.
        pub entity: EntityId,
    }

    /// To a cell part whose teleport has failed, or a base part whose cell part could not enter the
    /// world.
    ///
    /// The part is back where it was. If it had already left its space, it has had [`EnteredSpace`]
    /// again. If the kind does not handle this hook, the failure is logged.
    pub struct TeleportFailed {
        /// The space that the part was to enter.
        pub space: SpaceId,
        /// Why the part could not enter it.
        pub refusal: Refusal,
    }

    /// To a base part: its cell part is out of the world, because its space has closed and there
    /// was no space to go back to.
    pub struct Evicted {
        /// The space that has closed.
        pub space: SpaceId,
    }

    /// To a cell part: another entity has come into its view. The viewer needs no client to get
    /// this.
    pub struct EnteredView {
        /// The other entity.
        pub entity: EntityId,
    }

    /// To a cell part: another entity has left its view. One follows each [`EnteredView`], unless
    /// the viewer is destroyed.
    pub struct LeftView {
        /// The other entity, which may be gone.
        pub entity: EntityId,
    }

    /// To a part whose [subscription](crate::Ctx::subscribe) has failed, because the publisher is
    /// at its limit of subscribers.
    pub struct SubscribeFailed {
        /// The part that was subscribed to.
        pub publisher: Mailbox,
        /// The name of the event.
        pub event: String,
    }

    /// To a base part whose [watch](crate::Ctx::watch) has failed, because the other entity is at
    /// its limit of watchers.
    pub struct WatchFailed {
        /// The other entity.
        pub entity: EntityId,
    }

    /// To each part that is running: the entity is being destroyed. This is its last message.
    pub struct Destroyed {}

    /// The answer to [`Ctx::find_path`](crate::Ctx::find_path).
    pub struct PathFound {
        /// The id that `find_path` returned for this search.
        pub id: PathId,
        /// The points to walk through, ending with the goal or the nearest point. Empty only if
        /// there is no way.
        pub waypoints: Vec<Vec3>,
    }
}

/// Who a client is and where it connects from. The engine vouches for it.
#[derive(Data, Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Visitor {
    /// The `sub` of its JWT. `None` for a guest.
    pub subject: Option<String>,
    /// The client's own IP address, even behind a trusted proxy.
    pub address: String,
    /// The ISO code of that address's country, such as `KR`, if the gate has a file of regions that
    /// knows it.
    pub region: Option<String>,
}

impl Visitor {
    pub(crate) fn of(visitor: Option<shard::Visitor>) -> Self {
        let shard::Visitor {
            subject,
            address,
            region,
        } = visitor.unwrap_or_default();
        let given = |text: String| Some(text).filter(|text| !text.is_empty());
        Self {
            subject: given(subject),
            address,
            region: given(region),
        }
    }
}

/// To a child in the hierarchy `H`: it has a new parent, or none.
#[derive(Debug)]
#[non_exhaustive]
pub struct ParentChanged<H> {
    /// Its parent from now on.
    pub parent: Option<Mailbox>,
    hierarchy: PhantomData<H>,
}

/// To a parent in the hierarchy `H`: a child has left, was released or destroyed, or never existed.
#[derive(Debug)]
#[non_exhaustive]
pub struct ChildLeft<H> {
    /// The child that has left.
    pub child: Mailbox,
    hierarchy: PhantomData<H>,
}

/// To a running part that was stored by a version of the game in which it had no `C`. The part now
/// has a default `C`.
///
/// A module that is added to a live world uses this hook to start what it otherwise starts in
/// [`Ready`].
#[derive(Debug)]
pub struct Installed<C>(PhantomData<C>);

impl<C: Component> Message for Installed<C> {
    type Reply = ();
    const TOPIC: Topic = Topic::Installed;
    const NAME: &str = C::NAME;

    fn read(_: &mut Reader<'_>) -> Decoded<Self> {
        Ok(Self(PhantomData))
    }
}

impl<H: Hierarchy> Message for ParentChanged<H> {
    type Reply = ();
    const TOPIC: Topic = Topic::ParentChanged;
    const NAME: &str = H::NAME;

    fn read(reader: &mut Reader<'_>) -> Decoded<Self> {
        Ok(Self {
            parent: Wire::decode(reader)?,
            hierarchy: PhantomData,
        })
    }
}

impl<H: Hierarchy> Message for ChildLeft<H> {
    type Reply = ();
    const TOPIC: Topic = Topic::ChildLeft;
    const NAME: &str = H::NAME;

    fn read(reader: &mut Reader<'_>) -> Decoded<Self> {
        Ok(Self {
            child: Wire::decode(reader)?,
            hierarchy: PhantomData,
        })
    }
}
