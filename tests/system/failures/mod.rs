//! Things that hang, fail over or half die. Most of these play the bazaar, under default settings.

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

/// The stores, for a world with one base shard, so that all players share it.
async fn bazaar() -> Cluster {
    let mut cluster = Cluster::start(BINARY, "bazaar").await;
    cluster.env.push(("CELLMESH_BASE_SHARDS", "1".to_owned()));
    cluster
}

/// Returns when the merchant is in a space.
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

/// Has a part of a merchant keep a number, which is not committed. Returns the number that it had.
async fn count(player: &mut Player, call: &str, number: u64) -> u64 {
    player
        .ask(call, named([("count", number.into())]))
        .await
        .unwrap()
        .as_u64()
        .unwrap()
}

/// For the bounds that docs/guarantees.md gives. They follow from deadlines, and not from the machine's speed.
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
