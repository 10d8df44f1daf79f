//! Traces, as they leave over OTLP. The cluster test follows them into Jaeger.

use std::collections::{BTreeMap, BTreeSet};

use axum::{Router, extract::State, routing::post};
use bytes::Bytes;
use cellmesh_proto::{ShardId, mesh::Service::GameCell};
use cellmesh_tests::{Player, eventually};
use opentelemetry_proto::tonic::{collector::trace::v1::ExportTraceServiceRequest, common::v1::any_value::Value};
use prost::Message;
use tokio::{net::TcpListener, sync::watch};

use crate::stores;

#[derive(Debug, Default)]
struct Trace {
    root: String,
    services: BTreeSet<String>,
}

type Traces = watch::Sender<BTreeMap<String, Trace>>;

async fn collect(State(traces): State<Traces>, body: Bytes) {
    for batch in ExportTraceServiceRequest::decode(body).unwrap().resource_spans {
        let name = batch.resource.unwrap().attributes.into_iter().find(|attribute| attribute.key == "service.name");
        let Some(Value::StringValue(service)) = name.unwrap().value.unwrap().value else { panic!("no service name") };
        for span in batch.scope_spans.into_iter().flat_map(|scope| scope.spans) {
            traces.send_modify(|traces| {
                let trace = traces.entry(span.trace_id.iter().map(|byte| format!("{byte:02x}")).collect()).or_default();
                trace.services.insert(service.clone());
                if span.parent_span_id.is_empty() {
                    trace.root = span.name;
                }
            });
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_login_a_walk_and_a_move_are_each_one_trace_and_ticks_are_none() {
    let (traces, listener) = (Traces::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let mut cluster = stores().await;
    cluster.env.extend([
        ("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", listener.local_addr().unwrap())),
        ("OTEL_TRACES_SAMPLER", "always_on".to_owned()),
        ("OTEL_BSP_SCHEDULE_DELAY", "100".to_owned()),
    ]);
    let collector = Router::new().route("/v1/traces", post(collect)).with_state(traces.clone());
    tokio::spawn(axum::serve(listener, collector).into_future());
    let [gate, _others @ ..] = &cluster.add_all().await;
    let mut player = Player::log_in(&gate.tcp().await, "").await;
    player.walk_to(26.5, 19.5).await;
    let _second = cluster.add(GameCell).await;
    assert_eq!(cluster.observer.holding(ShardId::of_space("meadow")).await.1.generation, 1);

    let find = async |root: &str, services: &[&str]| {
        let matches = |trace: &Trace| trace.root == root && trace.services.iter().eq(services);
        eventually(root, async || traces.borrow().iter().find(|(_, trace)| matches(trace)).map(|(id, _)| id.clone()))
            .await
    };
    assert_eq!(find("login", &["base", "game-cell", "gate", "persistence"]).await, gate.logged("trace_id").await);
    find("call WalkTo", &["game-cell", "gate", "pathfinding"]).await;
    find("move shard", &["game-cell", "persistence"]).await;
    let roots: BTreeSet<_> =
        traces.borrow().values().map(|trace| trace.root.clone()).filter(|root| !root.is_empty()).collect();
    assert_eq!(Vec::from_iter(roots), ["call WalkTo", "login", "move shard", "recover shard"]);
}
