//! What a handler or a system can return.

use bytes::Bytes;

use super::{Access, Inserter, Need};
use crate::{
    Component, Data, Fault, Refusal,
    component::ComponentSpec,
    data::{self, DataError},
    shard::Effect,
};

/// Why a message produced no reply. In every case but `Refused`, the handler has had no effect.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Failure {
    /// The entity is not in this shard.
    Absent,
    /// The entity has no handler for the message that the caller may use.
    Unknown,
    BadArguments(DataError),
    /// The entity lacks this optional component.
    Missing(&'static str),
    Refused(Refusal),
    Panicked,
    /// The function exceeded a limit, which the string describes.
    OverLimit(String),
    /// Too much is already queued: commits that wait for SQL, or work for the calling client.
    Backlogged,
}

/// What the handler of a call whose reply is an `R` may return.
#[allow(missing_docs)]
#[diagnostic::on_unimplemented(
    message = "this handler must return `{R}` or `Result<{R}, Refusal>`, not `{Self}`",
    note = "a call names its reply with `#[call(reply = Type)]`; a handler that takes a `Responder` returns `()`"
)]
pub trait Outcome<R> {
    fn into_reply(self) -> Result<Bytes, Failure>;
}

#[diagnostic::do_not_recommend]
impl<R: Data> Outcome<R> for R {
    fn into_reply(self) -> Result<Bytes, Failure> {
        Ok(data::encode(&self))
    }
}

#[diagnostic::do_not_recommend]
impl<R: Data, E: Into<Refusal>> Outcome<R> for Result<R, E> {
    fn into_reply(self) -> Result<Bytes, Failure> {
        self.map_err(|cause| Failure::Refused(cause.into()))?
            .into_reply()
    }
}

/// What a system may return.
#[allow(missing_docs)]
#[diagnostic::on_unimplemented(
    message = "a system cannot return `{Self}`",
    note = "it returns nothing, a component to insert, an `Option` of one, or a tuple of these"
)]
pub trait Insertion {
    fn needs(needs: &mut Vec<Need>);
    fn insert(self, inserter: &mut Inserter<'_>);
}

#[diagnostic::do_not_recommend]
impl<C: Component> Insertion for C {
    fn needs(needs: &mut Vec<Need>) {
        needs.push(Need(Access::Returned(ComponentSpec::of::<C>(true))));
    }

    fn insert(self, inserter: &mut Inserter<'_>) {
        Some(self).insert(inserter);
    }
}

#[diagnostic::do_not_recommend]
impl<C: Component> Insertion for Option<C> {
    fn needs(needs: &mut Vec<Need>) {
        C::needs(needs);
    }

    fn insert(self, inserter: &mut Inserter<'_>) {
        let slot = inserter.slots.next().copied().flatten();
        if let (Some(slot), Some(component)) = (slot, self) {
            inserter.effects.push(Effect::SetComponent {
                slot,
                value: Some(Box::new(component)),
            });
        }
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($type: Insertion),*> Insertion for ($($type,)*) {
            fn needs(_needs: &mut Vec<Need>) {
                $($type::needs(_needs);)*
            }

            #[inline]
            fn insert(self, _inserter: &mut Inserter<'_>) {
                $(self.$index.insert(_inserter);)*
            }
        }
    )*};
}

tuples!(() (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

impl Failure {
    /// The code of the refusal that it becomes.
    pub(crate) fn code(&self) -> String {
        let fault = match self {
            Self::Refused(refusal) => return refusal.code().to_owned(),
            Self::Absent => Fault::NoSuchEntity,
            Self::Unknown => Fault::UnknownCall,
            Self::BadArguments(_) => Fault::BadArguments,
            Self::Missing(_) => Fault::MissingComponent,
            Self::Panicked => Fault::InternalError,
            Self::OverLimit(_) | Self::Backlogged => Fault::Overloaded,
        };
        Refusal::from(fault).code().to_owned()
    }
}
