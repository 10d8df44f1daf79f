//! What a player costs: Plaza on Cellmesh, on Colyseus, and on bare sockets, in turn.

pub(crate) mod floor;
mod walkers;

use std::{path::PathBuf, process::Command, time::Duration};

use anyhow::{Context, Result};
use cellmesh_proto::mesh::Service::{Base, GameCell, Gate, Pathfinding, Persistence};
use cellmesh_tests::{Cluster, Pod, Process};
use serde_json::{Value, json};
use tokio::time::{self, Instant};

use self::walkers::{Manner, Walkers};
use crate::moves;

const SETTLING_TIME: Duration = Duration::from_secs(3);
/// A run holds 20 Hz if its players get this many frames a second.
const HOLDING_HZ: f64 = 19.8;

#[derive(clap::Parser)]
pub(crate) struct Args {
    /// The folder of the Colyseus server and its bots
    #[arg(long)]
    colyseus: PathBuf,
    /// Of each measurement
    #[arg(long, default_value_t = 10)]
    seconds: u64,
    /// How often the four measurements behind the ratios are made, in turn
    #[arg(long, default_value_t = 3)]
    rounds: u32,
    #[arg(long, default_value_t = 15_000)]
    idle_connections: u32,
}

pub(crate) async fn run(args: &Args) -> Result<Value> {
    let mut rows = Vec::new();
    let mut add = |row: Value| eprintln!("{}", rows.push_mut(row));
    for _ in 0..args.rounds {
        add(cellmesh(args, 500).await?);
        add(colyseus(args, 500).await?);
        add(cellmesh(args, 1000).await?);
        add(floor(args, 1000).await?);
    }
    for players in [250, 2500] {
        add(cellmesh(args, players).await?);
    }
    let mean = |server: &str, players: u32, key: &str| {
        let rows = rows.iter().filter(|row| row["server"] == server && row["players"] == players);
        let values = Vec::from_iter(rows.filter_map(|row| row[key].as_f64()));
        values.iter().sum::<f64>() / values.len() as f64
    };
    let cost = |server, players| mean(server, players, "cpu_us");
    Ok(json!({
        "colyseus_cpu_ratio": cost("colyseus", 500) / cost("cellmesh", 500),
        "floor_cpu_ratio": cost("cellmesh", 1000) / cost("floor", 1000),
        "growth_cpu_ratio": cost("cellmesh", 2500) / cost("cellmesh", 250),
        "visible_mean": mean("cellmesh", 1000, "visible_mean"),
        "bytes_per_update": mean("cellmesh", 1000, "bytes_per_update"),
        "input_delay_ms_p99": mean("cellmesh", 1000, "input_delay_ms_p99"),
        "players_at_20hz": ([250, 500, 1000, 2500].into_iter().filter(|players| mean("cellmesh", *players, "hz") >= HOLDING_HZ).max()),
        "idle_connection_kib": idle_connection_kib(args.idle_connections).await?,
        "move_pause_ms_p99": moves::of_walkers(10_000, 100).await?["pause_ms_p99"],
        "rows": rows,
    }))
}

/// The gate comes first.
async fn world() -> Result<([Pod; 5], Cluster)> {
    let cluster = Cluster::start(std::env::current_exe()?, "plaza").await;
    let pods = [Gate, Base, GameCell, Pathfinding, Persistence].map(|service| cluster.spawn(service));
    futures_util::future::join_all(pods.iter().map(Pod::ready)).await;
    cluster.observer.until("every shard", |view| view.holdings().count() > Cluster::BASE_SHARDS).await;
    Ok((pods, cluster))
}

async fn cellmesh(args: &Args, players: u32) -> Result<Value> {
    let (pods, cluster) = world().await?;
    let walkers = Walkers::start(&pods[0].websocket().await.to_string(), players, Manner::Playing).await?;
    let stores = [&cluster.etcd.process, &cluster.redis.process, &cluster.postgres.process].map(|it| &**it);
    measure(args, "cellmesh", players, walkers, &Vec::from_iter(pods.iter().map(|pod| &**pod).chain(stores))).await
}

async fn port_of(server: &Process) -> String {
    server.logs("listening ").await.trim_start_matches("listening ").to_owned()
}

async fn floor(args: &Args, players: u32) -> Result<Value> {
    let server = Process::start("floor", Command::new(std::env::current_exe()?).arg("floor"));
    let walkers = Walkers::start(&format!("ws://127.0.0.1:{}", port_of(&server).await), players, Manner::Blind).await?;
    measure(args, "floor", players, walkers, &[&server]).await
}

async fn measure(args: &Args, server: &str, players: u32, mut walkers: Walkers, all: &[&Process]) -> Result<Value> {
    time::sleep(SETTLING_TIME).await;
    let (_, before, started) = (walkers.take()?, Vec::from_iter(all.iter().map(|it| it.cpu())), Instant::now());
    time::sleep(Duration::from_secs(args.seconds)).await;
    let (mut totals, player_seconds) = (walkers.take()?, started.elapsed().as_secs_f64() * f64::from(players));
    let costs = all
        .iter()
        .zip(before)
        .map(|(process, before)| process.cpu().saturating_sub(before).as_micros() as f64 / player_seconds);
    let costs = Vec::from_iter(costs.map(f64::round));
    totals.delays.sort_unstable();
    Ok(json!({
        "server": server,
        "players": players,
        "cpu_us": costs.iter().sum::<f64>(),
        "cpu_us_by_process": costs,
        "hz": totals.frames as f64 / player_seconds,
        "visible_mean": totals.sampled_sightings as f64 / totals.sampled_frames as f64,
        "bytes_per_update": totals.bytes as f64 / totals.updates as f64,
        "input_delay_ms_p99": totals.delays.get(totals.delays.len() * 99 / 100).map(Duration::as_millis),
    }))
}

async fn colyseus(args: &Args, players: u32) -> Result<Value> {
    let node = |arguments: &[&str]| {
        Process::start(arguments[0], Command::new("node").current_dir(&args.colyseus).args(arguments))
    };
    let server = node(&["server.js"]);
    let bots = node(&["bots.js", &port_of(&server).await, &players.to_string()]);
    bots.logs("sampled_frames").await;
    let sample_after = async |seconds: Duration| {
        time::sleep(seconds).await;
        let news = bots.logs_after("sampled_frames", || {}).await;
        anyhow::Ok((news.lines().last().context("the bots are silent")?.parse::<Value>()?, server.cpu()))
    };
    let (before, after) = (sample_after(SETTLING_TIME).await?, sample_after(Duration::from_secs(args.seconds)).await?);
    let gain = |key: &str| after.0[key].as_f64().unwrap_or(f64::NAN) - before.0[key].as_f64().unwrap_or(f64::NAN);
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

/// Of the gate's resident memory. The kernel's buffers are not in that.
async fn idle_connection_kib(connections: u32) -> Result<f64> {
    let ([gate, _others @ ..], _cluster) = &world().await?;
    let before = gate.resident_kib();
    let mut walkers = Walkers::start(&gate.websocket().await.to_string(), connections, Manner::Idle).await?;
    time::sleep(SETTLING_TIME).await;
    walkers.take()?;
    Ok((gate.resident_kib() - before) as f64 / f64::from(connections))
}
