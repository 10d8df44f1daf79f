//! The admin port: probes, metrics, the list of shards, and pushes of tables.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{StatusCode, header},
    response::IntoResponse,
    routing::{get, put},
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{Node, tables, telemetry::Metrics};

const TABLES_BYTES_MAX: usize = 32 << 20;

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
            .route("/v1/shards", get(shards))
            .route("/v1/tables", put(push_tables).layer(DefaultBodyLimit::max(TABLES_BYTES_MAX)));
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
            "area": holding.area.and_then(|area| area.rect).map(|it| [it.min_x, it.min_z, it.max_x, it.max_z]),
            "version": holding.version,
            "tables": (holding.tables != 0).then(|| format!("{:016x}", holding.tables)),
        })
    });
    Json(rows.collect())
}

async fn push_tables(State(admin): State<Arc<Admin>>, rows: Bytes) -> Result<Json<Value>, (StatusCode, String)> {
    let node = admin.nodes.first().ok_or((StatusCode::SERVICE_UNAVAILABLE, String::new()))?;
    match tables::push(node, rows).await {
        Ok(digest) => Ok(Json(json!({ "tables": format!("{digest:016x}") }))),
        Err(status) if status.code() == tonic::Code::InvalidArgument => {
            Err((StatusCode::UNPROCESSABLE_ENTITY, status.message().to_owned()))
        }
        Err(status) => Err((StatusCode::SERVICE_UNAVAILABLE, status.message().to_owned())),
    }
}
