//! What players cost who all stand on one spot, or who connect over TLS.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use anyhow::Result;
use cellmesh_proto::mesh::Service::Gate;
use cellmesh_replica::Replica;
use cellmesh_tests::{Process, certify, eventually};
use tempfile::TempDir;
use tokio::time;
use tokio_tungstenite::tungstenite::Message;

use super::Figures;
use crate::plaza::{
    SETTLING_TIME,
    walkers::{self, Manner, Walkers},
    world::World,
};

const MEASURING_TIME: Duration = Duration::from_secs(5);
/// In metres, so that all see each other.
const SPOT_SIDE: f32 = 10.0;
const RECORDED_FRAMES: usize = 100;

pub(super) async fn on_one_spot(players: u32) -> Result<Figures> {
    let world = World::start("plaza", &[]).await?;
    let gate = world.pod(Gate).websocket().await.to_string();
    let mut crowd = Walkers::start_in(&gate, 1..players, SPOT_SIDE, Manner::Blind).await?;
    // It takes this long to bring so many into each view.
    time::sleep(2 * SETTLING_TIME).await;

    let cpu = || {
        world
            .cpu()
            .into_iter()
            .map(|(_, time)| time)
            .sum::<Duration>()
    };
    crowd.take()?;
    let before = cpu();
    time::sleep(MEASURING_TIME).await;
    let spent = cpu() - before;
    let totals = crowd.take()?;

    let messages = walkers::record(&gate, SPOT_SIDE, RECORDED_FRAMES).await?;
    drop(crowd);
    drop(world);
    let player_seconds = f64::from(players) * MEASURING_TIME.as_secs_f64();
    Ok(vec![
        (
            "crowd_ns_per_player_in_view",
            spent.as_nanos() as f64 / totals.sightings as f64,
        ),
        ("crowd_hz", totals.frames as f64 / player_seconds),
        ("rust_decoding_ns_per_update", decode(&messages)?),
    ])
}

/// The best of a few rounds in which a new replica takes the messages.
fn decode(messages: &[Message]) -> Result<f64> {
    let mut totals = walkers::Totals::default();
    let mut in_view = 0;
    for message in messages {
        totals.count(&walkers::open(message.clone())?.0, 0, &mut in_view)?;
    }

    let mut best = Duration::MAX;
    for _ in 0..15 {
        let mut replica = Replica::default();
        let started = Instant::now();
        for message in messages {
            replica.apply(walkers::open(message.clone())?.0)?;
        }
        best = best.min(started.elapsed());
    }
    Ok(best.as_nanos() as f64 / totals.updates as f64)
}

pub(super) async fn over_tls(players: u32) -> Result<Figures> {
    let folder = TempDir::new()?;
    let [authority, certificate, key] = certify(folder.path(), "gate");
    let tls = [
        ("CELLMESH_TLS_CERT", &*certificate),
        ("CELLMESH_TLS_KEY", &*key),
    ];
    Ok(vec![
        (
            "gate_us_per_player_plain",
            gate_cost(players, "ws", &[], &authority).await?,
        ),
        (
            "gate_us_per_player_tls",
            gate_cost(players, "wss", &tls, &authority).await?,
        ),
    ])
}

/// Under `cellmesh bots`, in microseconds a second.
async fn gate_cost(
    players: u32,
    scheme: &str,
    settings: &[(&'static str, &str)],
    authority: &str,
) -> Result<f64> {
    let world = World::start("plaza", settings).await?;
    let gate = world.pod(Gate);
    let url = format!("{scheme}://{}/ws", gate.logged("web").await);
    let mut bots = Command::new(std::env::current_exe()?);
    bots.env("SSL_CERT_FILE", authority)
        .args([
            "bots",
            "--scenario",
            "plaza",
            "--seconds",
            "120",
            "--gate",
            &url,
        ])
        .args(["--players", &players.to_string()]);
    let _bots = Process::start("bots", &mut bots);
    eventually("the bots", async || {
        let connections = gate.metric("cellmesh_connections{").await;
        (connections >= f64::from(players)).then_some(())
    })
    .await;

    time::sleep(SETTLING_TIME).await;
    let before = gate.cpu();
    time::sleep(MEASURING_TIME).await;
    let player_seconds = f64::from(players) * MEASURING_TIME.as_secs_f64();
    Ok((gate.cpu() - before).as_micros() as f64 / player_seconds)
}
