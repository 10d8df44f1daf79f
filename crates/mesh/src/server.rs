//! A node's gRPC server.

use std::{convert::Infallible, net::SocketAddr, time::Duration};

use anyhow::{Context, Result, ensure};
use axum::{
    extract::{self, State},
    http::Request,
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use cellmesh_proto::{
    mesh::Service,
    operations::{
        DrainRequest, Nothing,
        pod_server::{Pod, PodServer},
    },
};
use tokio::net::TcpListener;
use tonic::{
    Status,
    body::Body,
    server::NamedService,
    service::Routes,
    transport::{Server, server::TcpIncoming},
};
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{
    Node, NodeConfig, Surroundings,
    network::{CREDENTIAL, WINDOW_BYTES},
    registry::Registry,
    telemetry::{Metrics, TraceLayer, Tracer},
};

/// HTTP/2's default would cut a tick's mail into dozens of writes.
const FRAME_BYTES_MAX: u32 = 1 << 20;

/// How often the server asks whether a caller is still there.
const PING_PERIOD: Duration = Duration::from_secs(10);

/// Binds a port, or says which and why not.
pub async fn listen(address: SocketAddr, purpose: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address} for {purpose}"))
}

/// A node whose gRPC port is bound, and not yet served.
pub struct Listening {
    node: Node,
    listener: Option<TcpListener>,
    routes: Routes,
    names: Vec<&'static str>,
}

impl Listening {
    /// Binds the gRPC port and starts the node.
    pub async fn bind(service: Service, config: NodeConfig, registry: Registry, metrics: &Metrics) -> Result<Self> {
        let listener = listen(config.listen, "gRPC").await?;
        let address = SocketAddr::new(config.advertise.unwrap_or(config.listen.ip()), listener.local_addr()?.port());
        ensure!(
            !address.ip().is_unspecified(),
            "peers cannot reach {address}; give this pod's address with --advertise"
        );
        let telemetry = (metrics, Tracer::from_env(service, &config.name).await?);
        let node = Node::start(service, config, address, registry, telemetry, Surroundings::real());
        Ok(Self { node, listener: Some(listener), routes: Routes::default(), names: Vec::new() })
    }

    /// Starts a node that has no port and makes no traces, for a simulator.
    pub fn simulated(service: Service, config: NodeConfig, registry: Registry, surroundings: Surroundings) -> Self {
        let (address, telemetry) = (config.listen, (&Metrics::default(), Tracer::default()));
        let node = Node::start(service, config, address, registry, telemetry, surroundings);
        Self { node, listener: None, routes: Routes::default(), names: Vec::new() }
    }

    /// The node.
    pub fn node(&self) -> Node {
        self.node.clone()
    }

    /// Adds a gRPC service.
    #[must_use]
    pub fn with<S>(mut self, service: S) -> Self
    where
        S: tower::Service<Request<Body>, Error = Infallible, Response: IntoResponse, Future: Send + 'static>,
        S: NamedService + Clone + Send + Sync + 'static,
    {
        self.names.push(S::NAME);
        Self { routes: self.routes.add_service(service), ..self }
    }

    /// Serves until the process ends. Only health and reflection are open to a caller without the mesh's secret.
    pub fn serve(self) -> Result<()> {
        let (reporter, health) = tonic_health::server::health_reporter();
        let (pod, guard) = (PodServer::new(Cordon(self.node())), middleware::from_fn_with_state(self.node(), guard));
        let own = self.with(pod);
        let guarded = Self { routes: own.routes.into_axum_router().layer(guard).into(), ..own };
        let Self { node, listener, routes, names } = guarded.with(health);
        let Some(listener) = listener else {
            node.network().context("a node with no port needs a network")?.serve(routes);
            return Ok(());
        };
        let reflection = || {
            let builder = tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(cellmesh_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
            names.iter().fold(builder, |builder, name| builder.with_service_name(*name))
        };
        let server = Server::builder()
            .http2_keepalive_interval(Some(PING_PERIOD))
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES * 2)
            .max_frame_size(FRAME_BYTES_MAX)
            .layer(TraceLayer::new(node.tracer().clone()))
            .add_routes(routes.add_service(reflection().build_v1()?).add_service(reflection().build_v1alpha()?));
        tokio::spawn(report_health(node.clone(), reporter, names));
        tokio::spawn(async move {
            if let Err(error) = server.serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true))).await {
                tracing::error!(%error, "the gRPC server has failed");
                node.stop();
            }
        });
        Ok(())
    }
}

async fn guard(State(node): State<Node>, request: extract::Request, next: Next) -> Response {
    let credential = request.headers().get(CREDENTIAL).and_then(|header| hex::decode(header).ok());
    if node.signer().accepts(CREDENTIAL, &node.id().0.to_be_bytes(), &credential.unwrap_or_default()) {
        next.run(request).await
    } else {
        // To a peer it is an outage: it may have dialled a pod that has the address of a dead one.
        Status::unavailable("this pod serves only callers that have its mesh's secret").into_http()
    }
}

struct Cordon(Node);

#[tonic::async_trait]
impl Pod for Cordon {
    async fn drain(&self, request: tonic::Request<DrainRequest>) -> Result<tonic::Response<Nothing>, Status> {
        self.0.cordon(!request.into_inner().undo);
        Ok(tonic::Response::new(Nothing {}))
    }
}

async fn report_health(node: Node, reporter: HealthReporter, names: Vec<&'static str>) {
    let mut ready = node.watch_readiness();
    ready.mark_changed();
    while ready.changed().await.is_ok() {
        let status = if ready.borrow().is_ok() { ServingStatus::Serving } else { ServingStatus::NotServing };
        // The empty name stands for the whole server.
        for name in names.iter().chain(&[""]) {
            reporter.set_service_status(name, status).await;
        }
    }
}
