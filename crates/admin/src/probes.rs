//! Kubernetes' liveness and readiness probes, and Prometheus' scrape.

use axum::{
    http::{StatusCode, header},
    response::IntoResponse,
};
use cellmesh_mesh::Node;

use crate::State;

pub(crate) async fn healthy(admin: State) -> impl IntoResponse {
    probe(&admin.config.nodes, "ok\n", |node| node.health().stuck())
}

pub(crate) async fn ready(admin: State) -> impl IntoResponse {
    probe(&admin.config.nodes, "ready\n", |node| {
        node.readiness().err()
    })
}

fn probe(
    nodes: &[Node],
    all_well: &str,
    fault: fn(&Node) -> Option<String>,
) -> (StatusCode, String) {
    let line =
        |node: &Node| fault(node).map(|reason| format!("{}: {reason}\n", node.service().name()));
    let faults: String = nodes.iter().filter_map(line).collect();
    if faults.is_empty() {
        (StatusCode::OK, all_well.to_owned())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, faults)
    }
}

pub(crate) async fn metrics(admin: State) -> impl IntoResponse {
    let media_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    (
        [(header::CONTENT_TYPE, media_type)],
        admin.config.metrics.encode(),
    )
}
