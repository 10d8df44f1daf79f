//! Exporting spans by OTLP. The exporter reads the endpoint and the headers from the standard
//! `OTEL_EXPORTER_OTLP_*` variables itself, but not the certificates.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, bail};
use hyper_util::client::{
    legacy::connect::{HttpConnector, proxy::Tunnel},
    proxy::matcher::Matcher,
};
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{SpanExporter, WithHttpConfig, WithTonicConfig};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

use super::tracer::variable;
use crate::{http::USER_AGENT, tls};

const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or(variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

pub(super) fn exporter() -> Result<SpanExporter> {
    let file = |name: &str| setting(name).map(PathBuf::from);
    let identity = match (file("CLIENT_CERTIFICATE"), file("CLIENT_KEY")) {
        (Some(certificate), Some(key)) => Some((certificate, key)),
        (None, None) => None,
        _ => bail!("CLIENT_CERTIFICATE and CLIENT_KEY need each other"),
    };
    let files = tls::Files {
        authority: file("CERTIFICATE"),
        identity,
    };
    match setting("PROTOCOL").as_deref() {
        Some("grpc") => over_grpc(&files),
        None | Some("http/protobuf") => over_http(&files),
        Some(other) => bail!("the protocol is `{other}`; use grpc or http/protobuf"),
    }
}

fn over_http(files: &tls::Files) -> Result<SpanExporter> {
    let mut client = reqwest::blocking::Client::builder()
        .user_agent(USER_AGENT)
        .timeout(TIMEOUT);
    if let Some(authority) = files.read_authority()? {
        client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(&authority)?);
    }
    if let Some((certificate, key)) = files.read_identity()? {
        let pem = [certificate, key].join(&b'\n');
        client = client.identity(reqwest::Identity::from_pem(&pem)?);
    }
    let exporter = SpanExporter::builder().with_http();
    Ok(exporter
        .with_http_client(LoggingClient(client.build()?))
        .build()?)
}

/// Logs why a request has failed. The exporter says only "network error", even for a wrong certificate.
#[derive(Debug)]
struct LoggingClient(reqwest::blocking::Client);

#[tonic::async_trait]
impl HttpClient for LoggingClient {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let result = self.0.send_bytes(request).await;
        if let Err(error) = &result
            // The outermost error has the URL, which may hold a key.
            && let Some(cause) = anyhow::Chain::new(&**error).skip(1).last()
        {
            tracing::warn!("cannot reach the trace collector: {cause}");
        }
        result
    }
}

fn over_grpc(files: &tls::Files) -> Result<SpanExporter> {
    let mut url = setting("ENDPOINT").unwrap_or_else(|| "http://localhost:4317".to_owned());
    if !url.contains("://") {
        let is_insecure = setting("INSECURE").is_some_and(|it| it.eq_ignore_ascii_case("true"));
        url.insert_str(0, if is_insecure { "http://" } else { "https://" });
    }
    let mut endpoint = Endpoint::from_shared(url)?
        .user_agent(USER_AGENT)?
        .connect_timeout(TIMEOUT)
        .timeout(TIMEOUT);

    if endpoint.uri().scheme_str() == Some("https") {
        let mut tls = match files.read_authority()? {
            Some(authority) => {
                ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority))
            }
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some((certificate, key)) = files.read_identity()? {
            tls = tls.identity(Identity::from_pem(certificate, key));
        }
        endpoint = endpoint.tls_config(tls)?;
    }

    // The HTTP client honours the proxy variables by itself, but gRPC needs a tunnel.
    let channel = match Matcher::from_env().intercept(endpoint.uri()) {
        Some(proxy) => {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
            if let Some(credentials) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            endpoint.connect_with_connector_lazy(tunnel)
        }
        None => endpoint.connect_lazy(),
    };
    let exporter = SpanExporter::builder().with_tonic();
    Ok(exporter.with_channel(channel).build()?)
}
