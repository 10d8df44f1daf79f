//! Prediction and fair hits on a cluster, over a slow network.

use std::time::Duration;

use cellmesh_client::{Latency, bots::Run};
use cellmesh_proto::{ShardId, mesh::Service::GameCell};
use cellmesh_tests::{Bots, Cluster};

use crate::BINARY;

/// The bounds leave room for a machine that stalls. `make bench-hits` has the strict ones.
#[tokio::test(flavor = "multi_thread")]
async fn shots_hit_as_drawn_while_the_arena_moves_and_miss_without_rewind() {
    let cluster = Cluster::start(BINARY, "arena").await;
    let [gate, ..] = &cluster.add_all().await;
    let _second_cell = cluster.add(GameCell).await;
    let latency = Latency::new(Duration::from_millis(100), Duration::from_millis(20));
    let gate = gate.websocket().await.with_latency(latency);

    let mut bots = Bots::with_script(gate.clone(), 8, cellmesh_arena_bot::script).await;
    let view = cluster.observer.node.view();
    let mut shards = view.holdings().map(|(_, holding)| ShardId(holding.shard));
    let arena = shards.find(|shard| shard.is_cell()).unwrap();
    while bots.report().await.counters.get("hits_on_screen") < Some(&100) {
        cluster.observer.move_elsewhere(arena).await.unwrap();
    }
    let report = bots.expect_nothing_lost().await;
    assert!(report.figures["hit_agreement"] > 0.85, "{report:#?}");
    assert!(
        report.counters["corrections"] < report.calls_sent / 20,
        "{report:#?}"
    );

    let run = Run::new(gate, 8, Duration::from_secs(6), cellmesh_arena_bot::script);
    let report = run
        .without_rewind()
        .play(std::future::pending(), |_| {})
        .await;
    assert!(report.figures["hit_agreement"] < 0.7, "{report:#?}");
}
