//! HTTP requests to the studio's endpoints, which are the only addresses that a game can reach.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, ensure};
use cellmesh_mesh::{
    Secret, http,
    telemetry::{Metrics, Scope, TRACEPARENT, Trace},
};
use cellmesh_proto::{
    external_requests::HTTP_BODY_BYTES_MAX,
    shard::{
        ExternalResult, external_request,
        external_result::{Body, Cause, Http},
    },
};
use prometheus_client::metrics::{counter::Counter, family::Family};
use reqwest::{
    Client, Method, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
    redirect,
};
use tokio::sync::Semaphore;

/// The most requests in flight from one pod to one endpoint, so that a slow endpoint cannot
/// take all of the pod's sockets.
const UNDER_WAY_MAX: usize = 256;
const DEADLINE_MAX: Duration = Duration::from_secs(30);

/// A base URL, with its secret, that the operator has made available to the game under a name.
pub struct Endpoint {
    name: String,
    url: Url,
    headers: HeaderMap,
    turns: Semaphore,
}

impl Endpoint {
    /// The secret is sent verbatim in `header`, or as a bearer token if no header is given.
    pub fn new(
        name: &str,
        url: &str,
        secret: Option<Secret>,
        header: Option<String>,
    ) -> Result<Self> {
        let is_fit = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
        ensure!(
            !name.is_empty() && name.bytes().all(is_fit),
            "an endpoint's name is lower-case letters, digits and _"
        );

        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.with_context(|| format!("the endpoint `{name}` needs an http:// or https:// URL"))?;

        let mut headers = HeaderMap::new();
        if let Some(secret) = secret.as_ref().map(|secret| secret.expose().trim_end()) {
            let (header, value) = match header {
                Some(header) => (HeaderName::try_from(header).ok(), secret.to_owned()),
                None => (Some(AUTHORIZATION), format!("Bearer {secret}")),
            };
            let both = header.zip(HeaderValue::try_from(value).ok());
            let (header, mut value) =
                both.with_context(|| format!("the endpoint `{name}` has a bad header or secret"))?;
            value.set_sensitive(true);
            headers.insert(header, value);
        }

        Ok(Self {
            name: name.to_owned(),
            url,
            headers,
            turns: Semaphore::new(UNDER_WAY_MAX),
        })
    }
}

pub(crate) struct Endpoints {
    /// `None` if there are no endpoints, because building a client reads the system's certificates.
    client: Option<Client>,
    by_name: BTreeMap<String, Endpoint>,
    requests: Family<[(&'static str, String); 2], Counter>,
}

impl Endpoints {
    pub(crate) fn new(endpoints: Vec<Endpoint>, metrics: &Metrics) -> Result<Self> {
        let client = (!endpoints.is_empty())
            .then(|| http::client().redirect(redirect::Policy::none()).build());
        let count = endpoints.len();
        let by_name = BTreeMap::from_iter(
            endpoints
                .into_iter()
                .map(|endpoint| (endpoint.name.clone(), endpoint)),
        );
        ensure!(by_name.len() == count, "two endpoints have one name");
        let requests = metrics.add(
            "endpoint_requests",
            "Attempts to reach an endpoint",
            Family::default(),
        );
        Ok(Self {
            client: client
                .transpose()
                .context("cannot prepare requests to endpoints")?,
            by_name,
            requests,
        })
    }

    pub(crate) async fn send(&self, request: external_request::Http) -> ExternalResult {
        let Some((client, endpoint)) = self
            .client
            .as_ref()
            .zip(self.by_name.get(&request.endpoint))
        else {
            return ExternalResult::denial(
                Cause::NoSuchEndpoint,
                format!("It is `{}`.", request.endpoint),
            );
        };
        if let Some(fault) = request.fault() {
            return fault;
        }

        let span = Scope::current().spans(&request.method).pop();
        let mut span = span
            .unwrap_or_default()
            .of_client()
            .with("http.request.method", || request.method.clone())
            .with("server.address", || {
                endpoint.url.host_str().unwrap_or_default().to_owned()
            })
            .with("cellmesh.endpoint.name", || endpoint.name.clone());
        let (external_result, failure) = match endpoint.turns.try_acquire() {
            Err(_) => (
                ExternalResult::denial(Cause::Overloaded, ""),
                Some(format!("{UNDER_WAY_MAX} are under way")),
            ),
            Ok(_turn) => match exchange(client, endpoint, request, &span.trace()).await {
                Ok(external_result) => {
                    let failure = failure_in(&external_result);
                    (external_result, failure)
                }
                // The URL may hold a secret, so it is not logged. The game is not told the cause,
                // which could reach a player.
                Err(error) => {
                    let cause = format!("{:#}", anyhow::Error::new(error.without_url()));
                    (ExternalResult::denial(Cause::Unreachable, ""), Some(cause))
                }
            },
        };

        match &external_result.body {
            Some(Body::Http(Http { status, .. })) => {
                if *status >= 400 {
                    span.fail(&status.to_string());
                }
                drop(span.with("http.response.status_code", || i64::from(*status)));
            }
            _ => span.fail("unreachable"),
        }

        let outcome = if failure.is_some() {
            "failed"
        } else {
            "answered"
        };
        self.requests
            .get_or_create(&[
                ("endpoint", endpoint.name.clone()),
                ("outcome", outcome.to_owned()),
            ])
            .inc();
        if let Some(cause) = failure {
            tracing::warn!(endpoint = endpoint.name, "a request has failed: {cause}");
        }
        external_result
    }
}

/// Describes a result that an operator should look into. Other 4xx statuses may be the right answer
/// to a player's input.
fn failure_in(external_result: &ExternalResult) -> Option<String> {
    match external_result.body {
        Some(Body::Http(Http {
            status: status @ (300..=399 | 401 | 403 | 408 | 429 | 500..),
            ..
        })) => Some(format!("its status is {status}")),
        Some(Body::Http(_)) => None,
        _ => Some(format!(
            "its response is larger than {} KiB",
            HTTP_BODY_BYTES_MAX >> 10
        )),
    }
}

async fn exchange(
    client: &Client,
    endpoint: &Endpoint,
    request: external_request::Http,
    trace: &Trace,
) -> reqwest::Result<ExternalResult> {
    let external_request::Http {
        method,
        path,
        query,
        body,
        content_type,
        deadline_millis,
        key,
        ..
    } = request;
    let mut url = endpoint.url.clone();
    if let (Ok(mut segments), false) = (url.path_segments_mut(), path.is_empty()) {
        segments.pop_if_empty().extend(path);
    }
    let query = Vec::from_iter(
        query
            .as_chunks()
            .0
            .iter()
            .map(|[name, value]| (name, value)),
    );

    let request = client
        .request(method.parse().unwrap_or(Method::GET), url)
        .query(&query)
        .headers(endpoint.headers.clone());
    let mut request = request.header("idempotency-key", key.unwrap_or_default().to_string());
    if let Some(traceparent) = trace.traceparent() {
        request = request.header(TRACEPARENT, traceparent);
    }
    let request = match (content_type.is_empty(), body.is_empty()) {
        (true, true) => request,
        (true, false) => request.json(&cellmesh_json::unpack(&body)),
        (false, _) => request.header(CONTENT_TYPE, content_type).body(body),
    };
    let mut response = request
        .timeout(Duration::from_millis(deadline_millis.into()).min(DEADLINE_MAX))
        .send()
        .await?;

    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > HTTP_BODY_BYTES_MAX {
            return Ok(ExternalResult::denial(
                Cause::TooLarge,
                "It is the response.",
            ));
        }
    }

    let status = response.status().as_u16().into();
    let packed = cellmesh_json::pack_text(&body).into();
    Ok(Body::Http(Http {
        status,
        body: body.into(),
        packed,
    })
    .into())
}
