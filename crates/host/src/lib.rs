//! Runs, saves, places and moves shards. The base and game-cell services are each one such host.

mod compare;
mod copies;
mod game;
mod loaded_game;
mod metrics;
mod moves;
mod orders;
mod paths;
mod placement;
mod plan;
mod reports;
mod requests;
mod role;
mod rollbacks;
mod runner;
mod saves;
mod schedule;
mod service;
mod sleep;
mod spans;
mod table;
mod throttle;
mod trial;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use bytes::Bytes;
use cellmesh_mesh::{
    Listening, MESSAGE_BYTES_MAX, Node, Pool, Storage, Transport, feeds::Feeds, mail_service,
};
use cellmesh_proto::{
    ShardId,
    machine::Library,
    mesh::{Service, game_server::GameServer, host_server::HostServer},
    persistence::World,
    shard::{Id, Seed, TailEvent},
};
use futures_util::future::BoxFuture;
use prost::Message;
use tokio::{runtime, sync::watch, time};

pub use crate::{
    compare::{Finding, Severity, compare},
    loaded_game::manifest_of,
    role::Role,
    trial::{Takeover, try_out},
};
use crate::{
    copies::Copies, loaded_game::LoadedGame, metrics::Metrics, runner::Recordings, table::Table,
    throttle::Throttle,
};

/// How long a stopping pod may take to save the shards that no other pod has taken over.
const RELEASE_DEADLINE: Duration = Duration::from_secs(18);
/// How long a drained pod stays up to forward mail from senders that have not yet learned of the
/// moves.
const FORWARDING_TIME: Duration = Duration::from_millis(300);

/// With a single thread, one long step would hold up every other shard.
const SHARD_THREADS_MIN: usize = 2;

const RETRY_DELAY: Duration = Duration::from_millis(200);

/// What a host runs, and how it saves.
pub struct Config {
    /// The game's code. A new value replaces the running version in place.
    pub library: watch::Receiver<Arc<dyn Library>>,
    /// How often changed records go to SQL.
    pub write_behind: Duration,
    /// How many shards that are always busy the pod has room for. Its load is a share of that.
    pub capacity: u32,
    /// Whether to log a client's call that has an argument unknown to the game. In production, such
    /// a call just comes from a client of another version.
    pub reports_unknown_arguments: bool,
    /// A shard whose snapshot is larger is copied to its target before it is paused for a move.
    pub paused_move_bytes_max: u64,
}

impl Config {
    /// A snapshot of this size is taken, sent and restored in about two milliseconds.
    pub const PAUSED_MOVE_BYTES_MAX: u64 = 256 << 10;
}

struct Host {
    node: Node,
    config: Config,
    role: Box<dyn Role>,
    world: World,
    loaded_game: watch::Sender<Arc<LoadedGame>>,
    table: Table,
    copies: Copies,
    storage: Storage,
    transport: Transport,
    pathfinding: Pool,
    /// Shards step here, so that a long step holds up no network traffic.
    threads: runtime::Handle,
    /// Calls to other pods run here.
    io: runtime::Handle,
    save_failures: Throttle,
    search_failures: Throttle,
    metrics: Metrics,
    /// The entities that operators tail.
    tails: Feeds<Id, TailEvent>,
    recordings: Recordings,
}

/// Runs the shards of a role. Returns once the node has been told
/// to stop and its shards have moved away or been saved.
///
/// The future is boxed so that it is compiled here, once, and not in each program that awaits it.
pub fn run(
    listening: Listening,
    config: Config,
    role: Box<dyn Role>,
) -> BoxFuture<'static, Result<()>> {
    Box::pin(run_with_threads(listening, config, role))
}

async fn run_with_threads(listening: Listening, config: Config, role: Box<dyn Role>) -> Result<()> {
    // On a single-threaded runtime, as in the simulator, the shards share the caller's thread.
    if runtime::Handle::current().runtime_flavor() == runtime::RuntimeFlavor::CurrentThread {
        return serve(listening, config, role, runtime::Handle::current()).await;
    }

    let threads = runtime::Builder::new_multi_thread()
        .worker_threads(listening.node().cpus().max(SHARD_THREADS_MIN))
        .thread_name("shard")
        .enable_time()
        .build()?;
    let handle = threads.handle().clone();
    let _threads = Abandon(Some(threads));
    serve(listening, config, role, handle).await
}

/// Shuts a runtime down without waiting for its threads. A plain drop would block, which async code
/// must not do, and would never return if a shard were stuck.
struct Abandon(Option<runtime::Runtime>);

impl Drop for Abandon {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

async fn serve(
    listening: Listening,
    mut config: Config,
    role: Box<dyn Role>,
    threads: runtime::Handle,
) -> Result<()> {
    let node = listening.node();
    let library = Arc::clone(&config.library.borrow_and_update());
    let storage = Storage::new(&node);
    let mut loaded_game = LoadedGame::new(library)?;

    let prepare = async {
        let world = storage.open_world(&loaded_game.game).await?;
        while let Err(status) = loaded_game.catch_up(&storage).await {
            node.set_ready(Err(format!("waiting: {}", status.message())));
            time::sleep(RETRY_DELAY).await;
        }
        trial::pass(&node, &loaded_game.library, world.base_shards).await;
        anyhow::Ok(world)
    };
    let Some(world) = node.unless_stopped(prepare).await.transpose()? else {
        return Ok(());
    };

    let host = Arc::new(Host {
        loaded_game: watch::Sender::new(Arc::new(loaded_game)),
        table: Table::default(),
        copies: Copies::default(),
        transport: Transport::new(&node),
        pathfinding: Pool::new(&node, Service::Pathfinding),
        save_failures: Throttle::default(),
        search_failures: Throttle::default(),
        metrics: Metrics::new(&node),
        tails: Feeds::default(),
        recordings: Feeds::default(),
        node: node.clone(),
        io: runtime::Handle::current(),
        config,
        role,
        world,
        storage,
        threads,
    });

    let receiver = Arc::clone(&host);
    let mail = mail_service(&node, move |batch| receiver.receive(batch));
    let game = GameServer::new(game::Service(Arc::clone(&host)))
        .max_decoding_message_size(MESSAGE_BYTES_MAX);
    listening
        .with(mail)
        .with(HostServer::new(service::Service(Arc::clone(&host))))
        .with(game)
        .serve()?;

    node.amend(|member| member.version.clone_from(&host.loaded_game().version));
    node.unless_stopped(node.join()).await;

    tokio::select! {
        biased;
        () = host.keep_reminding() => unreachable!("reminding goes on for ever"),
        () = placement::lead(&host) => unreachable!("placement goes on for ever"),
        () = host.keep_announcing() => unreachable!("announcing goes on for ever"),
        () = host.keep_current() => unreachable!("following the game goes on for ever"),
        never = rollbacks::follow(&host) => match never {},
        never = node.watch_for_crashes() => match never {},
        result = drain(&host) => result,
    }
}

/// Waits for the placement leader to move every shard away, and saves the shards that are still
/// here when the drain time is up.
async fn drain(host: &Host) -> Result<()> {
    let patience = host.node.drain().await;
    host.table.close();
    if time::timeout(patience, host.table.emptied()).await.is_ok() {
        time::sleep(FORWARDING_TIME.min(patience)).await;
        return Ok(());
    }

    tracing::info!(shards = host.table.len(), "no pod has taken over; saving");
    host.table.release_all();
    let saved = time::timeout(RELEASE_DEADLINE, host.table.emptied())
        .await
        .is_ok();
    ensure!(
        saved,
        "{} shards could not be saved; they will start from their last save",
        host.table.len()
    );
    Ok(())
}

/// What a shard on this node needs to start, besides its records.
fn seed(node: &Node, shard: ShardId, generation: u64, base_shards: u32) -> Seed {
    let time = node.clock().read();
    Seed {
        shard: shard.0,
        generation,
        base_shards,
        now: time.utc + time.lead,
        pod: node.name(),
        cpus: node.cpus() as u32,
        reports_unknown_arguments: false,
    }
}

impl Host {
    fn seed(&self, shard: ShardId, generation: u64) -> Bytes {
        let seed = Seed {
            reports_unknown_arguments: self.config.reports_unknown_arguments,
            ..seed(&self.node, shard, generation, self.world.base_shards)
        };
        seed.encode_to_vec().into()
    }

    fn permanent_shards(&self) -> BTreeMap<ShardId, String> {
        self.role
            .permanent_shards(self.world.base_shards, &self.loaded_game().cells)
    }
}
