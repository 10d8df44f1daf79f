//! The Persistence gRPC service.

use std::time::Instant;

use cellmesh_mesh::{Node, chunks, telemetry::Trace};
use cellmesh_proto::{
    ShardId,
    persistence::{
        Chunk, ClaimRequest, ClaimResponse, Depth, Fence, ListShardsRequest, ListShardsResponse, LoadRequest,
        OpenWorldRequest, RecoverRequest, Recovered, SaveRequest, SaveResponse, Shard, SwapRequest, World,
        persistence_server::Persistence,
    },
    shard::Records,
};
use futures_util::{StreamExt, stream::BoxStream};
use prometheus_client::metrics::histogram::Histogram;
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use crate::{cache::Cache, database::Database, records::Stale, shards::Fenced};

type Answer<T> = Result<Response<T>, Status>;

pub(crate) struct Store {
    database: Database,
    cache: Option<Cache>,
    sql_seconds: Histogram,
    checkpoint_seconds: Histogram,
}

impl From<Stale> for Status {
    fn from(Stale: Stale) -> Self {
        Self::failed_precondition("the shard has a later epoch")
    }
}

impl Store {
    pub(crate) fn new(node: &Node, database: Database, cache: Option<Cache>) -> Self {
        let sql_seconds = node.metrics().seconds("sql_seconds", "How long a transaction or query takes");
        let checkpoint_seconds = node.metrics().seconds("checkpoint_seconds", "How long a write to Redis takes");
        Self { database, cache, sql_seconds, checkpoint_seconds }
    }

    async fn sql<T>(&self, work: impl Future<Output = sqlx::Result<T>>) -> Result<T, Status> {
        let (started, result) = (Instant::now(), work.await);
        self.sql_seconds.observe(started.elapsed().as_secs_f64());
        result.map_err(|error| Status::unavailable(format!("SQL: {error}")))
    }

    async fn checkpoint_of(&self, fenced: &Fenced, trace: &Trace) -> Records {
        let nothing = Records { version: fenced.saved_version, records: Vec::new() };
        let Some(cache) = self.cache.as_ref().filter(|_| fenced.settled_generation > 0) else { return nothing };
        cache.read(fenced.row.id, fenced.settled_generation, fenced.saved_version).await.unwrap_or_else(|error| {
            let shard = ShardId(fenced.row.id);
            tracing::warn!(%shard, trace_id = trace.id(), "recovering from SQL alone, for Redis failed: {error}");
            nothing
        })
    }

    /// A failure costs only memory: a recovery ignores what is no newer than SQL.
    async fn trim(&self, shard: u64, generation: u64, version: u64) {
        if let Some(cache) = &self.cache {
            let _ = tokio::time::timeout(std::time::Duration::from_millis(500), cache.trim(shard, generation, version))
                .await;
        }
    }
}

#[tonic::async_trait]
impl Persistence for Store {
    type RecoverStream = BoxStream<'static, Result<Chunk, Status>>;

    async fn open_world(&self, request: Request<OpenWorldRequest>) -> Answer<World> {
        let game = request.into_inner().game;
        if !game.is_empty() {
            let owner = self.sql(self.database.dedicate(&game)).await?;
            if owner != game {
                return Err(Status::invalid_argument(format!(
                    "the database holds a world of `{owner}`, not of `{game}`"
                )));
            }
        }
        Ok(Response::new(World { base_shards: self.database.base_shards, checkpoints: self.cache.is_some() }))
    }

    async fn list_shards(&self, _: Request<ListShardsRequest>) -> Answer<ListShardsResponse> {
        Ok(Response::new(ListShardsResponse { shards: self.sql(self.database.list_shards()).await? }))
    }

    async fn recover(&self, request: Request<RecoverRequest>) -> Answer<Self::RecoverStream> {
        let (trace, RecoverRequest { from, owner, name }) = (Trace::of(&request), request.into_inner());
        let fenced = self.sql(self.database.fence_off(from.unwrap_or_default(), owner, &name)).await?.ok_or(Stale)?;
        let (shard, checkpoint) = (fenced.row.id, self.checkpoint_of(&fenced, &trace).await);
        let version = checkpoint.version;
        self.sql(self.database.store(Fence { shard, epoch: fenced.row.epoch }, checkpoint, false)).await??;
        if version > fenced.saved_version {
            self.trim(shard, fenced.settled_generation, version).await;
        }

        let records = Records { version, records: self.sql(self.database.live_records(shard)).await? };
        let recovered = Recovered { shard: Some(fenced.row), records: records.encode_to_vec().into() };
        Ok(Response::new(futures_util::stream::iter(chunks::split(recovered.encode_to_vec().into())).map(Ok).boxed()))
    }

    async fn swap(&self, request: Request<SwapRequest>) -> Answer<Shard> {
        let SwapRequest { from, owner } = request.into_inner();
        self.sql(self.database.swap(from.unwrap_or_default(), owner)).await.map(Response::new)
    }

    async fn save(&self, request: Request<Streaming<Chunk>>) -> Answer<SaveResponse> {
        let request: SaveRequest = chunks::join(request.into_inner()).await?;
        let (depth, fence) = (request.depth(), request.fence.unwrap_or_default());
        let records = Records::decode(request.records).map_err(|error| Status::invalid_argument(error.to_string()))?;
        match depth {
            Depth::Unspecified => return Err(Status::invalid_argument("a save needs a depth")),
            Depth::Checkpoint => {
                let cache = self.cache.as_ref().ok_or_else(|| Status::unimplemented("this pod has no Redis"))?;
                let (started, written) = (Instant::now(), cache.write(fence.shard, request.generation, &records).await);
                self.checkpoint_seconds.observe(started.elapsed().as_secs_f64());
                written.map_err(|error| Status::unavailable(format!("Redis: {error}")))?;
            }
            Depth::Store | Depth::Release => {
                let version = records.version;
                self.sql(self.database.store(fence, records, depth == Depth::Release)).await??;
                self.trim(fence.shard, request.generation, version).await;
            }
        }
        Ok(Response::new(SaveResponse {}))
    }

    async fn load(&self, request: Request<LoadRequest>) -> Answer<Records> {
        let LoadRequest { shard, entity } = request.into_inner();
        let records = self.sql(self.database.load(shard, entity.unwrap_or_default())).await?;
        Ok(Response::new(Records { version: 0, records }))
    }

    async fn claim(&self, request: Request<ClaimRequest>) -> Answer<ClaimResponse> {
        let ClaimRequest { fence, claims } = request.into_inner();
        let won = self.sql(self.database.claim(fence.unwrap_or_default(), &claims)).await??;
        Ok(Response::new(ClaimResponse { won }))
    }
}
