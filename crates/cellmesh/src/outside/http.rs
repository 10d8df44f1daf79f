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

/// A request to an endpoint that the operator has configured with an address and a secret. No
/// redirect is followed.
///
/// The request has an `Idempotency-Key` header, because it is sent again if the requesting part
/// moves meanwhile. A durable request is also sent again after no response, a 408, a 429 or a 5xx,
/// for up to 72 hours.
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
    /// The status code, such as 200.
    pub status: u16,
    /// The body, unchanged.
    pub body: Bytes,
    /// The body as MessagePack, if it is JSON. Otherwise empty.
    packed: Bytes,
}

impl HttpResponse {
    /// Parses the body as JSON. Fields that the body lacks get their defaults, and fields that `T`
    /// lacks are ignored.
    ///
    /// Refuses with the code `bad_response` if the status is not a 2xx, or the body is not a `T`.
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
