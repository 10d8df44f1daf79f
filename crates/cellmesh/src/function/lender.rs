//! Handing a function its parameters, one after another.

use std::slice;

use bytes::Bytes;
use cellmesh_proto::shard::{Asker, Id};

use super::{Failure, Insertion};
use crate::{
    Caller, Ctx, Message, Pose,
    component::Fields,
    data::Reader,
    shard::{Effect, Entity, Resource, World},
};

/// The message that a function is run for. A system's is empty.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub(crate) args: &'a [u8],
    pub(crate) caller: Caller,
    pub(crate) asker: Option<Asker>,
}

impl<'a> Input<'a> {
    pub(crate) fn from_engine(args: &'a [u8]) -> Self {
        Self {
            args,
            caller: Caller::Engine,
            asker: None,
        }
    }
}

/// What one run of a function may change, each in the order of its parameters.
pub(crate) struct Loan<'a> {
    pub(crate) pose: Option<&'a mut Pose>,
    pub(crate) drafts: slice::IterMut<'a, Option<Box<dyn Fields>>>,
    pub(crate) resources: slice::IterMut<'a, Resource>,
}

/// All that one run of a function can take.
pub struct Lender<'a, 'w> {
    pub(super) world: &'w World,
    pub(super) id: Id,
    pub(super) entity: &'w Entity,
    pub(super) input: Input<'a>,
    pub(super) ctx: Option<&'a mut Ctx<'w>>,
    pub(super) loan: Loan<'a>,
    /// For each need, the place of its component in the entity or of its resource in the shard.
    places: slice::Iter<'a, Option<usize>>,
    pub(crate) insertions: Vec<Effect>,
}

impl<'a, 'w> Lender<'a, 'w> {
    pub(crate) fn new(
        ctx: &'a mut Ctx<'w>,
        input: Input<'a>,
        places: &'a [Option<usize>],
        loan: Loan<'a>,
    ) -> Self {
        let Ctx {
            world, id, entity, ..
        } = *ctx;
        Self {
            world,
            id,
            entity,
            input,
            ctx: Some(ctx),
            loan,
            places: places.iter(),
            insertions: Vec::new(),
        }
    }

    /// Decodes the message. No bytes at all stand for no arguments.
    pub fn message<M: Message>(&self) -> Result<M, Failure> {
        let bytes = if self.input.args.is_empty() {
            &[rmp::Marker::FixMap(0).to_u8()]
        } else {
            self.input.args
        };
        let is_untrusted = matches!(self.input.caller, Caller::Client(_) | Caller::Operator);
        M::read(&mut if is_untrusted {
            Reader::untrusted(bytes)
        } else {
            Reader::new(bytes)
        })
        .map_err(Failure::BadArguments)
    }

    /// Takes what a system has returned.
    pub fn insert(&mut self, output: impl Insertion) -> Result<Bytes, Failure> {
        output.insert(self);
        Ok(Bytes::new())
    }

    /// Moves on to the next need.
    pub(super) fn next_place(&mut self) -> Option<usize> {
        *self
            .places
            .next()
            .expect("a function takes only what it has said that it needs")
    }
}
