//! An OTLP collector that keeps what it gets, over HTTP and gRPC on one port.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use axum::{
    extract::Request as HttpRequest,
    http::StatusCode,
    middleware::{self, Next},
    response::IntoResponse,
    routing::post,
};
use bytes::Bytes;
use cellmesh_tests::{PATIENCE, eventually};
use futures_util::TryStreamExt;
use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    common::v1::{KeyValue, any_value::Value},
    trace::v1::status::StatusCode as SpanStatus,
};
use prost::Message;
use tokio::{net::TcpListener, time};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::WebPkiClientVerifier,
    },
};
use tonic::{
    Request, Response, Status,
    service::Routes,
    transport::{
        Server,
        server::{Router, TcpIncoming},
    },
};

use crate::stage::Settings;

const KEY_HEADER: &str = "x-api-key";
const KEY: &str = "the-collectors-key";

#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(crate) id: String,
    parent: String,
    pub(crate) service: String,
    pub(crate) name: String,
    pub(crate) attributes: BTreeMap<String, String>,
    pub(crate) has_failed: bool,
    /// The traces that it links to.
    pub(crate) links: Vec<String>,
    pub(crate) events: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Trace {
    pub(crate) id: String,
    pub(crate) spans: Vec<Span>,
}

impl Trace {
    pub(crate) fn root(&self) -> Option<&Span> {
        self.spans.iter().find(|span| span.parent.is_empty())
    }

    pub(crate) fn services(&self) -> Vec<&str> {
        let services = BTreeSet::from_iter(self.spans.iter().map(|span| &*span.service));
        services.into_iter().collect()
    }

    pub(crate) fn span(&self, name: &str) -> Option<&Span> {
        self.spans.iter().find(|span| span.name == name)
    }

    /// Whether each span's parent has arrived.
    fn is_one_tree(&self) -> bool {
        let has_parent = |span: &Span| self.spans.iter().any(|other| other.id == span.parent);
        self.spans.iter().filter(|span| !has_parent(span)).count() == 1
    }
}

#[derive(Clone, Default)]
pub(crate) struct Collector {
    traces: Arc<Mutex<BTreeMap<String, Trace>>>,
}

impl Collector {
    /// Also returns the settings that make a service export to it.
    pub(crate) async fn start() -> (Self, Settings) {
        let (collector, router, sockets, settings) = Self::prepare("http").await;
        tokio::spawn(router.serve_with_incoming(sockets));
        (collector, settings)
    }

    /// Like a hosted collector, it takes only TLS. It also asks for a client's certificate.
    pub(crate) async fn start_with_tls(files: &[String; 3]) -> (Self, Settings) {
        let provider = Arc::new(cellmesh_mesh::tls::provider());
        let [authority, certificate, key] = files;
        let mut roots = RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_file(authority).unwrap())
            .unwrap();
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()
            .unwrap();
        let chain = vec![CertificateDer::from_pem_file(certificate).unwrap()];
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients)
            .with_single_cert(chain, PrivateKeyDer::from_pem_file(key).unwrap())
            .unwrap();
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        let acceptor = TlsAcceptor::from(Arc::new(config));

        let (collector, router, sockets, mut settings) = Self::prepare("https").await;
        let streams = sockets.and_then(move |socket| acceptor.accept(socket));
        tokio::spawn(router.serve_with_incoming(streams));
        let names = [
            "OTEL_EXPORTER_OTLP_CERTIFICATE",
            "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE",
            "OTEL_EXPORTER_OTLP_CLIENT_KEY",
        ];
        settings.extend(names.into_iter().zip(files.clone()));
        (collector, settings)
    }

    async fn prepare(scheme: &str) -> (Self, Router, TcpIncoming, Settings) {
        let collector = Self::default();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());

        let over_http = collector.clone();
        let over_http =
            post(async move |body: Bytes| over_http.take(Message::decode(body).unwrap()));
        let check_key = async |request: HttpRequest, next: Next| {
            if request
                .headers()
                .get(KEY_HEADER)
                .is_none_or(|key| key != KEY)
            {
                return StatusCode::UNAUTHORIZED.into_response();
            }
            next.run(request).await
        };
        let routes = Routes::new(TraceServiceServer::new(collector.clone()))
            .into_axum_router()
            .route("/v1/traces", over_http)
            .layer(middleware::from_fn(check_key));
        let router = Server::builder()
            .accept_http1(true)
            .add_routes(routes.into());

        let settings = vec![
            ("OTEL_EXPORTER_OTLP_ENDPOINT", url),
            ("OTEL_EXPORTER_OTLP_HEADERS", format!("{KEY_HEADER}={KEY}")),
            ("OTEL_BSP_SCHEDULE_DELAY", "100".to_owned()),
        ];
        (collector, router, listener.into(), settings)
    }

    pub(crate) fn traces(&self) -> Vec<Trace> {
        self.traces.lock().unwrap().values().cloned().collect()
    }

    /// Waits for a trace that has this root, is one tree, and meets a condition.
    pub(crate) async fn find(&self, root: &str, is_whole: impl Fn(&Trace) -> bool) -> Trace {
        let with_root = || {
            let mut traces = self.traces();
            traces.retain(|trace| trace.root().is_some_and(|span| span.name == root));
            traces
        };
        let is_wanted = |trace: &Trace| trace.is_one_tree() && is_whole(trace);
        let search = eventually(root, async || with_root().into_iter().find(is_wanted));
        let found = time::timeout(PATIENCE / 3, search).await;
        found.unwrap_or_else(|_| panic!("no `{root}` is whole: {:#?}", with_root()))
    }

    fn take(&self, request: ExportTraceServiceRequest) {
        let mut traces = self.traces.lock().unwrap();
        for batch in request.resource_spans {
            let service = &texts(batch.resource.unwrap().attributes)["service.name"];
            for span in batch.scope_spans.into_iter().flat_map(|scope| scope.spans) {
                let id = hex::encode(span.trace_id);
                let trace = traces.entry(id.clone()).or_default();
                trace.id = id;
                trace.spans.push(Span {
                    id: hex::encode(span.span_id),
                    parent: hex::encode(span.parent_span_id),
                    service: service.clone(),
                    name: span.name,
                    attributes: texts(span.attributes),
                    has_failed: span.status.is_some_and(|it| it.code() == SpanStatus::Error),
                    links: Vec::from_iter(span.links.iter().map(|it| hex::encode(&it.trace_id))),
                    events: Vec::from_iter(span.events.into_iter().map(|event| event.name)),
                });
            }
        }
    }
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.take(request.into_inner());
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

fn texts(attributes: Vec<KeyValue>) -> BTreeMap<String, String> {
    let text = |attribute: KeyValue| match attribute.value.unwrap().value.unwrap() {
        Value::StringValue(text) => (attribute.key, text),
        other => (attribute.key, format!("{other:?}")),
    };
    attributes.into_iter().map(text).collect()
}
