//! The command line.

use std::{net::IpAddr, path::PathBuf};

use cellmesh_client::GateAddress;
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};

/// A game server engine that moves a live world between pods.
#[derive(Parser)]
#[command(name = "cellmesh", version)]
pub(crate) enum Command {
    /// Run a whole world in this process, on loopback
    Dev(Dev),
    /// Play with many real clients, and check that nothing is lost
    Bots(Bots),
    #[command(flatten)]
    Service(Service),
}

#[derive(Args)]
pub(crate) struct Dev {
    #[command(flatten)]
    pub(crate) page: PageArgs,
    /// Where the world is saved
    #[arg(long, value_name = "DIR", default_value = ".cellmesh")]
    pub(crate) data: PathBuf,
    /// For the page and WebSocket; TCP is on the next port and admin HTTP on the one after. 0 takes any free ports
    #[arg(long, value_name = "N", default_value_t = 7700, value_parser = value_parser!(u16).range(..=65533))]
    pub(crate) port: u16,
}

#[derive(Args)]
pub(crate) struct Bots {
    /// ws://HOST:PORT/ws or tcp://HOST:PORT
    #[arg(long, value_name = "URL", default_value = "ws://127.0.0.1:7700/ws")]
    pub(crate) gate: GateAddress,
    /// What the bots play
    #[arg(long, value_name = "NAME", default_value = "realm")]
    pub(crate) scenario: String,
    /// How many bots play. Each is a new guest, who stays in the world's database
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..=100_000))]
    pub(crate) players: u32,
    /// How long they play. Ctrl-C or SIGTERM ends the run early, with its report
    #[arg(long, value_name = "S", default_value_t = 30, value_parser = value_parser!(u32).range(1..))]
    pub(crate) seconds: u32,
    /// Print the report as one JSON object
    #[arg(long)]
    pub(crate) json: bool,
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
        #[command(flatten)]
        mesh: Mesh,
    },
}

pub(crate) const BASE_SHARDS: u32 = 128;

#[derive(Args)]
pub(crate) struct GameArg {
    /// One of the games in this binary
    #[arg(long, env = "CELLMESH_GAME", value_name = "NAME", default_value = "realm")]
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
pub(crate) struct Host {
    #[command(flatten)]
    pub(crate) game: GameArg,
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
