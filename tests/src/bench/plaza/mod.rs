//! `make bench`. docs/performance.md has the method.

mod arena;
mod buildings;
mod cost;
mod crashes;
pub(crate) mod floor;
mod hits;
mod idle;
mod observing;
mod overload;
pub(crate) mod players;
mod plot;
mod ranked;
mod soak;
mod throng;
mod transfers;
mod walkers;
mod wide;
mod world;

use std::{fs::File, path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use serde_json::{Map, Value, json};

use crate::moves;

/// The time from the last login until a measurement.
const SETTLING_TIME: Duration = Duration::from_secs(3);
/// A run holds 20 Hz if its players get this many frames a second.
const HOLDING_HZ: f64 = 19.8;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder of the Colyseus server and its bots
    #[arg(long, default_value = "tests/colyseus")]
    colyseus: PathBuf,
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "players,connections,overload,link,crashes,transfers,rooms,moves,arena,ranked,observing,soak"
    )]
    only: Vec<Part>,
    /// Of each measurement. The default covers one write-behind
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u64).range(1..))]
    seconds: u64,
    /// How often the measurements of players are made, in turn
    #[arg(long, default_value_t = 2, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
    /// For `--only one`, and for `overload` without `players`
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    players: u32,
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..))]
    idle_connections: u32,
    #[arg(long, default_value_t = 600, value_parser = value_parser!(u64).range(1..))]
    soak_seconds: u64,
    /// An SVG file to draw the report in
    #[arg(long)]
    plot: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    Players,
    Connections,
    Overload,
    Link,
    Crashes,
    Transfers,
    Rooms,
    Moves,
    Arena,
    Ranked,
    /// What tracing and recording cost
    Observing,
    Soak,
    /// Whether shots in Arena hit as they were drawn
    Hits,
    /// What 200,000 buildings cost
    Buildings,
    /// What else users wait for, each at two sizes
    Wide,
    /// One measurement of Cellmesh with `--players`, to profile it
    One,
}

pub(crate) async fn run(args: &Args) -> Result<Value> {
    if let Some(svg) = &args.plot {
        File::create(svg).with_context(|| format!("cannot write {}", svg.display()))?;
    }
    let mut report = Map::new();
    let time = Duration::from_secs(args.seconds);
    for part in &args.only {
        let figures = match part {
            Part::Players => players(args, time).await?,
            Part::Connections => {
                json!({ "idle_connection_kib": idle::connection_kib(args.idle_connections).await? })
            }
            Part::Overload => {
                let capacity = report.get("capacity").and_then(Value::as_u64);
                let players = capacity.map_or(args.players, |capacity| 2 * capacity as u32);
                overload::too_many_players(players, time).await?
            }
            Part::Link => overload::slow_link(time).await?,
            Part::Crashes => crashes::run(args.rounds).await?,
            Part::Transfers => transfers::run(time / 2, args.rounds).await?,
            Part::Rooms => json!({ "idle_rooms": idle::rooms(time).await? }),
            Part::Moves => {
                let moves = moves::of_walkers(10_000, 200).await?;
                json!({ "move_pause_ms_p99": moves["pause_ms_p99"], "moves": moves })
            }
            Part::Arena => json!({ "arena": arena::run(time).await? }),
            Part::Ranked => json!({ "ranked_queue": ranked::run().await? }),
            Part::Observing => observing::run(time, args.rounds).await?,
            Part::Soak => {
                json!({ "soak": soak::run(Duration::from_secs(args.soak_seconds)).await? })
            }
            Part::Hits => hits::run().await?,
            Part::Buildings => json!({ "buildings": buildings::run(time).await? }),
            Part::Wide => wide::run().await?,
            Part::One => json!({ "rows": [cost::cellmesh(args.players, time).await?] }),
        };
        eprintln!("{figures}");
        report.extend(figures.as_object().cloned().unwrap_or_default());
    }
    let report = report.into();
    args.plot
        .iter()
        .try_for_each(|svg| plot::draw(&report, svg))?;
    Ok(report)
}

/// In milliseconds. `None` if there are no times.
pub(crate) fn percentile(times: &mut [Duration], percent: usize) -> Option<f64> {
    times.sort_unstable();
    let time = times.get(times.len() * percent / 100)?;
    Some(time.as_micros() as f64 / 1e3)
}

async fn players(args: &Args, time: Duration) -> Result<Value> {
    let modules = args.colyseus.join("node_modules");
    ensure!(
        modules.is_dir(),
        "{} is missing; check --colyseus, and run `npm ci` there",
        modules.display()
    );

    let mut rows = Vec::new();
    let mut add = |row: Value| eprintln!("{}", rows.push_mut(row));
    for _ in 0..args.rounds {
        add(cost::cellmesh(500, time).await?);
        add(cost::colyseus(&args.colyseus, 500, time).await?);
        add(cost::cellmesh(1000, time).await?);
        add(cost::floor(1000, time).await?);
        add(cost::cellmesh(250, time).await?);
        add(cost::cellmesh(2500, time).await?);
        add(cost::cellmesh(4000, time).await?);
    }

    let values = |server: &str, players: u32, key: &str| {
        let rows = rows
            .iter()
            .filter(|row| row["server"] == server && row["players"] == players);
        Vec::from_iter(rows.map(|row| row[key].as_f64().unwrap_or(f64::NAN)))
    };
    let mean = |server, players, key| {
        values(server, players, key).iter().sum::<f64>() / f64::from(args.rounds)
    };
    let cost = |server, players| mean(server, players, "cpu_us");
    let holds = |players: &u32| {
        values("cellmesh", *players, "hz")
            .iter()
            .all(|hz| *hz >= HOLDING_HZ)
    };
    Ok(json!({
        "colyseus_cpu_ratio": cost("colyseus", 500) / cost("cellmesh", 500),
        "floor_cpu_ratio": cost("cellmesh", 1000) / cost("floor", 1000),
        "growth_cpu_ratio": cost("cellmesh", 2500) / cost("cellmesh", 250),
        "visible_mean": mean("cellmesh", 1000, "visible_mean"),
        "bytes_per_update": mean("cellmesh", 1000, "bytes_per_update"),
        "input_delay_ms_p99": values("cellmesh", 1000, "input_delay_ms_p99").into_iter().max_by(f64::total_cmp),
        "players_at_20hz": ([250, 500, 1000, 2500, 4000].into_iter().take_while(holds).last()),
        "capacity": mean("cellmesh", 4000, "capacity").round() as u64,
        "rows": rows,
    }))
}
