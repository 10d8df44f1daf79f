//! Reading a request, and saying in JSON what is wrong with it.

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Query, Request},
    http::request::Parts,
};
use serde::de::DeserializeOwned;

use crate::failure::Failure;

/// Text from an operator, such as a reason, has at most this many characters.
const TEXT_CHARS_MAX: usize = 1000;

pub(crate) fn check_text(name: &str, text: &str) -> Result<(), Failure> {
    let is_fit = text.chars().count() <= TEXT_CHARS_MAX && !text.contains('\0');
    if !is_fit {
        return Err(Failure::bad_input(format!(
            "`{name}` has at most {TEXT_CHARS_MAX} characters, and no zero"
        )));
    }
    Ok(())
}

/// A body in JSON, whatever its content type says.
pub(crate) struct Body<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        let body = Bytes::from_request(request, state)
            .await
            .map_err(|error| Failure(error.status(), error.body_text()))?;
        serde_json::from_slice(&body)
            .map(Self)
            .map_err(|error| Failure::bad_input(format!("the body: {error}")))
    }
}

/// The parameters of the query string.
pub(crate) struct Parameters<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Parameters<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        Query::try_from_uri(&parts.uri)
            .map(|query| Self(query.0))
            .map_err(|error| Failure::bad_input(error.body_text()))
    }
}
