//! Traces, as they leave over OTLP, and the metrics of calls. The cluster test follows traces into
//! Jaeger.

use std::collections::BTreeSet;

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
};
use cellmesh_client::named;
use cellmesh_proto::mesh::Service::{Base, GameCell, Gate, Pathfinding, Persistence};
use cellmesh_tests::{Cluster, Player, certify, eventually};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{net::TcpListener, sync::mpsc};

use crate::{
    collector::{Collector, Trace},
    gate,
    stage::{Settings, Stage, on_both},
    stores,
};

on_both! {
    a_traced_players_refused_purchase_is_one_trace_from_the_socket_to_sql_and_back
}

fn sampler(name: &str) -> (&'static str, String) {
    ("OTEL_TRACES_SAMPLER", name.to_owned())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_login_a_walk_and_a_move_are_each_one_trace_over_tls_and_ticks_are_none() {
    let folder = TempDir::new().unwrap();
    let (collector, settings) = Collector::start_with_tls(&certify(folder.path(), "otlp")).await;
    let mut cluster = stores().await;
    cluster.env.extend(settings);
    cluster.env.push(sampler("always_on"));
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
    // A walk of a few metres needs no search.
    let far = named([("x", 40.5.into()), ("z", 24.5.into())]);
    player.ask("WalkTo", far).await.unwrap();
    let _second = cluster.add(GameCell).await;

    let find = async |root: &str, services: &[&str]| {
        collector
            .find(root, |trace| trace.services() == services)
            .await
    };
    let login = find("login", &["base", "game-cell", "gate", "persistence"]).await;
    assert_eq!(login.id, gate.logged("trace_id").await);
    let walk = find("call WalkTo", &["game-cell", "gate", "pathfinding"]).await;
    collector
        .find("call WalkTo", |trace| trace.span("find path").is_some())
        .await;
    assert!(!walk.spans.iter().any(|span| span.has_failed), "{walk:#?}");
    find("move shard", &["game-cell", "persistence"]).await;

    let traces = collector.traces();
    let roots = traces.iter().filter_map(Trace::root);
    let names = BTreeSet::from_iter(roots.filter(|it| it.links.is_empty()).map(|it| &*it.name));
    assert_eq!(
        Vec::from_iter(names),
        ["call WalkTo", "login", "move shard", "recover shard"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_collector_with_an_unknown_certificate_gets_nothing_and_the_log_says_why() {
    let folder = TempDir::new().unwrap();
    let (collector, mut settings) =
        Collector::start_with_tls(&certify(folder.path(), "otlp")).await;
    let [other_authority, ..] = certify(folder.path(), "other");
    settings.push(("OTEL_EXPORTER_OTLP_CERTIFICATE", other_authority));
    let stage = Stage::sqlite(settings).await;
    let reason = "cannot reach the trace collector: invalid peer certificate";
    eventually(reason, async || stage.logs().contains(reason).then_some(())).await;
    assert!(collector.traces().is_empty());
}

async fn a_traced_players_refused_purchase_is_one_trace_from_the_socket_to_sql_and_back(
    start: impl AsyncFn(Settings) -> Stage,
) {
    let (collector, mut settings) = Collector::start().await;
    let (shop, mut traceparents) = shop_that_knows_no_receipt().await;
    settings.extend([sampler("always_off"), ("CELLMESH_ENDPOINTS", shop)]);
    let stage = start(settings).await;
    let (mut ada, mut bob) = tokio::join!(stage.play("Ada"), stage.play("Bob"));
    let tracing = stage.follow(&["trace", "Ada"]).await;

    let receipt = || named([("receipt", "a secret receipt".into())]);
    assert_eq!(
        bob.ask("Buy", receipt()).await.unwrap_err().code,
        "bad_receipt"
    );
    assert_eq!(traceparents.recv().await.unwrap(), None);
    assert_eq!(
        ada.ask("Buy", receipt()).await.unwrap_err().code,
        "bad_receipt"
    );
    let traceparent = traceparents.recv().await.unwrap().unwrap();

    let expected = [
        "handle Buy",
        "wait for commit",
        "durable delivery",
        "INSERT",
        "handle Reply<Verify>",
    ];
    let has_all = |trace: &Trace| {
        expected.iter().all(|name| trace.span(name).is_some())
            && trace.spans.iter().any(|it| traceparent.contains(&it.id))
    };
    let purchase = collector.find("call Buy", has_all).await;
    let root = purchase.root().unwrap();
    assert!(root.has_failed && root.attributes["error.type"] == "bad_receipt");
    assert!(traceparent.contains(&purchase.id));
    assert!(purchase.span("INSERT").unwrap().attributes["db.query.text"].contains("INSERT INTO"));
    let printed: Value = tracing.logs("call Buy").await.parse().unwrap();
    assert_eq!(printed["trace"], purchase.id);

    ada.ask("Browse", named([])).await.unwrap();
    let is_answered = |trace: &Trace| {
        trace
            .span("query index")
            .and(trace.span("SELECT"))
            .is_some()
    };
    collector.find("call Browse", is_answered).await;

    let everything = format!("{:?}", collector.traces());
    assert!(!everything.contains("secret receipt") && !everything.contains(&ada.token()));
    let bobs_account = bob.0.replica().account().unwrap().id().to_string();
    assert!(!everything.contains(&bobs_account));
}

/// Returns the setting for the shop, and the `traceparent` of each request.
async fn shop_that_knows_no_receipt() -> (String, mpsc::UnboundedReceiver<Option<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let setting = format!("shop=http://{}/", listener.local_addr().unwrap());
    let (sender, traceparents) = mpsc::unbounded_channel();
    let refuse = async move |headers: HeaderMap| {
        let header = headers.get("traceparent");
        let _ = sender.send(header.map(|it| it.to_str().unwrap().to_owned()));
        StatusCode::NOT_FOUND
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(refuse)).into_future());
    (setting, traceparents)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_games_span_log_line_panic_timeout_and_timer_show_in_its_trace() {
    let (collector, mut settings) = Collector::start().await;
    settings.extend([
        sampler("always_on"),
        ("CELLMESH_GAME", "workshop".to_owned()),
    ]);
    let stage = Stage::sqlite(settings).await;
    let mut player = stage.visit().await;

    player.ask("Forge", named([])).await.unwrap();
    let forging = collector
        .find("call Forge", |trace| trace.span("heat").is_some())
        .await;
    assert_eq!(
        forging.span("heat").unwrap().attributes["forge.degrees"],
        "900"
    );
    let handler = forging.span("handle Forge").unwrap();
    assert_eq!(handler.events, ["a blade is forged"]);
    let logs = stage.logs();
    let line = logs
        .lines()
        .find(|it| it.contains("a blade is forged"))
        .unwrap();
    assert!(line.contains(&forging.id), "{line}");
    assert!(
        line.contains(&handler.attributes["cellmesh.entity.id"]),
        "{line}"
    );

    let cooling = collector.find("timer Cool", |_| true).await;
    assert_eq!(cooling.root().unwrap().links, [forging.id]);

    for (call, span, code) in [
        ("Shatter", "handle Shatter", "internal_error"),
        ("Consult", "wait for Ponder", "timeout"),
    ] {
        assert_eq!(player.ask(call, named([])).await.unwrap_err().code, code);
        let root = format!("call {call}");
        let trace = collector.find(&root, |it| it.span(span).is_some()).await;
        for failed in [&root, span].map(|name| trace.span(name).unwrap()) {
            assert!(
                failed.has_failed && failed.attributes["error.type"] == code,
                "{failed:?}"
            );
        }
    }
    assert!(!format!("{:?}", collector.traces()).contains("brittle"));
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_are_counted_by_the_names_in_the_schema_alone() {
    let cluster = stores().await;
    let [gate, base, ..] = &cluster.add_all().await;
    let mut player = Player::log_in(&gate.tcp().await, "").await;
    player.ask("ClaimDaily", named([])).await.unwrap();
    for _ in 0..2 {
        player.ask("ClaimDaily", named([])).await.unwrap_err();
    }
    player
        .ask("RedeemCode", named([("code", "NOPE".into())]))
        .await
        .unwrap_err();
    gate::call_unknown(&gate.tcp().await, "MadeUp").await;

    let of_the_call = async |name: &str| {
        let series = format!(r#"cellmesh_call_{name}{{service="base",call="ClaimDaily"}}"#);
        base.metric(&series).await
    };
    assert_eq!(of_the_call("seconds_count").await, 3.0);
    assert_eq!(of_the_call("refusals_total").await, 2.0);
    assert!(of_the_call("seconds_sum").await > 0.0);
    let refused_later = r#"cellmesh_call_refusals_total{service="base",call="RedeemCode"}"#;
    assert_eq!(base.metric(refused_later).await, 1.0);
    assert!(!base.admin("/metrics").await.unwrap().1.contains("MadeUp"));
}
