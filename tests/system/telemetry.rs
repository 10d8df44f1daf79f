//! Traces, as they leave over OTLP. The cluster test follows them into Jaeger.

use std::collections::{BTreeMap, BTreeSet};

use axum::routing::post;
use bytes::Bytes;
use cellmesh_proto::mesh::Service::{Base, GameCell, Gate, Pathfinding, Persistence};
use cellmesh_tests::{Cluster, Player, eventually};
use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    common::v1::any_value::Value,
};
use prost::Message;
use tokio::{net::TcpListener, sync::watch};
use tonic::{
    Request, Response, Status,
    service::Routes,
    transport::{Server, server::TcpIncoming},
};

use crate::stores;

#[derive(Debug, Default)]
struct Trace {
    root: String,
    services: BTreeSet<String>,
}

type Traces = watch::Sender<BTreeMap<String, Trace>>;

struct GrpcCollector(Traces);

#[tonic::async_trait]
impl TraceService for GrpcCollector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        collect(&self.0, request.into_inner());
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

/// Takes OTLP over HTTP and over gRPC, on one port.
async fn start_collector(traces: Traces) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let routes =
        Routes::new(TraceServiceServer::new(GrpcCollector(traces.clone()))).into_axum_router();
    let http = post(async move |body: Bytes| collect(&traces, Message::decode(body).unwrap()));
    let server = Server::builder()
        .accept_http1(true)
        .add_routes(routes.route("/v1/traces", http).into());
    tokio::spawn(server.serve_with_incoming(TcpIncoming::from(listener)));
    url
}

fn collect(traces: &Traces, request: ExportTraceServiceRequest) {
    for batch in request.resource_spans {
        let name = batch
            .resource
            .unwrap()
            .attributes
            .into_iter()
            .find(|attribute| attribute.key == "service.name");
        let Some(Value::StringValue(service)) = name.unwrap().value.unwrap().value else {
            panic!("no service name")
        };
        for span in batch.scope_spans.into_iter().flat_map(|scope| scope.spans) {
            traces.send_modify(|traces| {
                let trace = traces
                    .entry(
                        span.trace_id
                            .iter()
                            .map(|byte| format!("{byte:02x}"))
                            .collect(),
                    )
                    .or_default();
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
    let traces = Traces::default();
    let mut cluster = stores().await;
    cluster.env.extend([
        (
            "OTEL_EXPORTER_OTLP_ENDPOINT",
            start_collector(traces.clone()).await,
        ),
        ("OTEL_TRACES_SAMPLER", "always_on".to_owned()),
        ("OTEL_BSP_SCHEDULE_DELAY", "100".to_owned()),
    ]);
    let _over_http = [Base, GameCell, Persistence].map(|service| cluster.spawn(service));
    cluster
        .env
        .push(("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc".to_owned()));
    let _pathfinding = cluster.add(Pathfinding).await;
    let gate = cluster.add(Gate).await;
    cluster
        .observer
        .until("every shard", |view| {
            view.holdings().count() == Cluster::REALM_SHARDS
        })
        .await;
    let mut player = Player::log_in(&gate.tcp().await, "").await;
    player.walk_to(26.5, 19.5).await;
    let _second = cluster.add(GameCell).await;

    let find = async |root: &str, services: &[&str]| {
        let matches = |trace: &Trace| trace.root == root && trace.services.iter().eq(services);
        eventually(root, async || {
            traces
                .borrow()
                .iter()
                .find(|(_, trace)| matches(trace))
                .map(|(id, _)| id.clone())
        })
        .await
    };
    assert_eq!(
        find("login", &["base", "game-cell", "gate", "persistence"]).await,
        gate.logged("trace_id").await
    );
    find("call WalkTo", &["game-cell", "gate", "pathfinding"]).await;
    find("move shard", &["game-cell", "persistence"]).await;
    let roots: BTreeSet<_> = traces
        .borrow()
        .values()
        .map(|trace| trace.root.clone())
        .filter(|root| !root.is_empty())
        .collect();
    assert_eq!(
        Vec::from_iter(roots),
        ["call WalkTo", "login", "move shard", "recover shard"]
    );
}
