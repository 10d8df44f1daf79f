//! The flags of the services, and of `cellmesh dev`.

use std::{net::IpAddr, num::NonZeroUsize, path::PathBuf, sync::Arc, time::Duration};

use cellmesh_mesh::Secret;
use cellmesh_proto::machine::Library;
use clap::{Args, Subcommand, ValueEnum, value_parser};
use tokio::sync::watch;

use super::{
    access::{Access, AdminArgs, EtcdAccess, RedisAccess},
    outside::OutsideArgs,
};

#[derive(Args)]
pub(crate) struct Dev {
    #[command(flatten)]
    pub(crate) page: PageArgs,
    #[command(flatten)]
    pub(crate) cells: Cells,
    /// Where the world is saved
    #[arg(
        long,
        env = "CELLMESH_DATA",
        value_name = "DIR",
        default_value = ".cellmesh"
    )]
    pub(crate) data: PathBuf,
    /// Use the tables in this folder, and reload them [default: `tables` in the game's project]
    #[arg(long, env = "CELLMESH_TABLES", value_name = "DIR")]
    pub(crate) tables: Option<PathBuf>,
    /// The port for the page and WebSocket; TCP is on the next port and admin HTTP on the one
    /// after. 0 takes any free ports
    #[arg(long, env = "CELLMESH_PORT", value_name = "N", default_value_t = 7700, value_parser = value_parser!(u16).range(..=65533))]
    pub(crate) port: u16,
    /// How many game-cell pods to run. With several, cells move between them as they do in a
    /// cluster
    #[arg(long, env = "CELLMESH_CELL_PODS", value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=8))]
    pub(crate) cell_pods: u8,
    /// Record the world in this new file until it is full or the world stops, for a test to replay
    #[arg(long, value_name = "FILE")]
    pub(crate) record: Option<PathBuf>,
    /// Record only this space, or the first instance of this template
    #[arg(long, value_name = "NAME", requires = "record")]
    pub(crate) record_space: Option<String>,
    /// Stop recording before the file is larger
    #[arg(long, value_name = "MIB", default_value_t = super::RECORDING_MIB, value_parser = value_parser!(u16).range(1..=4096))]
    pub(crate) record_max_mib: u16,
    #[command(flatten)]
    pub(crate) network: super::Network,
    #[command(flatten)]
    pub(crate) access: Access,
    #[command(flatten)]
    pub(crate) outside: OutsideArgs,
    #[command(flatten)]
    pub(crate) admin: AdminArgs,
}

#[derive(Subcommand)]
pub(crate) enum Service {
    /// Run the service that holds client connections
    Gate {
        #[command(flatten)]
        page: PageArgs,
        /// The port for the page and WebSocket
        #[arg(long, env = "CELLMESH_PORT", default_value_t = 7700)]
        port: u16,
        /// The port for clients on plain TCP
        #[arg(
            long,
            env = "CELLMESH_TCP_PORT",
            value_name = "PORT",
            default_value_t = 7701
        )]
        tcp_port: u16,
        #[command(flatten)]
        access: Box<Access>,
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
        /// The database: postgres://USER@HOST:PORT/NAME, with the password in the URL or in
        /// PGPASSWORD, or sqlite://FILE?mode=rwc
        #[arg(
            long,
            env = "CELLMESH_DATABASE_URL",
            value_name = "URL",
            hide_env_values = true
        )]
        database_url: String,
        #[command(flatten)]
        redis: RedisAccess,
        /// The number of base shards, which is fixed when the world is created
        #[arg(long, env = "CELLMESH_BASE_SHARDS", value_name = "N", default_value_t = BASE_SHARDS)]
        #[arg(value_parser = value_parser!(u32).range(1..=4096))]
        base_shards: u32,
        /// Run this migration even though no earlier release can run after it. The service says
        /// when a migration needs this flag
        #[arg(long, env = "CELLMESH_ACCEPT_MIGRATION", value_name = "N")]
        accept_migration: Option<usize>,
        /// Memory for the records of idle entities, which then load without SQL
        #[arg(long, env = "CELLMESH_CACHE_MIB", value_name = "N", default_value_t = CACHE_MIB)]
        cache_mib: u16,
        /// Fill the cache of idle entities from SQL as the base shards start
        #[arg(long, env = "CELLMESH_PRELOAD")]
        preload: bool,
        #[command(flatten)]
        outside: OutsideArgs,
        #[command(flatten)]
        mesh: Mesh,
    },
}

impl Service {
    pub(crate) fn mesh(&self) -> &Mesh {
        match self {
            Self::Gate { mesh, .. } | Self::Pathfinding(mesh) | Self::Persistence { mesh, .. } => {
                mesh
            }
            Self::Base(host) | Self::GameCell(host) => &host.mesh,
        }
    }
}

pub(crate) const BASE_SHARDS: u32 = 128;
pub(crate) const CACHE_MIB: u16 = 64;

#[derive(Args)]
pub(crate) struct GameArg {
    /// A game in this binary, a library's file, or a Cargo project's folder
    #[arg(
        long,
        env = "CELLMESH_GAME",
        value_name = "GAME",
        default_value = "realm"
    )]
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
    pub(crate) split_above: f32,
    /// The most cells that a space has, for each game-cell pod [default: --cpus]
    #[arg(long, env = "CELLMESH_CELLS_PER_POD", value_name = "N", value_parser = value_parser!(u32).range(1..=64))]
    cells_per_pod: Option<u32>,
}

impl Cells {
    pub(crate) fn config(
        &self,
        library: watch::Receiver<Arc<dyn Library>>,
        write_behind: Duration,
        cpus: NonZeroUsize,
    ) -> cellmesh_host::Config {
        cellmesh_host::Config {
            library,
            write_behind,
            paused_move_bytes_max: cellmesh_host::Config::PAUSED_MOVE_BYTES_MAX,
            capacity: self.cells_per_pod.unwrap_or(cpus.get() as u32),
            reports_unknown_arguments: false,
        }
    }
}

fn share(text: &str) -> Result<f32, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("expected a number from 0 to 1")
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
    #[arg(
        long,
        env = "CELLMESH_ETCD",
        value_name = "URL",
        value_delimiter = ',',
        required = true,
        hide_env_values = true
    )]
    pub(crate) etcd: Vec<String>,
    #[command(flatten)]
    pub(crate) etcd_access: EtcdAccess,
    /// The secret that every service of this world must know. To change it, give the old and the
    /// new with a comma between them
    #[arg(
        long,
        env = "CELLMESH_MESH_SECRET",
        value_name = "SECRET",
        value_delimiter = ',',
        hide_env_values = true
    )]
    pub(crate) mesh_secret: Vec<Secret>,
    /// A name that keeps apart the worlds that share an etcd
    #[arg(
        long,
        env = "CELLMESH_CLUSTER",
        value_name = "NAME",
        default_value = "cellmesh"
    )]
    pub(crate) cluster: String,
    /// What logs and traces call this process [default: the service and the process id]
    #[arg(long, env = "CELLMESH_NAME")]
    pub(crate) name: Option<String>,
    /// The address that every port listens on. `::` is every address of IPv4 and IPv6. Any address
    /// but loopback needs --mesh-secret
    #[arg(
        long,
        env = "CELLMESH_BIND",
        value_name = "IP",
        default_value = "127.0.0.1"
    )]
    pub(crate) bind: IpAddr,
    /// The address at which other services reach this one [default: --bind]
    #[arg(long, env = "CELLMESH_ADVERTISE", value_name = "IP")]
    pub(crate) advertise: Option<IpAddr>,
    /// The gRPC port, for other services
    #[arg(
        long,
        env = "CELLMESH_GRPC_PORT",
        value_name = "PORT",
        default_value_t = 7710
    )]
    pub(crate) grpc_port: u16,
    /// The port for probes, metrics, `cellmesh ctl` and the console
    #[arg(
        long,
        env = "CELLMESH_ADMIN_PORT",
        value_name = "PORT",
        default_value_t = 7702
    )]
    pub(crate) admin_port: u16,
    /// How long this process may be silent before it is considered dead
    #[arg(
        long,
        env = "CELLMESH_LEASE_SECONDS",
        value_name = "S",
        default_value_t = 5
    )]
    #[arg(value_parser = value_parser!(u32).range(2..=3600))]
    pub(crate) lease_seconds: u32,
    /// After SIGTERM, how long to wait for another pod to take over before saving and exiting
    #[arg(
        long,
        env = "CELLMESH_DRAIN_SECONDS",
        value_name = "S",
        default_value_t = 20
    )]
    pub(crate) drain_seconds: u32,
    /// The whole cores that this pod has been given, which set the size of its thread pools
    /// [default: all that it may use]
    #[arg(long, env = "CELLMESH_CPUS", value_name = "N")]
    cpus: Option<NonZeroUsize>,
    /// The number of threads for network traffic. Shards and path searches have their own threads
    /// [default: half of --cpus]
    #[arg(long, env = "CELLMESH_THREADS", value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// The format of the logs, which go to standard error. RUST_LOG sets their level
    #[arg(
        long,
        env = "CELLMESH_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    pub(crate) log_format: LogFormat,
    #[command(flatten)]
    pub(crate) admin: AdminArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// The cores that this process may use, within its cgroup's limit.
pub(crate) fn available_cpus() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

impl Mesh {
    pub(crate) fn cpus(&self) -> NonZeroUsize {
        self.cpus.unwrap_or_else(available_cpus)
    }

    /// The number of network threads. The default is half of the cores, because mostly idle threads
    /// spend more on waking each other than on their work.
    pub(crate) fn threads(&self) -> usize {
        self.threads
            .map_or(self.cpus().get().div_ceil(2), usize::from)
    }
}
