//! PostgreSQL, and the pods that talk to it.

use std::time::Duration;

use cellmesh_client::{Event, Part, named};
use cellmesh_mesh::View;
use cellmesh_proto::mesh::{
    Holding,
    Service::{Base, GameCell, Gate, Persistence},
};
use cellmesh_tests::{PgBouncer, Relay, Signal, eventually};
use tempfile::TempDir;
use tokio::time;

use super::{bazaar, commit, count, merchant, within};

#[tokio::test(flavor = "multi_thread")]
async fn a_persistence_pod_that_vanishes_inside_a_transaction_keeps_no_lock() {
    let mut cluster = bazaar().await;
    let relay = Relay::to(cluster.postgres.address);
    cluster.env.push((
        "CELLMESH_DATABASE_URL",
        relay.stand_in(&cluster.postgres.url),
    ));
    let [gate, .., doomed] = &cluster.add_all().await;
    let address = gate.tcp().await;
    let mut player = merchant(&address, 1).await;
    cluster.env.pop();
    let _survivor = cluster.add(Persistence).await;

    // A base shard's saves stay with the older pod. The delay makes it easy to stop a save
    // half-way.
    relay.set_delay(Duration::from_millis(150));
    let holds_the_row =
        "SELECT count(*) FROM (SELECT FROM shards WHERE id = 0 FOR UPDATE SKIP LOCKED) free";
    let catch = async || {
        player.0.call_by_name("Commit", &named([])).await.unwrap();
        time::sleep(Duration::from_millis(100)).await;
        relay.set_frozen(true);
        let is_caught = cluster.postgres.query(holds_the_row) == "0";
        relay.set_frozen(is_caught);
        is_caught.then_some(())
    };
    eventually("a transaction that holds the shard's row", catch).await;
    doomed.signal(Signal::KILL);

    within(15, "a commit and a login", async {
        tokio::join!(commit(&mut player), merchant(&address, 2))
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn writes_follow_a_failover_though_the_old_primary_comes_back_read_only_or_hangs() {
    let mut cluster = bazaar().await;
    let relay = Relay::to(cluster.postgres.address);
    cluster.env.push((
        "CELLMESH_DATABASE_URL",
        relay.stand_in(&cluster.postgres.url),
    ));
    let [gate, .., persistence] = &cluster.add_all().await;
    let second = cluster.postgres.standby().await;
    let mut player = merchant(&gate.tcp().await, 1).await;
    count(&mut player, "CountInBase", 7).await;

    cluster.postgres.demote(async { second.promote() }).await;
    persistence.unready("read-only").await;
    assert_eq!(
        persistence
            .metric(r#"cellmesh_store_up{service="persistence",store="sql"}"#)
            .await,
        0.0
    );
    assert_eq!(persistence.admin("/healthz").await.unwrap().0, 200);
    relay.retarget(second.address);
    within(
        10,
        "a commit after a read-only primary",
        commit(&mut player),
    )
    .await;

    let third = second.standby().await;
    let hanging = second.process.pause();
    third.promote();
    relay.retarget(third.address);
    within(10, "a commit after a hanging primary", commit(&mut player)).await;
    drop(hanging);
    persistence.ready().await;
    assert_eq!(
        count(&mut player, "CountInBase", 8).await,
        7,
        "the shard has gone back"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restored_dump_is_not_mixed_with_newer_checkpoints() {
    let cluster = bazaar().await;
    let folder = TempDir::new().unwrap();
    let dump = folder.path().join("dump.sql");
    let pods = cluster.add_all().await;
    let mut player = merchant(&pods[0].tcp().await, 1).await;
    count(&mut player, "CountInBase", 1).await;
    commit(&mut player).await;
    cluster.postgres.dump(&dump);

    // The base shard saves nothing more to SQL, so its checkpoint builds on the very version that
    // the dump has.
    player.wait_ticks(20).await;
    count(&mut player, "CountInBase", 2).await;
    player.wait_ticks(20).await;
    drop(pods);
    cluster.postgres.restore(&dump);

    cluster
        .observer
        .until("the leases to end", |view| view.all().is_empty())
        .await;
    let [gate, .., persistence] = &cluster.add_all().await;
    let mut player = merchant(&gate.tcp().await, 1).await;
    assert_eq!(count(&mut player, "CountInBase", 3).await, 1);
    assert!(persistence.metric("cellmesh_sql_setbacks_total").await > 0.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dump_that_is_restored_under_running_pods_takes_every_shard_back() {
    let mut cluster = bazaar().await;
    let relay = Relay::to(cluster.postgres.address);
    cluster.env.push((
        "CELLMESH_DATABASE_URL",
        relay.stand_in(&cluster.postgres.url),
    ));
    let folder = TempDir::new().unwrap();
    let dump = folder.path().join("dump.sql");
    let [gate, .., persistence] = &cluster.add_all().await;
    let mut player = merchant(&gate.tcp().await, 1).await;
    count(&mut player, "CountInBase", 1).await;
    commit(&mut player).await;
    cluster.postgres.dump(&dump);
    player.wait_ticks(20).await;
    count(&mut player, "CountInBase", 2).await;
    commit(&mut player).await;

    let shards = cluster.observer.node.view().holdings().count();
    relay.set_frozen(true);
    cluster.postgres.restore(&dump);
    relay.set_frozen(false);
    persistence.logs("SQL has lost writes").await;
    let have_all_gone_back = |view: &View| {
        let is_recovered = |(_, holding): (_, &Holding)| holding.generation > 1;
        view.holdings().count() == shards && view.holdings().all(is_recovered)
    };
    within(
        10,
        "the recoveries",
        cluster.observer.until("all to go back", have_all_gone_back),
    )
    .await;
    assert!(persistence.metric("cellmesh_sql_setbacks_total").await > 0.0);
    while !player
        .0
        .next()
        .await
        .unwrap()
        .contains(&Event::Reset(Part::Base))
    {}
    assert_eq!(count(&mut player, "CountInBase", 3).await, 1);
    commit(&mut player).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_world_is_made_and_played_through_pgbouncer_in_transaction_mode() {
    let mut cluster = bazaar().await;
    let bouncer = PgBouncer::before(&cluster.postgres).await;
    cluster
        .env
        .push(("CELLMESH_DATABASE_URL", bouncer.url.clone()));
    // Two persistence pods migrate at once.
    let pods =
        [Persistence, Persistence, Gate, Base, GameCell].map(|service| cluster.spawn(service));
    for pod in &pods {
        pod.ready().await;
    }
    for number in 0..4 {
        let mut player = merchant(&pods[2].tcp().await, number).await;
        for call in ["Pledge", "Donate", "FillPocket"] {
            player.ask(call, named([("gold", 1.into())])).await.unwrap();
        }
        player.ask("Gossip", named([])).await.unwrap();
    }
    assert_eq!(
        cluster
            .postgres
            .query("SELECT count(*) FROM cellmesh_entities"),
        "4"
    );
    let server_log = cluster.postgres.process.log();
    assert!(!server_log.contains("prepared statement"), "{server_log}");
    assert_eq!(
        cluster
            .postgres
            .query("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"),
        "0"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_on_another_host_must_show_a_certificate_unless_the_url_says_otherwise() {
    let cluster = bazaar().await;
    // 0.0.0.0 is not a loopback address, though Linux sends it to this machine.
    let url = cluster.postgres.url.replace("127.0.0.1", "0.0.0.0");
    let strict = cluster.spawn_with(Persistence, &[("CELLMESH_DATABASE_URL", url.clone())]);
    strict.unready("unless the URL sets sslmode").await;
    cluster
        .spawn_with(
            Persistence,
            &[("CELLMESH_DATABASE_URL", url + "?sslmode=disable")],
        )
        .ready()
        .await;
}
