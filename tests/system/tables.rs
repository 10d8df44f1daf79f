//! Pushing designers' tables to a running world.

use std::{collections::BTreeSet, fs, process::Command};

use cellmesh_client::{Refusal, named};
use cellmesh_proto::mesh::Service;
use cellmesh_tests::{Bots, Player, Pod};
use serde_json::Value;
use tempfile::TempDir;

use crate::{BINARY, stores};

/// Pushes Realm's tables with these items.
async fn push(pod: &Pod, items: &str) -> Result<(), String> {
    let folder = TempDir::new().unwrap();
    for file in ["monsters.csv", "tables.ron"] {
        fs::copy(
            format!(
                "{}/../games/realm/tables/{file}",
                env!("CARGO_MANIFEST_DIR")
            ),
            folder.path().join(file),
        )
        .unwrap();
    }
    fs::write(folder.path().join("items.csv"), items).unwrap();
    let mut command = Command::new(BINARY);
    command
        .args([
            "ctl",
            "tables",
            "push",
            "--admin",
            &format!("http://{}", pod.logged("admin").await),
        ])
        .env("CELLMESH_ADMIN_TOKEN", cellmesh_tests::ADMIN_TOKEN)
        .arg(folder.path());
    let output = tokio::process::Command::from(command)
        .output()
        .await
        .unwrap();
    output
        .status
        .success()
        .then_some(())
        .ok_or(String::from_utf8(output.stderr).unwrap())
}

async fn digests(pod: &Pod) -> BTreeSet<String> {
    let shards: Vec<Value> =
        serde_json::from_str(&pod.admin("/v1/shards").await.unwrap().1).unwrap();
    shards
        .iter()
        .map(|shard| shard["tables"].as_str().unwrap().to_owned())
        .collect()
}

async fn drink_the_sword(player: &mut Player) -> Result<(), Refusal> {
    player
        .ask("Drink", named([("item", 1.into())]))
        .await
        .map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn tables_change_all_or_nothing_under_players_and_outlast_their_pods() {
    let cluster = stores().await;
    let [gate, mut base, _cell, _pathfinding, _persistence] = cluster.add_all().await;
    let mut bots = Bots::start(gate.websocket().await, 5).await;
    let built_in = digests(&gate).await;
    let mut player = Player::log_in(&gate.tcp().await, "").await;
    let items = include_str!("../../games/realm/tables/items.csv")
        .replace("Sword,Weapon,", "Sword,Weapon,1");

    for (bad, reason) in [
        (
            items.replace("Gem,,\n", ""),
            "monsters.csv, row 2, column H (drops[]): the table `items` has no row `Gem`",
        ),
        (
            items.replace("Weapon,1", "Weapon,1.5"),
            "the table `items` does not fit the game: in entry 1, `heals`",
        ),
        (
            items.replace("heals", "cures"),
            "the column `heals` is missing",
        ),
    ] {
        let said = push(&gate, &bad).await.unwrap_err();
        assert!(said.contains(reason), "{said}");
    }
    assert_eq!(digests(&gate).await, built_in);
    assert_eq!(
        drink_the_sword(&mut player).await.unwrap_err().code,
        "not_a_potion"
    );

    push(&gate, &items).await.unwrap();
    let pushed = digests(&gate).await;
    assert!(pushed.len() == 1 && pushed != built_in);
    let _next = cluster.add(Service::Base).await;
    base.terminate().await;
    assert_eq!(drink_the_sword(&mut player).await, Ok(()));
    assert_eq!(digests(&gate).await, pushed);
    bots.play_on().await;
    bots.expect_nothing_lost().await;
}
