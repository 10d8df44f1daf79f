//! The persistence service: the only one that talks to SQL, to Redis and to a studio's endpoints.
//! Its memory holds only copies, and it knows no game.
//!
//! | Folder | Has |
//! |---|---|
//! | `shards` | Who owns each shard, its records, and its checkpoints |
//! | `outbox` | Durable calls and requests |
//! | `game_data` | Indexes, leaderboards, claims, gift codes, events and tables |
//! | `admin` | Identities, bans, operators and the audit log |
//! | `archive` | The export and import of a whole world |
//! | `sql` | Connections, transactions and migrations, for PostgreSQL and SQLite alike |

mod admin;
pub mod archive;
mod clock;
mod game_data;
mod heartbeat;
mod maintenance;
mod outbox;
mod service;
mod shards;
mod sql;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use backon::Retryable;
use cellmesh_mesh::{
    Listening, MESSAGE_BYTES_MAX, Node, View, chunks::TOTAL_BYTES_MAX, clock_service, retry,
    telemetry::Metrics,
};
use cellmesh_proto::{
    Micros,
    mesh::Service,
    operations::admin_store_server::{AdminStore, AdminStoreServer},
    persistence::persistence_server::{Persistence, PersistenceServer},
};
use futures_util::future::BoxFuture;
pub use outbox::Endpoint;
pub use shards::RedisConfig;
pub use sql::sqlite_url;
use tokio::time;

use crate::{
    service::Store,
    shards::Redis,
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
            connections: sql::CONNECTIONS,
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
        let store = Store::open(&Metrics::default(), config, database, redis, "").await?;
        Ok(Self(Arc::new(store)))
    }

    /// The gRPC service.
    pub fn service(&self) -> PersistenceServer<impl Persistence + use<>> {
        PersistenceServer::from_arc(Arc::clone(&self.0))
    }

    /// The gRPC service behind the admin API.
    pub fn admin_service(&self) -> AdminStoreServer<impl AdminStore + use<>> {
        AdminStoreServer::new(admin::Service(Arc::clone(&self.0.sql)))
    }

    /// Deletes the tombstones whose hand-offs are all acknowledged and older than `before`.
    pub async fn sweep_tombstones(&self, before: Micros) -> Result<()> {
        while self.0.sql.database.sweep_tombstones(before).await? {}
        Ok(())
    }
}

/// Runs the service until its node is told to stop and nobody needs it any more.
///
/// The future is boxed so that it is compiled here, once, and not in each program that awaits it.
pub fn run(listening: Listening, config: Config) -> BoxFuture<'static, Result<()>> {
    Box::pin(serve(listening, config))
}

async fn serve(listening: Listening, config: Config) -> Result<()> {
    let node = listening.node();
    let redis = config.redis.as_ref().map(Redis::new).transpose()?;
    let Some(database) = node
        .unless_stopped(open(&node, &config))
        .await
        .transpose()?
    else {
        return Ok(());
    };

    let event_days = config.outside.event_days;
    let pod = node.name();
    let store = Store::open(node.metrics(), config, database.clone(), redis, &pod).await?;
    let store = Arc::new(store);

    let admin_store = AdminStoreServer::new(admin::Service(Arc::clone(&store.sql)))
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
            store.sender.keep_sending(&node),
            maintenance::keep_counting(&node, &store.sql),
            maintenance::keep_reading_bans(&node, &store),
            maintenance::keep_sweeping(&node, &store.sql, event_days),
            maintenance::keep_sweeping_tombstones(&node, &store.sql),
            store.shards.keep_probing_redis(&node),
        )
    };

    tokio::select! {
        biased;
        () = serve_until_unneeded(&node) => {}
        never = store.heartbeat.keep_beating(&node, &store.sql) => match never {},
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

/// Waits for a database that is away, and says so in the node's readiness.
async fn open(node: &Node, config: &Config) -> Result<Database> {
    let database = (|| Database::open(&config.database_url, config.purpose()))
        .retry(retry::for_ever(RETRY_DELAY))
        .when(|error| matches!(error, OpenError::Away(_)))
        .notify(|error, _| node.set_ready(Err(error.to_string())));
    Ok(database.await?)
}
