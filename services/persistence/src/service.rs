//! The `Persistence` gRPC service. Each method hands its work to a folder, or runs it in SQL.

use std::sync::{Arc, Mutex};

use cellmesh_mesh::{
    chunks, lock,
    telemetry::{Metrics, Scope, Trace},
};
use cellmesh_proto::{
    persistence::{
        AddressBans, Admission, AdmitRequest, Chunk, ClaimRequest, ClaimResponse,
        FetchCallsRequest, FetchTablesRequest, FindSpaceRequest, ListAddressBansRequest,
        ListCallHoldersRequest, ListCallHoldersResponse, ListShardsRequest, ListShardsResponse,
        LoadRequest, OpenWorldRequest, PushedTables, RecoverRequest, SaveRequest, SaveResponse,
        ScanRequest, Shard, SpaceStatus, StoreTablesResponse, SwapRequest, World,
        persistence_server::Persistence,
    },
    shard::{
        ExternalRequest, ExternalResult, Fetched, Opening, Records, Scanned, external_request,
    },
};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use crate::{
    Config,
    heartbeat::Heartbeat,
    outbox::{Endpoints, Fetches, Sender},
    shards::{Redis, Shards},
    sql::{Database, Workload, Workloads},
};

type Answer<T> = Result<Response<T>, Status>;

pub(crate) struct Store {
    pub(crate) sql: Arc<Workloads>,
    pub(crate) heartbeat: Arc<Heartbeat>,
    pub(crate) shards: Shards,
    fetches: Fetches,
    pub(crate) sender: Arc<Sender>,
    pub(crate) address_bans: Mutex<AddressBans>,
}

impl Store {
    pub(crate) async fn open(
        metrics: &Metrics,
        mut config: Config,
        database: Database,
        redis: Option<Redis>,
        pod: &str,
    ) -> anyhow::Result<Self> {
        let endpoints = Endpoints::new(std::mem::take(&mut config.outside.endpoints), metrics)?;
        let heartbeat = Arc::new(Heartbeat::start(&database, metrics).await?);
        let address_bans = Mutex::new(database.address_bans(0).await?);
        let sql = Arc::new(Workloads::new(database, metrics));
        let sender = Arc::new(Sender::new(Arc::clone(&sql), endpoints));
        let shards = Shards::new(
            &config,
            pod,
            redis,
            Arc::clone(&sql),
            Arc::clone(&heartbeat),
            Arc::clone(&sender),
            metrics,
        )?;
        Ok(Self {
            fetches: Fetches::new(Arc::clone(&sql)),
            sql,
            heartbeat,
            shards,
            sender,
            address_bans,
        })
    }
}

#[tonic::async_trait]
impl Persistence for Store {
    type RecoverStream = chunks::Chunks;

    async fn open_world(&self, request: Request<OpenWorldRequest>) -> Answer<World> {
        let game = request.into_inner().game;
        if !game.is_empty() {
            let wanted = game.clone();
            let work = |db: Database| async move { db.dedicate(&wanted).await };
            let owner = self.sql.run(Workload::Ownership, work).await?;
            if owner != game {
                let reason = format!("the database holds a world of `{owner}`, not of `{game}`");
                return Err(Status::invalid_argument(reason));
            }
        }
        Ok(Response::new(World {
            base_shards: self.sql.database.base_shards,
            checkpoints: self.shards.has_checkpoints(),
            key: self.sql.database.key.clone(),
        }))
    }

    async fn admit(&self, request: Request<AdmitRequest>) -> Answer<Admission> {
        let request = request.into_inner();
        let work = |db: Database| async move { db.admit(request).await };
        let outcome = self.sql.run_unless_busy(Workload::Saves, work).await?;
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
        let work = |db: Database| async move { db.list_shards().await };
        let shards = self.sql.run(Workload::Ownership, work).await?;
        Ok(Response::new(ListShardsResponse { shards }))
    }

    async fn recover(&self, request: Request<RecoverRequest>) -> Answer<Self::RecoverStream> {
        let trace = Trace::of(&request);
        let recovered = self.shards.recover(request.into_inner(), &trace).await?;
        Ok(chunks::answer(recovered.encode_to_vec().into()))
    }

    async fn swap(&self, request: Request<SwapRequest>) -> Answer<Shard> {
        let SwapRequest { from, owner } = request.into_inner();
        let work = |db: Database| async move { db.swap(from.unwrap_or_default(), owner).await };
        self.sql
            .run(Workload::Ownership, work)
            .await
            .map(Response::new)
    }

    async fn save(&self, request: Request<Streaming<Chunk>>) -> Answer<SaveResponse> {
        let mut request: SaveRequest = chunks::join(request.into_inner()).await?;
        let scope = Scope::current().with_parents(request.traces.drain(..).map(Trace));
        scope.enter(self.shards.save(request)).await?;
        Ok(Response::new(SaveResponse {}))
    }

    async fn load(&self, request: Request<LoadRequest>) -> Answer<Records> {
        let records = self.shards.load(request.into_inner()).await?;
        Ok(Response::new(records))
    }

    async fn fetch_calls(&self, request: Request<FetchCallsRequest>) -> Answer<Fetched> {
        self.fetches
            .fetch(request.into_inner())
            .await
            .map(Response::new)
    }

    async fn list_call_holders(
        &self,
        request: Request<ListCallHoldersRequest>,
    ) -> Answer<ListCallHoldersResponse> {
        let ListCallHoldersRequest { now } = request.into_inner();
        let work = |db: Database| async move { db.call_holders(now).await };
        let shards = self.sql.run(Workload::Saves, work).await?;
        Ok(Response::new(ListCallHoldersResponse { shards }))
    }

    async fn ask(&self, request: Request<ExternalRequest>) -> Answer<ExternalResult> {
        let request = request.into_inner();
        if let Some(external_request::Body::Http(http)) = request.body {
            return Ok(Response::new(self.sender.send_once(http).await));
        }
        let work = |db: Database| async move { db.read(request).await };
        self.sql
            .run_unless_busy(Workload::Queries, work)
            .await
            .map(Response::new)
    }

    async fn scan(&self, request: Request<ScanRequest>) -> Answer<Scanned> {
        let ScanRequest { shard, after } = request.into_inner();
        let work = |db: Database| async move { db.scan(shard, after).await };
        let entities = self.sql.run(Workload::Queries, work).await?;
        Ok(Response::new(Scanned { entities }))
    }

    async fn store_tables(&self, request: Request<PushedTables>) -> Answer<StoreTablesResponse> {
        let tables = request.into_inner();
        let work = |db: Database| async move { db.store_tables(tables).await };
        self.sql.run(Workload::Queries, work).await?;
        Ok(Response::new(StoreTablesResponse {}))
    }

    async fn fetch_tables(&self, request: Request<FetchTablesRequest>) -> Answer<PushedTables> {
        let request = request.into_inner();
        let work = |db: Database| async move { db.fetch_tables(request).await };
        self.sql.run(Workload::Saves, work).await.map(Response::new)
    }

    async fn open_space(&self, request: Request<Opening>) -> Answer<SpaceStatus> {
        let opening = request.into_inner();
        let work = |db: Database| async move { db.open_space(opening).await };
        let status = self.sql.run_unless_busy(Workload::Saves, work).await?;
        Ok(Response::new(SpaceStatus {
            instance_status: status.into(),
        }))
    }

    async fn find_space(&self, request: Request<FindSpaceRequest>) -> Answer<SpaceStatus> {
        let FindSpaceRequest { shard } = request.into_inner();
        let work = |db: Database| async move { db.find_space(shard).await };
        let status = self.sql.run_unless_busy(Workload::Saves, work).await?;
        Ok(Response::new(SpaceStatus {
            instance_status: status.into(),
        }))
    }

    async fn claim(&self, request: Request<ClaimRequest>) -> Answer<ClaimResponse> {
        let ClaimRequest { fence, claims, now } = request.into_inner();
        let work =
            |db: Database| async move { db.claim(fence.unwrap_or_default(), &claims, now).await };
        let won = self.sql.run_unless_busy(Workload::Saves, work).await??;
        Ok(Response::new(ClaimResponse { won }))
    }
}
