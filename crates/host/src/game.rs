//! The `Game` gRPC service, through which other pods and the admin API examine this pod's game.

use std::sync::Arc;

use cellmesh_mesh::{
    chunks::{self, Chunks},
    feeds::FeedStream,
};
use cellmesh_proto::{
    ShardId,
    mesh::{
        CheckGiftRequest, CheckGiftResponse, CheckTablesRequest, CheckTablesResponse,
        DescribeRequest, ListTimesRequest, LiveTables, PeekRequest, RecordRequest, Times,
        game_server,
    },
    recording::Entry,
    shard::{Id, Inspection, InspectionResult, TailEvent},
};
use prost::Message;
use tonic::{Request, Response, Status};

use crate::{Host, orders::Order};

pub(crate) struct Service(pub(crate) Arc<Host>);

#[tonic::async_trait]
impl game_server::Game for Service {
    type DescribeStream = Chunks;
    type PeekStream = Chunks;
    type ReadTablesStream = Chunks;
    type TailStream = FeedStream<TailEvent>;
    type RecordStream = FeedStream<Entry>;

    async fn tail(&self, entity: Request<Id>) -> Result<Response<Self::TailStream>, Status> {
        self.0.tails.open(entity.into_inner())
    }

    async fn record(
        &self,
        request: Request<RecordRequest>,
    ) -> Result<Response<Self::RecordStream>, Status> {
        self.0
            .recordings
            .open(request.into_inner().space.map(ShardId))
    }

    async fn describe(&self, _: Request<DescribeRequest>) -> Result<Response<Chunks>, Status> {
        Ok(chunks::answer(self.0.loaded_game().library.manifest()))
    }

    async fn peek(&self, request: Request<PeekRequest>) -> Result<Response<Chunks>, Status> {
        self.0
            .table
            .order(ShardId(request.into_inner().shard), Order::Peek)
            .await
            .map(chunks::answer)
    }

    async fn inspect(
        &self,
        request: Request<Inspection>,
    ) -> Result<Response<InspectionResult>, Status> {
        let inspection = request.into_inner();
        let seen = self
            .0
            .table
            .order(ShardId(inspection.shard), |answer| {
                Order::Inspect(inspection, answer)
            })
            .await?;
        InspectionResult::decode(seen)
            .map(Response::new)
            .map_err(|error| Status::internal(error.to_string()))
    }

    async fn list_times(&self, _: Request<ListTimesRequest>) -> Result<Response<Times>, Status> {
        Ok(Response::new(self.0.metrics.times()))
    }

    async fn check_gift(
        &self,
        request: Request<CheckGiftRequest>,
    ) -> Result<Response<CheckGiftResponse>, Status> {
        let library = Arc::clone(&self.0.loaded_game().library);
        let checked =
            tokio::task::spawn_blocking(move || library.check_gift(request.into_inner().reward))
                .await;
        checked
            .unwrap_or_else(|panic| Err(panic.to_string()))
            .map_err(Status::invalid_argument)?;
        Ok(Response::new(CheckGiftResponse {}))
    }

    async fn read_tables(&self, _: Request<DescribeRequest>) -> Result<Response<Chunks>, Status> {
        let game = self.0.loaded_game();
        let live = LiveTables {
            digest: game.tables,
            is_pushed: game.tables != game.built_in_tables,
            rows: game.library.table_rows(),
        };
        Ok(chunks::answer(live.encode_to_vec().into()))
    }

    async fn check_tables(
        &self,
        request: Request<CheckTablesRequest>,
    ) -> Result<Response<CheckTablesResponse>, Status> {
        let checked = self
            .0
            .loaded_game()
            .with_tables(request.into_inner().rows)
            .await
            .map_err(Status::invalid_argument)?;
        match checked.built_in_tables {
            0 => Err(Status::invalid_argument("the game has no tables")),
            built_in => Ok(Response::new(CheckTablesResponse {
                built_in,
                checked: checked.tables,
            })),
        }
    }
}
