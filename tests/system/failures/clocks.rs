//! Clocks that are wrong, and clocks that are corrected.

use std::time::SystemTime;

use cellmesh_client::named;
use cellmesh_proto::mesh::Service::{Base, GameCell, Gate, Persistence};
use cellmesh_tests::{Cluster, FakeClock, Player, Pod, eventually};

use super::{bazaar, merchant};
use crate::stage::close_code;

const DAY: i64 = 24 * 3600;

async fn until_skewed(pod: &Pod, metric: &str, seconds: i64) {
    let is_there = async || ((pod.metric(metric).await - seconds as f64).abs() < 5.0).then_some(());
    eventually(
        &format!("{metric} of {} to be {seconds}", pod.name),
        is_there,
    )
    .await;
}

/// Days by which the world's time, as reported to a player, is ahead of this machine's.
async fn days_ahead(gate: &Pod, number: u32) -> i64 {
    let since_epoch = |time: SystemTime| {
        time.duration_since(SystemTime::UNIX_EPOCH)
            .unwrap()
            .as_secs_f64()
    };
    let server_time = merchant(&gate.tcp().await, number).await.0.server_time();
    ((since_epoch(server_time) - since_epoch(SystemTime::now())) / DAY as f64).round() as i64
}

/// Sets a durable timer for a second, and waits until it has fired.
async fn lend(cluster: &Cluster, player: &mut Player) {
    player
        .ask("Lend", named([("gold", 10.into())]))
        .await
        .unwrap();
    let has_fired = async || {
        player.wait_ticks(2).await;
        (cluster
            .postgres
            .query("SELECT count(*) FROM calls WHERE timer_of IS NOT NULL")
            == "0")
            .then_some(())
    };
    eventually("a durable timer", has_fired).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pod_whose_clock_is_a_day_ahead_is_reported_and_moves_no_time() {
    let cluster = bazaar().await;
    let clock = FakeClock::ahead_by(DAY);
    let wrong = [Base, Gate, Persistence].map(|service| cluster.spawn_with(service, &clock.env()));
    let [gate, _cell] = [cluster.add(Gate).await, cluster.add(GameCell).await];
    for pod in &wrong {
        pod.ready().await;
        until_skewed(pod, "cellmesh_clock_skew_seconds", DAY).await;
    }
    let [mut base, wrong_gate, _persistence] = wrong;
    base.logs("this pod's clock differs").await;
    assert_eq!(days_ahead(&wrong_gate, 2).await, 0);

    // The later login wins, though the earlier one's gate is a day ahead.
    let mut first = merchant(&wrong_gate.tcp().await, 1).await;
    let mut second = merchant(&gate.tcp().await, 1).await;
    assert_eq!(close_code(&mut first.0).await, "replaced");

    let _successor = cluster.add(Base).await;
    base.terminate().await;
    lend(&cluster, &mut second).await;
    clock.set(0);
    until_skewed(&wrong_gate, "cellmesh_clock_skew_seconds", 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_world_follows_a_step_of_the_databases_clock_only_when_most_pods_agree() {
    let mut cluster = bazaar().await;
    let server_clock = FakeClock::ahead_by(DAY);
    let pod_clock = FakeClock::ahead_by(DAY);
    cluster.postgres = cluster.postgres.restart_with(&server_clock.env()).await;
    cluster.env.extend(pod_clock.env());
    let [gate, base, .., persistence] = &cluster.add_all().await;
    let mut player = merchant(&gate.tcp().await, 1).await;
    assert_eq!(days_ahead(gate, 2).await, 1);

    server_clock.set(0);
    until_skewed(persistence, "cellmesh_sql_clock_skew_seconds", -DAY).await;
    lend(&cluster, &mut player).await;
    assert_eq!(days_ahead(gate, 3).await, 1);

    pod_clock.set(0);
    until_skewed(persistence, "cellmesh_sql_clock_skew_seconds", 0).await;
    eventually("the gate to follow", async || {
        (days_ahead(gate, 4).await == 0).then_some(())
    })
    .await;
    // A durable timer is set for a date, so one set before the base pod has followed the clock's
    // correction would be due tomorrow.
    player.wait_ticks(30).await;
    until_skewed(base, "cellmesh_clock_skew_seconds", 0).await;
    lend(&cluster, &mut player).await;

    // The earlier login now seems to be from tomorrow.
    let _again = merchant(&gate.tcp().await, 1).await;
    assert_eq!(close_code(&mut player.0).await, "replaced");
}
