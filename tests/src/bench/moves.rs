//! How long a cell stands still when it moves.

use std::time::Duration;

use anyhow::{Result, ensure};
use cellmesh_proto::{ShardId, mesh::Service};
use cellmesh_tests::{Cluster, Observer, eventually};
use serde_json::{Value, json};

use crate::crowd::{CRATES, WALKERS, WALKERS_VARIABLE};

/// The time between two moves, in which the cell ticks about twice. It is not a multiple of the
/// tick, so moves fall in every phase of a tick.
const GAP: Duration = Duration::from_millis(107);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The etcd of a running `crowd` world. Without it, one is started on loopback
    #[arg(long)]
    etcd: Option<String>,
    #[arg(long, default_value = "cellmesh")]
    cluster: String,
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..))]
    moves: u16,
}

pub(crate) async fn run(args: Args) -> Result<Value> {
    if let Some(etcd) = args.etcd {
        return measure(
            &Observer::start(&etcd, &args.cluster, Service::Unspecified)
                .await
                .0,
            WALKERS,
            args.moves,
        )
        .await;
    }
    of_walkers(WALKERS, args.moves).await
}

pub(crate) async fn of_walkers(walkers: u32, moves: u16) -> Result<Value> {
    let mut cluster = Cluster::start(std::env::current_exe()?, "crowd").await;
    cluster.env.push((WALKERS_VARIABLE, walkers.to_string()));
    let _pods = [Service::Persistence, Service::GameCell, Service::GameCell]
        .map(|service| cluster.spawn(service));
    measure(&cluster.observer, walkers, moves).await
}

async fn measure(observer: &Observer, walkers: u32, moves: u16) -> Result<Value> {
    let square = ShardId::of_space("square");
    let warehouse = ShardId::of_space("warehouse");
    observer
        .until("two game-cell pods", |view| {
            view.members(Service::GameCell).count() >= 2
        })
        .await;
    eventually("the walkers", async || {
        (observer.holding(square).await.1.entities > walkers).then_some(())
    })
    .await;
    let generations = async || {
        [
            observer.holding(square).await.1.generation,
            observer.holding(warehouse).await.1.generation,
        ]
    };
    let generations_before = generations().await;

    let mut pauses = Vec::new();
    let mut snapshot_bytes = 0;
    for _ in 0..moves {
        tokio::time::sleep(GAP).await;
        let moved = observer.move_elsewhere(square).await?;
        ensure!(
            moved.entities == walkers + 1,
            "the square has {} entities",
            moved.entities
        );
        pauses.push(moved.pause_micros);
        snapshot_bytes = moved.snapshot_bytes;
    }
    pauses.sort_unstable();
    let percentile =
        |percent: usize| pauses[(pauses.len() * percent).div_ceil(100) - 1] as f64 / 1e3;

    let is_full = async || observer.holding(warehouse).await.1.entities > CRATES;
    observer.call_space(warehouse, "Fill", is_full).await;
    // Move there and back, so that the second snapshot is of what the first one restored.
    let there = observer.move_elsewhere(warehouse).await?;
    let back = observer.move_elsewhere(warehouse).await?;
    ensure!(
        back.entities == CRATES + 1 && back.snapshot_bytes >= 64 << 20,
        "the warehouse came back as {back:?}"
    );
    ensure!(
        generations().await == generations_before,
        "a cell was recovered from storage, and not moved"
    );
    Ok(json!({
        "moves": moves,
        "entities": walkers,
        "snapshot_bytes": snapshot_bytes,
        "pause_ms_p50": percentile(50),
        "pause_ms_p99": percentile(99),
        "pause_ms_max": percentile(100),
        "large_snapshot_bytes": back.snapshot_bytes,
        "large_pause_ms": there.pause_micros.max(back.pause_micros) as f64 / 1e3,
    }))
}
