//! Requests that leave the shard: to stored data, and to a studio's own servers.
//!
//! Give a request to [`Ctx::request`](crate::Ctx::request) or
//! [`request_durably`](crate::Ctx::request_durably), together with a call of your own that has the
//! request's `reply` type. That call comes back as a [`Reply`](crate::Reply), wherever the part has
//! moved meanwhile. The guide's pages on data and on the outside world have examples.

mod boards;
mod find;
mod http;
pub(crate) mod keys;
mod profiles;
mod unique;

use bytes::Bytes;
use cellmesh_proto::shard::{ExternalRequest, ExternalResult, external_request, external_result};

pub use self::{
    boards::{Board, Ranking, Score, Standing, Standings},
    find::{Find, Index},
    http::{Http, HttpResponse},
    profiles::{Cursor, Page, Profile, Profiles},
    unique::{Claim, Redeem},
};
use crate::{Data, Fault, Refusal, data};

/// What can be asked: a [`Find`], [`Profiles`], a [`Ranking`] or [`Http`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be requested",
    note = "try `Ctx::request_durably`"
)]
pub trait Request: Task {}

/// What can be asked exactly once: a [`Claim`], a [`Redeem`] or [`Http`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be requested durably",
    note = "try `Ctx::request`"
)]
pub trait DurableRequest: Task {}

pub(crate) use sealed::Task;

mod sealed {
    pub trait Task {
        /// The type of the request's result.
        type Reply: crate::Data;

        fn external_request(self) -> super::external_request::Body;
    }
}

/// Why a request is refused. Each code is the variant's name in snake case.
#[derive(crate::Refusal, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Denied {
    /// Another entity has the claim.
    #[refusal("That is taken.")]
    Taken,
    /// This entity has the claim from an earlier request.
    #[refusal("You have that already.")]
    AlreadyOwn,
    /// No batch has the gift code.
    #[refusal("There is no such code.")]
    NoSuchCode,
    /// The code's batch has expired.
    #[refusal("That code has expired.")]
    CodeExpired,
    /// The code has reached its limit of redemptions.
    #[refusal("That code has been used.")]
    CodeUsedUp,
    /// The account has already redeemed this code, or has reached its limit for the code's batch.
    #[refusal("You have had that gift.")]
    AlreadyRedeemed,
    /// The operator has named no such endpoint.
    #[refusal("There is no such endpoint.")]
    NoSuchEndpoint,
    /// A segment of the path is empty, leads upwards, or has a control character.
    #[refusal("The path is not valid.")]
    BadPath,
    /// The request or the response has more than 256 KiB.
    #[refusal("A body is larger than 256 KiB.")]
    TooLarge,
    /// No response came within the deadline. The endpoint may have acted.
    #[refusal("The endpoint does not answer.")]
    Unreachable,
    /// A new version of the game has added the index or a public field, and some stored entities
    /// have not been indexed for it yet.
    #[refusal("That cannot be searched yet. Try again shortly.")]
    NotIndexedYet,
    /// The cursor is not from a page of this index.
    #[refusal("That is no page of this search.")]
    BadCursor,
}

/// Turns an external request's result into the encoded reply that the request's type promises, or
/// into a refusal.
pub(crate) fn reply(
    external_request: &[u8],
    external_result: ExternalResult,
) -> Result<Bytes, Refusal> {
    use external_result::Body;
    let component = || match <ExternalRequest as prost::Message>::decode(external_request)
        .unwrap_or_default()
        .body
    {
        Some(external_request::Body::Find(find)) => find.component,
        Some(external_request::Body::Lookup(lookup)) => lookup.component,
        _ => String::new(),
    };

    match external_result.body.ok_or(Fault::InternalError)? {
        Body::Denial(denial) => Err(refusal(&denial)),
        Body::Profiles(found) => Ok(profiles::encode_list(&found, &component())),
        Body::Page(found) => Ok(profiles::encode_page(&found, &component())),
        Body::Standings(standings) => Ok(encode(Standings::of(standings))),
        Body::Http(response) => Ok(encode(HttpResponse::of(response))),
        Body::Value(value) => Ok(value),
    }
}

fn encode(value: impl Data) -> Bytes {
    data::encode(&value)
}

fn refusal(denial: &external_result::Denial) -> Refusal {
    use external_result::Cause;
    let refusal: Refusal = match denial.cause() {
        Cause::Taken => Denied::Taken.into(),
        Cause::AlreadyOwn => Denied::AlreadyOwn.into(),
        Cause::NoSuchCode => Denied::NoSuchCode.into(),
        Cause::CodeExpired => Denied::CodeExpired.into(),
        Cause::CodeUsedUp => Denied::CodeUsedUp.into(),
        Cause::AlreadyRedeemed => Denied::AlreadyRedeemed.into(),
        Cause::NoSuchEndpoint => Denied::NoSuchEndpoint.into(),
        Cause::BadPath => Denied::BadPath.into(),
        Cause::TooLarge => Denied::TooLarge.into(),
        Cause::Unreachable => Denied::Unreachable.into(),
        Cause::NotIndexedYet => Denied::NotIndexedYet.into(),
        Cause::BadCursor => Denied::BadCursor.into(),
        Cause::Overloaded => Fault::Overloaded.into(),
        Cause::Unspecified => Fault::InternalError.into(),
    };
    refusal.adding(&denial.detail)
}
