//! The gate: it holds clients' connections, logs them in, and carries their calls and frames. It knows no game.

mod connection;
mod login;
mod page;
mod queue;
mod switchboard;
mod transport;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::Result;
use axum::{Router, routing::get, serve::ListenerExt};
use cellmesh_mesh::{Courier, Listening, Node, Storage, View, post_service};
use cellmesh_proto::mesh::Service;
pub use page::Page;
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge};
use tokio::{io::DuplexStream, net::TcpListener, sync::mpsc, time};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{queue::Queue, switchboard::Switchboard};

/// How long the last logouts may take.
const CLOSING_TIME: Duration = Duration::from_secs(4);
/// Over how long a draining gate spreads its clients' moves to other gates.
const HANDOVER_TIME: Duration = Duration::from_secs(4);

/// Where the gate listens.
pub struct Config {
    /// For the page, and WebSocket at `/ws`.
    pub web: TcpListener,
    /// For clients on plain TCP.
    pub tcp: TcpListener,
    /// What browsers get.
    pub page: Page,
}

struct Gate {
    node: Node,
    base_shards: u32,
    courier: Courier,
    switchboard: Switchboard,
    queue: Queue,
    connections: TaskTracker,
    closing: CancellationToken,
    /// Set before `closing`.
    handover_time: OnceLock<Duration>,
    metrics: Metrics,
}

struct Metrics {
    connections: Gauge,
    calls: Counter,
    resumes: Counter,
    queued_seconds: Counter,
    sent_bytes: Counter,
    closes: Family<[(&'static str, String); 1], Counter>,
}

/// Runs the service until its node is told to stop and its clients have been told.
pub async fn run(listening: Listening, config: Config) -> Result<()> {
    serve(listening, |gate| async move {
        let routes = Router::new().route("/ws", get(transport::upgrade)).with_state(Arc::clone(&gate));
        let web = config.web.tap_io(|socket| drop(socket.set_nodelay(true)));
        tokio::select! {
            result = axum::serve(web, routes.merge(config.page.routes())).into_future() => Ok(result?),
            () = transport::accept_tcp(&gate, config.tcp) => Ok(()),
        }
    })
    .await
}

/// As [`run`], for clients on pipes in place of sockets.
pub async fn run_on_pipes(listening: Listening, mut pipes: mpsc::Receiver<DuplexStream>) -> Result<()> {
    serve(listening, |gate| async move {
        while let Some(pipe) = pipes.recv().await {
            tokio::spawn(transport::serve_stream(Arc::clone(&gate), tokio::io::split(pipe)));
        }
        Ok(())
    })
    .await
}

impl Gate {
    /// Returns when it is a connection's turn to leave a gate that is stopping.
    async fn turn_to_leave(&self, connection: u64) {
        self.closing.cancelled().await;
        let share = (connection as f64 * std::f64::consts::GOLDEN_RATIO).fract();
        time::sleep(self.handover_time.get().copied().unwrap_or_default().mul_f64(share)).await;
    }

    /// Returns when the gate has been told to stop, and its clients have another to go to or can wait no longer.
    async fn await_relief(&self) {
        let (patience, own) = (self.node.drain().await, self.node.id().0);
        let has_relief = |view: &View| view.members(Service::Gate).any(|gate| !gate.draining && gate.id != own);
        // When the whole world stops, nothing is left to play.
        let is_over = |view: &View| view.members(Service::Base).all(|base| base.draining);
        if !self.connections.is_empty() {
            let _ = time::timeout(patience, self.node.until(|view| has_relief(view) || is_over(view))).await;
        }
        if has_relief(&self.node.view()) {
            self.handover_time.get_or_init(|| HANDOVER_TIME.min(patience));
        }
    }
}

async fn serve<F: Future<Output = Result<()>>>(
    listening: Listening,
    accept: impl FnOnce(Arc<Gate>) -> F,
) -> Result<()> {
    let (node, storage) = (listening.node(), Storage::new(&listening.node()));
    let Some(world) = node.unless_stopped(storage.open_world("")).await.transpose()? else { return Ok(()) };
    let metrics = node.metrics();
    let gate = Arc::new(Gate {
        base_shards: world.base_shards,
        courier: Courier::new(&node),
        switchboard: Switchboard::default(),
        queue: Queue::default(),
        handover_time: OnceLock::new(),
        connections: TaskTracker::new(),
        closing: CancellationToken::new(),
        metrics: Metrics {
            connections: metrics.add("connections", "Open client connections", Gauge::default()),
            calls: metrics.add("client_calls", "Calls from clients", Counter::default()),
            resumes: metrics.add("resumes", "Attempts to resume a session", Counter::default()),
            queued_seconds: metrics.add(
                "login_queue_seconds",
                "Whole seconds that logins have queued",
                Counter::default(),
            ),
            sent_bytes: metrics.add("sent_bytes", "Bytes of messages to clients", Counter::default()),
            closes: metrics.add("closes", "Connections that the server closed", Family::default()),
        },
        node: node.clone(),
    });
    let receiver = Arc::clone(&gate);
    listening.with(post_service(move |parcel| receiver.receive(parcel))).serve()?;

    // Shards can answer only a gate that they see.
    if node.unless_stopped(node.join()).await.is_some() {
        tokio::select! {
            biased;
            () = gate.await_relief() => {}
            result = accept(Arc::clone(&gate)) => result?,
        }
    }
    gate.closing.cancel();
    gate.connections.close();
    let _ = time::timeout(HANDOVER_TIME + CLOSING_TIME, gate.connections.wait()).await;
    Ok(())
}
