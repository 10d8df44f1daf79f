//! Services and stores that hang, fail over or partly fail. Most of these tests run the game
//! `bazaar`, with default settings.

mod clients;
mod clocks;
mod etcd;
mod owners;
mod redis;
mod sql;
mod surroundings;
mod versions;

use std::{process::Command, time::Duration};

use cellmesh_client::{Client, GateAddress, Login, named};
use cellmesh_tests::{Cluster, Player};
use serde_json::Value;
use tokio::time::Instant;

use crate::BINARY;

/// Starts the stores for a world with one base shard, so that all players share that shard.
async fn bazaar() -> Cluster {
    let mut cluster = Cluster::start(BINARY, "bazaar").await;
    cluster.env.push(("CELLMESH_BASE_SHARDS", "1".to_owned()));
    cluster
}

/// Logs in as the merchant of this number, and waits until it is in a space.
async fn merchant(gate: &GateAddress, number: u32) -> Player {
    let login = Login::guest("").with_token(format!("{number:032x}"));
    let mut player = Player(Client::connect(gate, login).await.unwrap());
    player
        .until("a space", |replica| replica.me().map(drop))
        .await;
    player
}

async fn commit(player: &mut Player) {
    player.ask("Commit", named([])).await.unwrap();
}

/// Stores a number in one of a merchant's parts, without a commit. Returns the previous number.
async fn count(player: &mut Player, call: &str, number: u64) -> u64 {
    player
        .ask(call, named([("count", number.into())]))
        .await
        .unwrap()
        .as_u64()
        .unwrap()
}

/// Asserts that `work` meets a time bound from docs/guarantees.md. Those bounds follow from
/// deadlines, not from the machine's speed.
async fn within<T>(seconds: u64, what: &str, work: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let result = work.await;
    eprintln!("{what}: {:.1?}", started.elapsed());
    assert!(
        started.elapsed() <= Duration::from_secs(seconds),
        "{what} took {:?}",
        started.elapsed()
    );
    result
}

/// What `cellmesh-bench gold` finds in a bazaar's database.
fn gold_in(database_url: &str) -> Value {
    let output = Command::new(BINARY)
        .args(["gold", "--database-url", database_url])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}
