//! The command line.

mod access;
mod ctl;
mod outside;
mod services;

use std::path::PathBuf;

use cellmesh_client::GateAddress;
use cellmesh_nav::{Query, Tile};
use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum, value_parser};

pub(crate) use self::{ctl::*, services::*};

/// A game server engine that moves a live world between pods.
#[derive(Parser)]
#[command(name = "cellmesh", version)]
pub(crate) struct Cli {
    /// The settings file. Environment variables and flags override it [default: cellmesh.ron, if it
    /// is there]
    #[arg(long, env = "CELLMESH_CONFIG", value_name = "FILE", global = true)]
    config: Option<PathBuf>,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Start a game of your own
    New(New),
    /// Run a whole world in this process, on loopback, and reload the game when its files change
    Dev(Box<Dev>),
    /// Play with many real clients, and check that nothing is lost
    Bots(Bots),
    /// Find shortest paths on a map, and print the length and the waypoints of each
    Path(Path),
    /// Write a game's types for a client
    Codegen(Codegen),
    /// Work with designers' tables
    #[command(subcommand)]
    Tables(TablesCommand),
    /// Compare versions of a game
    #[command(subcommand)]
    Schema(Schema),
    /// Administer a world
    Ctl(Box<Ctl>),
    /// In a pod: create the chart's Secrets that do not exist yet
    #[command(hide = true)]
    MakeSecrets(crate::secrets::Args),
    #[command(flatten)]
    Service(Box<Service>),
}

#[derive(Args)]
pub(crate) struct New {
    /// The folder to create the game in, which also gives the game its name
    #[arg(value_name = "DIR")]
    pub(crate) folder: PathBuf,
    /// The Cellmesh to build on [default: the source of this program]
    #[arg(long, value_name = "PATH_OR_GIT_URL")]
    pub(crate) engine: Option<String>,
}

#[derive(Args)]
pub(crate) struct Codegen {
    #[command(flatten)]
    pub(crate) game: GameArg,
    /// The client's language
    #[arg(long)]
    pub(crate) lang: Language,
    /// The folder to write the types to
    #[arg(long, value_name = "DIR")]
    pub(crate) out: PathBuf,
    /// Write nothing, and fail if the existing files are out of date
    #[arg(long)]
    pub(crate) check: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Language {
    Ts,
    Csharp,
    Rust,
}

#[derive(Subcommand)]
pub(crate) enum TablesCommand {
    /// Report every error in a folder's tables
    Check {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Write the tables' Rust types and rows into their folder, as generated.rs and generated.bin
    Gen {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Write nothing, and fail if the generated files are out of date
        #[arg(long)]
        check: bool,
    },
    /// Print a file's rows as JSON
    Show {
        /// A .csv, .tsv, .xlsx, .json, .xml or .ron
        file: PathBuf,
        /// The file's encoding, such as gb18030 or euc-kr. This flag, --decimal, --header and
        /// --data override tables.ron
        #[arg(long, value_name = "NAME")]
        encoding: Option<String>,
        /// The decimal separator
        #[arg(long, value_name = "SIGN")]
        decimal: Option<DecimalSign>,
        /// The row that names the columns
        #[arg(long, value_name = "ROW")]
        header: Option<usize>,
        /// The first row of data
        #[arg(long, value_name = "ROW")]
        data: Option<usize>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum DecimalSign {
    Point,
    Comma,
}

#[derive(Subcommand)]
pub(crate) enum Schema {
    /// Say whether one version can follow another, and exit with 1 if it cannot
    Check {
        /// The running version: a library's file, a Cargo project's folder, or a bundled game
        old: String,
        /// The version that is to follow
        new: String,
        /// Exit with 1 for a warning too
        #[arg(long)]
        strict: bool,
    },
}

#[derive(Args)]
pub(crate) struct Bots {
    /// The gate's address: ws://HOST:PORT/ws or tcp://HOST:PORT; with TLS, wss:// or tls://
    #[arg(
        long,
        env = "CELLMESH_GATE",
        value_name = "URL",
        default_value = "ws://127.0.0.1:7700/ws"
    )]
    pub(crate) gate: GateAddress,
    /// What the bots play: a bundled game, `roam` for Realm's open world, or `starter` for a game
    /// from `cellmesh new`
    #[arg(
        long,
        env = "CELLMESH_SCENARIO",
        value_name = "NAME",
        default_value = "realm"
    )]
    pub(crate) scenario: String,
    /// How many bots play. Each is a new guest, who stays in the world's database
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..=100_000))]
    pub(crate) players: u32,
    /// How long the bots play. Ctrl-C or SIGTERM ends the run early, with its report
    #[arg(long, value_name = "S", default_value_t = 30, value_parser = value_parser!(u32).range(1..))]
    pub(crate) seconds: u32,
    /// In skirmish, give each unit a connection of its own
    #[arg(long)]
    pub(crate) unit_connections: bool,
    /// Print the report as one JSON object
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
#[command(group(ArgGroup::new("work").args(["scen", "from", "svg"]).multiple(true).required(true)))]
pub(crate) struct Path {
    /// A Moving AI .map, or a Tiled .tmx or .tmj
    pub(crate) map: PathBuf,
    /// Answer each query of a Moving AI scenario file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["from", "to"])]
    pub(crate) scen: Option<PathBuf>,
    /// The start of one query, counted from 0,0 at the top left
    #[arg(long, value_name = "X,Y", value_parser = tile, allow_hyphen_values = true, requires = "to")]
    pub(crate) from: Option<Tile>,
    /// The goal of that query
    #[arg(long, value_name = "X,Y", value_parser = tile, allow_hyphen_values = true, requires = "from")]
    pub(crate) to: Option<Tile>,
    /// The agent's radius, in tiles
    #[arg(long, value_name = "R", value_parser = radius, default_value_t = 0.0)]
    pub(crate) radius: f32,
    /// Where the goal cannot be reached, go to the nearest tile that can
    #[arg(long)]
    pub(crate) nearest: bool,
    /// Let path segments run at any angle
    #[arg(long)]
    pub(crate) smooth: bool,
    /// Draw the map and the paths into this SVG file
    #[arg(long, value_name = "FILE")]
    pub(crate) svg: Option<PathBuf>,
}

fn tile(text: &str) -> Result<Tile, &'static str> {
    let tile = text
        .split_once(',')
        .and_then(|(x, y)| x.trim().parse().ok().zip(y.trim().parse().ok()));
    tile.ok_or("expected a column and a row, such as 12,7")
}

fn radius(text: &str) -> Result<f32, String> {
    let radius = text
        .parse()
        .ok()
        .filter(|radius| (0.0..=Query::RADIUS_MAX).contains(radius));
    radius.ok_or_else(|| format!("expected a number from 0 to {}", Query::RADIUS_MAX))
}
