//! The command line.

mod access;
mod ctl;
mod navigation;
mod outside;
mod services;

use std::{path::PathBuf, time::Duration};

use cellmesh_client::{GateAddress, Latency};
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};

pub(crate) use self::{ctl::*, navigation::*, services::*};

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
    /// Have bots play in a simulated world while its pods move, split, die and are upgraded
    Rehearse(Rehearse),
    /// Find shortest paths on a map, and print the length and the waypoints of each
    Path(Path),
    /// Work with navigation meshes
    #[command(subcommand)]
    Nav(Nav),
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
    /// What the bots play: a bundled game, `roam` for Realm's open world, `starter` for the tutorial's
    /// game, or `schema` to go by the schema alone [default: what fits the gate's game]
    #[arg(long, env = "CELLMESH_SCENARIO", value_name = "NAME")]
    pub(crate) scenario: Option<String>,
    /// The game whose own bot plays, if it has one: a library's file or a Cargo project's folder
    #[arg(long, env = "CELLMESH_GAME", value_name = "GAME")]
    pub(crate) game: Option<String>,
    /// How many bots play. Each is a new guest, who stays in the world's database
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..=100_000))]
    pub(crate) players: u32,
    /// How long the bots play. Ctrl-C or SIGTERM ends the run early, with its report
    #[arg(long, value_name = "S", default_value_t = 30, value_parser = value_parser!(u32).range(1..))]
    pub(crate) seconds: u32,
    /// In skirmish, give each unit a connection of its own
    #[arg(long, requires = "scenario")]
    pub(crate) unit_connections: bool,
    #[command(flatten)]
    pub(crate) network: Network,
    /// Never tell the server which tick was drawn, to see how hits fare without rewind
    #[arg(long)]
    pub(crate) no_rewind: bool,
    /// Print the report as one JSON object
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct Rehearse {
    #[command(flatten)]
    pub(crate) game: GameArg,
    /// A new version to roll out halfway: a library's file or a Cargo project's folder
    #[arg(long, value_name = "GAME")]
    pub(crate) to: Option<String>,
    /// Decides all that happens
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) seed: u64,
    /// How many bots play
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = value_parser!(u32).range(1..=1000))]
    pub(crate) players: u32,
    /// How often each kind of mishap happens
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(1..=1000))]
    pub(crate) rounds: u32,
    /// Write the last trial, which is the one with the fault, to a new file for a test to replay
    #[arg(long, value_name = "FILE")]
    pub(crate) record: Option<PathBuf>,
}

// These have no environment variables, which would slow both ends.
#[derive(Args)]
pub(crate) struct Network {
    /// Make each client's round trip longer by this much, half of it each way
    #[arg(long, value_name = "MS", default_value_t = 0, value_parser = value_parser!(u64).range(..=2000))]
    latency_ms: u64,
    /// Let the round trip vary by up to this much more or less. Messages keep their order
    #[arg(long, value_name = "MS", default_value_t = 0, value_parser = value_parser!(u64).range(..=2000))]
    jitter_ms: u64,
}

impl Network {
    pub(crate) fn latency(&self) -> Latency {
        Latency::new(
            Duration::from_millis(self.latency_ms),
            Duration::from_millis(self.jitter_ms),
        )
    }
}
