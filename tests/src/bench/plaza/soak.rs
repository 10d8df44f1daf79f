//! Memory over a long time in which new guests come and go, and shards move.

use std::time::Duration;

use anyhow::Result;
use cellmesh_client::{Client, GateAddress, Login, named};
use cellmesh_proto::{
    ShardId,
    mesh::Service::{Base, GameCell, Gate},
};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tokio::time::{self, Instant};

use super::world::World;

const PLAYERS: u64 = 300;
const SIDE: f32 = 245.0;
/// How many waypoints a visit has. They are sent at ten a second.
const WAYPOINTS: std::ops::Range<u32> = 50..150;
const MOVE_GAP: Duration = Duration::from_secs(1);
const SAMPLES: u32 = 60;

pub(super) async fn run(time: Duration) -> Result<Value> {
    // The cache of idle entities grows to its limit by design. A small limit is reached early, so
    // that growth does not look like a leak.
    let mut world = World::start("plaza", &[("CELLMESH_CACHE_MIB", "1")]).await?;
    world.add(Base).await;
    world.add(GameCell).await;
    let gate = world.pod(Gate).websocket().await;
    let started = Instant::now();
    let end = started + time;
    let observer = &world.cluster.observer;
    let commits_before = world.sql_commits();

    let visits = try_join_all((0..PLAYERS).map(|seat| keep_visiting(&gate, seat, end)));
    let moves = async {
        let mut rounds = 0;
        while Instant::now() < end {
            time::sleep(MOVE_GAP).await;
            observer.move_elsewhere(ShardId::of_space("square")).await?;
            observer.move_elsewhere(ShardId(rounds % 128)).await?;
            rounds += 1;
        }
        anyhow::Ok(2 * rounds)
    };
    let samples = async {
        let mut samples = Vec::new();
        for count in 1..=SAMPLES {
            time::sleep_until(started + time * count / SAMPLES).await;
            samples.push(world.memory());
        }
        anyhow::Ok(samples)
    };
    let (visits, moves, samples) = tokio::try_join!(visits, moves, samples)?;

    let thirds = Vec::from_iter(
        samples
            .chunks(samples.len() / 3)
            .map(|third| third.as_flattened().iter().map(|(_, mib)| mib).sum::<f64>()),
    );
    let series = |service: usize| {
        Vec::from_iter(
            samples
                .iter()
                .map(|sample| (sample[service].1 * 10.0).round() / 10.0),
        )
    };
    Ok(json!({
        "seconds": time.as_secs(),
        "logins": visits.iter().sum::<u64>(),
        "moves": moves,
        "sql_commits": world.sql_commits() - commits_before,
        "memory_growth": thirds[2] / thirds[1],
        "mib": Value::from_iter(samples[0].iter().enumerate().map(|(service, (name, _))| (*name, series(service)))),
    }))
}

/// Logs in one guest after another until `end`, and returns how many there were.
async fn keep_visiting(gate: &GateAddress, seat: u64, end: Instant) -> Result<u64> {
    let mut random = fastrand::Rng::with_seed(seat);
    let mut visits = 0;
    while Instant::now() < end {
        let mut client = Client::connect(gate, Login::guest(format!("Guest {seat}"))).await?;
        let waypoints = random.u32(WAYPOINTS);
        let mut anywhere = || named(["x", "z"].map(|axis| (axis, (random.f32() * SIDE).into())));
        while client.replica().base().is_none() {
            client.next().await?;
        }
        client.send_by_name("Arrive", &anywhere()).await?;
        while client.replica().me().is_none() {
            client.next().await?;
        }
        for _ in 0..waypoints {
            client.send_by_name("WalkTo", &anywhere()).await?;
            let next_at = Instant::now() + Duration::from_millis(100);
            while time::timeout_at(next_at, client.next())
                .await
                .ok()
                .transpose()?
                .is_some()
            {}
        }
        client.log_out().await?;
        visits += 1;
    }
    Ok(visits)
}
