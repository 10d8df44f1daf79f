//! The persistence service: the only one that talks to SQL, to Redis and to a studio's endpoints.
//! Its memory holds only copies, and it knows no game.

mod access;
mod accounts;
mod admin_store;
pub mod archive;
mod boards;
mod cache;
mod calls;
mod claims;
mod clock;
mod collector;
mod cursors;
mod endpoints;
mod external_requests;
mod gifts;
mod heartbeat;
mod idle;
mod maintenance;
mod operators;
mod projections;
mod records;
mod rows;
mod service;
mod shards;
mod spaces;
mod sql;
mod submissions;
mod tables;
mod tombstones;
mod workloads;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, bail};
pub use cache::RedisConfig;
use cellmesh_mesh::{
    Listening, MESSAGE_BYTES_MAX, Node, View, chunks::TOTAL_BYTES_MAX, clock_service,
    telemetry::Metrics,
};
use cellmesh_proto::{
    Micros,
    mesh::Service,
    operations::admin_store_server::AdminStoreServer,
    persistence::persistence_server::{Persistence, PersistenceServer},
};
pub use endpoints::Endpoint;
use futures_util::future::OptionFuture;
pub use sql::sqlite_url;
use tokio::time;

use crate::{
    cache::{Cache, Redis},
    service::Store,
    sql::{Database, OpenError, Purpose},
};

/// How long a stopping pod waits for the hosts' last saves, on top of the drain time.
const LAST_SAVES: Duration = Duration::from_secs(22);
/// How long a replaced pod goes on answering callers that have not yet learned of the replacement.
const LINGER: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// Where the world is kept.
pub struct Config {
    /// A `postgres://` or `sqlite://` URL.
    pub database_url: String,
    /// Where checkpoints go. Without Redis there are none, and a crash goes back to the last write
    /// to SQL.
    pub redis: Option<RedisConfig>,
    /// The number of base shards, which is fixed when the world is made.
    pub base_shards: u32,
    /// The latest breaking migration that the operator has accepted. Earlier releases cannot run
    /// after such a migration.
    pub accepted_migration: usize,
    /// How much memory the records of idle entities may take.
    pub cache_bytes: usize,
    /// Whether each base shard fills its share of `cache_bytes` when it starts.
    pub preload: bool,
    /// The game's endpoints, and where its analytics events go.
    pub outside: Outside,
}

impl Config {
    fn purpose(&self) -> Purpose {
        let Self {
            base_shards,
            accepted_migration,
            ..
        } = *self;
        Purpose::Serve {
            base_shards,
            connections: workloads::CONNECTIONS,
            accepted_migration,
        }
    }
}

/// Settings for endpoints and analytics events.
#[derive(Default)]
pub struct Outside {
    /// The only addresses that a game can send requests to.
    pub endpoints: Vec<Endpoint>,
    /// A folder that also gets the analytics events, as JSON Lines.
    pub events_folder: Option<PathBuf>,
    /// How many days SQL keeps an analytics event.
    pub event_days: u32,
}

/// The service without a node or background tasks, for the simulator and for tests.
pub struct Standalone(Arc<Store>);

impl Standalone {
    /// Opens the stores.
    pub async fn open(config: Config) -> Result<Self> {
        let database = Database::open(&config.database_url, config.purpose()).await?;
        let redis = config.redis.as_ref().map(Redis::new).transpose()?;
        let cache = redis.map(|redis| Cache::new(redis, database.world_id));
        Ok(Self(Arc::new(
            Store::open(&Metrics::default(), config, database, cache, "").await?,
        )))
    }

    /// The gRPC service.
    pub fn service(&self) -> PersistenceServer<impl Persistence + use<>> {
        PersistenceServer::from_arc(Arc::clone(&self.0))
    }

    /// Deletes the tombstones whose hand-offs are all acknowledged and older than `before`.
    pub async fn sweep_tombstones(&self, before: Micros) -> Result<()> {
        while self.0.sql.database.sweep_tombstones(before).await? {}
        Ok(())
    }
}

/// Runs the service until its node is told to stop and nobody needs it any more.
pub async fn run(listening: Listening, config: Config) -> Result<()> {
    let node = listening.node();
    let redis = config.redis.as_ref().map(Redis::new).transpose()?;
    let Some(database) = node
        .unless_stopped(open(&node, &config))
        .await
        .transpose()?
    else {
        return Ok(());
    };

    let cache = redis.map(|redis| Cache::new(redis, database.world_id));
    let event_days = config.outside.event_days;
    let store = Arc::new(
        Store::open(
            node.metrics(),
            config,
            database.clone(),
            cache,
            &node.name(),
        )
        .await?,
    );

    let admin_store = AdminStoreServer::new(admin_store::Service(Arc::clone(&store)))
        .max_decoding_message_size(MESSAGE_BYTES_MAX);
    listening
        .with(
            PersistenceServer::from_arc(Arc::clone(&store))
                .max_decoding_message_size(TOTAL_BYTES_MAX),
        )
        .with(admin_store)
        .with(clock_service(&node))
        .serve()?;

    let work = async {
        node.clock().until_set().await;
        node.unless_stopped(node.join()).await;
        tokio::join!(
            maintenance::keep_sending(&node, &store),
            maintenance::keep_counting(&node, &store),
            maintenance::keep_reading_bans(&node, &store),
            maintenance::keep_sweeping(&node, &store, event_days),
            maintenance::keep_sweeping_tombstones(&node, &store),
            OptionFuture::from(store.cache.as_ref().map(|cache| cache.keep_probing(&node))),
        )
    };

    tokio::select! {
        biased;
        () = serve_until_unneeded(&node) => {}
        never = heartbeat::keep_beating(&node, &store) => match never {},
        (never, ..) = work => match never {},
    }
    let _ = time::timeout(LINGER, database.close()).await;
    Ok(())
}

/// Returns once this pod is draining, and either another replica serves or no host is left.
async fn serve_until_unneeded(node: &Node) {
    let patience = node.drain().await;
    let linger = LINGER.min(patience);
    let can_go = |view: &View| {
        let replaced = view
            .members(Service::Persistence)
            .any(|member| !member.draining && member.id != node.id().0);
        replaced
            || [Service::Base, Service::GameCell]
                .iter()
                .all(|service| view.members(*service).next().is_none())
    };

    // Check again after lingering, because the replacement may turn out to be stopping too.
    let wait = async {
        loop {
            node.until(can_go).await;
            time::sleep(linger).await;
            if can_go(&node.view()) {
                break;
            }
        }
    };

    if time::timeout(patience + LAST_SAVES, wait).await.is_err() {
        tracing::warn!(
            "stopping while base or game-cell pods still run; they cannot save until a replica is back"
        );
    }
}

async fn open(node: &Node, config: &Config) -> Result<Database> {
    loop {
        match Database::open(&config.database_url, config.purpose()).await {
            Ok(database) => return Ok(database),
            Err(OpenError::Away(reason)) => node.set_ready(Err(reason)),
            Err(OpenError::Unusable(reason)) => bail!(reason),
        }
        time::sleep(RETRY_DELAY).await;
    }
}
