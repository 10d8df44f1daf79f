//! Handlers and systems, as the attributes describe them to the engine.

use std::any::TypeId;

use bytes::Bytes;
use cellmesh_proto::client::Shape;

use crate::{
    Call, Component, Ctx, Data, Refusal,
    component::Fields,
    data::{self, DataError, Reader},
};

type HandlerFn = fn(Arguments<'_>, &mut Ctx<'_>, Components<'_>) -> Result<Bytes, Failure>;
type SystemFn = fn(&mut Ctx<'_>, Components<'_>);

/// What [`#[handler]`](macro@crate::handler) makes of a function.
#[derive(Debug)]
pub struct Handler {
    pub(crate) call: &'static str,
    pub(crate) call_type: TypeId,
    pub(crate) exposed: bool,
    pub(crate) shape: fn() -> Shape,
    pub(crate) function: Function<HandlerFn>,
}

impl Handler {
    #[doc(hidden)]
    pub fn new<C: Call>(name: &'static str, needs: Vec<Need>, run: HandlerFn) -> Self {
        let function = Function { name, needs, run };
        Self { call: C::NAME, call_type: TypeId::of::<C>(), exposed: C::EXPOSED, shape: C::shape, function }
    }
}

/// What [`#[system]`](macro@crate::system) makes of a function.
#[derive(Debug)]
pub struct System(pub(crate) Function<SystemFn>);

impl System {
    #[doc(hidden)]
    pub fn new(name: &'static str, needs: Vec<Need>, run: SystemFn) -> Self {
        Self(Function { name, needs, run })
    }
}

#[derive(Debug)]
pub(crate) struct Function<F> {
    pub(crate) name: &'static str,
    pub(crate) needs: Vec<Need>,
    pub(crate) run: F,
}

/// A component that a function takes.
#[derive(Debug)]
pub struct Need {
    pub(crate) name: &'static str,
    pub(crate) type_id: TypeId,
    pub(crate) writes: bool,
    /// Its place in the part, which the blueprint fills in.
    pub(crate) slot: usize,
}

impl Need {
    /// A need to read `C`, or to change it.
    pub fn of<C: Component>(writes: bool) -> Self {
        Self { name: C::NAME, type_id: TypeId::of::<C>(), writes, slot: 0 }
    }
}

/// An entity's components, lent to one function.
pub struct Components<'a> {
    pub(crate) all: &'a mut [Box<dyn Fields>],
    pub(crate) needs: &'a [Need],
}

impl<'a> Components<'a> {
    /// The components that the function needs, in its order.
    pub fn take<const N: usize>(self) -> [&'a mut Box<dyn Fields>; N] {
        let slots = std::array::from_fn(|index| self.needs[index].slot);
        self.all.get_disjoint_mut(slots).expect("the blueprint gives each need a slot of its own")
    }
}

/// A call's encoded arguments.
#[derive(Clone, Copy, Debug)]
pub struct Arguments<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) from_client: bool,
}

/// Decodes a call. No bytes at all stand for no arguments.
pub fn arguments<C: Call>(arguments: Arguments<'_>) -> Result<C, Failure> {
    let bytes = if arguments.bytes.is_empty() { &[rmp::Marker::FixMap(0).to_u8()] } else { arguments.bytes };
    let mut reader = if arguments.from_client { Reader::untrusted(bytes) } else { Reader::new(bytes) };
    C::decode(&mut reader).map_err(Failure::BadArguments)
}

/// Why a call has no reply.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Failure {
    Unknown,
    BadArguments(DataError),
    Refused(Refusal),
    Panicked,
}

/// What a handler may return.
#[diagnostic::on_unimplemented(message = "a handler returns nothing, or `Result<T, Refusal>` where `T: Data`")]
pub trait Outcome {
    /// The encoded reply.
    fn into_reply(self) -> Result<Bytes, Failure>;
}

impl Outcome for () {
    fn into_reply(self) -> Result<Bytes, Failure> {
        const NIL: &[u8] = &[0xc0];
        Ok(Bytes::from_static(NIL))
    }
}

impl<T: Data> Outcome for Result<T, Refusal> {
    fn into_reply(self) -> Result<Bytes, Failure> {
        self.map(|reply| data::encode(&reply)).map_err(Failure::Refused)
    }
}
