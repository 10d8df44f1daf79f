//! Exporting spans as Zipkin's JSON. The opentelemetry-zipkin crate leaves out the service's name,
//! which Jaeger needs.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use opentelemetry::{Key, SpanId, trace::Status};
use opentelemetry_sdk::{
    Resource,
    error::{OTelSdkError, OTelSdkResult},
    trace::{SpanData, SpanExporter},
};
use reqwest::{Url, blocking::Client, header::CONTENT_TYPE};
use serde_json::{Map, Value, json};

use crate::http::USER_AGENT;

const DEFAULT_ENDPOINT: &str = "http://localhost:9411/api/v2/spans";
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(super) struct ZipkinExporter {
    client: Client,
    endpoint: Url,
    resource: Resource,
}

impl ZipkinExporter {
    pub(super) fn new(endpoint: Option<String>) -> Result<Self> {
        let endpoint = Url::parse(endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT));
        let endpoint = endpoint.context("OTEL_EXPORTER_ZIPKIN_ENDPOINT is not a URL")?;
        Ok(Self {
            client: Client::builder()
                .user_agent(USER_AGENT)
                .timeout(TIMEOUT)
                .build()?,
            endpoint,
            resource: Resource::builder_empty().build(),
        })
    }

    fn encode(&self, span: &SpanData) -> Value {
        let attributes = span
            .attributes
            .iter()
            .map(|attribute| (&attribute.key, &attribute.value));
        let own = self
            .resource
            .iter()
            .filter(|(key, _)| !key.as_str().starts_with("telemetry."));
        let mut tags: Map<_, _> = own
            .chain(attributes)
            .map(|(key, value)| (key.to_string(), json!(value.as_str())))
            .collect();
        if let Status::Error { description } = &span.status {
            tags.insert("error".to_owned(), json!(description));
        }

        // Zipkin's model has no links.
        if let Some(link) = span.links.first() {
            let linked = link.span_context.trace_id().to_string();
            tags.insert("cellmesh.link.trace_id".to_owned(), json!(linked));
        }
        let micros = |time: SystemTime| {
            time.duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_micros() as u64
        };
        let events = span.events.iter();
        let annotations = events
            .map(|event| json!({ "timestamp": micros(event.timestamp), "value": event.name }));

        json!({
            "annotations": Value::from_iter(annotations),
            "traceId": span.span_context.trace_id().to_string(),
            "id": span.span_context.span_id().to_string(),
            "parentId": (span.parent_span_id != SpanId::INVALID).then(|| span.parent_span_id.to_string()),
            "name": span.name,
            "timestamp": micros(span.start_time),
            "duration": span.end_time.duration_since(span.start_time).unwrap_or_default().as_micros().max(1) as u64,
            "localEndpoint": { "serviceName": self.resource.get(&Key::new("service.name")).map(|name| name.to_string()) },
            "tags": tags,
        })
    }
}

impl SpanExporter for ZipkinExporter {
    /// Blocks, on the batch processor's own thread.
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let body = batch
            .iter()
            .map(|span| self.encode(span))
            .collect::<Value>()
            .to_string();
        let response = self
            .client
            .post(self.endpoint.clone())
            .header(CONTENT_TYPE, "application/json")
            .body(body)
            .send();
        let failed =
            |error| OTelSdkError::InternalFailure(format!("{:#}", anyhow::Error::new(error)));
        response
            .and_then(reqwest::blocking::Response::error_for_status)
            .map(drop)
            .map_err(failed)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.resource = resource.clone();
    }
}
