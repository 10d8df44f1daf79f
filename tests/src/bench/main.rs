//! `cellmesh` with the tests' games linked in, and with the benchmarks, the simulator and the chaos
//! run as further commands.
#![allow(
    clippy::unwrap_used,
    reason = "a harness that cannot go on fails its run"
)]

mod bank;
mod bazaar;
mod borough;
mod chaos;
mod crowd;
mod data;
mod fair;
mod ladder;
mod march;
mod marks;
mod menagerie;
mod moves;
mod paths;
mod plaza;
mod sim;
mod split;
mod town;
mod traders;
mod workshop;

use std::process::ExitCode;

use cellmesh_cli::Bundled;
use clap::{Parser, Subcommand};
use tokio::runtime::{Builder, Runtime};

const fn bare(name: &'static str, game: fn() -> cellmesh::Game) -> Bundled {
    Bundled {
        name,
        game,
        page: None,
        script: None,
        unit_script: None,
    }
}

static GAMES: [Bundled; 13] = [
    Bundled {
        script: Some(cellmesh_realm_bot::script),
        ..bare("realm", cellmesh_realm::game)
    },
    bare("skirmish", cellmesh_skirmish::game),
    Bundled {
        script: Some(cellmesh_plaza_bot::script),
        ..bare("plaza", cellmesh_plaza::game)
    },
    bare("arena", cellmesh_arena::game),
    bare("ladder", ladder::game),
    bare("bank", bank::game),
    bare("bazaar", bazaar::game),
    bare("borough", borough::game),
    bare("crowd", crowd::game),
    bare("fair", fair::game),
    bare("menagerie", menagerie::game),
    bare("town", town::game),
    bare("workshop", workshop::game),
];

/// Each of these prints its report as JSON. Any other command is that of `cellmesh`, with the
/// tests' games.
#[derive(Parser)]
#[command(name = "cellmesh-bench")]
enum Job {
    /// Kills, pauses and partitions real pods under bots that trade
    Chaos(chaos::Args),
    /// Times queries and ranks at two sizes
    Data(data::Args),
    /// Serves bare sockets, for `plaza`
    #[command(hide = true)]
    Floor,
    /// Times units that walk in a crowd
    March,
    /// Times the pause of a cell that moves between two pods
    Moves(moves::Args),
    /// Times the path search against A* and Detour
    Paths(paths::Args),
    /// Measures what players, connections, rooms and moves cost
    Plaza(plaza::Args),
    /// Measures one cell against four
    Split(split::Args),
    /// Simulates a cluster under faults, by seeds
    Sim(sim::Args),
    /// Trades in a bazaar that runs elsewhere, through a failure that the caller causes, and audits
    /// it
    Traders(traders::Args),
    /// Counts the gold in a bazaar's database
    Gold(traders::Database),
}

fn main() -> anyhow::Result<ExitCode> {
    if std::env::args()
        .nth(1)
        .is_some_and(|it| !Job::has_subcommand(&it) && it != "-h" && it != "--help")
    {
        return Ok(cellmesh_cli::run(&GAMES));
    }
    let report = match Job::parse() {
        Job::Chaos(args) => chaos::run(&args)?,
        Job::Data(args) => Runtime::new()?.block_on(data::run(&args))?,
        Job::Floor => match Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(plaza::floor::serve())? {},
        Job::March => march::run()?,
        Job::Moves(args) => Runtime::new()?.block_on(moves::run(args))?,
        Job::Paths(args) => paths::run(&args)?,
        Job::Plaza(args) => Runtime::new()?.block_on(plaza::run(&args))?,
        Job::Split(args) => Runtime::new()?.block_on(split::run(&args)),
        Job::Sim(args) => sim::run(&args)?,
        Job::Traders(args) => Runtime::new()?.block_on(traders::run(args))?,
        Job::Gold(database) => Runtime::new()?.block_on(traders::count_gold(&database)),
    };
    println!("{report}");
    Ok(ExitCode::SUCCESS)
}
