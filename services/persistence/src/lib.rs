//! The persistence service: the only one that talks to SQL, to Redis and to a studio's endpoints. It keeps only copies, and knows no game.

mod access;
mod accounts;
pub mod archive;
mod boards;
mod bulk;
mod cache;
mod calls;
mod chores;
mod claims;
mod collector;
mod database;
mod endpoints;
mod errands;
mod gifts;
mod idle;
mod office;
mod operators;
mod projections;
mod records;
mod rows;
mod service;
mod shards;
mod spaces;
mod submissions;
mod tables;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, bail};
pub use cache::RedisConfig;
use cellmesh_mesh::{Listening, MESSAGE_BYTES_MAX, Node, View, telemetry::Metrics};
use cellmesh_proto::{
    mesh::Service,
    operations::office_server::OfficeServer,
    persistence::persistence_server::{Persistence, PersistenceServer},
};
pub use database::sqlite_url;
pub use endpoints::Endpoint;
use tokio::time;

use crate::{
    cache::Cache,
    database::{Database, OpenError, Purpose},
};

/// Beyond the others' wait for a replacement, how long their last saves may take.
const LAST_SAVES: Duration = Duration::from_secs(22);
/// How long a pod that has been replaced goes on answering callers who have not heard yet.
const LINGER: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// Where the world is kept.
pub struct Config {
    /// A `postgres://` or `sqlite://` URL.
    pub database_url: String,
    /// Where checkpoints go. Without Redis there are none, and a crash goes back to the last write to SQL.
    pub redis: Option<RedisConfig>,
    /// Fixed when the world is made.
    pub base_shards: u32,
    /// How much memory the records of idle entities may take.
    pub cache_bytes: usize,
    /// Whether each base shard fills its share of that when it starts.
    pub preload: bool,
    /// What a game may reach, and what becomes of its events.
    pub outside: Outside,
}

/// The world beyond the database.
#[derive(Default)]
pub struct Outside {
    /// The only addresses that a game can send requests to.
    pub endpoints: Vec<Endpoint>,
    /// Where events also go, as JSON Lines.
    pub events_folder: Option<PathBuf>,
    /// How long SQL keeps an event.
    pub event_days: u32,
}

/// The gRPC service alone, on no node.
pub async fn service(config: Config) -> Result<PersistenceServer<impl Persistence + use<>>> {
    let database = Database::open(&config.database_url, Purpose::Serve(config.base_shards)).await?;
    let redis = config.redis.as_ref().map(Cache::connect).transpose()?;
    let cache = redis.map(|redis| Cache::new(redis, database.world_id));
    Ok(PersistenceServer::new(service::Store::new(&Metrics::default(), config, database, cache, "")?))
}

/// Runs the service until its node is told to stop and nobody needs it any more.
pub async fn run(listening: Listening, config: Config) -> Result<()> {
    let node = listening.node();
    let redis = config.redis.as_ref().map(Cache::connect).transpose()?;
    let Some(database) = node.unless_stopped(open(&node, &config)).await.transpose()? else { return Ok(()) };
    let cache = redis.map(|redis| Cache::new(redis, database.world_id));
    let event_days = config.outside.event_days;
    let store = Arc::new(service::Store::new(node.metrics(), config, database.clone(), cache, &node.name())?);
    let office = OfficeServer::new(office::Service(Arc::clone(&store))).max_decoding_message_size(MESSAGE_BYTES_MAX);
    listening
        .with(PersistenceServer::from_arc(Arc::clone(&store)).max_decoding_message_size(MESSAGE_BYTES_MAX))
        .with(office)
        .serve()?;
    node.unless_stopped(node.join()).await;
    tokio::select! {
        biased;
        () = serve_until_unneeded(&node) => {}
        never = chores::keep_sending(&node, &store) => match never {},
        never = chores::keep_counting(&node, &store) => match never {},
        never = chores::keep_sweeping(&node, &store, event_days) => match never {},
    }
    let _ = time::timeout(LINGER, database.pool.close()).await;
    Ok(())
}

async fn serve_until_unneeded(node: &Node) {
    let patience = node.drain().await;
    let linger = LINGER.min(patience);
    let can_go = |view: &View| {
        let replaced = view.members(Service::Persistence).any(|member| !member.draining && member.id != node.id().0);
        replaced || [Service::Base, Service::GameCell].iter().all(|service| view.members(*service).next().is_none())
    };
    // Checked twice, for the replacement may turn out to be stopping too.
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
        tracing::warn!("stopping while base or game-cell pods still run; they cannot save until a replica is back");
    }
}

async fn open(node: &Node, config: &Config) -> Result<Database> {
    loop {
        match Database::open(&config.database_url, Purpose::Serve(config.base_shards)).await {
            Ok(database) => return Ok(database),
            Err(OpenError::Away(reason)) => node.set_ready(Err(reason)),
            Err(OpenError::Unusable(reason)) => bail!(reason),
        }
        time::sleep(RETRY_DELAY).await;
    }
}
