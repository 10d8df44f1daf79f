//! What buildings cost: the same players in an empty square and in a built-up one.

use std::time::Duration;

use anyhow::{Result, ensure};
use cellmesh_proto::{ShardId, mesh::Service};
use cellmesh_tests::eventually;
use serde_json::{Value, json};
use tokio::time::{self, Instant};

use super::{
    cost,
    walkers::{Manner, Walkers},
    world::World,
};
use crate::borough::{BUILDINGS_VARIABLE, SIDE};

const BUILDINGS: u32 = 200_000;
const PLAYERS: u32 = 500;
const MOVES: usize = 5;
/// Long enough for the write-behind to have stored all buildings.
const STORING_TIME: Duration = Duration::from_secs(40);

pub(super) async fn run(time: Duration) -> Result<Value> {
    let empty = measure(0, time).await?;
    let built = measure(BUILDINGS, time).await?;
    let mib = |row: &Value| row["cell_mib"].as_f64().unwrap_or_default();
    Ok(json!({
        "bytes_per_building": ((mib(&built) - mib(&empty)) * 1024.0 * 1024.0 / f64::from(BUILDINGS)).round(),
        "rows": [empty, built],
    }))
}

async fn measure(buildings: u32, time: Duration) -> Result<Value> {
    let square = ShardId::of_space("square");
    let mut world =
        World::start("borough", &[(BUILDINGS_VARIABLE, &buildings.to_string())]).await?;
    let is_built = async |world: &World| {
        let (_, holding) = world.cluster.observer.holding(square).await;
        (holding.entities > buildings).then_some(holding.generation)
    };
    let generation = eventually("the buildings", async || is_built(&world).await).await;
    if buildings > 0 {
        time::sleep(STORING_TIME).await;
    }
    let cell_kib = world.pod(Service::GameCell).resident_kib();

    let gate = world.pod(Service::Gate).websocket().await.to_string();
    let mut walkers = Walkers::start_in(&gate, 0..PLAYERS, SIDE as f32, Manner::Playing).await?;
    time::sleep(super::SETTLING_TIME).await;
    let before = world.checkpoint_bytes();
    let started = Instant::now();
    let mut row = cost::measure("cellmesh", PLAYERS, time, &mut walkers, || world.cpu()).await?;
    let checkpoint_bytes =
        (world.checkpoint_bytes() - before) as f64 / started.elapsed().as_secs_f64();

    world.add(Service::GameCell).await;
    let mut pauses = Vec::new();
    for _ in 0..MOVES {
        time::sleep(Duration::from_secs(2)).await;
        pauses.push(Duration::from_micros(
            world
                .cluster
                .observer
                .move_elsewhere(square)
                .await?
                .pause_micros,
        ));
    }
    walkers.take()?;
    // A pod announces a shard that has just come before it has counted the entities.
    ensure!(
        eventually("the buildings", async || is_built(&world).await).await == generation,
        "the square was recovered, and not moved"
    );

    row["buildings"] = buildings.into();
    row["cell_mib"] = (cell_kib as f64 / 1024.0).into();
    row["checkpoint_kib_per_second"] = (checkpoint_bytes / 1024.0).round().into();
    row["move_pause_ms"] = super::percentile(&mut pauses, 50).into();
    Ok(row)
}
