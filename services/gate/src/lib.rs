//! The gate: it holds clients' connections, logs them in, and carries their calls and frames. It knows no game.

mod connection;
mod login;
mod page;
mod switchboard;
mod transport;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use axum::{Router, routing::get, serve::ListenerExt};
use cellmesh_mesh::{Courier, Listening, Node, Storage, post_service};
pub use page::Page;
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge};
use tokio::{net::TcpListener, time};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::switchboard::Switchboard;

/// How long the last logouts may take.
const CLOSING_TIME: Duration = Duration::from_secs(4);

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
    connections: TaskTracker,
    closing: CancellationToken,
    metrics: Metrics,
}

struct Metrics {
    connections: Gauge,
    calls: Counter,
    sent_bytes: Counter,
    closes: Family<[(&'static str, String); 1], Counter>,
}

/// Runs the service until its node is told to stop and its clients have been told.
pub async fn run(listening: Listening, config: Config) -> Result<()> {
    let (node, storage) = (listening.node(), Storage::new(&listening.node()));
    let Some(world) = node.unless_stopped(storage.open_world("")).await.transpose()? else { return Ok(()) };
    let metrics = node.metrics();
    let gate = Arc::new(Gate {
        base_shards: world.base_shards,
        courier: Courier::new(&node),
        switchboard: Switchboard::default(),
        connections: TaskTracker::new(),
        closing: CancellationToken::new(),
        metrics: Metrics {
            connections: metrics.add("connections", "Open client connections", Gauge::default()),
            calls: metrics.add("client_calls", "Calls from clients", Counter::default()),
            sent_bytes: metrics.add("sent_bytes", "Bytes of messages to clients", Counter::default()),
            closes: metrics.add("closes", "Connections that the server closed", Family::default()),
        },
        node: node.clone(),
    });
    let receiver = Arc::clone(&gate);
    listening.with(post_service(move |parcel| receiver.receive(parcel))).serve()?;

    // Shards can answer only a gate that they see.
    if node.unless_stopped(node.join()).await.is_some() {
        let routes = Router::new().route("/ws", get(transport::upgrade)).with_state(Arc::clone(&gate));
        let web = config.web.tap_io(|socket| drop(socket.set_nodelay(true)));
        tokio::select! {
            result = axum::serve(web, routes.merge(config.page.routes())).into_future() => result?,
            () = transport::accept_tcp(&gate, config.tcp) => {}
            _ = node.drain() => {}
        }
    }
    gate.closing.cancel();
    gate.connections.close();
    let _ = time::timeout(CLOSING_TIME, gate.connections.wait()).await;
    Ok(())
}
