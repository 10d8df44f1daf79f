//! The command line.

use std::{net::IpAddr, path::PathBuf, sync::Arc, time::Duration};

use cellmesh_client::GateAddress;
use cellmesh_nav::{Query, Tile};
use cellmesh_proto::machine::Library;
use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum, value_parser};
use tokio::sync::watch;

/// A game server engine that moves a live world between pods.
#[derive(Parser)]
#[command(name = "cellmesh", version)]
pub(crate) struct Cli {
    /// Settings, which variables and flags win over [default: cellmesh.ron, if it is there]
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
    Dev(Dev),
    /// Play with many real clients, and check that nothing is lost
    Bots(Bots),
    /// Find shortest paths on a map, and print the length and the waypoints of each
    Path(Path),
    /// Work with designers' tables
    #[command(subcommand)]
    Tables(TablesCommand),
    /// Compare versions of a game
    #[command(subcommand)]
    Schema(Schema),
    /// Look after a world
    #[command(subcommand)]
    Ctl(Ctl),
    #[command(flatten)]
    Service(Service),
}

#[derive(Subcommand)]
pub(crate) enum Ctl {
    /// Write a whole world to a new file. A running one is taken as SQL has it, with all commits
    Export(Archive),
    /// Fill a new database from such a file
    Import(Archive),
    /// Change a running world's tables
    #[command(subcommand)]
    Tables(CtlTables),
}

#[derive(Subcommand)]
pub(crate) enum CtlTables {
    /// Check a folder's tables, and put all of them in place or none
    Push {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The admin port of any pod
        #[arg(long, env = "CELLMESH_ADMIN", value_name = "URL", default_value = "http://127.0.0.1:7702")]
        admin: reqwest::Url,
    },
}

#[derive(Args)]
pub(crate) struct New {
    /// Its folder, whose name it takes
    #[arg(value_name = "DIR")]
    pub(crate) folder: PathBuf,
    /// The Cellmesh to build on [default: the source of this program]
    #[arg(long, value_name = "PATH_OR_GIT_URL")]
    pub(crate) engine: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum TablesCommand {
    /// Report every error in a folder's tables
    Check {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Write their Rust types and their rows into that folder, as generated.rs and generated.bin
    Gen {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Write nothing, and fail if those files are out of date
        #[arg(long)]
        check: bool,
    },
    /// Print a file's rows as JSON
    Show {
        /// A .csv, .tsv, .xlsx, .json, .xml or .ron
        file: PathBuf,
        /// Such as gb18030 or euc-kr. These three flags win over tables.ron
        #[arg(long, value_name = "NAME")]
        encoding: Option<String>,
        /// The sign before a number's fraction
        #[arg(long, value_name = "SIGN")]
        decimal: Option<DecimalSign>,
        /// The row that names the columns
        #[arg(long, value_name = "ROW")]
        header: Option<usize>,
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
        /// The version that runs: a library's file, a Cargo project's folder, or a bundled game
        old: String,
        /// The version that is to follow
        new: String,
        /// Exit with 1 for a warning too
        #[arg(long)]
        strict: bool,
    },
}

#[derive(Args)]
pub(crate) struct Archive {
    /// The world's file
    pub(crate) file: PathBuf,
    /// The folder of `cellmesh dev`, in place of a URL
    #[arg(long, value_name = "DIR")]
    pub(crate) data: Option<PathBuf>,
    /// As for `cellmesh persistence`
    #[arg(long, env = "CELLMESH_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    pub(crate) database_url: Option<String>,
}

#[derive(Args)]
pub(crate) struct Dev {
    #[command(flatten)]
    pub(crate) page: PageArgs,
    #[command(flatten)]
    pub(crate) cells: Cells,
    /// Where the world is saved
    #[arg(long, env = "CELLMESH_DATA", value_name = "DIR", default_value = ".cellmesh")]
    pub(crate) data: PathBuf,
    /// Use the tables in this folder, and reload them [default: `tables` in the game's project]
    #[arg(long, env = "CELLMESH_TABLES", value_name = "DIR")]
    pub(crate) tables: Option<PathBuf>,
    /// For the page and WebSocket; TCP is on the next port and admin HTTP on the one after. 0 takes any free ports
    #[arg(long, env = "CELLMESH_PORT", value_name = "N", default_value_t = 7700, value_parser = value_parser!(u16).range(..=65533))]
    pub(crate) port: u16,
}

#[derive(Args)]
pub(crate) struct Bots {
    /// ws://HOST:PORT/ws or tcp://HOST:PORT
    #[arg(long, env = "CELLMESH_GATE", value_name = "URL", default_value = "ws://127.0.0.1:7700/ws")]
    pub(crate) gate: GateAddress,
    /// What the bots play: a bundled game, `roam` for Realm's open world, or `starter` for a game from `cellmesh new`
    #[arg(long, env = "CELLMESH_SCENARIO", value_name = "NAME", default_value = "realm")]
    pub(crate) scenario: String,
    /// How many bots play. Each is a new guest, who stays in the world's database
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..=100_000))]
    pub(crate) players: u32,
    /// How long they play. Ctrl-C or SIGTERM ends the run early, with its report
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
    /// Its goal
    #[arg(long, value_name = "X,Y", value_parser = tile, allow_hyphen_values = true, requires = "from")]
    pub(crate) to: Option<Tile>,
    /// The agent's radius, in tiles
    #[arg(long, value_name = "R", value_parser = radius, default_value_t = 0.0)]
    pub(crate) radius: f32,
    /// Where the goal cannot be reached, go to the nearest tile that can
    #[arg(long)]
    pub(crate) nearest: bool,
    /// Let legs run at any angle
    #[arg(long)]
    pub(crate) smooth: bool,
    /// Draw the map and the paths
    #[arg(long, value_name = "FILE")]
    pub(crate) svg: Option<PathBuf>,
}

fn tile(text: &str) -> Result<Tile, &'static str> {
    let tile = text.split_once(',').and_then(|(x, y)| x.trim().parse().ok().zip(y.trim().parse().ok()));
    tile.ok_or("expected a column and a row, such as 12,7")
}

fn radius(text: &str) -> Result<f32, String> {
    let radius = text.parse().ok().filter(|radius| (0.0..=Query::RADIUS_MAX).contains(radius));
    radius.ok_or_else(|| format!("expected a number from 0 to {}", Query::RADIUS_MAX))
}

#[derive(Subcommand)]
pub(crate) enum Service {
    /// Run the service that holds client connections
    Gate {
        #[command(flatten)]
        page: PageArgs,
        /// For the page and WebSocket
        #[arg(long, env = "CELLMESH_PORT", default_value_t = 7700)]
        port: u16,
        /// For clients on plain TCP
        #[arg(long, env = "CELLMESH_TCP_PORT", value_name = "PORT", default_value_t = 7701)]
        tcp_port: u16,
        #[command(flatten)]
        mesh: Mesh,
    },
    /// Run the service for entities without a position
    Base(Host),
    /// Run the service for spaces
    GameCell(Host),
    /// Run the service that searches for paths
    Pathfinding(Mesh),
    /// Run the service that talks to SQL and Redis
    Persistence {
        /// postgres://USER@HOST:PORT/NAME, with the password in it or in PGPASSWORD, or sqlite://FILE?mode=rwc
        #[arg(long, env = "CELLMESH_DATABASE_URL", value_name = "URL", hide_env_values = true)]
        database_url: String,
        /// redis://:PASSWORD@HOST:PORT, for checkpoints. Without it, a crash can lose 30 s instead of 1 s
        #[arg(long, env = "CELLMESH_REDIS_URL", value_name = "URL", hide_env_values = true)]
        redis_url: Option<String>,
        /// Fixed when the world is made
        #[arg(long, env = "CELLMESH_BASE_SHARDS", value_name = "N", default_value_t = BASE_SHARDS)]
        #[arg(value_parser = value_parser!(u32).range(1..=4096))]
        base_shards: u32,
        /// Memory for the records of idle entities, which then load without SQL
        #[arg(long, env = "CELLMESH_CACHE_MIB", value_name = "N", default_value_t = CACHE_MIB)]
        cache_mib: u16,
        /// Fill that memory from SQL as the base shards start
        #[arg(long, env = "CELLMESH_PRELOAD")]
        preload: bool,
        #[command(flatten)]
        mesh: Mesh,
    },
}

impl Service {
    pub(crate) fn mesh(&self) -> &Mesh {
        match self {
            Self::Gate { mesh, .. } | Self::Pathfinding(mesh) | Self::Persistence { mesh, .. } => mesh,
            Self::Base(host) | Self::GameCell(host) => &host.mesh,
        }
    }
}

pub(crate) const BASE_SHARDS: u32 = 128;
pub(crate) const CACHE_MIB: u16 = 64;

#[derive(Args)]
pub(crate) struct GameArg {
    /// A game in this binary, a library's file, or a Cargo project's folder
    #[arg(long, env = "CELLMESH_GAME", value_name = "GAME", default_value = "realm")]
    pub(crate) game: String,
}

#[derive(Args)]
pub(crate) struct PageArgs {
    #[command(flatten)]
    pub(crate) game: GameArg,
    /// Serve this folder to browsers, in place of the game's own page
    #[arg(long, env = "CELLMESH_WEB_ROOT", value_name = "DIR")]
    pub(crate) web_root: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Cells {
    /// A cell splits when its tick takes this share of the time between two ticks
    #[arg(long, env = "CELLMESH_SPLIT_ABOVE", value_name = "SHARE", default_value_t = 0.5, value_parser = share)]
    split_above: f32,
    /// The most cells that a space has, for each game-cell pod [default: the number of cores]
    #[arg(long, env = "CELLMESH_CELLS_PER_POD", value_name = "N", value_parser = value_parser!(u32).range(1..=64))]
    cells_per_pod: Option<u32>,
}

impl Cells {
    pub(crate) fn config(
        &self,
        library: watch::Receiver<Arc<dyn Library>>,
        write_behind: Duration,
    ) -> cellmesh_host::Config {
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        let (split_above, cells_per_pod) = (self.split_above, self.cells_per_pod.unwrap_or_else(cores));
        cellmesh_host::Config { library, write_behind, split_above, cells_per_pod }
    }
}

fn share(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a number from 0 to 1")
}

#[derive(Args)]
pub(crate) struct Host {
    #[command(flatten)]
    pub(crate) game: GameArg,
    #[command(flatten)]
    pub(crate) cells: Cells,
    #[command(flatten)]
    pub(crate) mesh: Mesh,
}

#[derive(Args)]
#[command(next_help_heading = "Mesh")]
pub(crate) struct Mesh {
    /// etcd's endpoints, with commas between them
    #[arg(long, env = "CELLMESH_ETCD", value_name = "URL", value_delimiter = ',', required = true)]
    pub(crate) etcd: Vec<String>,
    /// Keeps worlds that share an etcd apart
    #[arg(long, env = "CELLMESH_CLUSTER", value_name = "NAME", default_value = "cellmesh")]
    pub(crate) cluster: String,
    /// What logs and traces call this process [default: the service and the process id]
    #[arg(long, env = "CELLMESH_NAME")]
    pub(crate) name: Option<String>,
    /// The address that every port listens on
    #[arg(long, env = "CELLMESH_BIND", value_name = "IP", default_value = "127.0.0.1")]
    pub(crate) bind: IpAddr,
    /// The address at which other services reach this one [default: --bind]
    #[arg(long, env = "CELLMESH_ADVERTISE", value_name = "IP")]
    pub(crate) advertise: Option<IpAddr>,
    /// For other services
    #[arg(long, env = "CELLMESH_GRPC_PORT", value_name = "PORT", default_value_t = 7710)]
    pub(crate) grpc_port: u16,
    /// For probes and metrics
    #[arg(long, env = "CELLMESH_ADMIN_PORT", value_name = "PORT", default_value_t = 7702)]
    pub(crate) admin_port: u16,
    /// How long this process may be silent before it is taken for dead
    #[arg(long, env = "CELLMESH_LEASE_SECONDS", value_name = "S", default_value_t = 5)]
    #[arg(value_parser = value_parser!(u32).range(2..=3600))]
    pub(crate) lease_seconds: u32,
    /// After SIGTERM, how long to wait for another pod to take over before saving and exiting
    #[arg(long, env = "CELLMESH_DRAIN_SECONDS", value_name = "S", default_value_t = 20)]
    pub(crate) drain_seconds: u32,
    /// Logs go to standard error. RUST_LOG sets their level
    #[arg(long, env = "CELLMESH_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub(crate) log_format: LogFormat,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}
