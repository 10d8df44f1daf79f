//! Worlds and pods of other releases.

use std::{fs, path::Path, process::Command};

use cellmesh_mesh::{Signer, registry::etcd::announcement};
use cellmesh_proto::{
    MESH_PROTOCOL,
    mesh::{
        Member,
        Service::{Base, Persistence},
    },
};
use cellmesh_tests::{Cluster, eventually, mesh_secret};
use serde_json::json;
use tempfile::TempDir;

use super::{bazaar, gold_in};
use crate::BINARY;

/// tests/fixtures/README.md says how these worlds were made.
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");
const FIXTURE_GOLD: u64 = 40_000;
const FIXTURE_BASE_SHARDS: &str = "4";

/// Runs a world that was stored in the middle of its trades, until they have all ended.
async fn finds_all_gold(mut cluster: Cluster, database_url: String) {
    let stored = gold_in(&database_url);
    assert!(
        stored["gold"].as_u64() < Some(FIXTURE_GOLD) && stored["calls_under_way"] != 0,
        "{stored}"
    );

    // An export changes nothing, and so needs no migration.
    let folder = TempDir::new().unwrap();
    let mut export = Command::new(BINARY);
    export
        .env_clear()
        .args(["ctl", "export", "--database-url", &database_url])
        .arg(folder.path().join("world"));
    assert!(export.output().unwrap().status.success());

    cluster
        .env
        .push(("CELLMESH_BASE_SHARDS", FIXTURE_BASE_SHARDS.to_owned()));
    cluster
        .env
        .push(("CELLMESH_DATABASE_URL", database_url.clone()));
    let _pods = cluster.add_all().await;
    let whole = json!({ "gold": FIXTURE_GOLD, "calls_under_way": 0, "problems": [] });
    eventually("all the gold", async || {
        (gold_in(&database_url) == whole).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sqlite_world_of_version_1_opens_with_all_its_gold() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("world.sqlite");
    fs::copy(Path::new(FIXTURES).join("version-1.sqlite"), &file).unwrap();
    finds_all_gold(
        bazaar().await,
        cellmesh_persistence::sqlite_url(&file).unwrap(),
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_postgresql_dump_of_version_1_opens_with_all_its_gold() {
    let cluster = bazaar().await;
    cluster
        .postgres
        .restore(&Path::new(FIXTURES).join("version-1.sql"));
    let url = cluster.postgres.url.clone();
    finds_all_gold(cluster, url).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn persistence_starts_after_a_later_migration_unless_that_is_breaking() {
    let cluster = bazaar().await;
    cluster.add(Persistence).await.terminate().await;
    assert_eq!(
        cluster
            .postgres
            .query("SELECT max(version) FROM _sqlx_migrations"),
        "3",
        "version 1 would refuse it"
    );
    cluster
        .postgres
        .query("INSERT INTO migrations VALUES (999, 'pets', now(), true, '', 0)");
    cluster.add(Persistence).await.terminate().await;

    cluster
        .postgres
        .query("UPDATE migrations SET description = 'breaking_pets' WHERE version = 999");
    let mut refusing = cluster.spawn(Persistence);
    assert!(!refusing.exited().await.success());
    refusing
        .logs("is from a newer Cellmesh, whose migration 999")
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pod_waits_for_those_of_another_protocol_and_takes_none_of_their_shards() {
    let cluster = bazaar().await;
    let _persistence = cluster.add(Persistence).await;
    let mut etcd = etcd_client::Client::connect([&cluster.etcd.url], None)
        .await
        .unwrap();
    let signer = Signer::new("the secret", [mesh_secret().as_bytes()]).unwrap();
    // The first version announces no protocol, which reads as 0.
    for protocol in [0, MESH_PROTOCOL + 1] {
        let other = Member {
            id: 7,
            name: "base-of-old".to_owned(),
            protocol,
            ..Member::default()
        };
        let (key, value) = announcement("/cellmesh/cellmesh/members/", &other, &signer);
        etcd.put(key.clone(), value, None).await.unwrap();

        let mut base = cluster.spawn(Base);
        base.unready("base-of-old speaks version").await;
        base.unready("CHANGELOG.md").await;
        assert_eq!(base.metric("cellmesh_other_protocol_pods").await, 1.0);
        assert!(base.member(&cluster.observer.node.view(), Base).is_none());
        assert_eq!(
            cluster.postgres.query("SELECT count(owner) FROM shards"),
            "0"
        );

        etcd.delete(key, None).await.unwrap();
        base.ready().await;
        base.signal(cellmesh_tests::Signal::KILL);
        base.exited().await;
        cluster
            .observer
            .until("its lease to end", |view| base.member(view, Base).is_none())
            .await;
        cluster.postgres.query("UPDATE shards SET owner = NULL");
    }
}
