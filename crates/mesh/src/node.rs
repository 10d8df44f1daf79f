//! One member of the mesh.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use cellmesh_proto::{
    MemberId,
    mesh::{Member, Service},
};
use tokio::{net::TcpListener, sync::watch, task::JoinHandle};
use tokio_util::sync::CancellationToken;
use tonic::{
    service::Routes,
    transport::{Channel, Endpoint, Server, server::TcpIncoming},
};
use tonic_health::ServingStatus;

use crate::{
    View,
    registry::Registry,
    telemetry::{Metrics, TraceLayer, Tracer},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A peer that does not answer a ping loses its connection, and with it every call that waits on it.
const PING_PERIOD: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
const WINDOW_BYTES: u32 = 8 << 20;

/// How a node joins the mesh.
#[derive(Clone, Debug)]
pub struct NodeConfig {
    /// For people: the pod's name.
    pub name: String,
    /// Where its gRPC server listens.
    pub listen: SocketAddr,
    /// The address at which peers reach it, if that is not the one it listens on.
    pub advertise: Option<IpAddr>,
    /// How long it waits, once told to stop, for others to take over its work.
    pub drain: Duration,
}

/// A handle on one member of the mesh.
#[derive(Clone)]
pub struct Node(Arc<Inner>);

struct Inner {
    id: MemberId,
    service: Service,
    drain: Duration,
    view: watch::Receiver<Arc<View>>,
    membership: Mutex<Membership>,
    channels: Mutex<HashMap<MemberId, Channel>>,
    ready: watch::Sender<Result<(), String>>,
    stop: CancellationToken,
    tracer: Tracer,
    metrics: Metrics,
}

struct Membership {
    member: Member,
    /// Both are taken on leaving.
    announcer: Option<watch::Sender<Option<Member>>>,
    registry: Option<JoinHandle<()>>,
}

/// A node whose gRPC port is bound, and not yet served.
pub struct Listening {
    node: Node,
    listener: TcpListener,
}

/// Binds a port, or says which and why not.
pub async fn listen(address: SocketAddr, purpose: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address} for {purpose}"))
}

/// 64 bits from the system's source of randomness.
pub fn random_id() -> u64 {
    getrandom::u64().expect("the system has a source of randomness")
}

impl Listening {
    /// Binds the gRPC port and starts to follow the registry. The node is not announced yet.
    pub async fn bind(service: Service, config: NodeConfig, registry: Registry, metrics: &Metrics) -> Result<Self> {
        let listener = listen(config.listen, "gRPC").await?;
        let address = SocketAddr::new(config.advertise.unwrap_or(config.listen.ip()), listener.local_addr()?.port());
        ensure!(
            !address.ip().is_unspecified(),
            "peers cannot reach {address}; give this pod's address with --advertise"
        );
        let tracer = Tracer::from_env(service, &config.name).await?;

        let (id, name) = (MemberId(random_id()), config.name);
        let member =
            Member { id: id.0, name, service: service.into(), address: address.to_string(), ..Member::default() };
        let ((announcer, own), (view_sender, view)) = (watch::channel(None), watch::channel(Arc::default()));
        let registry = Some(tokio::spawn(registry.run(own, view_sender)));
        let node = Node(Arc::new(Inner {
            id,
            service,
            drain: config.drain,
            view,
            membership: Mutex::new(Membership { member, announcer: Some(announcer), registry }),
            channels: Mutex::default(),
            ready: watch::Sender::new(Err("starting".to_owned())),
            stop: CancellationToken::new(),
            tracer,
            metrics: metrics.of(service),
        }));
        Ok(Self { node, listener })
    }

    /// The node.
    pub fn node(&self) -> Node {
        self.node.clone()
    }

    /// Serves these routes, with health and reflection, until the process ends.
    pub fn serve(self, routes: Routes) -> Result<()> {
        let (reporter, health) = tonic_health::server::health_reporter();
        let mut ready = self.node.0.ready.subscribe();
        ready.mark_changed();
        tokio::spawn(async move {
            while ready.changed().await.is_ok() {
                let status = if ready.borrow().is_ok() { ServingStatus::Serving } else { ServingStatus::NotServing };
                reporter.set_service_status("", status).await;
            }
        });
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(cellmesh_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let routes =
            routes.add_service(health).add_service(reflection().build_v1()?).add_service(reflection().build_v1alpha()?);
        let server = Server::builder()
            .http2_keepalive_interval(Some(PING_PERIOD * 5))
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES * 2)
            .layer(TraceLayer::new(self.node.tracer().clone()))
            .add_routes(routes);
        let incoming = TcpIncoming::from(self.listener).with_nodelay(Some(true));
        tokio::spawn(async move {
            if let Err(error) = server.serve_with_incoming(incoming).await {
                tracing::error!(%error, "the gRPC server has failed");
                self.node.stop();
            }
        });
        Ok(())
    }
}

impl Node {
    /// This member.
    pub fn id(&self) -> MemberId {
        self.0.id
    }

    /// What it does.
    pub fn service(&self) -> Service {
        self.0.service
    }

    /// Its source of spans.
    pub fn tracer(&self) -> &Tracer {
        &self.0.tracer
    }

    /// Where it registers its metrics.
    pub fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }

    /// The mesh as it is known now.
    pub fn view(&self) -> Arc<View> {
        Arc::clone(&self.0.view.borrow())
    }

    /// The view, and each change to it.
    pub fn watch(&self) -> watch::Receiver<Arc<View>> {
        self.0.view.clone()
    }

    /// Waits until something holds of the view.
    pub async fn until(&self, holds: impl Fn(&View) -> bool) {
        if self.watch().wait_for(|view| holds(view)).await.is_err() {
            std::future::pending().await
        }
    }

    /// Changes what this member says of itself. The first call joins the mesh.
    pub fn announce(&self, change: impl FnOnce(&mut Member)) {
        let mut membership = lock(&self.0.membership);
        change(&mut membership.member);
        if let Some(announcer) = &membership.announcer {
            let member = Some(membership.member.clone());
            announcer.send_if_modified(|announced| std::mem::replace(announced, member) != *announced);
        }
    }

    /// Joins the mesh, and turns ready once the registry shows that.
    pub async fn join(&self) {
        self.announce(|_| {});
        self.until(|view| view.member(self.id()).is_some()).await;
        self.set_ready(Ok(()));
    }

    /// Says that the node is ready, or why it is not. A change is logged.
    pub fn set_ready(&self, state: Result<(), String>) {
        if self.0.ready.send_if_modified(|old| std::mem::replace(old, state.clone()) != state) {
            tracing::info!(service = self.service().name(), "{}", state.err().as_deref().unwrap_or("ready"));
        }
    }

    /// Whether the node is ready, or why not. Once it is, losing the registry does not change that.
    pub fn readiness(&self) -> Result<(), String> {
        self.0.ready.borrow().clone().map_err(|reason| self.view().outage().map_or(reason, str::to_owned))
    }

    /// Tells the service to stop.
    pub fn stop(&self) {
        self.0.stop.cancel();
    }

    /// Runs a future until it ends or the service is told to stop.
    pub async fn unless_stopped<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        self.0.stop.run_until_cancelled(future).await
    }

    /// Waits to be told to stop, announces that it takes no new work, and returns how long it may wait for others.
    pub async fn drain(&self) -> Duration {
        self.0.stop.cancelled().await;
        self.set_ready(Err("draining".to_owned()));
        self.announce(|member| member.draining = true);
        self.0.drain
    }

    /// Leaves the registry and sends the last spans.
    pub async fn leave(&self) {
        let registry = {
            let mut membership = lock(&self.0.membership);
            membership.announcer = None;
            membership.registry.take()
        };
        if let Some(registry) = registry {
            let _ = registry.await;
        }
        self.0.tracer.flush().await;
    }

    /// The one connection to a member. It is made on first use, and made again when it breaks.
    pub fn channel(&self, member: &Member) -> Result<Channel, tonic::Status> {
        let mut channels = lock(&self.0.channels);
        if let Some(channel) = channels.get(&MemberId(member.id)) {
            return Ok(channel.clone());
        }
        let view = self.view();
        channels.retain(|id, _| view.member(*id).is_some());
        let endpoint = Endpoint::from_shared(format!("http://{}", member.address))
            .map_err(|_| tonic::Status::unavailable(format!("{} announces a bad address", member.name)))?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_PERIOD)
            .keep_alive_timeout(PING_TIMEOUT)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES * 2);
        Ok(channels.entry(MemberId(member.id)).or_insert(endpoint.connect_lazy()).clone())
    }
}

/// Locks a table that is whole between any two statements, so that a panic elsewhere leaves it usable.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
