//! What a player of Arena costs: inputs and frames at 60 Hz, walking, rewind and shots.

use std::time::Duration;

use anyhow::{Result, ensure};
use cellmesh_client::bots::Run;
use cellmesh_proto::mesh::Service::Gate;
use serde_json::{Value, json};
use tokio::time::{self, Instant};

use super::{SETTLING_TIME, world::World};

const MATCHES: u32 = 20;
const PLAYERS_IN_A_MATCH: u32 = 8;
const PLAYERS: u32 = MATCHES * PLAYERS_IN_A_MATCH;

pub(super) async fn run(time: Duration) -> Result<Value> {
    let world = World::start("arena", &[]).await?;
    let gate = world.pod(Gate).websocket().await;

    let mut costs = Vec::new();
    let measure = async {
        time::sleep(2 * SETTLING_TIME).await;
        let before = world.cpu();
        let started = Instant::now();
        time::sleep(time).await;
        let player_seconds = started.elapsed().as_secs_f64() * f64::from(PLAYERS);
        for ((name, after), (_, before)) in world.cpu().into_iter().zip(before) {
            costs.push((name, (after - before).as_micros() as f64 / player_seconds));
        }
    };
    let run = Run::new(gate, PLAYERS, Duration::MAX, cellmesh_arena_bot::script);
    let report = run.play(measure, |_| {}).await;
    ensure!(report.holds(), "{report:#?}");

    let cpu_us: f64 = costs.iter().map(|(_, cost)| cost).sum();
    Ok(json!({
        "players": PLAYERS,
        "cpu_us": cpu_us.round(),
        "cpu_us_by_process": Value::from_iter(costs.iter().map(|(name, cost)| (*name, cost.round()))),
        "matches_per_core": (1e6 / cpu_us / f64::from(PLAYERS_IN_A_MATCH)).floor(),
        "frame_gap_ms_p99": report.frame_gap_ms_p99,
        "hit_agreement": report.figures.get("hit_agreement"),
    }))
}
