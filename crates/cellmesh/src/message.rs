//! What handlers take: calls, events and replies.

use std::marker::PhantomData;

use bytes::Bytes;
use cellmesh_proto::{client::Shape, shard as wire};
use prost::Message as _;

use crate::{
    AskId, Data, EntityId, Kind, Mailbox, Refusal,
    data::{self, DataError, Decoded, Reader, Shapes, Wire, Writer},
    shard::Asker,
};

/// What a handler can take: a [`Call`], an [`Event`], a [`Reply`], a [`Created`], or one of the
/// [`hooks`](crate::hooks).
#[diagnostic::on_unimplemented(
    message = "a handler cannot take `{Self}`",
    note = "derive `Call` or `Event` for it; a `#[call(client)]` is handled by clients"
)]
pub trait Message: Sized + 'static {
    /// What its handler returns: `()`, or the type in `#[call(reply = ..)]`.
    type Reply: Data;
    #[doc(hidden)]
    const TOPIC: Topic;
    #[doc(hidden)]
    const NAME: &'static str;
    /// Whether a client may send the message. `ADMIN` says the same of an operator.
    #[doc(hidden)]
    const EXPOSED: bool = false;
    #[doc(hidden)]
    const ADMIN: bool = false;
    /// The shape of the arguments, if the message is one of the game's own types.
    #[doc(hidden)]
    const SHAPE: Option<fn() -> Shape> = None;

    #[doc(hidden)]
    fn read(reader: &mut Reader<'_>) -> Decoded<Self>;
}

/// The namespace of a message's name, so that a game's names cannot collide with a hook's, even a
/// hook that is added later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Topic {
    Call,
    Event,
    Hook,
    Reply,
    Created,
    ParentChanged,
    ChildLeft,
    Installed,
}

/// A message to an entity's base or cell part, which one handler there takes. Derive it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a call to an entity",
    note = "derive `Call` for it; a `#[call(client)]` goes through `Ctx::tell`, and an `Event` through `Ctx::publish`"
)]
pub trait Call: Message + Wire {}

/// A notification that an entity publishes to its own handlers and to its subscribers. Derive it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an event",
    note = "derive `Event` for it"
)]
pub trait Event: Message + Wire {}

/// A message to clients. Derive [`Call`](macro@crate::Call) with `#[call(client)]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a call to clients",
    note = "give it `#[call(client)]`"
)]
pub trait ClientCall: Wire {
    #[doc(hidden)]
    const NAME: &'static str;
}

/// A call to clients that is linked into this program. These calls are collected at link time,
/// because any function may send any of them and no kind lists them.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct LinkedClientCall {
    pub module: &'static str,
    pub name: &'static str,
    pub shape: fn() -> Shape,
}

inventory::collect!(LinkedClientCall);

/// Where the message that is being handled came from. The engine vouches for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caller {
    /// The client that logged in as this account, and controls the running entity.
    Client(EntityId),
    /// A part of an entity: a call that it sent or an event that it published.
    Entity(Mailbox),
    /// An operator, or one of the studio's services, with a `#[call(admin)]`.
    Operator,
    /// The engine: this is a hook, a timer, a reply or a system.
    Engine,
}

impl Caller {
    /// The part that called, if one did.
    pub fn mailbox(self) -> Option<Mailbox> {
        if let Self::Entity(mailbox) = self {
            Some(mailbox)
        } else {
            None
        }
    }
}

/// The outcome of a call that this part [asked](crate::Ctx::ask). Each ask gets exactly one reply,
/// unless the asker is destroyed, or is a cell part that leaves the world.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reply<C: Call> {
    /// The ask's id, as returned by [`Asking::id`](crate::Asking::id).
    pub id: AskId,
    /// Who was asked.
    pub from: Mailbox,
    /// The call as it was sent.
    pub call: C,
    /// The reply, the handler's refusal, or a [`Fault`](crate::Fault) such as a timeout.
    pub result: Result<C::Reply, Refusal>,
}

/// The outcome of [creating](crate::Ctx::create) an entity of the kind `K`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Created<K> {
    /// The name that the entity was given, or an empty string.
    pub name: String,
    /// The entity, once it has run its `Ready`; or a [`Fault`](crate::Fault), such as that the name
    /// is taken.
    pub result: Result<EntityId, Refusal>,
    kind: PhantomData<K>,
}

/// A [`Reply`] or a [`Created`] with its values still encoded, because only the handler knows their
/// types.
#[derive(Data, Clone, Default)]
pub(crate) struct Settled {
    pub(crate) id: AskId,
    pub(crate) from: Mailbox,
    pub(crate) call: Bytes,
    pub(crate) value: Bytes,
    pub(crate) refusal: Option<Refusal>,
}

impl Settled {
    pub(crate) fn new(
        id: AskId,
        from: Mailbox,
        call: Bytes,
        result: Result<Bytes, Refusal>,
    ) -> Self {
        Self {
            id,
            from,
            call,
            value: result.clone().unwrap_or_default(),
            refusal: result.err(),
        }
    }

    fn result<T: Data>(&mut self) -> Decoded<Result<T, Refusal>> {
        match self.refusal.take() {
            Some(refusal) => Ok(Err(refusal)),
            None => data::decode(&self.value).map(Ok),
        }
    }
}

impl<C: Call> Message for Reply<C> {
    type Reply = ();
    const TOPIC: Topic = Topic::Reply;
    const NAME: &str = C::NAME;

    fn read(reader: &mut Reader<'_>) -> Decoded<Self> {
        let mut settled = Settled::decode(reader)?;
        Ok(Self {
            id: settled.id,
            from: settled.from,
            call: data::decode(&settled.call)?,
            result: settled.result()?,
        })
    }
}

impl<K: Kind> Message for Created<K> {
    type Reply = ();
    const TOPIC: Topic = Topic::Created;
    const NAME: &str = K::NAME;

    fn read(reader: &mut Reader<'_>) -> Decoded<Self> {
        let mut settled = Settled::decode(reader)?;
        Ok(Self {
            name: data::decode(&settled.call)?,
            result: settled.result()?,
            kind: PhantomData,
        })
    }
}

/// The right to answer a call later. A handler that takes one sends no reply when it returns,
/// unless it refuses.
///
/// Keep the responder in a field, send it to another entity, or hand it to
/// [`Asking::answering`](crate::Asking::answering). Then [`respond`](crate::Ctx::respond) once. The
/// default responder answers nobody.
pub struct Responder<C> {
    pub(crate) asker: Option<Asker>,
    call: PhantomData<fn(C)>,
}

impl<C> Responder<C> {
    pub(crate) fn new(asker: Option<Asker>) -> Self {
        Self {
            asker,
            call: PhantomData,
        }
    }
}

impl<C> Default for Responder<C> {
    fn default() -> Self {
        Self::new(None)
    }
}

impl<C> Clone for Responder<C> {
    fn clone(&self) -> Self {
        Self::new(self.asker)
    }
}

impl<C> std::fmt::Debug for Responder<C> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Responder").finish_non_exhaustive()
    }
}

impl<C: 'static> Wire for Responder<C> {
    fn shape(shapes: &mut Shapes) -> Shape {
        Bytes::shape(shapes)
    }

    fn encode(&self, writer: &mut Writer) {
        let asker = self.asker.map(wire::Asker::from).unwrap_or_default();
        writer.bin(&asker.encode_to_vec());
    }

    fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
        if reader.is_untrusted() {
            return Err(DataError::new("a client cannot send a responder"));
        }
        let asker = wire::Asker::decode(reader.bin()?)
            .map_err(|error| DataError::new(error.to_string()))?;
        Ok(Self::new(Asker::try_from(asker).ok()))
    }
}

impl<C: 'static> Data for Responder<C> {
    fn same(&self, other: &Self) -> bool {
        self.asker == other.asker
    }
}
