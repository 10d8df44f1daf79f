//! The pathfinding service: searches on a pool of threads, off the tick. It knows no game.

mod pool;
mod terrains;

use std::time::{Duration, Instant};

use cellmesh_mesh::Listening;
use cellmesh_proto::pathfinding::{
    FindPathsRequest, FindPathsResponse,
    pathfinding_server::{Pathfinding, PathfindingServer},
};
use prometheus_client::metrics::histogram::Histogram;
use tonic::{Request, Response, Status};

use crate::{pool::Pool, terrains::Terrains};

/// How long a stopping pod keeps answering, for callers that have not yet seen it drain.
const LINGER: Duration = Duration::from_millis(500);
/// Enough for the largest mesh, its buildings and a full batch of queries.
const REQUEST_BYTES_MAX: usize = 64 << 20;

/// Runs the service until its node is told to stop.
pub async fn run(listening: Listening) -> anyhow::Result<()> {
    let node = listening.node();
    let service = Service {
        terrains: Terrains::default(),
        pool: Pool::new(node.cpus()),
        seconds: node.metrics().seconds(
            "path_seconds",
            "How long a batch of searches takes, with its wait for a thread",
        ),
    };
    listening
        .with(PathfindingServer::new(service).max_decoding_message_size(REQUEST_BYTES_MAX))
        .serve()?;
    node.unless_stopped(node.join()).await;
    tokio::time::sleep(node.drain().await.min(LINGER)).await;
    Ok(())
}

struct Service {
    terrains: Terrains,
    pool: Pool,
    seconds: Histogram,
}

#[tonic::async_trait]
impl Pathfinding for Service {
    async fn find_paths(
        &self,
        request: Request<FindPathsRequest>,
    ) -> Result<Response<FindPathsResponse>, Status> {
        let started = Instant::now();
        let FindPathsRequest {
            terrain,
            changes,
            queries,
        } = request.into_inner();

        if queries
            .iter()
            .any(|query| query.from.is_none() || query.to.is_none())
        {
            return Err(Status::invalid_argument("a query needs a start and a goal"));
        }

        let terrains = self.terrains.clone();
        let prepare =
            move || terrains.get(terrain.unwrap_or_default(), changes.unwrap_or_default());
        let paths = self
            .pool
            .run(prepare, queries, |searcher, terrain, query| {
                searcher.answer(terrain, query)
            })
            .await?;
        self.seconds.observe(started.elapsed().as_secs_f64());
        Ok(Response::new(FindPathsResponse { paths }))
    }
}
