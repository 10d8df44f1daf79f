//! One member of the mesh.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use cellmesh_proto::{
    MemberId, Micros,
    mesh::{Member, Service},
};
use tokio::{sync::watch, task::JoinHandle, time::Instant};
use tokio_util::sync::CancellationToken;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::{
    Channel, Network, Signer, View, lock,
    network::{self, CONNECT_TIMEOUT},
    random_id,
    registry::Registry,
    telemetry::{Metrics, Tracer},
};

/// All that a node takes from its machine.
pub struct Surroundings {
    /// Its member id.
    pub id: MemberId,
    /// The wall clock now, since the Unix epoch.
    pub time: Duration,
    /// What stands in for its sockets, if anything does.
    pub network: Option<Arc<dyn Network>>,
}

impl Surroundings {
    pub(crate) fn real() -> Self {
        Self { id: MemberId(random_id()), time: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), network: None }
    }
}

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
    /// The mesh's secret.
    pub signer: Signer,
}

/// A handle on one member of the mesh.
#[derive(Clone)]
pub struct Node(Arc<Inner>);

struct Inner {
    surroundings: Surroundings,
    started: Instant,
    service: Service,
    drain: Duration,
    signer: Signer,
    view: watch::Receiver<Arc<View>>,
    membership: Mutex<Membership>,
    channels: Mutex<HashMap<MemberId, Channel>>,
    ready: watch::Sender<Result<(), String>>,
    stuck: Mutex<Option<String>>,
    stop: CancellationToken,
    cordoned: watch::Sender<bool>,
    tracer: Tracer,
    metrics: Metrics,
}

struct Membership {
    member: Member,
    /// Both are taken on leaving.
    announcer: Option<watch::Sender<Option<Member>>>,
    registry: Option<JoinHandle<()>>,
}

impl Node {
    /// Starts to follow the registry. The node is not announced yet.
    pub(crate) fn start(
        service: Service,
        config: NodeConfig,
        address: SocketAddr,
        registry: Registry,
        (metrics, tracer): (&Metrics, Tracer),
        surroundings: Surroundings,
    ) -> Self {
        let (id, name) = (surroundings.id, config.name);
        let member =
            Member { id: id.0, name, service: service.into(), address: address.to_string(), ..Member::default() };
        let ((announcer, own), (view_sender, view)) = (watch::channel(None), watch::channel(Arc::default()));
        let registry = Some(tokio::spawn(registry.run(config.signer.clone(), own, view_sender)));
        Self(Arc::new(Inner {
            surroundings,
            started: Instant::now(),
            service,
            drain: config.drain,
            signer: config.signer.clone(),
            view,
            membership: Mutex::new(Membership { member, announcer: Some(announcer), registry }),
            channels: Mutex::default(),
            ready: watch::Sender::new(Err("starting".to_owned())),
            stuck: Mutex::default(),
            stop: CancellationToken::new(),
            cordoned: watch::Sender::new(false),
            tracer,
            metrics: metrics.of(service),
        }))
    }

    /// This member.
    pub fn id(&self) -> MemberId {
        self.0.surroundings.id
    }

    /// What people call it.
    pub fn name(&self) -> String {
        lock(&self.0.membership).member.name.clone()
    }

    /// The wall clock as it was at the start, advanced by the monotonic clock, so that setting it disturbs no timer.
    pub fn now(&self) -> Micros {
        (self.0.surroundings.time + self.0.started.elapsed()).as_micros() as Micros
    }

    pub(crate) fn network(&self) -> Option<&Arc<dyn Network>> {
        self.0.surroundings.network.as_ref()
    }

    pub(crate) fn signer(&self) -> &Signer {
        &self.0.signer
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

    /// Says what is stuck so badly that only a restart helps, if anything is. A change is logged.
    pub fn set_stuck(&self, what: Option<String>) {
        if std::mem::replace(&mut *lock(&self.0.stuck), what.clone()) != what {
            what.inspect(|what| tracing::error!("{what}"));
        }
    }

    /// What that is.
    pub fn stuck(&self) -> Option<String> {
        lock(&self.0.stuck).clone()
    }

    pub(crate) fn watch_readiness(&self) -> watch::Receiver<Result<(), String>> {
        self.0.ready.subscribe()
    }

    /// Has the node give its work away and take none, as if it were stopping; or undoes that.
    pub(crate) fn cordon(&self, cordoned: bool) {
        if !self.0.stop.is_cancelled() && self.0.cordoned.send_replace(cordoned) != cordoned {
            self.set_ready(if cordoned { Err("drained by an operator".to_owned()) } else { Ok(()) });
            self.announce(|member| member.draining = cordoned || self.0.stop.is_cancelled());
        }
    }

    /// Whether an operator has drained it, and each change to that.
    pub fn cordoned(&self) -> watch::Receiver<bool> {
        self.0.cordoned.subscribe()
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

    /// The connection to a member, once it has answered a call.
    pub async fn probe(&self, member: &Member) -> Result<Channel, tonic::Status> {
        let channel = self.channel(member)?;
        let mut health = HealthClient::new(channel.clone());
        let answer = tokio::time::timeout(CONNECT_TIMEOUT, health.check(HealthCheckRequest::default())).await;
        let silence = || tonic::Status::unavailable(format!("{} does not answer", member.name));
        answer.ok().and_then(Result::ok).map(|_| channel).ok_or_else(silence)
    }

    /// The one connection to a member. It is made on first use, and made again when it breaks.
    pub fn channel(&self, member: &Member) -> Result<Channel, tonic::Status> {
        let mut channels = lock(&self.0.channels);
        if let Some(channel) = channels.get(&MemberId(member.id)) {
            return Ok(channel.clone());
        }
        let view = self.view();
        channels.retain(|id, _| view.member(*id).is_some());
        Ok(channels
            .entry(MemberId(member.id))
            .or_insert(network::connect(self.network(), &self.0.signer, member)?)
            .clone())
    }
}
