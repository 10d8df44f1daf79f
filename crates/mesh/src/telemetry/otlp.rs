//! Exporting spans by OTLP.

use std::time::Duration;

use anyhow::Result;
use hyper_util::client::{
    legacy::connect::{HttpConnector, proxy::Tunnel},
    proxy::matcher::Matcher,
};
use opentelemetry_otlp::{SpanExporter, WithTonicConfig};
use tonic::transport::Endpoint;

use super::tracer::variable;
use crate::http::USER_AGENT;

const TIMEOUT: Duration = Duration::from_secs(10);

/// An exporter that is configured by the standard `OTEL_EXPORTER_OTLP_*` variables.
pub(super) fn exporter() -> Result<SpanExporter> {
    let setting = |name: &str| {
        variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
            .or(variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    // The HTTP exporter honours the proxy variables by itself, but the gRPC exporter needs a
    // tunnel.
    if setting("PROTOCOL").as_deref() == Some("grpc")
        && let Some(url) = setting("ENDPOINT")
        && let Some(proxy) = Matcher::from_env().intercept(&url.parse()?)
    {
        let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        let endpoint = Endpoint::from_shared(url)?
            .user_agent(USER_AGENT)?
            .connect_timeout(TIMEOUT)
            .timeout(TIMEOUT);
        return Ok(SpanExporter::builder()
            .with_tonic()
            .with_channel(endpoint.connect_with_connector_lazy(tunnel))
            .build()?);
    }
    Ok(SpanExporter::builder().build()?)
}
