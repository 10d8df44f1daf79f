//! A node's gRPC server.
//!
//! In a mesh with a secret, a caller that completes the TLS handshake is a member. Any other caller
//! gets only health and reflection.

use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use axum::{
    Router,
    extract::{self, State},
    http::{HeaderValue, Request},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::post,
};
use cellmesh_proto::{
    MemberId,
    mesh::Service,
    operations::{
        CheckPeerRequest, CheckPeerResponse, DrainRequest, Nothing,
        pod_server::{Pod, PodServer},
    },
};
use hyper::server::conn::http2;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time,
};
use tonic::{Status, body::Body, server::NamedService, service::Routes};
use tonic_health::{ServingStatus, server::HealthReporter};
use tower::ServiceExt;

use crate::{
    Environment, Node, NodeConfig, clock, crashes, listen,
    network::{CALLEE, WINDOW_BYTES},
    registry::Registry,
    sockets::{Budget, Slot},
    telemetry::{Metrics, TraceLayer, Tracer},
};

/// The largest HTTP/2 frame. The default would cut a tick's mail into dozens of writes.
const FRAME_BYTES_MAX: u32 = 1 << 20;
/// How often the server asks whether a caller is still there, and how long it waits for the answer.
const PING_PERIOD: Duration = Duration::from_secs(10);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// The first byte of a TLS handshake.
const TLS_HANDSHAKE: u8 = 0x16;
/// The services of etcd that a peer needs to stay a member.
const ETCD_SERVICES: [&str; 4] = ["Auth", "KV", "Lease", "Watch"];

/// A node whose gRPC port is bound, and not yet served.
pub struct Listening {
    node: Node,
    listener: Option<TcpListener>,
    routes: Routes,
    names: Vec<&'static str>,
}

impl Listening {
    /// Binds the gRPC port and starts the node.
    pub async fn bind(
        service: Service,
        config: NodeConfig,
        registry: Registry,
        metrics: &Metrics,
    ) -> Result<Self> {
        let listener = listen(config.listen, "gRPC").await?;
        let address = SocketAddr::new(
            config.advertise.unwrap_or(config.listen.ip()),
            listener.local_addr()?.port(),
        );
        ensure!(
            !address.ip().is_unspecified(),
            "peers cannot reach {address}; give this pod's address with --advertise"
        );

        let telemetry = (metrics, Tracer::from_env(service, &config.name).await?);
        let node = Node::start(
            service,
            config,
            address,
            registry,
            telemetry,
            Environment::real(),
        );
        Ok(Self::new(node, Some(listener)))
    }

    /// Starts a node that has no port and makes no traces, for a simulator.
    pub fn simulated(
        service: Service,
        config: NodeConfig,
        registry: Registry,
        environment: Environment,
    ) -> Self {
        let address = config.listen;
        let telemetry = (&Metrics::default(), Tracer::default());
        Self::new(
            Node::start(service, config, address, registry, telemetry, environment),
            None,
        )
    }

    fn new(node: Node, listener: Option<TcpListener>) -> Self {
        tokio::spawn(clock::keep_time(node.clone()));
        tokio::spawn(clock::keep_comparing(node.clone()));
        Self {
            node,
            listener,
            routes: Routes::default(),
            names: Vec::new(),
        }
    }

    /// The node.
    pub fn node(&self) -> Node {
        self.node.clone()
    }

    /// Adds a gRPC service.
    #[must_use]
    pub fn with<S>(mut self, service: S) -> Self
    where
        S: tower::Service<
                Request<Body>,
                Error = Infallible,
                Response: IntoResponse,
                Future: Send + 'static,
            >,
        S: NamedService + Clone + Send + Sync + 'static,
    {
        self.names.push(S::NAME);
        Self {
            routes: self.routes.add_service(service),
            ..self
        }
    }

    /// Serves until the process ends.
    pub fn serve(self) -> Result<()> {
        let (reporter, health) = tonic_health::server::health_reporter();
        let pod = PodServer::new(PodService(self.node()));
        let Self {
            node,
            listener,
            routes,
            names,
        } = self.with(pod).with(health.clone());
        let Some(listener) = listener else {
            node.connector()
                .network
                .as_ref()
                .context("a node with no port needs a network")?
                .serve(routes);
            return Ok(());
        };

        let reflection = || {
            let builder = tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(cellmesh_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
            names
                .iter()
                .fold(builder, |builder, name| builder.with_service_name(*name))
        };
        let v1 = reflection().build_v1()?;
        let v1alpha = reflection().build_v1alpha()?;
        let for_anyone = Routes::new(health)
            .add_service(v1.clone())
            .add_service(v1alpha.clone())
            .into_axum_router();
        let for_anyone = for_anyone
            .fallback(async || refusal("this pod serves only callers that have its mesh's secret"));

        let mut for_members = routes
            .add_service(v1)
            .add_service(v1alpha)
            .into_axum_router();
        for service in ETCD_SERVICES {
            let path = format!("/etcdserverpb.{service}/{{method}}");
            for_members = for_members.route(&path, post(relay_to_etcd).with_state(node.clone()));
        }
        let for_members = for_members
            .layer(middleware::from_fn_with_state(node.clone(), check_callee))
            .layer(TraceLayer::new(node.tracer().clone()));

        tokio::spawn(report_health(node.clone(), reporter, names));
        tokio::spawn(
            Server {
                node,
                for_members,
                for_anyone,
            }
            .accept(listener),
        );
        Ok(())
    }
}

#[derive(Clone)]
struct Server {
    node: Node,
    for_members: Router,
    for_anyone: Router,
}

impl Server {
    async fn accept(self, listener: TcpListener) {
        let sockets = self
            .node
            .health()
            .sockets("grpc", Budget::of_process().peers);
        loop {
            let (socket, _, slot) = sockets.accept(&listener).await;
            let server = self.clone();
            tokio::spawn(async move { slot.unless_evicted(server.serve(socket, &slot)).await });
        }
    }

    async fn serve(self, socket: TcpStream, slot: &Arc<Slot>) {
        let mut first = [0];
        if !matches!(
            time::timeout(HANDSHAKE_TIMEOUT, socket.peek(&mut first)).await,
            Ok(Ok(1))
        ) {
            return;
        }

        match &self.node.connector().identity {
            None => {
                let _in_use = slot.in_use();
                serve_http2(socket, self.for_members).await;
            }
            Some(identity) if first == [TLS_HANDSHAKE] => {
                if let Ok(Ok(socket)) =
                    time::timeout(HANDSHAKE_TIMEOUT, identity.accept(socket)).await
                {
                    let _in_use = slot.in_use();
                    serve_http2(socket, self.for_members).await;
                }
            }
            Some(_) => serve_http2(socket, self.for_anyone).await,
        }
    }
}

async fn serve_http2(socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, routes: Router) {
    let connection = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_PERIOD)
        .keep_alive_timeout(PING_PERIOD)
        .max_concurrent_streams(None)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES * 2)
        .max_frame_size(FRAME_BYTES_MAX)
        .serve_connection(TokioIo::new(socket), TowerToHyperService::new(routes));
    if let Err(error) = connection.await {
        tracing::debug!(%error, "a caller's connection has ended");
    }
}

/// Refuses with `UNAVAILABLE`, which a peer takes for an outage, so that it tries another pod.
fn refusal(reason: &str) -> Response {
    Status::unavailable(reason).into_http()
}

async fn check_callee(State(node): State<Node>, request: extract::Request, next: Next) -> Response {
    if request
        .headers()
        .get(CALLEE)
        .is_none_or(|callee| callee == HeaderValue::from(node.id().0))
    {
        next.run(request).await
    } else {
        refusal("another pod has that address now")
    }
}

/// Relays a request from a peer that cannot reach etcd itself.
async fn relay_to_etcd(State(node): State<Node>, request: extract::Request) -> Response {
    let Some(etcd) = node.upstream().get() else {
        return refusal("this pod cannot reach etcd either");
    };
    etcd.oneshot(request.map(Body::new))
        .await
        .map_or_else(Status::into_http, IntoResponse::into_response)
}

struct PodService(Node);

#[tonic::async_trait]
impl Pod for PodService {
    async fn drain(
        &self,
        request: tonic::Request<DrainRequest>,
    ) -> Result<tonic::Response<Nothing>, Status> {
        self.0.cordon(!request.into_inner().undo);
        Ok(tonic::Response::new(Nothing {}))
    }

    async fn check_peer(
        &self,
        request: tonic::Request<CheckPeerRequest>,
    ) -> Result<tonic::Response<CheckPeerResponse>, Status> {
        let view = self.0.view();
        let peer = view
            .member(MemberId(request.into_inner().member))
            .ok_or_else(|| Status::not_found("this pod knows no such member"))?;
        let refuses_connections = crashes::refuses_connections(peer).await;
        Ok(tonic::Response::new(CheckPeerResponse {
            refuses_connections,
        }))
    }
}

async fn report_health(node: Node, reporter: HealthReporter, names: Vec<&'static str>) {
    let mut readiness = node.health().watch();
    readiness.mark_changed();
    while readiness.changed().await.is_ok() {
        let is_ready = readiness.borrow().verdict().is_ok();
        let status = if is_ready {
            ServingStatus::Serving
        } else {
            ServingStatus::NotServing
        };
        // The empty name stands for the whole server.
        for name in names.iter().chain(&[""]) {
            reporter.set_service_status(name, status).await;
        }
    }
}
