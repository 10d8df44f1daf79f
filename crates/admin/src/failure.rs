//! Why a request is not carried out, and the readers of requests that say so in JSON.

use axum::{
    Json,
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Query, Request},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use serde::de::DeserializeOwned;
use serde_json::json;
use tonic::{Code, Status};

/// Text from an operator, such as a reason, has at most this many characters.
const TEXT_CHARS_MAX: usize = 1000;

pub(crate) struct Failure(pub(crate) StatusCode, pub(crate) String);

impl Failure {
    pub(crate) fn bad_input(reason: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, reason.into())
    }

    pub(crate) fn not_found(reason: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, reason.into())
    }

    pub(crate) fn conflict(reason: impl Into<String>) -> Self {
        Self(StatusCode::CONFLICT, reason.into())
    }

    pub(crate) fn unavailable(reason: impl Into<String>) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, reason.into())
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        match status.code() {
            Code::InvalidArgument => Self::bad_input(status.message()),
            Code::Aborted | Code::AlreadyExists | Code::FailedPrecondition | Code::NotFound => {
                Self::conflict(status.message())
            }
            _ => Self::unavailable(status.message()),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

pub(crate) fn check_text(name: &str, text: &str) -> Result<(), Failure> {
    let is_fit = text.chars().count() <= TEXT_CHARS_MAX && !text.contains('\0');
    is_fit
        .then_some(())
        .ok_or_else(|| Failure::bad_input(format!("`{name}` has at most {TEXT_CHARS_MAX} characters, and no zero")))
}

/// A body in JSON, whatever its content type says.
pub(crate) struct Body<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        let body = Bytes::from_request(request, state).await.map_err(|it| Failure(it.status(), it.body_text()))?;
        serde_json::from_slice(&body).map(Self).map_err(|error| Failure::bad_input(format!("the body: {error}")))
    }
}

/// What follows the `?`.
pub(crate) struct Parameters<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Parameters<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        Query::try_from_uri(&parts.uri).map(|query| Self(query.0)).map_err(|it| Failure::bad_input(it.body_text()))
    }
}
