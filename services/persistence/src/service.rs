//! The `Persistence` gRPC service.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Context;
use cellmesh_mesh::{
    chunks, lock,
    telemetry::{Metrics, Trace},
};
use cellmesh_proto::{
    ShardId,
    persistence::{
        AddressBans, Admission, AdmitRequest, Chunk, ClaimRequest, ClaimResponse, Depth, Fence,
        FetchCallsRequest, FetchTablesRequest, FindSpaceRequest, ListAddressBansRequest,
        ListCallHoldersRequest, ListCallHoldersResponse, ListShardsRequest, ListShardsResponse,
        LoadRequest, OpenWorldRequest, PushedTables, RecoverRequest, Recovered, SaveRequest,
        SaveResponse, ScanRequest, Shard, SpaceStatus, StoreTablesResponse, SwapRequest, World,
        persistence_server::Persistence,
    },
    shard::{
        ExternalRequest, ExternalResult, Fetched, Opening, Records, Scanned, external_request,
    },
};
use prometheus_client::metrics::{counter::Counter, histogram::Histogram};
use prost::Message;
use tokio::{sync::Notify, task, time};
use tonic::{Request, Response, Status, Streaming};

use crate::{
    Config,
    cache::{Cache, Checkpoint, Key},
    collector::Files,
    endpoints::Endpoints,
    heartbeat::Heartbeat,
    idle::Idle,
    records::{Save, Saved, Stale},
    shards::Fenced,
    sql::Database,
    workloads::{Workload, Workloads},
};

const TRIM_TIMEOUT: Duration = Duration::from_millis(500);
/// After a trim has failed, trims are skipped for this long, so that a Redis outage does not slow
/// every commit.
const TRIM_REST: Duration = Duration::from_secs(10);

type Answer<T> = Result<Response<T>, Status>;

pub(crate) struct Store {
    pub(crate) sql: Workloads,
    pub(crate) heartbeat: Heartbeat,
    pub(crate) cache: Option<Cache>,
    pub(crate) address_bans: Mutex<AddressBans>,
    files: Option<Arc<Files>>,
    pub(crate) endpoints: Endpoints,
    /// Wakes the task that sends durable requests.
    pub(crate) has_requests: Notify,
    /// Trims are skipped until this time.
    trim_from: Mutex<Instant>,
    idle: Mutex<Idle>,
    /// How many bytes of records each base shard preloads into `idle` when it starts.
    preload_bytes: usize,
    idle_hits: Counter,
    pub(crate) sql_rollbacks: Counter,
    checkpoint_seconds: Histogram,
}

impl From<Stale> for Status {
    fn from(Stale: Stale) -> Self {
        Self::failed_precondition("the shard has a later epoch")
    }
}

impl Store {
    pub(crate) async fn open(
        metrics: &Metrics,
        config: Config,
        database: Database,
        cache: Option<Cache>,
        pod: &str,
    ) -> anyhow::Result<Self> {
        let open = |folder: PathBuf| {
            Files::new(folder.clone(), pod)
                .with_context(|| format!("cannot make {}", folder.display()))
        };
        Ok(Self {
            files: config.outside.events_folder.map(open).transpose()?.map(Arc::new),
            endpoints: Endpoints::new(config.outside.endpoints, metrics)?,
            has_requests: Notify::new(),
            heartbeat: Heartbeat::start(&database).await?,
            address_bans: Mutex::new(database.address_bans(0).await?),
            trim_from: Mutex::new(Instant::now()),
            idle: Mutex::new(Idle::new(config.cache_bytes)),
            preload_bytes: if config.preload { config.cache_bytes / config.base_shards as usize } else { 0 },
            idle_hits: metrics.add("cached_loads", "Loads of an entity that needed no SQL", Counter::default()),
            sql_rollbacks: metrics.add(
                "sql_setbacks",
                "Heartbeats that SQL has lost, and checkpoints that were ignored because it has gone back",
                Counter::default(),
            ),
            checkpoint_seconds: metrics.seconds("checkpoint_seconds", "How long a write to Redis takes"),
            sql: Workloads::new(database, metrics),
            cache,
        })
    }

    /// Saves to SQL, and then appends the save's analytics events to their file. The append runs
    /// even if the caller has given up, because a retry of the save would find no events left.
    async fn store(&self, workload: Workload, save: Save) -> Result<Saved, Status> {
        let files = self.files.clone();
        let store = |db: Database| async move {
            let mut saved = db.store(save).await?;
            let events = saved
                .as_mut()
                .map(|saved| std::mem::take(&mut saved.done.events))
                .unwrap_or_default();
            if let Some(files) = files.filter(|_| !events.is_empty())
                && let Ok(Err(error)) = task::spawn_blocking(move || files.append(&events)).await
            {
                tracing::error!("events are in SQL, but cannot be written to their file: {error}");
            }
            Ok(saved)
        };

        let saved = self.sql.run(workload, store).await??;
        if saved.done.has_requests {
            self.has_requests.notify_one();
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
        let Some(cache) = self
            .cache
            .as_ref()
            .filter(|_| fenced.settled_generation > 0)
        else {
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

        if base <= fenced.saved_version
            && self
                .sql
                .run(
                    Workload::Ownership,
                    |db| async move { db.has_seen(stamp).await },
                )
                .await?
        {
            return Ok(records);
        }

        self.sql_rollbacks.inc();
        tracing::warn!(%shard, trace_id = trace.id(), "recovering from SQL alone, which has gone back to before the checkpoint");
        Ok(nothing)
    }

    /// Drops from Redis what SQL now has. A failure costs only memory, because a recovery ignores
    /// changes that are no newer than SQL.
    async fn trim(&self, key: Key, version: u64) {
        let Some(cache) = self
            .cache
            .as_ref()
            .filter(|_| *lock(&self.trim_from) <= Instant::now())
        else {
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

#[tonic::async_trait]
impl Persistence for Store {
    type RecoverStream = chunks::Chunks;

    async fn open_world(&self, request: Request<OpenWorldRequest>) -> Answer<World> {
        let game = request.into_inner().game;
        if !game.is_empty() {
            let owner = self
                .sql
                .run(Workload::Ownership, |db| {
                    let game = game.clone();
                    async move { db.dedicate(&game).await }
                })
                .await?;
            if owner != game {
                return Err(Status::invalid_argument(format!(
                    "the database holds a world of `{owner}`, not of `{game}`"
                )));
            }
        }
        let Database {
            base_shards, key, ..
        } = self.sql.database.clone();
        Ok(Response::new(World {
            base_shards,
            checkpoints: self.cache.is_some(),
            key,
        }))
    }

    async fn admit(&self, request: Request<AdmitRequest>) -> Answer<Admission> {
        let outcome = self
            .sql
            .run(Workload::Saves, |db| async move {
                db.admit(request.into_inner()).await
            })
            .await?;
        Ok(Response::new(Admission {
            outcome: Some(outcome),
        }))
    }

    async fn list_address_bans(
        &self,
        request: Request<ListAddressBansRequest>,
    ) -> Answer<AddressBans> {
        let list = lock(&self.address_bans);
        let bans = if list.digest == request.get_ref().known {
            Vec::new()
        } else {
            list.bans.clone()
        };
        Ok(Response::new(AddressBans {
            digest: list.digest,
            bans,
        }))
    }

    async fn list_shards(&self, _: Request<ListShardsRequest>) -> Answer<ListShardsResponse> {
        Ok(Response::new(ListShardsResponse {
            shards: self
                .sql
                .run(
                    Workload::Ownership,
                    |db| async move { db.list_shards().await },
                )
                .await?,
        }))
    }

    /// Fences the last owner, writes its checkpoint into SQL, and returns the shard's live records.
    async fn recover(&self, request: Request<RecoverRequest>) -> Answer<Self::RecoverStream> {
        let trace = Trace::of(&request);
        let RecoverRequest { from, owner, name } = request.into_inner();
        let fenced = self
            .sql
            .run(Workload::Ownership, |db| async move {
                db.fence_off(from.unwrap_or_default(), owner, &name).await
            })
            .await?
            .ok_or(Stale)?;

        let shard = fenced.row.id;
        // Save even an empty checkpoint: that makes the new generation the settled one.
        let checkpoint = self.checkpoint_of(&fenced, &trace).await?;
        let version = checkpoint.version;
        let epoch = fenced.row.epoch;
        let fence = Fence { shard, epoch };
        let save = Save {
            fence,
            base: fenced.saved_version,
            records: checkpoint,
            depth: Depth::Store,
            now: 0,
        };
        self.store(Workload::Ownership, save).await?;
        if version > fenced.saved_version {
            self.trim(
                Key {
                    shard,
                    generation: fenced.settled_generation,
                },
                version,
            )
            .await;
        }

        if self.preload_bytes > 0 && !ShardId(shard).is_cell() {
            let bytes_max = self.preload_bytes;
            let idle = self
                .sql
                .run(Workload::Ownership, |db| async move {
                    db.idle_records(ShardId(shard), bytes_max).await
                })
                .await?;
            let saved = Saved {
                prior_version: version,
                version,
                idle,
                ..Saved::default()
            };
            lock(&self.idle).follow(shard, fenced.row.generation, saved);
        }

        let records = self
            .sql
            .run(Workload::Ownership, |db| async move {
                db.live_records(shard).await
            })
            .await?;
        let records = Records {
            version,
            records,
            ..Records::default()
        };
        let recovered = Recovered {
            shard: Some(fenced.row),
            records: records.encode_to_vec().into(),
        };
        Ok(chunks::answer(recovered.encode_to_vec().into()))
    }

    async fn swap(&self, request: Request<SwapRequest>) -> Answer<Shard> {
        let SwapRequest { from, owner } = request.into_inner();
        self.sql
            .run(Workload::Ownership, |db| async move {
                db.swap(from.unwrap_or_default(), owner).await
            })
            .await
            .map(Response::new)
    }

    async fn save(&self, request: Request<Streaming<Chunk>>) -> Answer<SaveResponse> {
        let request: SaveRequest = chunks::join(request.into_inner()).await?;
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
            Depth::Unspecified => return Err(Status::invalid_argument("a save needs a depth")),
            Depth::Checkpoint => {
                let cache = self
                    .cache
                    .as_ref()
                    .ok_or_else(|| Status::unimplemented("this pod has no Redis"))?;
                let started = Instant::now();
                let checkpoint = Checkpoint {
                    records,
                    base,
                    stamp: self.heartbeat.stamp(),
                };
                let taken = cache.write(key, request.since_version, checkpoint).await;
                self.checkpoint_seconds
                    .observe(started.elapsed().as_secs_f64());
                if !taken.map_err(|error| Status::unavailable(format!("Redis: {error}")))? {
                    return Err(Status::out_of_range(
                        "Redis has lost the checkpoint before this one",
                    ));
                }
            }
            Depth::Close if !ShardId(fence.shard).is_instance() => {
                return Err(Status::invalid_argument("only an instance can close"));
            }
            Depth::Store | Depth::Release | Depth::Close => {
                let version = records.version;
                let saved = self
                    .store(
                        Workload::Saves,
                        Save {
                            fence,
                            base,
                            records,
                            depth,
                            now: request.now,
                        },
                    )
                    .await?;
                lock(&self.idle).follow(fence.shard, request.generation, saved);
                self.trim(key, version).await;
            }
        }
        Ok(Response::new(SaveResponse {}))
    }

    async fn load(&self, request: Request<LoadRequest>) -> Answer<Records> {
        let request @ LoadRequest { shard, entity, .. } = request.into_inner();
        if let Some(records) = lock(&self.idle).get(&request) {
            self.idle_hits.inc();
            return Ok(Response::new(records));
        }
        let records = self
            .sql
            .run(Workload::Saves, |db| async move {
                db.load(shard, entity.unwrap_or_default()).await
            })
            .await?;
        Ok(Response::new(Records {
            records,
            ..Records::default()
        }))
    }

    async fn fetch_calls(&self, request: Request<FetchCallsRequest>) -> Answer<Fetched> {
        let FetchCallsRequest { shard, after, now } = request.into_inner();
        self.sql
            .run(Workload::Saves, |db| async move {
                db.fetch_calls(shard, after, now).await
            })
            .await
            .map(Response::new)
    }

    async fn list_call_holders(
        &self,
        request: Request<ListCallHoldersRequest>,
    ) -> Answer<ListCallHoldersResponse> {
        let shards = self
            .sql
            .run(Workload::Saves, |db| async move {
                db.call_holders(request.into_inner().now).await
            })
            .await?;
        Ok(Response::new(ListCallHoldersResponse { shards }))
    }

    async fn ask(&self, request: Request<ExternalRequest>) -> Answer<ExternalResult> {
        Ok(Response::new(match request.into_inner() {
            ExternalRequest {
                body: Some(external_request::Body::Http(request)),
                ..
            } => self.endpoints.send(request).await,
            external_request => {
                self.sql
                    .run(Workload::Queries, |db| async move {
                        db.read(external_request).await
                    })
                    .await?
            }
        }))
    }

    async fn scan(&self, request: Request<ScanRequest>) -> Answer<Scanned> {
        let ScanRequest { shard, after } = request.into_inner();
        Ok(Response::new(Scanned {
            entities: self
                .sql
                .run(Workload::Queries, |db| async move {
                    db.scan(shard, after).await
                })
                .await?,
        }))
    }

    async fn store_tables(&self, request: Request<PushedTables>) -> Answer<StoreTablesResponse> {
        self.sql
            .run(Workload::Queries, |db| async move {
                db.store_tables(request.into_inner()).await
            })
            .await?;
        Ok(Response::new(StoreTablesResponse {}))
    }

    async fn fetch_tables(&self, request: Request<FetchTablesRequest>) -> Answer<PushedTables> {
        self.sql
            .run(Workload::Saves, |db| async move {
                db.fetch_tables(request.into_inner()).await
            })
            .await
            .map(Response::new)
    }

    async fn open_space(&self, request: Request<Opening>) -> Answer<SpaceStatus> {
        let instance_status = self
            .sql
            .run(Workload::Saves, |db| async move {
                db.open_space(request.into_inner()).await
            })
            .await?;
        Ok(Response::new(SpaceStatus {
            instance_status: instance_status.into(),
        }))
    }

    async fn find_space(&self, request: Request<FindSpaceRequest>) -> Answer<SpaceStatus> {
        let instance_status = self
            .sql
            .run(Workload::Saves, |db| async move {
                db.find_space(request.into_inner().shard).await
            })
            .await?;
        Ok(Response::new(SpaceStatus {
            instance_status: instance_status.into(),
        }))
    }

    async fn claim(&self, request: Request<ClaimRequest>) -> Answer<ClaimResponse> {
        let ClaimRequest { fence, claims, now } = request.into_inner();
        let won = self
            .sql
            .run(Workload::Saves, |db| async move {
                db.claim(fence.unwrap_or_default(), &claims, now).await
            })
            .await??;
        Ok(Response::new(ClaimResponse { won }))
    }
}
