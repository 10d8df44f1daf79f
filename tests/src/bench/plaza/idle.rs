//! What it costs to keep connections and rooms in which nothing happens.

use std::time::Duration;

use anyhow::Result;
use cellmesh_proto::{
    ShardId,
    mesh::Service::{GameCell, Gate},
};
use serde_json::{Value, json};
use tokio::time::{self, Instant};

use super::{
    SETTLING_TIME,
    walkers::{Manner, Walkers},
    world::World,
};
use crate::crowd::{ROOMS, WALKERS_VARIABLE};

/// Longer than the write-behind interval, so that the changes from opening the rooms are in SQL
/// before the measurement.
const SAVING_TIME: Duration = Duration::from_secs(35);

/// The gate's resident memory for each idle connection. It excludes the kernel's buffers.
pub(super) async fn connection_kib(connections: u32) -> Result<f64> {
    let world = World::start("plaza", &[]).await?;
    let gate = world.pod(Gate);
    let before = gate.resident_kib();
    let mut walkers = Walkers::start(
        &gate.websocket().await.to_string(),
        connections,
        Manner::Idle,
    )
    .await?;
    time::sleep(SETTLING_TIME).await;
    walkers.take()?;
    Ok((gate.resident_kib() - before) as f64 / f64::from(connections))
}

pub(super) async fn rooms(time: Duration) -> Result<Value> {
    let world = World::start("crowd", &[(WALKERS_VARIABLE, "0")]).await?;
    let pod = world.pod(GameCell);
    open_rooms(&world, ROOMS).await;
    time::sleep(SAVING_TIME).await;

    let ticks = async || {
        pod.metric("cellmesh_system_seconds_count{service=\"game-cell\",system=\"burn\"}")
            .await
    };
    let all = || {
        world
            .cpu()
            .into_iter()
            .map(|(_, time)| time)
            .sum::<Duration>()
    };
    let ticks_before = ticks().await;
    let pod_before = pod.cpu();
    let all_before = all();
    let started = Instant::now();
    time::sleep(time).await;
    let ticks = ticks().await - ticks_before;
    let time = started.elapsed();
    Ok(json!({
        "rooms": count_rooms(&world),
        "ticks_run_per_second": ticks / time.as_secs_f64() / f64::from(ROOMS),
        "pod_mib": pod.resident_kib() / 1024,
        "pod_cores": (pod.cpu() - pod_before).div_duration_f64(time),
        "all_cores": all().saturating_sub(all_before).div_duration_f64(time),
    }))
}

pub(super) async fn open_rooms(world: &World, count: u32) {
    let observer = &world.cluster.observer;
    let has_begun = async || count_rooms(world) > 0;
    observer
        .call_space(ShardId::of_space("warehouse"), "OpenRooms", has_begun)
        .await;
    observer
        .until("every room", |_| count_rooms(world) == count as usize)
        .await;
}

fn count_rooms(world: &World) -> usize {
    let view = world.cluster.observer.node.view();
    view.holdings()
        .filter(|(_, holding)| ShardId(holding.shard).is_instance())
        .count()
}
