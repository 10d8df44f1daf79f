//! What players see when the servers, or their own links, cannot carry all frames.

use std::time::Duration;

use anyhow::Result;
use cellmesh_proto::mesh::Service::Gate;
use cellmesh_tests::SlowLink;
use serde_json::{Value, json};
use tokio::time::{self, Instant};

use super::{
    SETTLING_TIME, percentile,
    walkers::{Manner, Walkers, side_for},
    world::World,
};

/// Those who stay when the load falls.
const REMAINING: u32 = 1000;
/// How long after that all must be as usual.
const RECOVERY_TIME: Duration = Duration::from_secs(5);
/// So many stand in one view that a frame has about a kilobyte.
const CROWD: u32 = 300;
const CROWD_SIDE: f32 = 30.0;

pub(super) async fn too_many_players(players: u32, time: Duration) -> Result<Value> {
    let world = World::start("plaza", &[]).await?;
    let gate = world.pod(Gate).websocket().await.to_string();
    let side = side_for(players);
    let mut remaining = Walkers::start_in(&gate, 0..REMAINING, side, Manner::Playing).await?;
    let mut others = Walkers::start_in(&gate, REMAINING..players, side, Manner::Blind).await?;

    time::sleep(SETTLING_TIME).await;
    let (hz, delay) = sample(&mut remaining, REMAINING, time).await?;
    others.take()?;
    drop(others);
    time::sleep(RECOVERY_TIME).await;
    let (hz_after, delay_after) = sample(&mut remaining, REMAINING, RECOVERY_TIME).await?;

    Ok(json!({
        "overload_delay_ms_p99": delay,
        "overload": { "players": players, "hz": hz, "hz_after": hz_after, "delay_ms_p99_after": delay_after },
    }))
}

/// One player's link carries half of what the player would be sent.
pub(super) async fn slow_link(time: Duration) -> Result<Value> {
    let world = World::start("plaza", &[]).await?;
    let gate = world.pod(Gate).websocket().await.to_string();
    let mut crowd = Walkers::start_in(&gate, 1..CROWD, CROWD_SIDE, Manner::Blind).await?;
    let link = SlowLink::to(&gate).await;
    let mut player = Walkers::start_in(&link.url, 0..1, CROWD_SIDE, Manner::Playing).await?;

    time::sleep(SETTLING_TIME).await;
    player.take()?;
    time::sleep(SETTLING_TIME).await;
    let bytes_per_second = player.take()?.bytes / SETTLING_TIME.as_secs();
    link.limit(bytes_per_second / 2);
    let (hz, delay) = sample(&mut player, 1, 2 * time).await?;
    crowd.take()?;

    Ok(
        json!({ "slow_link": { "bytes_per_second": bytes_per_second / 2, "hz": hz, "delay_ms_p99": delay } }),
    )
}

/// The frames a second, and the input delay at p99.
async fn sample(walkers: &mut Walkers, players: u32, time: Duration) -> Result<(f64, Option<f64>)> {
    walkers.take()?;
    let started = Instant::now();
    time::sleep(time).await;
    let mut totals = walkers.take()?;
    let hz = totals.frames as f64 / started.elapsed().as_secs_f64() / f64::from(players);
    Ok((hz, percentile(&mut totals.delays, 99)))
}
