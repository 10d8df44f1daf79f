//! One member of the mesh.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    num::NonZeroUsize,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use cellmesh_proto::{
    MESH_PROTOCOL, MemberId, Micros,
    mesh::{Member, Service},
};
use tokio::{sync::watch, task::JoinHandle};
use tokio_util::sync::CancellationToken;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::{
    Channel, Clock, Health, Network, Signer, View, lock,
    network::{CONNECT_TIMEOUT, Connector},
    random_id,
    registry::{Participant, Registry, Upstream},
    telemetry::{Metrics, Tracer},
};

/// All that a node takes from its machine.
pub struct Environment {
    /// The node's member id.
    pub id: MemberId,
    /// Reads the machine's own clock, as the time since the Unix epoch.
    pub wall_clock: Box<dyn Fn() -> Duration + Send + Sync>,
    /// A simulated network to use instead of sockets.
    pub network: Option<Arc<dyn Network>>,
}

impl Environment {
    pub(crate) fn real() -> Self {
        let wall_clock = Box::new(|| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        Self {
            id: MemberId(random_id()),
            wall_clock,
            network: None,
        }
    }
}

/// How a node joins the mesh.
#[derive(Clone, Debug)]
pub struct NodeConfig {
    /// The pod's name, for people to read.
    pub name: String,
    /// Where the node's gRPC server listens.
    pub listen: SocketAddr,
    /// The address at which peers reach the node, if it differs from `listen`.
    pub advertise: Option<IpAddr>,
    /// How long the node waits, once told to stop, for others to take over its work.
    pub drain: Duration,
    /// The mesh's secret.
    pub signer: Signer,
    /// How many cores the pod has been given.
    pub cpus: NonZeroUsize,
}

/// A handle on one member of the mesh.
#[derive(Clone)]
pub struct Node(Arc<Inner>);

struct Inner {
    id: MemberId,
    service: Service,
    drain: Duration,
    cpus: NonZeroUsize,
    clock: Clock,
    connector: Connector,
    upstream: Upstream,
    expelled: watch::Sender<Option<MemberId>>,
    view: watch::Receiver<Arc<View>>,
    membership: Mutex<Membership>,
    channels: Mutex<HashMap<MemberId, Channel>>,
    health: Health,
    stop: CancellationToken,
    cordoned: watch::Sender<bool>,
    tracer: Tracer,
    metrics: Metrics,
}

struct Membership {
    member: Member,
    /// `announcer` and `registry` become `None` when the node leaves.
    announcer: Option<watch::Sender<Option<Member>>>,
    registry: Option<JoinHandle<()>>,
}

impl Membership {
    fn publish(&self) {
        if let Some(announcer) = &self.announcer {
            let member = Some(self.member.clone());
            announcer
                .send_if_modified(|announced| std::mem::replace(announced, member) != *announced);
        }
    }
}

impl Node {
    /// Starts to follow the registry. The node is not announced yet.
    pub(crate) fn start(
        service: Service,
        config: NodeConfig,
        address: SocketAddr,
        registry: Registry,
        (metrics, tracer): (&Metrics, Tracer),
        environment: Environment,
    ) -> Self {
        let Environment {
            id,
            wall_clock,
            network,
        } = environment;
        let member = Member {
            id: id.0,
            name: config.name,
            protocol: MESH_PROTOCOL,
            service: service.into(),
            address: address.to_string(),
            ..Member::default()
        };

        let metrics = metrics.of(service);
        let connector = Connector::new(network, &config.signer);
        let health = Health::new(service, &metrics);
        let upstream = Upstream::default();
        let (announcer, own) = watch::channel(None);
        let expelled = watch::Sender::new(None);
        let (view_sender, view) = watch::channel(Arc::default());
        let registry = tokio::spawn(registry.run(Participant {
            signer: config.signer,
            own,
            view: view_sender,
            connector: connector.clone(),
            upstream: upstream.clone(),
            expelled: expelled.subscribe(),
            metrics: metrics.clone(),
            stores: health.stores(),
        }));

        Self(Arc::new(Inner {
            id,
            service,
            drain: config.drain,
            cpus: config.cpus,
            clock: Clock::new(wall_clock),
            connector,
            upstream,
            expelled,
            view,
            membership: Mutex::new(Membership {
                member,
                announcer: Some(announcer),
                registry: Some(registry),
            }),
            channels: Mutex::default(),
            health,
            stop: CancellationToken::new(),
            cordoned: watch::Sender::new(false),
            tracer,
            metrics,
        }))
    }

    /// This node's member id.
    pub fn id(&self) -> MemberId {
        self.0.id
    }

    /// The pod's name.
    pub fn name(&self) -> String {
        lock(&self.0.membership).member.name.clone()
    }

    /// The world's time, in UTC.
    pub fn now(&self) -> Micros {
        self.0.clock.read().utc
    }

    /// This node's copy of the world's clock.
    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    /// How many cores the pod has been given.
    pub fn cpus(&self) -> usize {
        self.0.cpus.get()
    }

    /// The node's readiness and liveness.
    pub fn health(&self) -> &Health {
        &self.0.health
    }

    pub(crate) fn connector(&self) -> &Connector {
        &self.0.connector
    }

    pub(crate) fn upstream(&self) -> &Upstream {
        &self.0.upstream
    }

    /// Has the registry end a member's lease. If that fails, the lease runs out by itself.
    pub(crate) fn expel(&self, member: MemberId) {
        self.0.expelled.send_replace(Some(member));
    }

    /// The service that this node runs.
    pub fn service(&self) -> Service {
        self.0.service
    }

    /// The node's source of spans.
    pub fn tracer(&self) -> &Tracer {
        &self.0.tracer
    }

    /// Where the node registers its metrics.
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

    /// Waits until a condition holds for the view.
    pub async fn until(&self, holds: impl Fn(&View) -> bool) {
        if self.watch().wait_for(|view| holds(view)).await.is_err() {
            std::future::pending().await
        }
    }

    /// Changes this member's registry entry without joining. Before the node has joined, the change
    /// is only kept for later.
    pub fn amend(&self, change: impl FnOnce(&mut Member)) {
        let mut membership = lock(&self.0.membership);
        change(&mut membership.member);
        if membership
            .announcer
            .as_ref()
            .is_some_and(|announcer| announcer.borrow().is_some())
        {
            membership.publish();
        }
    }

    /// Changes this member's registry entry, and publishes it. The first call joins the mesh.
    pub fn announce(&self, change: impl FnOnce(&mut Member)) {
        let mut membership = lock(&self.0.membership);
        change(&mut membership.member);
        membership.publish();
    }

    /// Joins the mesh, and becomes ready once the registry shows this member.
    pub async fn join(&self) {
        self.announce(|_| {});
        self.until(|view| view.member(self.id()).is_some()).await;
        self.set_ready(Ok(()));
    }

    /// Says that the node has started and is ready, or what it waits for.
    pub fn set_ready(&self, state: Result<(), String>) {
        self.0.health.set_phase(state);
    }

    /// Whether the node is ready, or why not. Losing the registry alone does not make a ready node
    /// unready.
    pub fn readiness(&self) -> Result<(), String> {
        self.0
            .health
            .readiness()
            .map_err(|reason| self.view().obstacle().unwrap_or(reason))
    }

    /// With `true`, the node gives its work away and takes none, as if it were stopping. `false`
    /// undoes the cordon.
    pub(crate) fn cordon(&self, cordoned: bool) {
        if !self.0.stop.is_cancelled() && self.0.cordoned.send_replace(cordoned) != cordoned {
            self.set_ready(if cordoned {
                Err("drained by an operator".to_owned())
            } else {
                Ok(())
            });
            self.announce(|member| member.draining = cordoned || self.0.stop.is_cancelled());
        }
    }

    /// Watches whether an operator has drained this node.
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

    /// Waits until the node is told to stop, and announces that it is draining. Returns how long
    /// the node may wait for others to take over.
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

    /// Sends a member a health check, and returns the channel if the member answers.
    pub async fn probe(&self, member: &Member) -> Result<Channel, tonic::Status> {
        let channel = self.channel(member)?;
        let mut health = HealthClient::new(channel.clone());
        let answer =
            tokio::time::timeout(CONNECT_TIMEOUT, health.check(HealthCheckRequest::default()))
                .await;
        let silence = || tonic::Status::unavailable(format!("{} does not answer", member.name));
        answer
            .ok()
            .and_then(Result::ok)
            .map(|_| channel)
            .ok_or_else(silence)
    }

    /// The one connection to a member. It is made on first use, and made again when it breaks.
    pub fn channel(&self, member: &Member) -> Result<Channel, tonic::Status> {
        let mut channels = lock(&self.0.channels);
        if let Some(channel) = channels.get(&MemberId(member.id)) {
            return Ok(channel.clone());
        }

        let view = self.view();
        channels.retain(|id, _| view.member(*id).is_some());
        let channel = self.0.connector.connect(member)?;
        channels.insert(MemberId(member.id), channel.clone());
        Ok(channel)
    }
}
