//! Matches on a cluster.

use cellmesh_proto::mesh::Service::{Base, GameCell, Gate, Pathfinding, Persistence};
use cellmesh_tests::{Bots, Cluster};

use crate::BINARY;

#[tokio::test(flavor = "multi_thread")]
async fn matches_start_on_the_least_loaded_pod_and_go_on_through_a_scale_down() {
    let cluster = Cluster::start(BINARY, "skirmish").await;
    let [gate, _base, _paths, _store, mut cells @ ..] =
        [Gate, Base, Pathfinding, Persistence, GameCell, GameCell].map(|it| cluster.spawn(it));
    cluster
        .observer
        .until("the pods", |view| {
            view.holdings().count() == Cluster::BASE_SHARDS && view.members(GameCell).count() == 2
        })
        .await;
    gate.ready().await;
    let mut bots = Bots::with_script(
        gate.tcp().await,
        8,
        cellmesh_skirmish_bot::script_with_unit_connections,
    )
    .await;
    cluster
        .observer
        .until("a match on each pod", |view| {
            cells.iter().all(|cell| cell.shards(view) == 1)
        })
        .await;
    bots.until(|report| report.counters.get("foes_sighted") > Some(&0))
        .await;
    cells[0].terminate().await;
    assert!(cells[0].log().contains("moved"));

    bots.until(|report| report.scores.get("matches_finished") >= Some(&2))
        .await;
    let report = bots.expect_nothing_lost().await;
    assert!(
        ["orders_by_units", "strikes_seen", "detours_seen"]
            .iter()
            .all(|name| report.counters.get(name) > Some(&0)),
        "{report:#?}"
    );
}
