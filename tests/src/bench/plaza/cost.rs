//! What a player costs, on Cellmesh, on Colyseus and on bare sockets. Each measurement is one row
//! of the report.

use std::{path::Path, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};
use cellmesh_proto::mesh::Service;
use cellmesh_tests::Process;
use serde_json::{Value, json};
use tokio::time::{self, Instant};

use super::{
    SETTLING_TIME, percentile,
    walkers::{Manner, Walkers},
    world::World,
};

pub(super) async fn cellmesh(players: u32, time: Duration) -> Result<Value> {
    let world = World::start("plaza", &[]).await?;
    let gate = world.pod(Service::Gate).websocket().await.to_string();
    let mut walkers = Walkers::start(&gate, players, Manner::Playing).await?;
    let before = world.checkpoint_bytes();
    let started = Instant::now();
    let mut row = measure("cellmesh", players, time, &mut walkers, || world.cpu()).await?;
    let player_seconds = started.elapsed().as_secs_f64() * f64::from(players);
    row["checkpoint_bytes"] = ((world.checkpoint_bytes() - before) as f64 / player_seconds)
        .round()
        .into();
    Ok(row)
}

pub(super) async fn floor(players: u32, time: Duration) -> Result<Value> {
    let server = Process::start("floor", Command::new(std::env::current_exe()?).arg("floor"));
    let mut walkers = Walkers::start(
        &format!("ws://127.0.0.1:{}", port_of(&server).await),
        players,
        Manner::Blind,
    )
    .await?;
    measure("floor", players, time, &mut walkers, || {
        vec![("floor", server.cpu())]
    })
    .await
}

async fn port_of(server: &Process) -> String {
    server
        .logs("listening ")
        .await
        .trim_start_matches("listening ")
        .to_owned()
}

fn own_cpu() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    Duration::new(time.tv_sec.cast_unsigned(), time.tv_nsec as u32)
}

pub(super) async fn measure(
    server: &str,
    players: u32,
    time: Duration,
    walkers: &mut Walkers,
    cpu: impl Fn() -> Vec<(&'static str, Duration)>,
) -> Result<Value> {
    time::sleep(SETTLING_TIME).await;
    let _ = walkers.take()?;

    let before = cpu();
    let bots_before = own_cpu();
    let started = Instant::now();
    time::sleep(time).await;
    let mut totals = walkers.take()?;
    let player_seconds = started.elapsed().as_secs_f64() * f64::from(players);

    let cost = |((name, after), (_, before)): ((_, Duration), (_, Duration))| {
        (
            name,
            after.saturating_sub(before).as_micros() as f64 / player_seconds,
        )
    };
    let costs = Vec::from_iter(cpu().into_iter().zip(before).map(cost));
    let server_cost = costs.iter().map(|(_, cost)| cost).sum::<f64>();
    let bots_cost = (own_cpu() - bots_before).as_micros() as f64 / player_seconds;
    let cores = std::thread::available_parallelism()?.get() as f64;
    // A cell ticks on one thread, and a gate on two cores has one.
    let busiest = costs.iter().map(|(_, cost)| *cost).fold(0.0, f64::max);
    let capacity = 1e6 / busiest.max((server_cost + bots_cost) / cores);
    ensure!(
        totals.positions_late <= totals.positions_checked / 50,
        "{} of {} positions were late",
        totals.positions_late,
        totals.positions_checked
    );
    Ok(json!({
        "server": server,
        "players": players,
        "cpu_us": server_cost.round(),
        "bots_cpu_us": bots_cost.round(),
        "capacity": capacity.round(),
        "cpu_us_by_process": Value::from_iter(costs.iter().map(|(name, cost)| (*name, (cost * 10.0).round() / 10.0))),
        "hz": totals.frames as f64 / player_seconds,
        "calls_per_second": totals.calls as f64 / player_seconds,
        "updates_per_frame": totals.updates as f64 / totals.frames as f64,
        "visible_mean": totals.sightings as f64 / totals.frames as f64,
        "bytes_per_update": totals.bytes as f64 / totals.updates as f64,
        "input_delay_ms_p99": percentile(&mut totals.delays, 99),
        "positions_checked": totals.positions_checked,
        "positions_late": totals.positions_late,
    }))
}

pub(super) async fn colyseus(folder: &Path, players: u32, time: Duration) -> Result<Value> {
    let node = |arguments: &[&str]| {
        Process::start(
            arguments[0],
            Command::new("node").current_dir(folder).args(arguments),
        )
    };
    let server = node(&["server.js"]);
    let bots = node(&["bots.js", &port_of(&server).await, &players.to_string()]);
    bots.logs("sampled_frames").await;
    let sample_after = async |seconds: Duration| {
        time::sleep(seconds).await;
        let news = bots.logs_after("sampled_frames", || {}).await;
        anyhow::Ok((
            news.lines()
                .last()
                .context("the bots are silent")?
                .parse::<Value>()?,
            server.cpu(),
        ))
    };
    let before = sample_after(SETTLING_TIME).await?;
    let after = sample_after(time).await?;
    let gain = |key: &str| {
        after.0[key].as_f64().unwrap_or(f64::NAN) - before.0[key].as_f64().unwrap_or(f64::NAN)
    };
    let player_seconds = gain("seconds") * f64::from(players);
    Ok(json!({
        "server": "colyseus",
        "players": players,
        "cpu_us": ((after.1 - before.1).as_micros() as f64 / player_seconds).round(),
        "hz": gain("frames") / player_seconds,
        "visible_mean": gain("sampled_sightings") / gain("sampled_frames"),
        "bytes_per_update": gain("sampled_bytes") / gain("sampled_updates"),
    }))
}
