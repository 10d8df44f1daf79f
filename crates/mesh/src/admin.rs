//! The admin port: probes, metrics and the list of shards.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{Node, telemetry::Metrics};

/// What the admin port of one process reports on.
pub struct Admin {
    /// The process is ready when all of these are.
    pub nodes: Vec<Node>,
    /// The process's metrics.
    pub metrics: Metrics,
}

impl Admin {
    /// Serves until the process ends.
    pub fn serve(self, listener: TcpListener) {
        let routes = Router::new()
            .route("/healthz", get(healthy))
            .route("/readyz", get(ready))
            .route("/metrics", get(metrics))
            .route("/v1/shards", get(shards));
        tokio::spawn(axum::serve(listener, routes.with_state(Arc::new(self))).into_future());
    }
}

async fn healthy(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    probe(&admin.nodes, "ok\n", Node::stuck)
}

async fn ready(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    probe(&admin.nodes, "ready\n", |node| node.readiness().err())
}

fn probe(nodes: &[Node], all_well: &str, fault: fn(&Node) -> Option<String>) -> (StatusCode, String) {
    let line = |node: &Node| fault(node).map(|reason| format!("{}: {reason}\n", node.service().name()));
    let faults: String = nodes.iter().filter_map(line).collect();
    if faults.is_empty() { (StatusCode::OK, all_well.to_owned()) } else { (StatusCode::SERVICE_UNAVAILABLE, faults) }
}

async fn metrics(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], admin.metrics.encode())
}

async fn shards(State(admin): State<Arc<Admin>>) -> Json<Vec<Value>> {
    let view = admin.nodes.first().map(Node::view).unwrap_or_default();
    let mut holdings: Vec<_> = view.holdings().collect();
    holdings.sort_by_key(|(_, holding)| holding.shard);
    let rows = holdings.into_iter().map(|(owner, holding)| {
        json!({
            "name": holding.name,
            "service": owner.service().name(),
            "owner": owner.name,
            "epoch": holding.epoch,
            "generation": holding.generation,
            "entities": holding.entities,
        })
    });
    Json(rows.collect())
}
