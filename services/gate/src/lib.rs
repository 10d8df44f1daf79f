//! The gate: it holds clients' connections, logs them in, and carries their calls and frames. It
//! knows no game.
//!
//! A socket passes through `listener` and `handshake`, and `lifecycle` serves it until it closes.
//! Meanwhile a `pump` reads and writes it, as `traffic` says.
//! Calls go out to the shards through `batcher`, and frames come back through `registry`.

mod address;
mod bans;
mod batcher;
mod congestion;
mod connection;
mod framing;
mod handshake;
mod jwt;
mod lifecycle;
mod limits;
mod listener;
mod login;
mod operator;
mod pace;
mod page;
mod pump;
mod queue;
mod reach;
mod registry;
mod traces;
mod traffic;
mod wire;

use std::{
    net::Ipv4Addr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::Result;
use axum::{Router, routing::get};
use cellmesh_mesh::{
    Listening, Node, Signer, Storage, View,
    feeds::Feeds,
    mail_service,
    sockets::{Budget, Sockets},
    tls::Certificate,
};
use cellmesh_proto::{
    mesh::Service,
    operations::{TracedCall, gate_server::GateServer},
    shard::Id,
};
use futures_util::future::BoxFuture;
use futures_util::future::{OptionFuture, join_all};
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge};
use tokio::{
    io::DuplexStream,
    net::TcpListener,
    runtime::Handle,
    sync::{Semaphore, mpsc, watch},
    task::JoinSet,
    time,
};
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

pub use crate::{
    address::{Proxies, Regions, read_proxy_header},
    jwt::{KeySource, Provider},
    limits::Limits,
    login::Logins,
    page::Page,
};
use crate::{
    bans::Bans,
    batcher::Batcher,
    connection::ReadyQueue,
    framing::Framing,
    handshake::Arrival,
    limits::AddressCounts,
    queue::Queue,
    registry::SessionRegistry,
    wire::{Socket, Wire},
};

/// How long a stopping gate waits for its last connections to close, beyond `HANDOVER_TIME`.
const CLOSING_TIME: Duration = Duration::from_secs(4);
/// Over how long a draining gate spreads its clients' moves to other gates.
const HANDOVER_TIME: Duration = Duration::from_secs(4);

const PLAYERS_MAX: usize = 50_000;
/// One in this many sockets is reserved: to serve pages, and to tell a client that the gate is
/// full.
const SPARE_SOCKET_SHARE: usize = 8;

/// Where the gate listens.
pub struct Config {
    /// The listener for the web page, and for WebSocket at `/ws`.
    pub web: TcpListener,
    /// The listener for clients on plain TCP.
    pub tcp: TcpListener,
    /// The files that browsers get.
    pub page: Page,
    /// Whom the gate lets in.
    pub policy: Policy,
}

/// Whom a gate lets in, and how.
#[derive(Default)]
pub struct Policy {
    /// The certificate for both ports. `None` serves plain text.
    pub tls: Option<Certificate>,
    /// Guests, identities or both.
    pub logins: Logins,
    /// The limits on each address and each connection.
    pub limits: Limits,
    /// The trusted proxies in front of the gate.
    pub proxies: Proxies,
    /// The countries of addresses.
    pub regions: Regions,
}

struct Gate {
    node: Node,
    policy: Policy,
    storage: Storage,
    resume_signer: Signer,
    bans: Bans,
    /// The open sockets of both ports.
    sockets: Sockets,
    /// A permit for each further player that there is room for.
    player_room: Semaphore,
    /// Whether this gate cannot reach the game, and so sends its clients to other gates.
    is_cut_off: watch::Sender<bool>,
    sockets_by_address: AddressCounts,
    players_by_address: AddressCounts,
    base_shards: u32,
    batcher: Batcher,
    /// One for each [pump].
    ready_queues: Vec<Arc<ReadyQueue>>,
    registry: SessionRegistry,
    queue: Queue,
    /// The accounts that operators trace.
    traced_accounts: Feeds<Id, TracedCall>,
    connections: TaskTracker,
    closing: CancellationToken,
    /// The time over which clients are sent to other gates. Set before `closing` is cancelled, and
    /// only if another gate can take them.
    handover_time: OnceLock<Duration>,
    metrics: Metrics,
}

struct Metrics {
    connections: Gauge,
    slowed: Family<[(&'static str, &'static str); 1], Gauge>,
    calls: Counter,
    resumes: Counter,
    turned_away: Counter,
    queued_seconds: Counter,
    sent_bytes: Counter,
    closes: Family<[(&'static str, String); 1], Counter>,
}

/// Runs the service until its node is told to stop and its clients have been told.
///
/// The future is boxed so that it is compiled here, once, and not in each program that awaits it.
pub fn run(listening: Listening, config: Config) -> BoxFuture<'static, Result<()>> {
    Box::pin(run_on_sockets(listening, config))
}

async fn run_on_sockets(listening: Listening, config: Config) -> Result<()> {
    let Config {
        web,
        tcp,
        page,
        policy,
    } = config;
    serve(listening, policy, |gate| async move {
        let routes = Router::new()
            .route("/ws", get(listener::upgrade))
            .with_state(Arc::clone(&gate));
        let Policy { tls, logins, .. } = &gate.policy;
        tokio::join!(
            listener::accept(&gate, web, Some(routes.merge(page.routes()))),
            listener::accept(&gate, tcp, None),
            OptionFuture::from(tls.as_ref().map(Certificate::keep_current)),
            join_all(logins.providers.iter().map(Provider::keep_current)),
        );
    })
    .await
}

/// As [`run`], for clients on pipes in place of sockets.
pub async fn run_on_pipes(
    listening: Listening,
    mut pipes: mpsc::Receiver<DuplexStream>,
) -> Result<()> {
    serve(listening, Policy::default(), |gate| async move {
        while let Some(pipe) = pipes.recv().await {
            let arrival = Arrival::now(Ipv4Addr::LOCALHOST.into());
            let wire = Wire::new(
                Socket::Right(Box::new(pipe)),
                Framing::Length,
                &[],
                gate.policy.limits,
            );
            lifecycle::spawn(Arc::clone(&gate), arrival, wire, None, ());
        }
    })
    .await
}

impl Gate {
    /// Returns when a connection should leave a stopping gate. Multiples of the golden ratio spread
    /// the connections evenly over the handover time.
    async fn turn_to_leave(&self, connection: u64) {
        self.closing.cancelled().await;
        let share = (connection as f64 * std::f64::consts::GOLDEN_RATIO).fract();
        time::sleep(
            self.handover_time
                .get()
                .copied()
                .unwrap_or_default()
                .mul_f64(share),
        )
        .await;
    }

    /// Returns once the gate has been told to stop, and then another gate can take its clients, the
    /// whole world is stopping, or the drain time is up.
    async fn await_relief(&self) {
        let patience = self.node.drain().await;
        let own = self.node.id().0;
        let has_relief = |view: &View| {
            view.members(Service::Gate)
                .any(|gate| !gate.draining && gate.id != own)
        };
        // When every base pod drains, the whole world is stopping, and waiting helps nobody.
        let is_over = |view: &View| view.members(Service::Base).all(|base| base.draining);
        if !self.connections.is_empty() {
            let _ = time::timeout(
                patience,
                self.node.until(|view| has_relief(view) || is_over(view)),
            )
            .await;
        }
        if has_relief(&self.node.view()) {
            self.handover_time
                .get_or_init(|| HANDOVER_TIME.min(patience));
        }
    }
}

async fn serve<F: Future<Output = ()>>(
    listening: Listening,
    policy: Policy,
    accept: impl FnOnce(Arc<Gate>) -> F,
) -> Result<()> {
    let node = listening.node();
    let storage = Storage::new(&listening.node());
    let Some(world) = node
        .unless_stopped(storage.open_world(""))
        .await
        .transpose()?
    else {
        return Ok(());
    };
    let Some(bans) = node.unless_stopped(Bans::fetch(&storage)).await else {
        return Ok(());
    };

    let metrics = node.metrics();
    let sockets_max = Budget::of_process().clients;
    let players_max = PLAYERS_MAX.min(sockets_max - sockets_max / SPARE_SOCKET_SHARE);
    anyhow::ensure!(
        players_max > 0,
        "the hard limit on open files leaves no room for a player; raise it"
    );
    if players_max < PLAYERS_MAX {
        tracing::info!("the hard limit on open files leaves room for {players_max} players");
    }
    let room: Gauge = metrics.add(
        "connections_max",
        "The players that this gate has room for",
        Gauge::default(),
    );
    room.set(players_max as i64);

    let threads = Handle::current().metrics().num_workers();
    let gate = Arc::new(Gate {
        policy,
        storage,
        resume_signer: Signer::new("the world's key", [&world.key[..]])?,
        bans,
        sockets: node.health().sockets("clients", sockets_max),
        player_room: Semaphore::new(players_max),
        is_cut_off: watch::Sender::new(false),
        sockets_by_address: AddressCounts::default(),
        players_by_address: AddressCounts::default(),
        base_shards: world.base_shards,
        batcher: Batcher::default(),
        ready_queues: (0..threads).map(|_| Arc::default()).collect(),
        registry: SessionRegistry::default(),
        queue: Queue::default(),
        traced_accounts: Feeds::default(),
        handover_time: OnceLock::new(),
        connections: TaskTracker::new(),
        closing: CancellationToken::new(),
        metrics: Metrics {
            connections: metrics.add("connections", "Open client connections", Gauge::default()),
            slowed: metrics.add("slowed_connections", "Connections whose frames are held back, by an overload of this gate or by their network", Family::<_, Gauge>::default()),
            calls: metrics.add("client_calls", "Calls from clients", Counter::default()),
            resumes: metrics.add(
                "resumes",
                "Attempts to resume a session",
                Counter::default(),
            ),
            turned_away: metrics.add(
                "sockets_turned_away",
                "Sockets over a limit, or whose handshake failed",
                Counter::default(),
            ),
            queued_seconds: metrics.add(
                "login_queue_seconds",
                "Whole seconds that logins have queued",
                Counter::default(),
            ),
            sent_bytes: metrics.add(
                "sent_bytes",
                "Bytes of messages to clients",
                Counter::default(),
            ),
            closes: metrics.add(
                "closes",
                "Connections that the server closed",
                Family::default(),
            ),
        },
        node: node.clone(),
    });

    let receiver = Arc::clone(&gate);
    let background = Arc::clone(&gate);
    let maintenance = async move {
        tokio::join!(
            background.keep_time(),
            background.keep_bans(),
            background.keep_counting_slowed(),
            background.keep_checking_reach(),
            background.keep_passing_on()
        )
    };
    let _maintenance = AbortOnDropHandle::new(tokio::spawn(maintenance));

    let mut traffic = JoinSet::new();
    let sender = Arc::clone(&gate);
    traffic.spawn(async move { sender.keep_sending().await });
    for queue in &gate.ready_queues {
        traffic.spawn(pump::run(Arc::clone(&gate), Arc::clone(queue)));
    }

    let operator = GateServer::new(operator::Service(Arc::clone(&gate)));
    listening
        .with(mail_service(&node, move |batch| receiver.receive(batch)))
        .with(operator)
        .serve()?;

    // Join the registry before accepting clients, because shards can answer only a gate that they
    // see there.
    if node.unless_stopped(node.join()).await.is_some() {
        tokio::select! {
            biased;
            () = gate.await_relief() => {}
            () = accept(Arc::clone(&gate)) => {}
            // Its clients would hang. They resume elsewhere once this gate has gone.
            Some(Err(panic)) = traffic.join_next() => return Err(panic.into()),
        }
    }

    gate.closing.cancel();
    gate.connections.close();
    let _ = time::timeout(HANDOVER_TIME + CLOSING_TIME, gate.connections.wait()).await;
    Ok(())
}
