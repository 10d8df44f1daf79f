//! What tracing and recording cost.
//!
//! The differences are smaller than the machine's drift within a minute. So two worlds play at the same
//! time, one with the feature and one without, and their processor times are compared.

use std::{process::Command, time::Duration};

use anyhow::{Result, ensure};
use cellmesh_proto::mesh::Service;
use cellmesh_tests::{ADMIN_TOKEN, Process, Signal};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time;

use super::{
    SETTLING_TIME,
    walkers::{Manner, Walkers},
    world::World,
};

/// In each of the two worlds.
const PLAYERS: u32 = 1000;

pub(super) async fn run(time: Duration, rounds: u32) -> Result<Value> {
    let mut tracing = Vec::new();
    let mut recording = Vec::new();
    let mut recorded_bytes = 0;
    for _ in 0..rounds {
        let untraced = Playing::start(&[("OTEL_SDK_DISABLED", "true")]).await?;
        let traced = Playing::start(&[]).await?;
        time::sleep(SETTLING_TIME).await;
        let plain_ratio = cpu_ratio(&traced, &untraced, time).await;
        tracing.push(plain_ratio);

        let folder = TempDir::new()?;
        let file = folder.path().join("plaza.recording");
        let mut recorder = traced.record(file.to_str().unwrap()).await?;
        recording.push(cpu_ratio(&traced, &untraced, time).await / plain_ratio);
        ensure!(
            recorder.is_running(),
            "the recording has ended early: {}",
            recorder.log()
        );
        recorder.signal(Signal::INT);
        ensure!(recorder.exited().await.success(), "{}", recorder.log());
        recorded_bytes += file.metadata()?.len();

        for mut playing in [untraced, traced] {
            playing.walkers.take()?;
        }
    }

    let mean = |ratios: &[f64]| ratios.iter().sum::<f64>() / f64::from(rounds);
    let player_seconds = time.as_secs_f64() * f64::from(PLAYERS * rounds);
    Ok(json!({
        "tracing_cpu_ratio": mean(&tracing),
        "recording_cpu_ratio": mean(&recording),
        "observing": {
            "tracing_rounds": tracing,
            "recording_rounds": recording,
            "recorded_bytes": (recorded_bytes as f64 / player_seconds).round(),
        },
    }))
}

struct Playing {
    walkers: Walkers,
    world: World,
}

impl Playing {
    async fn start(settings: &[(&'static str, &str)]) -> Result<Self> {
        let world = World::start("plaza", settings).await?;
        let gate = world.pod(Service::Gate).websocket().await.to_string();
        let walkers = Walkers::start(&gate, PLAYERS, Manner::Playing).await?;
        Ok(Self { walkers, world })
    }

    fn cpu(&self) -> Duration {
        self.world.cpu().into_iter().map(|(_, time)| time).sum()
    }

    /// Starts `cellmesh ctl record` of all shards, through the pod that serves the chart's admin port.
    async fn record(&self, file: &str) -> Result<Process> {
        let admin = self.world.pod(Service::Persistence).logged("admin").await;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .env("CELLMESH_ADMIN_TOKEN", ADMIN_TOKEN)
            .args(["ctl", "--admin", &format!("http://{admin}")])
            .args(["record", file, "--for", "1h", "--max-mib", "4096"]);
        let recorder = Process::start("ctl record", &mut command);
        recorder.logs("Recording for").await;
        Ok(recorder)
    }
}

/// The processor time of one world over that of another, in the same span of time.
async fn cpu_ratio(world: &Playing, other: &Playing, time: Duration) -> f64 {
    let (before, others_before) = (world.cpu(), other.cpu());
    time::sleep(time).await;
    (world.cpu() - before).div_duration_f64(other.cpu() - others_before)
}
