//! Shards in storage: who owns each, and its records in SQL, in Redis and in memory.
//!
//! | Where | Has | Is lost when |
//! |---|---|---|
//! | SQL: [`ownership`], [`records`] | Each shard as of its last save | Never |
//! | Redis: [`checkpoints`] | What has changed since that save | Redis fails |
//! | This pod: [`idle`] | Copies of idle entities' records | The pod stops |
//!
//! A recovery fences the last owner, saves that owner's checkpoint, and only then reads SQL.

mod checkpoints;
mod commits;
mod idle;
mod instances;
mod ownership;
pub(crate) mod records;
pub(crate) mod tombstones;

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Context;
use cellmesh_mesh::{
    Node, lock,
    telemetry::{Metrics, Trace},
};
use cellmesh_proto::{
    ShardId,
    persistence::{Depth, Fence, LoadRequest, RecoverRequest, Recovered, SaveRequest},
    shard::Records,
};
use prometheus_client::metrics::{counter::Counter, histogram::Histogram};
use prost::Message;
use tokio::{task, time};
use tonic::Status;

pub(crate) use self::checkpoints::Redis;
pub use self::checkpoints::RedisConfig;
use self::{
    checkpoints::{Cache, Checkpoint, Key},
    commits::GroupCommit,
    idle::Idle,
    ownership::Fenced,
    records::{Save, Saved, Stale},
};
use crate::{
    Config,
    game_data::analytics::Files,
    heartbeat::Heartbeat,
    outbox::Sender,
    sql::{Database, Workload, Workloads},
};

const TRIM_TIMEOUT: Duration = Duration::from_millis(500);
/// After a trim has failed, trims are skipped for this long, so that a Redis outage does not slow
/// every commit.
const TRIM_REST: Duration = Duration::from_secs(10);

pub(crate) struct Shards {
    sql: Arc<Workloads>,
    group_commit: GroupCommit,
    heartbeat: Arc<Heartbeat>,
    sender: Arc<Sender>,
    /// Absent without Redis.
    cache: Option<Cache>,
    /// Trims are skipped until this time.
    trim_from: Mutex<Instant>,
    idle: Mutex<Idle>,
    /// How many bytes of records each base shard preloads into `idle` when it starts.
    preload_bytes: usize,
    event_files: Option<Arc<Files>>,
    idle_hits: Counter,
    checkpoint_seconds: Histogram,
}

impl From<Stale> for Status {
    fn from(Stale: Stale) -> Self {
        Self::failed_precondition("the shard has a later epoch")
    }
}

impl Shards {
    pub(crate) fn new(
        config: &Config,
        pod: &str,
        redis: Option<Redis>,
        sql: Arc<Workloads>,
        heartbeat: Arc<Heartbeat>,
        sender: Arc<Sender>,
        metrics: &Metrics,
    ) -> anyhow::Result<Self> {
        let mut event_files = None;
        if let Some(folder) = &config.outside.events_folder {
            let files = Files::new(folder.clone(), pod)
                .with_context(|| format!("cannot make {}", folder.display()))?;
            event_files = Some(Arc::new(files));
        }
        let idle_hits = metrics.add(
            "cached_loads",
            "Loads of an entity that needed no SQL",
            Counter::default(),
        );
        let preload_bytes = if config.preload {
            config.cache_bytes / config.base_shards as usize
        } else {
            0
        };
        Ok(Self {
            cache: redis.map(|redis| Cache::new(redis, sql.database.world_id)),
            group_commit: GroupCommit::new(Arc::clone(&sql)),
            sql,
            heartbeat,
            sender,
            trim_from: Mutex::new(Instant::now()),
            idle: Mutex::new(Idle::new(config.cache_bytes)),
            preload_bytes,
            event_files,
            idle_hits,
            checkpoint_seconds: metrics
                .seconds("checkpoint_seconds", "How long a write to Redis takes"),
        })
    }

    pub(crate) fn has_checkpoints(&self) -> bool {
        self.cache.is_some()
    }

    /// Returns at once without Redis.
    pub(crate) async fn keep_probing_redis(&self, node: &Node) {
        if let Some(cache) = &self.cache {
            cache.keep_probing(node).await;
        }
    }

    /// Fences the last owner, writes its checkpoint into SQL, and returns the shard's live records.
    pub(crate) async fn recover(
        &self,
        request: RecoverRequest,
        trace: &Trace,
    ) -> Result<Recovered, Status> {
        let RecoverRequest { from, owner, name } = request;
        let fence_off = |db: Database| async move {
            db.fence_off(from.unwrap_or_default(), owner, &name).await
        };
        let fenced = self
            .sql
            .run(Workload::Ownership, fence_off)
            .await?
            .ok_or(Stale)?;
        let shard = fenced.row.id;

        // Save even an empty checkpoint: that makes the new generation the settled one.
        let checkpoint = self.checkpoint_of(&fenced, trace).await?;
        let version = checkpoint.version;
        let save = Save {
            fence: Fence {
                shard,
                epoch: fenced.row.epoch,
            },
            base: fenced.saved_version,
            records: checkpoint,
            depth: Depth::Store,
            now: 0,
        };
        self.store(Workload::Ownership, Arc::new(save)).await?;
        if version > fenced.saved_version {
            let generation = fenced.settled_generation;
            self.trim(Key { shard, generation }, version).await;
        }

        if self.preload_bytes > 0 && !ShardId(shard).is_cell() {
            let bytes_max = self.preload_bytes;
            let preload =
                |db: Database| async move { db.idle_records(ShardId(shard), bytes_max).await };
            let idle = self.sql.run(Workload::Ownership, preload).await?;
            let saved = Saved {
                prior_version: version,
                version,
                idle,
                ..Saved::default()
            };
            lock(&self.idle).follow(shard, fenced.row.generation, saved);
        }

        let read = |db: Database| async move { db.live_records(shard).await };
        let records = self.sql.run(Workload::Ownership, read).await?;
        let records = Records {
            version,
            records,
            ..Records::default()
        };
        Ok(Recovered {
            shard: Some(fenced.row),
            records: records.encode_to_vec().into(),
        })
    }

    pub(crate) async fn save(&self, request: SaveRequest) -> Result<(), Status> {
        let depth = request.depth();
        let fence = request.fence.unwrap_or_default();
        let records = Records::decode(request.records)
            .map_err(|error| Status::invalid_argument(error.to_string()))?;
        let key = Key {
            shard: fence.shard,
            generation: request.generation,
        };
        let base = request.stored_version;

        match depth {
            Depth::Unspecified => Err(Status::invalid_argument("a save needs a depth")),
            Depth::Checkpoint => {
                let stamp = self.heartbeat.stamp();
                let checkpoint = Checkpoint {
                    records,
                    base,
                    stamp,
                };
                self.write_checkpoint(key, request.since_version, checkpoint)
                    .await
            }
            Depth::Close if !ShardId(fence.shard).is_instance() => {
                Err(Status::invalid_argument("only an instance can close"))
            }
            Depth::Store | Depth::Release | Depth::Close => {
                let version = records.version;
                let save = Save {
                    fence,
                    base,
                    records,
                    depth,
                    now: request.now,
                };
                let save = Arc::new(save);
                let saved = match self.group_commit.store(&save).await? {
                    Some(saved) => saved,
                    None => self.store(Workload::Saves, save).await?,
                };
                lock(&self.idle).follow(fence.shard, request.generation, saved);
                if request.trims_cache {
                    self.trim(key, version).await;
                }
                Ok(())
            }
        }
    }

    pub(crate) async fn load(&self, request: LoadRequest) -> Result<Records, Status> {
        if let Some(records) = lock(&self.idle).get(&request) {
            self.idle_hits.inc();
            return Ok(records);
        }
        let entity = request.entity.unwrap_or_default();
        let load = |db: Database| async move { db.load(request.shard, entity).await };
        let records = self.sql.run_unless_busy(Workload::Saves, load).await?;
        Ok(Records {
            records,
            ..Records::default()
        })
    }

    async fn write_checkpoint(
        &self,
        key: Key,
        since_version: u64,
        checkpoint: Checkpoint,
    ) -> Result<(), Status> {
        let Some(cache) = &self.cache else {
            return Err(Status::unimplemented("this pod has no Redis"));
        };
        let started = Instant::now();
        let written = cache.write(key, since_version, checkpoint).await;
        self.checkpoint_seconds
            .observe(started.elapsed().as_secs_f64());
        match written {
            Ok(true) => Ok(()),
            Ok(false) => Err(Status::out_of_range(
                "Redis has lost the checkpoint before this one",
            )),
            Err(error) => Err(Status::unavailable(format!("Redis: {error}"))),
        }
    }

    /// Saves to SQL, and then appends the save's analytics events to their file. The append runs
    /// even if the caller has given up, because a retry of the save would find no events left.
    async fn store(&self, workload: Workload, save: Arc<Save>) -> Result<Saved, Status> {
        let files = self.event_files.clone();
        let store = |db: Database| async move {
            let mut saved = db.store(&save).await?;
            let events = saved
                .as_mut()
                .map(|saved| std::mem::take(&mut saved.done.events))
                .unwrap_or_default();
            if let Some(files) = files
                && !events.is_empty()
                && let Ok(Err(error)) = task::spawn_blocking(move || files.append(&events)).await
            {
                tracing::error!("events are in SQL, but cannot be written to their file: {error}");
            }
            Ok(saved)
        };

        let saved = self.sql.run(workload, store).await??;
        if saved.done.has_requests {
            self.sender.wake();
        }
        Ok(saved)
    }

    /// The changes that the last owner checkpointed after its last save in SQL. Empty if Redis
    /// fails, or if SQL has rolled back to before the checkpoint.
    async fn checkpoint_of(&self, fenced: &Fenced, trace: &Trace) -> Result<Records, Status> {
        let shard = ShardId(fenced.row.id);
        let nothing = Records {
            version: fenced.saved_version,
            ..Records::default()
        };
        if fenced.settled_generation == 0 {
            return Ok(nothing);
        }
        let Some(cache) = &self.cache else {
            return Ok(nothing);
        };

        let key = Key {
            shard: shard.0,
            generation: fenced.settled_generation,
        };
        let Checkpoint {
            records,
            base,
            stamp,
        } = match cache.read(key, fenced.saved_version).await {
            Ok(Some(checkpoint)) => checkpoint,
            Ok(None) => return Ok(nothing),
            Err(error) => {
                tracing::warn!(%shard, trace_id = trace.id(), "recovering from SQL alone, for Redis failed: {error}");
                return Ok(nothing);
            }
        };

        let has_seen = |db: Database| async move { db.has_seen(stamp).await };
        if base <= fenced.saved_version && self.sql.run(Workload::Ownership, has_seen).await? {
            return Ok(records);
        }

        self.heartbeat.count_rollback();
        tracing::warn!(%shard, trace_id = trace.id(), "recovering from SQL alone, which has gone back to before the checkpoint");
        Ok(nothing)
    }

    /// Drops from Redis what SQL now has. A failure costs only memory, because a recovery ignores
    /// changes that are no newer than SQL.
    async fn trim(&self, key: Key, version: u64) {
        if Instant::now() < *lock(&self.trim_from) {
            return;
        }
        let Some(cache) = &self.cache else {
            return;
        };
        if !matches!(
            time::timeout(TRIM_TIMEOUT, cache.trim(key, version)).await,
            Ok(Ok(()))
        ) {
            *lock(&self.trim_from) = Instant::now() + TRIM_REST;
        }
    }
}
