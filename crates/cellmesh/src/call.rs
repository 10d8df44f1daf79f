//! Calls and refusals.

use std::borrow::Cow;

use crate::Data;

/// A message to an entity's base or cell part. Derive it.
pub trait Call: Named {}

/// A message to a client. Derive [`Call`](macro@crate::Call) with `#[call(client)]`.
pub trait ClientCall: Named {}

/// What the derive says of a call.
pub trait Named: Data {
    /// Its name in the protocol and in storage.
    const NAME: &'static str;
    /// Whether a client may send it.
    const EXPOSED: bool = false;
}

/// A handler's answer that it will not do what was asked.
///
/// It goes to the client that made the call; for any other caller it is dropped. It undoes nothing, so check first.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason} ({code})")]
pub struct Refusal {
    pub(crate) code: &'static str,
    pub(crate) reason: Cow<'static, str>,
}

impl Refusal {
    /// A refusal with a code for programs, such as `no_mana`, and a reason for people.
    pub fn new(code: &'static str, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { code, reason: reason.into() }
    }
}

pub(crate) fn encode<C: Named>(call: &C) -> cellmesh_proto::shard::Call {
    cellmesh_proto::shard::Call { name: C::NAME.to_owned(), args: crate::data::encode(call), ..Default::default() }
}
