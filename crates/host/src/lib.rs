//! Runs, saves, places and moves shards. The base and game-cell services are each one of these hosts.

mod moves;
mod paths;
mod placement;
mod plan;
mod requests;
mod runner;
mod saves;
mod schedule;
mod service;
mod spans;
mod table;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use cellmesh_mesh::{Courier, Listening, Node, Pool, Storage, post_service};
use cellmesh_proto::{
    ShardId,
    machine::Library,
    mesh::{Service, host_server::HostServer},
    persistence::World,
    shard::Manifest,
};
use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    gauge::Gauge,
    histogram::{Histogram, exponential_buckets},
};
use prost::Message;
use tokio::{runtime, time};

use crate::{paths::KnownGrid, table::Table};

/// How long the last saves may take.
const RELEASE_DEADLINE: Duration = Duration::from_secs(18);
/// How long a pod that has moved its shards away passes on mail that was sent before the senders knew.
const FORWARDING_TIME: Duration = Duration::from_millis(300);

/// What a host runs, and how it saves.
pub struct Config {
    /// The game.
    pub library: Arc<dyn Library>,
    /// How often changed records go to SQL.
    pub write_behind: Duration,
}

/// Chooses and names the shards that a service runs from the first start on.
pub type ShardList = fn(&Manifest, &World) -> BTreeMap<ShardId, String>;

struct Host {
    node: Node,
    config: Config,
    world: World,
    names: BTreeMap<ShardId, String>,
    /// Whether it also runs spaces that the game opens.
    runs_instances: bool,
    /// By the name of the space or template.
    grids: BTreeMap<String, KnownGrid>,
    table: Table,
    storage: Storage,
    courier: Courier,
    pathfinding: Pool,
    /// Shards step here, so that a long step holds up no network traffic.
    threads: runtime::Handle,
    /// Calls to other pods run here.
    io: runtime::Handle,
    save_failure_logged_at: Mutex<Option<time::Instant>>,
    metrics: Metrics,
}

type Histograms = Family<[(&'static str, String); 1], Histogram, fn() -> Histogram>;

struct Metrics {
    shards: Gauge,
    entities: Gauge,
    step_seconds: Histogram,
    system_seconds: Histograms,
    pause_seconds: Histogram,
    moves: Family<[(&'static str, &'static str); 1], Counter>,
    commit_seconds: Histogram,
    recoveries: Counter,
    save_failures: Counter,
    game_errors: Counter,
    overflows: Counter,
}

/// Runs a host until its node is told to stop and its shards have moved away or been saved.
pub async fn run(listening: Listening, config: Config, list: ShardList) -> Result<()> {
    // On a runtime of one thread, as in the simulator, the shards share that.
    if runtime::Handle::current().runtime_flavor() == runtime::RuntimeFlavor::CurrentThread {
        return serve(listening, config, list, runtime::Handle::current()).await;
    }
    let threads = runtime::Builder::new_multi_thread().thread_name("shard").enable_time().build()?;
    let (handle, _threads) = (threads.handle().clone(), Abandon(Some(threads)));
    serve(listening, config, list, handle).await
}

/// Dropping a runtime waits for its threads, which async code must not do, and which a stuck shard would make endless.
struct Abandon(Option<runtime::Runtime>);

impl Drop for Abandon {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(runtime::Runtime::shutdown_background);
    }
}

async fn serve(listening: Listening, config: Config, list: ShardList, threads: runtime::Handle) -> Result<()> {
    let node = listening.node();
    let manifest = Manifest::decode(config.library.manifest()).context("the game's manifest cannot be read")?;
    let storage = Storage::new(&node);
    let Some(world) = node.unless_stopped(storage.open_world(&manifest.game)).await.transpose()? else { return Ok(()) };
    let grids =
        manifest.spaces.iter().filter_map(|space| Some((space.name.clone(), KnownGrid::new(space.grid.clone()?))));
    let host = Arc::new(Host {
        names: list(&manifest, &world),
        runs_instances: node.service() == Service::GameCell && manifest.spaces.iter().any(|it| it.shard.is_none()),
        grids: grids.collect(),
        table: Table::default(),
        courier: Courier::new(&node),
        pathfinding: Pool::new(&node, Service::Pathfinding),
        save_failure_logged_at: Mutex::default(),
        metrics: Metrics::new(&node),
        node: node.clone(),
        io: runtime::Handle::current(),
        config,
        world,
        storage,
        threads,
    });
    let receiver = Arc::clone(&host);
    let post = post_service(move |parcel| receiver.receive(parcel));
    listening.with(post).with(HostServer::new(service::Service(Arc::clone(&host)))).serve()?;
    node.unless_stopped(node.join()).await;

    tokio::select! {
        biased;
        () = host.keep_reminding() => unreachable!("reminding goes on for ever"),
        () = placement::lead(&host) => unreachable!("placement goes on for ever"),
        () = host.keep_announcing() => unreachable!("announcing goes on for ever"),
        result = drain(&host) => result,
    }
}

/// Waits for the elected member to move every shard away. What is left when time is up is saved.
async fn drain(host: &Host) -> Result<()> {
    let patience = host.node.drain().await;
    host.table.close();
    if time::timeout(patience, host.table.emptied()).await.is_ok() {
        time::sleep(FORWARDING_TIME.min(patience)).await;
        return Ok(());
    }
    tracing::info!(shards = host.table.len(), "no pod has taken over; saving");
    host.table.release_all();
    let saved = time::timeout(RELEASE_DEADLINE, host.table.emptied()).await.is_ok();
    ensure!(saved, "{} shards could not be saved; they will start from their last save", host.table.len());
    Ok(())
}

impl Metrics {
    fn new(node: &Node) -> Self {
        let metrics = node.metrics();
        let counter = |name, help| metrics.add(name, help, Counter::default());
        Self {
            shards: metrics.add("shards", "Shards that run here", Gauge::default()),
            entities: metrics.add("entities", "Entity parts that run here", Gauge::default()),
            step_seconds: metrics.seconds("step_seconds", "How long a step of a shard takes"),
            system_seconds: metrics.add(
                "system_seconds",
                "How long one of the game's systems runs in a tick of a shard",
                Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_01, 4.0, 10))),
            ),
            pause_seconds: metrics.seconds("move_pause_seconds", "How long a shard stands still in a move from here"),
            moves: metrics.add("shard_moves", "Moves from here", Family::default()),
            commit_seconds: metrics.seconds("commit_seconds", "How long a shard's commits wait for SQL"),
            recoveries: counter("shard_recoveries", "Shards that were started here from storage"),
            save_failures: counter("save_failures", "Saves that failed; their records go with the next one"),
            game_errors: counter("game_errors", "Panics, unhandled calls and overflows in shards"),
            overflows: counter("inbox_overflows", "Parcels that found a shard's inbox full; they are sent again"),
        }
    }
}
