//! Refusals, and their causes.

use bytes::Bytes;
use cellmesh_proto::client;

use crate::{
    Data,
    data::{self, Wire},
};

/// The answer that something will not be done. It goes to whoever asked. Refusing undoes nothing,
/// so a handler should check before it changes anything.
///
/// Make one from your own type, with [`derive(Refusal)`](macro@crate::Refusal) and `?`, or from a
/// code and a reason.
///
/// ```
/// use cellmesh::Refusal;
///
/// #[derive(Refusal, Debug, PartialEq)]
/// enum Shop {
///     #[refusal("You need {missing} more gold.")]
///     TooPoor { missing: u64 },
/// }
///
/// let refusal = Refusal::from(Shop::TooPoor { missing: 3 });
/// assert_eq!((refusal.code(), refusal.reason()), ("too_poor", "You need 3 more gold."));
/// assert_eq!(refusal.cause(), Some(Shop::TooPoor { missing: 3 }));
/// ```
#[derive(Data, Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("{reason} ({code})")]
pub struct Refusal {
    code: String,
    reason: String,
    cause: String,
    detail: Bytes,
}

impl Refusal {
    /// A refusal with a code for programs, such as `no_mana`, and a reason for people.
    pub fn new(code: &str, reason: impl Into<String>) -> Self {
        Self {
            code: code.to_owned(),
            reason: reason.into(),
            ..Self::default()
        }
    }

    /// The code, for programs to match on.
    pub fn code(&self) -> &str {
        &self.code
    }

    /// The reason, to show to people.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The value that this refusal was made from, if that value was a `C`. The engine's own
    /// refusals are made from a [`Fault`].
    pub fn cause<C: Cause>(&self) -> Option<C> {
        if self.cause != C::NAME {
            return None;
        }
        data::decode(&self.detail).ok()
    }

    pub(crate) fn adding(self, sentence: &str) -> Self {
        Self {
            reason: format!("{} {sentence}", self.reason).trim_end().to_owned(),
            ..self
        }
    }

    pub(crate) fn into_wire(self) -> client::Refusal {
        let mut wire = client::Refusal::default();
        Self {
            code: wire.code,
            reason: wire.reason,
            cause: wire.cause,
            detail: wire.detail,
        } = self;
        wire
    }

    pub(crate) fn from_wire(
        client::Refusal {
            code,
            reason,
            cause,
            detail,
            ..
        }: client::Refusal,
    ) -> Self {
        Self {
            code,
            reason,
            cause,
            detail,
        }
    }
}

/// A type that says why something is refused. Derive [`Refusal`](macro@crate::Refusal) for it.
pub trait Cause: Wire {
    #[doc(hidden)]
    const NAME: &'static str;

    /// The code and the reason.
    #[doc(hidden)]
    fn describe(&self) -> (&'static str, String);
}

impl<C: Cause> From<C> for Refusal {
    fn from(cause: C) -> Self {
        let (code, reason) = cause.describe();
        Self {
            code: code.to_owned(),
            reason,
            cause: C::NAME.to_owned(),
            detail: data::encode(&cause),
        }
    }
}

/// Why the engine itself refuses something. Each code is the variant's name in snake case.
#[derive(crate::Refusal, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// No reply came in time, though the call may have run, or may yet. For a teleport: the target
    /// space did not answer.
    #[refusal("No answer came in time.")]
    Timeout,
    /// The entity was destroyed or never made.
    #[refusal("There is no such entity.")]
    NoSuchEntity,
    /// The entity's cell part is not in the world.
    #[refusal("The entity is in no space.")]
    NotInASpace,
    /// The part has no handler for the call, or does not expose it.
    #[refusal("There is no such call.")]
    UnknownCall,
    /// The arguments do not fit the call.
    #[refusal("The arguments do not fit the call.")]
    BadArguments,
    /// The entity lacks an optional component that the handler takes.
    #[refusal("The entity lacks a component.")]
    MissingComponent,
    /// The handler panicked and was undone, or the other end cannot read what it was sent.
    #[refusal("It failed on the server.")]
    InternalError,
    /// A limit was reached, and the call was not sent, or was undone.
    #[refusal("Too much is under way.")]
    Overloaded,
    /// An entity of that kind and name exists.
    #[refusal("That name is taken.")]
    NameTaken,
    /// The game has no such space, or it has closed.
    #[refusal("There is no such space.")]
    NoSuchSpace,
    /// The entity is of the kind that logs in, or another account controls it.
    #[refusal("Another player controls it.")]
    InUse,
    /// The entity's kind has no handler for [`Login`](crate::hooks::Login), and so takes no client.
    #[refusal("No player can control it.")]
    NotAnAvatar,
}

impl Fault {
    /// This fault, with a reason that says more.
    pub(crate) fn because(self, reason: String) -> Refusal {
        Refusal {
            reason,
            ..self.into()
        }
    }
}
