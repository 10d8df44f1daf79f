//! The types that all folders share.
//!
//! Protobuf makes every message field optional. A message is therefore turned into a type like
//! these as it comes in, by `TryFrom`, and one that lacks an id is [`Malformed`].

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    shard::{self as wire, Id, Part, Purpose},
};

use crate::{
    Mailbox, Vec3,
    data::{self, Wire},
};

/// A trace's context, which is empty unless the request is sampled.
pub(crate) type Trace = Bytes;

/// For work that no request has caused.
pub(crate) static NO_TRACE: Trace = Bytes::new();

/// Counts a shard's steps. A save holds all that has changed up to one version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub(crate) u64);

/// Counts a cell part's hand-offs. Of two reports of where it is, that with the higher hop holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Hop(pub(crate) u64);

/// Counts a shard's recoveries. What an earlier generation said may have been rolled back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Generation(pub(crate) u64);

impl Version {
    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub(crate) fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

impl Hop {
    pub(crate) fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// How much of its past a shard, or an entity, has when it is restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Continuity {
    /// It goes on from just where it was, as after a move.
    Exact,
    /// Others may have heard of later events, which are lost, as after a crash.
    RolledBack,
}

/// A message or a record lacks a field that it must have.
#[derive(Debug, thiserror::Error)]
#[error("it lacks {0}")]
pub(crate) struct Malformed(pub(crate) &'static str);

impl From<std::convert::Infallible> for Malformed {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}

/// Converts a field that must be present. `what` names it for the error.
pub(crate) fn required<W, T>(field: Option<W>, what: &'static str) -> Result<T, Malformed>
where
    T: TryFrom<W, Error: Into<Malformed>>,
{
    T::try_from(field.ok_or(Malformed(what))?).map_err(Into::into)
}

/// Converts a field that may be absent.
pub(crate) fn optional<W, T: TryFrom<W>>(field: Option<W>) -> Result<Option<T>, T::Error> {
    field.map(T::try_from).transpose()
}

/// Converts a repeated field.
pub(crate) fn all<W, T: TryFrom<W>, C: FromIterator<T>>(items: Vec<W>) -> Result<C, T::Error> {
    items.into_iter().map(T::try_from).collect()
}

/// One end of a message: a part of an entity, its client, its directory entry, or a shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address {
    pub(crate) id: Id,
    pub(crate) part: Part,
}

impl Address {
    pub(crate) const fn new(id: Id, part: Part) -> Self {
        Self { id, part }
    }

    pub(crate) fn base(id: Id) -> Self {
        Self::new(id, Part::Base)
    }

    pub(crate) fn cell(id: Id) -> Self {
        Self::new(id, Part::Cell)
    }

    pub(crate) fn shard(shard: ShardId) -> Self {
        Self::new(Id::of_shard(shard), Part::Shard)
    }

    /// Whatever is no shard: an operator, a studio's service, or storage.
    pub(crate) fn outside() -> Self {
        Self::new(Id::of_shard(ShardId::OUTSIDE), Part::Outside)
    }

    pub(crate) fn mailbox(self) -> Mailbox {
        Mailbox::of(self)
    }
}

impl TryFrom<wire::Address> for Address {
    type Error = Malformed;

    fn try_from(address: wire::Address) -> Result<Self, Malformed> {
        Ok(Self::new(
            required(address.entity, "an address's entity")?,
            address.part(),
        ))
    }
}

impl From<Address> for wire::Address {
    fn from(address: Address) -> Self {
        address.id.part(address.part)
    }
}

/// A pose in a space.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Place {
    /// The space's first cell.
    pub(crate) space: ShardId,
    pub(crate) position: Vec3,
    pub(crate) facing: f32,
}

impl From<wire::Place> for Place {
    fn from(place: wire::Place) -> Self {
        Self {
            space: ShardId(place.space),
            position: Vec3::restored(place.position),
            facing: place.facing,
        }
    }
}

impl From<Place> for wire::Place {
    fn from(place: Place) -> Self {
        Self {
            space: place.space.0,
            position: place.position.stored(),
            facing: place.facing,
        }
    }
}

/// A game's call, event or hook, with its arguments in MessagePack.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) name: String,
    pub(crate) args: Bytes,
}

impl Call {
    pub(crate) fn new(name: &str, args: &impl Wire) -> Self {
        Self {
            name: name.to_owned(),
            args: data::encode(args),
        }
    }

    pub(crate) fn of<C: crate::Call>(call: &C) -> Self {
        Self::new(C::NAME, call)
    }

    /// About how many bytes it takes.
    pub(crate) fn size(&self) -> usize {
        self.name.len() + self.args.len()
    }

    pub(crate) fn into_wire(self, purpose: Purpose) -> wire::Call {
        wire::Call {
            name: self.name,
            args: self.args,
            purpose: purpose.into(),
            ..wire::Call::default()
        }
    }
}

impl From<wire::Call> for Call {
    fn from(call: wire::Call) -> Self {
        Self {
            name: call.name,
            args: call.args,
        }
    }
}

impl From<Call> for wire::Call {
    fn from(call: Call) -> Self {
        call.into_wire(Purpose::Unspecified)
    }
}
