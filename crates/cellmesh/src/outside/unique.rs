//! Unique claims, which only one entity can hold, and gift codes, which a player can redeem only
//! once.

use std::marker::PhantomData;

use cellmesh_proto::{external_requests::plain_code, shard::external_request};

use super::{DurableRequest, Task};
use crate::Data;

/// From a base part: claims a key for this entity, if the key is free. The claim is decided in the
/// SQL transaction of the entity's commit.
///
/// The reply is `()`, or [`Taken`](super::Denied::Taken) or
/// [`AlreadyOwn`](super::Denied::AlreadyOwn). The key is free again when the entity
/// [releases](crate::Ctx::release_claim) it or is destroyed.
#[derive(Clone, Debug)]
#[must_use]
pub struct Claim(pub(crate) external_request::Key);

impl Claim {
    /// A key in the namespace `purpose`, such as `"nickname"`. Keys are compared byte for byte.
    pub fn new(purpose: &'static str, key: &str) -> Self {
        Self(external_request::Key {
            space: purpose.to_owned(),
            key: key.to_owned(),
            for_ever: false,
        })
    }

    /// Makes the claim permanent: the key is never free again. Use it for purchase receipts.
    pub fn for_ever(self) -> Self {
        Self(external_request::Key {
            for_ever: true,
            ..self.0
        })
    }
}

impl Task for Claim {
    type Reply = ();

    fn external_request(self) -> external_request::Body {
        external_request::Body::Claim(self.0)
    }
}

impl DurableRequest for Claim {}

/// From a base part: redeems a gift code. The reply is the reward of the code's batch, of the type
/// given to [`Game::gifts`](crate::Game::gifts).
#[derive(Debug)]
#[must_use]
pub struct Redeem<Reward>(String, PhantomData<Reward>);

impl<Reward: Data> Redeem<Reward> {
    /// A code as a player has typed it. Case, spaces and dashes do not matter, nor `O` for `0` and
    /// `I` or `L` for `1`.
    pub fn new(code: &str) -> Self {
        Self(plain_code(code), PhantomData)
    }
}

impl<Reward: Data> Task for Redeem<Reward> {
    type Reply = Reward;

    fn external_request(self) -> external_request::Body {
        external_request::Body::Redeem(self.0)
    }
}

impl<Reward: Data> DurableRequest for Redeem<Reward> {}
