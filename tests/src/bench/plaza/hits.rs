//! Whether shots hit as their players have drawn them, over a slow network.

use std::time::Duration;

use anyhow::{Result, ensure};
use cellmesh_client::{Latency, bots::Run};
use cellmesh_proto::{
    ShardId,
    mesh::Service::{GameCell, Gate},
};
use serde_json::{Value, json};
use tokio::time;

use super::world::World;

const PLAYERS: u32 = 8;
const PLAYING_TIME: Duration = Duration::from_secs(40);
const ROUND_TRIP: Duration = Duration::from_millis(100);
const JITTER: Duration = Duration::from_millis(20);
const MOVE_PERIOD: Duration = Duration::from_secs(1);

const SHOTS_MIN: u64 = 100;
const AGREEMENT_MIN: f64 = 0.98;
const CORRECTION_CM_MAX: f64 = 2.0;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Trial {
    Still,
    Moving,
    WithoutRewind,
}

pub(super) async fn run() -> Result<Value> {
    Ok(json!({
        "still": play(Trial::Still).await?,
        "moving": play(Trial::Moving).await?,
        "without_rewind": play(Trial::WithoutRewind).await?,
    }))
}

async fn play(trial: Trial) -> Result<Value> {
    let mut world = World::start("arena", &[]).await?;
    world.add(GameCell).await;
    let gate = world.pod(Gate).websocket().await;
    let gate = gate.with_latency(Latency::new(ROUND_TRIP, JITTER));
    let mut run = Run::new(gate, PLAYERS, PLAYING_TIME, cellmesh_arena_bot::script);
    if trial == Trial::WithoutRewind {
        run = run.without_rewind();
    }

    let mut moves = 0;
    let report = tokio::select! {
        report = run.play(std::future::pending(), |_| {}) => report,
        Err(error) = keep_moving(&world, &mut moves), if trial == Trial::Moving => return Err(error),
    };

    let shots = report.scores.get("shots").copied().unwrap_or(0);
    let figure = |name: &str| report.figures.get(name).copied().unwrap_or(f64::NAN);
    let agreement = figure("hit_agreement");
    let correction = figure("correction_cm_p99");
    let is_as_expected = match trial {
        Trial::WithoutRewind => agreement < AGREEMENT_MIN,
        Trial::Still | Trial::Moving => agreement >= AGREEMENT_MIN,
    };
    ensure!(
        report.holds() && is_as_expected && shots >= SHOTS_MIN && correction <= CORRECTION_CM_MAX,
        "after {moves} moves: {report:#?}"
    );
    Ok(json!({
        "shots": shots,
        "hit_agreement": agreement,
        "correction_cm_p99": correction,
        "calls_sent": report.calls_sent,
        "frame_gap_ms_max": report.frame_gap_ms_max,
        "moves": moves,
    }))
}

async fn keep_moving(world: &World, moves: &mut u32) -> Result<()> {
    let observer = &world.cluster.observer;
    let mut seconds = time::interval(MOVE_PERIOD);
    loop {
        seconds.tick().await;
        let view = observer.node.view();
        let mut shards = view.holdings().map(|(_, holding)| ShardId(holding.shard));
        if let Some(arena) = shards.find(|shard| shard.is_cell()) {
            observer.move_elsewhere(arena).await?;
            *moves += 1;
        }
    }
}
