//! What it costs to run one space as four cells and not as one: real processes and stores, under
//! evenly spread players.

use std::time::Duration;

use cellmesh_proto::mesh::Service::{self, Base, GameCell, Gate, Persistence};
use cellmesh_tests::{Bots, Cluster, Pod};
use serde_json::{Value, json};
use tokio::time;

const SERVICES: [Service; 3] = [Gate, Base, Persistence];
const SETTLING_TIME: Duration = Duration::from_secs(4);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 2000)]
    players: u32,
    /// Of each measurement
    #[arg(long, default_value_t = 10)]
    seconds: u64,
}

/// Keeps the same players through one cell, four, one and four, so that both layouts are measured
/// under the same conditions.
pub(crate) async fn run(args: &Args) -> Value {
    let mut cluster = Cluster::start(std::env::current_exe().unwrap(), "plaza").await;
    cluster.env.extend([
        ("CELLMESH_SPLIT_ABOVE", "0".to_owned()),
        ("CELLMESH_CELLS_PER_POD", "1".to_owned()),
    ]);
    let others = SERVICES.map(|service| cluster.spawn(service));
    let mut host = cluster.add(GameCell).await;
    others[0].ready().await;
    let mut bots = Bots::with_script(
        others[0].websocket().await,
        args.players,
        cellmesh_plaza_bot::script,
    )
    .await;

    let mut rows = Vec::new();
    for cells in [1, 4, 1, 4] {
        cluster
            .env
            .push(("CELLMESH_CELLS_PER_POD", cells.to_string()));
        std::mem::replace(&mut host, cluster.add(GameCell).await)
            .terminate()
            .await;
        let settled = |view: &cellmesh_mesh::View| {
            let held = || {
                view.holdings()
                    .filter(|(owner, _)| owner.name == host.name)
                    .map(|(_, holding)| holding)
            };
            held().count() == cells
                && held().all(|it| it.entities as usize > args.players as usize / cells / 2)
        };
        cluster.observer.until("the cells", settled).await;
        time::sleep(SETTLING_TIME).await;
        rows.push(measure(args, cells, &host, &others, &mut bots).await);
        eprintln!("{}", rows[rows.len() - 1]);
    }

    let ratio = |key: &str| {
        let sum = |cells: usize| {
            rows.iter()
                .filter(|row| row["cells"] == cells)
                .filter_map(|row| row[key].as_f64())
                .sum::<f64>()
        };
        sum(4) / sum(1)
    };
    let game_cell = ratio("game_cell_us_per_frame");
    let all = ratio("all_services_us_per_frame");
    json!({ "players": args.players, "game_cell_cpu_ratio": game_cell, "all_services_cpu_ratio": all, "rows": rows, "bots": bots.finish().await })
}

/// Measures the cost for each frame that a client receives, so that skipping a tick gains nothing.
async fn measure(args: &Args, cells: usize, host: &Pod, others: &[Pod], bots: &mut Bots) -> Value {
    let mut sample = async || {
        let report = bots.report().await;
        let cpu = host.cpu().as_secs_f64();
        let rest = others
            .iter()
            .map(|pod| pod.cpu().as_secs_f64())
            .sum::<f64>();
        [
            report.seconds,
            report.counters["frames"] as f64,
            report.counters["sightings"] as f64,
            cpu,
            cpu + rest,
        ]
    };
    let before = sample().await;
    time::sleep(Duration::from_secs(args.seconds)).await;
    let after = sample().await;
    let [seconds, frames, sightings, game_cell, all] =
        std::array::from_fn(|index| after[index] - before[index]);
    json!({
        "cells": cells,
        "frames_per_second": frames / seconds / f64::from(args.players),
        "visible_mean": sightings / frames,
        "game_cell_us_per_frame": game_cell / frames * 1e6,
        "all_services_us_per_frame": all / frames * 1e6,
    })
}
