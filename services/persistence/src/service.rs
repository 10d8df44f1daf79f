//! The Persistence gRPC service.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use cellmesh_mesh::{
    chunks, lock,
    telemetry::{Metrics, Trace},
};
use cellmesh_proto::{
    ShardId,
    persistence::{
        Admission, AdmitRequest, Chunk, ClaimRequest, ClaimResponse, Depth, Fence, FetchCallsRequest,
        FetchTablesRequest, FindSpaceRequest, ListCallHoldersRequest, ListCallHoldersResponse, ListShardsRequest,
        ListShardsResponse, LoadRequest, OpenWorldRequest, PushedTables, RecoverRequest, Recovered, SaveRequest,
        SaveResponse, Shard, SpaceStatus, StoreTablesResponse, SwapRequest, World, persistence_server::Persistence,
    },
    shard::{Fetched, Opening, Records},
};
use prometheus_client::metrics::{counter::Counter, histogram::Histogram};
use prost::Message;
use tokio::{sync::Semaphore, time};
use tonic::{Request, Response, Status, Streaming};

use crate::{
    Config,
    cache::Cache,
    database::Database,
    idle::Idle,
    records::{self, Saved, Stale},
    shards::Fenced,
};

const SQL_TIMEOUT: Duration = Duration::from_secs(60);
const TRIM_TIMEOUT: Duration = Duration::from_millis(500);
/// After a trim has failed, commits do not wait for another for this long.
const TRIM_REST: Duration = Duration::from_secs(10);

type Answer<T> = Result<Response<T>, Status>;

pub(crate) struct Store {
    database: Database,
    /// One for each connection.
    turns: Arc<Semaphore>,
    cache: Option<Cache>,
    trim_from: Mutex<Instant>,
    idle: Mutex<Idle>,
    /// What each base shard puts there when it starts.
    preload_bytes: usize,
    idle_hits: Counter,
    sql_seconds: Histogram,
    checkpoint_seconds: Histogram,
}

impl From<Stale> for Status {
    fn from(Stale: Stale) -> Self {
        Self::failed_precondition("the shard has a later epoch")
    }
}

impl Store {
    pub(crate) fn new(metrics: &Metrics, config: &Config, database: Database, cache: Option<Cache>) -> Self {
        Self {
            turns: Arc::new(Semaphore::new(database.pool.options().get_max_connections() as usize)),
            trim_from: Mutex::new(Instant::now()),
            idle: Mutex::new(Idle::new(config.cache_bytes)),
            preload_bytes: if config.preload { config.cache_bytes / config.base_shards as usize } else { 0 },
            idle_hits: metrics.add("cached_loads", "Loads of an entity that needed no SQL", Counter::default()),
            sql_seconds: metrics.seconds("sql_seconds", "How long a transaction or query takes"),
            checkpoint_seconds: metrics.seconds("checkpoint_seconds", "How long a write to Redis takes"),
            database,
            cache,
        }
    }

    /// A caller that gives up leaves the queue, but work that has begun is finished. Cancelling it would cost its
    /// connection, and a slow database would then spend all its time on new ones.
    pub(crate) async fn sql<T, F>(&self, work: impl FnOnce(Database) -> F) -> Result<T, Status>
    where
        T: Send + 'static,
        F: Future<Output = sqlx::Result<T>> + Send + 'static,
    {
        let (started, turn) = (Instant::now(), Arc::clone(&self.turns).acquire_owned().await);
        let work = time::timeout(SQL_TIMEOUT, work(self.database.clone()));
        let result = tokio::spawn(async move { (work.await, drop(turn)).0 }).await;
        self.sql_seconds.observe(started.elapsed().as_secs_f64());
        let result = result.map_err(|panic| Status::internal(panic.to_string()))?;
        let result = result.map_err(|_| Status::unavailable(format!("SQL: no answer within {SQL_TIMEOUT:?}")))?;
        result.map_err(|error| Status::unavailable(format!("SQL: {error}")))
    }

    async fn checkpoint_of(&self, fenced: &Fenced, trace: &Trace) -> Records {
        let nothing = Records { version: fenced.saved_version, ..Records::default() };
        let Some(cache) = self.cache.as_ref().filter(|_| fenced.settled_generation > 0) else { return nothing };
        cache.read(fenced.row.id, fenced.settled_generation, fenced.saved_version).await.unwrap_or_else(|error| {
            let shard = ShardId(fenced.row.id);
            tracing::warn!(%shard, trace_id = trace.id(), "recovering from SQL alone, for Redis failed: {error}");
            nothing
        })
    }

    /// A failure costs only memory: a recovery ignores what is no newer than SQL.
    async fn trim(&self, shard: u64, generation: u64, version: u64) {
        let Some(cache) = self.cache.as_ref().filter(|_| *lock(&self.trim_from) <= Instant::now()) else { return };
        if !matches!(time::timeout(TRIM_TIMEOUT, cache.trim(shard, generation, version)).await, Ok(Ok(()))) {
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
                .sql(|db| {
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
        let Database { base_shards, key, .. } = self.database.clone();
        Ok(Response::new(World { base_shards, checkpoints: self.cache.is_some(), key }))
    }

    async fn admit(&self, request: Request<AdmitRequest>) -> Answer<Admission> {
        let outcome = self.sql(|db| async move { db.admit(request.into_inner()).await }).await?;
        Ok(Response::new(Admission { outcome: Some(outcome) }))
    }

    async fn list_shards(&self, _: Request<ListShardsRequest>) -> Answer<ListShardsResponse> {
        Ok(Response::new(ListShardsResponse { shards: self.sql(|db| async move { db.list_shards().await }).await? }))
    }

    async fn recover(&self, request: Request<RecoverRequest>) -> Answer<Self::RecoverStream> {
        let (trace, RecoverRequest { from, owner, name }) = (Trace::of(&request), request.into_inner());
        let fenced = self
            .sql(|db| async move { db.fence_off(from.unwrap_or_default(), owner, &name).await })
            .await?
            .ok_or(Stale)?;
        let (shard, checkpoint) = (fenced.row.id, self.checkpoint_of(&fenced, &trace).await);
        let (version, epoch) = (checkpoint.version, fenced.row.epoch);
        self.sql(|db| async move { db.store(Fence { shard, epoch }, checkpoint, Depth::Store).await }).await??;
        if version > fenced.saved_version {
            self.trim(shard, fenced.settled_generation, version).await;
        }

        if self.preload_bytes > 0 && !ShardId(shard).is_cell() {
            let bytes_max = self.preload_bytes;
            let idle = self.sql(|db| async move { db.idle_records(ShardId(shard), bytes_max).await }).await?;
            let saved = Saved { prior_version: version, version, changed: Vec::new(), idle };
            lock(&self.idle).follow(shard, fenced.row.generation, saved);
        }

        let records = self.sql(|db| async move { db.live_records(shard).await }).await?;
        let records = Records { version, records, calls: Vec::new() };
        let recovered = Recovered { shard: Some(fenced.row), records: records.encode_to_vec().into() };
        Ok(chunks::answer(recovered.encode_to_vec().into()))
    }

    async fn swap(&self, request: Request<SwapRequest>) -> Answer<Shard> {
        let SwapRequest { from, owner } = request.into_inner();
        self.sql(|db| async move { db.swap(from.unwrap_or_default(), owner).await }).await.map(Response::new)
    }

    async fn save(&self, request: Request<Streaming<Chunk>>) -> Answer<SaveResponse> {
        let request: SaveRequest = chunks::join(request.into_inner()).await?;
        let (depth, fence) = (request.depth(), request.fence.unwrap_or_default());
        let records = Records::decode(request.records).map_err(|error| Status::invalid_argument(error.to_string()))?;
        match depth {
            Depth::Unspecified => return Err(Status::invalid_argument("a save needs a depth")),
            Depth::Checkpoint => {
                let cache = self.cache.as_ref().ok_or_else(|| Status::unimplemented("this pod has no Redis"))?;
                let needed = if request.since_version > request.stored_version { request.since_version } else { 0 };
                let (started, taken) =
                    (Instant::now(), cache.write(fence.shard, request.generation, needed, records).await);
                self.checkpoint_seconds.observe(started.elapsed().as_secs_f64());
                if !taken.map_err(|error| Status::unavailable(format!("Redis: {error}")))? {
                    return Err(Status::out_of_range("Redis has lost the checkpoint before this one"));
                }
            }
            Depth::Close if !ShardId(fence.shard).is_instance() => {
                return Err(Status::invalid_argument("only an instance can close"));
            }
            Depth::Store | Depth::Release | Depth::Close => {
                let version = records.version;
                let saved = self.sql(|db| async move { db.store(fence, records, depth).await }).await??;
                lock(&self.idle).follow(fence.shard, request.generation, saved);
                self.trim(fence.shard, request.generation, version).await;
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
        let records =
            self.sql(|db| async move { records::load(&db.pool, shard, entity.unwrap_or_default()).await }).await?;
        Ok(Response::new(Records { records, ..Records::default() }))
    }

    async fn fetch_calls(&self, request: Request<FetchCallsRequest>) -> Answer<Fetched> {
        let FetchCallsRequest { shard, after } = request.into_inner();
        self.sql(|db| async move { db.fetch_calls(shard, after).await }).await.map(Response::new)
    }

    async fn list_call_holders(&self, _: Request<ListCallHoldersRequest>) -> Answer<ListCallHoldersResponse> {
        let shards = self.sql(|db| async move { db.call_holders().await }).await?;
        Ok(Response::new(ListCallHoldersResponse { shards }))
    }

    async fn store_tables(&self, request: Request<PushedTables>) -> Answer<StoreTablesResponse> {
        self.sql(|db| async move { db.store_tables(request.into_inner()).await }).await?;
        Ok(Response::new(StoreTablesResponse {}))
    }

    async fn fetch_tables(&self, request: Request<FetchTablesRequest>) -> Answer<PushedTables> {
        self.sql(|db| async move { db.fetch_tables(request.into_inner()).await }).await.map(Response::new)
    }

    async fn open_space(&self, request: Request<Opening>) -> Answer<SpaceStatus> {
        let fate = self.sql(|db| async move { db.open_space(request.into_inner()).await }).await?;
        Ok(Response::new(SpaceStatus { fate: fate.into() }))
    }

    async fn find_space(&self, request: Request<FindSpaceRequest>) -> Answer<SpaceStatus> {
        let fate = self.sql(|db| async move { db.find_space(request.into_inner().shard).await }).await?;
        Ok(Response::new(SpaceStatus { fate: fate.into() }))
    }

    async fn claim(&self, request: Request<ClaimRequest>) -> Answer<ClaimResponse> {
        let ClaimRequest { fence, claims } = request.into_inner();
        let won = self.sql(|db| async move { db.claim(fence.unwrap_or_default(), &claims).await }).await??;
        Ok(Response::new(ClaimResponse { won }))
    }
}
