//! Requests to the endpoints that the operator has named.

use std::time::Duration;

use bytes::Bytes;
use cellmesh_proto::shard::{external_request, external_result};

use super::{DurableRequest, Request, Task};
use crate::{
    Data, Refusal,
    data::{self, Reader},
};

const DEADLINE: Duration = Duration::from_secs(10);
const DEADLINE_MAX: Duration = Duration::from_secs(30);

/// A request to one of the operator's endpoints, which adds its address and its secret. No redirect is followed.
///
/// It has an `Idempotency-Key` header, for it is sent again if its part moves meanwhile. A durable one is also sent
/// again when there is no response, or a 408, a 429 or a 5xx, for up to 72 hours.
#[derive(Clone, Debug)]
#[must_use]
pub struct Http(external_request::Http);

macro_rules! methods {
    ($($name:ident $method:literal)*) => {$(
        #[doc = concat!("A `", $method, "` to a path below the endpoint's own. Each segment is escaped, so it can be a player's text.")]
        pub fn $name(endpoint: &str, path: &[&str]) -> Self {
            Self::new($method, endpoint, path)
        }
    )*};
}

impl Http {
    methods!(get "GET" post "POST" put "PUT" patch "PATCH" delete "DELETE");

    fn new(method: &str, endpoint: &str, path: &[&str]) -> Self {
        let endpoint = endpoint.to_owned();
        let method = method.to_owned();
        let path = path.iter().map(|it| (*it).to_owned());
        Self(external_request::Http {
            endpoint,
            method,
            path: path.collect(),
            ..Default::default()
        })
        .deadline(DEADLINE)
    }

    /// Adds a parameter, which is escaped.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.0.query.extend([name, value].map(str::to_owned));
        self
    }

    /// Sends a value as JSON, in which an id is 32 hex digits.
    pub fn json(self, value: &impl Data) -> Self {
        Self(external_request::Http {
            body: data::encode(value),
            content_type: String::new(),
            ..self.0
        })
    }

    /// Sends any other body.
    pub fn body(self, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        let content_type = if content_type.is_empty() {
            "application/octet-stream"
        } else {
            content_type
        };
        Self(external_request::Http {
            body: body.into(),
            content_type: content_type.to_owned(),
            ..self.0
        })
    }

    /// How long one attempt may take: 30 s at most. The default is 10 s.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self(external_request::Http {
            deadline_millis: deadline.min(DEADLINE_MAX).as_millis() as u32,
            ..self.0
        })
    }
}

impl Task for Http {
    type Reply = HttpResponse;

    fn external_request(self) -> external_request::Body {
        external_request::Body::Http(self.0)
    }
}

impl Request for Http {}

impl DurableRequest for Http {}

/// What an endpoint has answered, whatever the status.
#[derive(Data, Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HttpResponse {
    /// Such as 200.
    pub status: u16,
    /// As it came.
    pub body: Bytes,
    packed: Bytes,
}

impl HttpResponse {
    /// Reads a body of JSON. Fields that it lacks have their defaults, and those that `T` lacks are passed over.
    ///
    /// It refuses with the code `bad_response` if the status is not a 2xx, or the body is no `T`.
    pub fn json<T: Data>(&self) -> Result<T, Refusal> {
        let refuse = |what: String| {
            Refusal::new("bad_response", format!("The endpoint has answered {what}."))
        };
        match self.status {
            200..300 if self.packed.is_empty() => Err(refuse("with no JSON".to_owned())),
            200..300 => T::decode(&mut Reader::untrusted(&self.packed))
                .map_err(|it| refuse(format!("wrongly: {it}"))),
            status => Err(refuse(format!("with the status {status}"))),
        }
    }

    pub(super) fn of(
        external_result::Http {
            status,
            body,
            packed,
        }: external_result::Http,
    ) -> Self {
        Self {
            status: status as u16,
            body,
            packed,
        }
    }
}
