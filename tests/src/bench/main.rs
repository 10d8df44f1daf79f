//! `cellmesh` with the tests' games linked in, the benchmarks `data`, `model`, `moves`, `paths`, `plaza` and `seams`, the simulator `sim`, and
//! `chaos`.
#![allow(clippy::unwrap_used, reason = "a harness that cannot go on fails its run")]

mod bazaar;
mod chaos;
mod crowd;
mod data;
mod marks;
mod menagerie;
mod model;
mod moves;
mod paths;
mod plaza;
mod seams;
mod sim;

use std::process::ExitCode;

use cellmesh_cli::Bundled;
use clap::Parser;

const fn bare(name: &'static str, game: fn() -> cellmesh::Game) -> Bundled {
    Bundled { name, game, page: None, script: None, unit_script: None }
}

static GAMES: [Bundled; 6] = [
    Bundled { script: Some(cellmesh_realm_bot::script), ..bare("realm", cellmesh_realm::game) },
    bare("skirmish", cellmesh_skirmish::game),
    bare("plaza", cellmesh_plaza::game),
    bare("bazaar", bazaar::game),
    bare("crowd", crowd::game),
    bare("menagerie", menagerie::game),
];

fn main() -> anyhow::Result<ExitCode> {
    let report = match std::env::args().nth(1).as_deref() {
        Some("model") => model::run(),
        Some("paths") => paths::run(&paths::Args::parse_from(std::env::args().skip(1)))?,
        Some("sim") => sim::run(&sim::Args::parse_from(std::env::args().skip(1)))?,
        Some("chaos") => chaos::run(&chaos::Args::parse_from(std::env::args().skip(1)))?,
        Some("seams") => {
            tokio::runtime::Runtime::new()?.block_on(seams::run(&seams::Args::parse_from(std::env::args().skip(1))))
        }
        Some("data") => {
            tokio::runtime::Runtime::new()?.block_on(data::run(&data::Args::parse_from(std::env::args().skip(1))))?
        }
        Some("plaza") => {
            tokio::runtime::Runtime::new()?.block_on(plaza::run(&plaza::Args::parse_from(std::env::args().skip(1))))?
        }
        Some("floor") => {
            match tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(plaza::floor::serve())? {}
        }
        Some("moves") => {
            let args = moves::Args::parse_from(std::env::args().skip(1));
            tokio::runtime::Runtime::new()?.block_on(moves::run(args))?
        }
        _ => return Ok(cellmesh_cli::run(&GAMES)),
    };
    println!("{report}");
    Ok(ExitCode::SUCCESS)
}
