//! The pathfinding service: grid searches on a pool of threads, off the tick. It knows no game.

use std::{
    num::NonZero,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use bytes::Bytes;
use cellmesh_mesh::{Listening, lock};
use cellmesh_proto::pathfinding::{
    FindPathRequest, Grid, Path, Query, Tile,
    pathfinding_server::{Pathfinding, PathfindingServer},
};
use lru::LruCache;
use prometheus_client::metrics::histogram::Histogram;
use prost::Message;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use tonic::{Request, Response, Status};

/// Searches that run or wait, at most. Further ones are refused, and their callers try another pod.
const ADMITTED_MAX: usize = 1024;
const GRIDS_MAX: NonZero<usize> = NonZero::new(256).unwrap();
const GRID_SIDE_MAX: u32 = 4096;
/// How long a stopping pod goes on answering callers who have not heard yet.
const LINGER: Duration = Duration::from_millis(500);

/// Runs the service until its node is told to stop.
pub async fn run(listening: Listening) -> anyhow::Result<()> {
    let node = listening.node();
    listening
        .with(PathfindingServer::new(Searcher {
            grids: Mutex::new(LruCache::new(GRIDS_MAX)),
            admitted: Semaphore::new(ADMITTED_MAX),
            threads: Arc::new(Semaphore::new(std::thread::available_parallelism()?.get())),
            seconds: node.metrics().seconds("path_seconds", "How long a path search takes, with its wait for a thread"),
        }))
        .serve()?;
    node.unless_stopped(node.join()).await;
    tokio::time::sleep(node.drain().await.min(LINGER)).await;
    Ok(())
}

struct Searcher {
    grids: Mutex<LruCache<Bytes, Grid>>,
    admitted: Semaphore,
    threads: Arc<Semaphore>,
    seconds: Histogram,
}

impl Searcher {
    fn grid(&self, digest: Bytes, given: Option<Grid>) -> Result<Grid, Status> {
        let Some(grid) = given else {
            return lock(&self.grids).get(&digest).cloned().ok_or_else(|| Status::not_found("send the grid"));
        };
        if grid.width.max(grid.height) > GRID_SIDE_MAX {
            return Err(Status::invalid_argument(format!("a grid's side is at most {GRID_SIDE_MAX}")));
        }
        if Sha256::digest(grid.encode_to_vec())[..] != digest {
            return Err(Status::invalid_argument("the digest is not that of the grid"));
        }
        lock(&self.grids).put(digest, grid.clone());
        Ok(grid)
    }
}

#[tonic::async_trait]
impl Pathfinding for Searcher {
    async fn find_path(&self, request: Request<FindPathRequest>) -> Result<Response<Path>, Status> {
        let (started, FindPathRequest { grid_digest, grid, query }) = (Instant::now(), request.into_inner());
        let Some(Query { from: Some(from), to: Some(to) }) = query else {
            return Err(Status::invalid_argument("a query needs a start and a goal"));
        };
        let grid = self.grid(grid_digest, grid)?;
        let _admitted =
            self.admitted.try_acquire().map_err(|_| Status::resource_exhausted("too many searches wait"))?;
        let thread = Arc::clone(&self.threads).acquire_owned().await;
        let search = tokio::task::spawn_blocking(move || {
            let _thread = thread;
            cellmesh_nav::find_path(|(x, y)| grid.is_open(x, y), (from.x, from.y), (to.x, to.y))
        });
        let tiles = search.await.map_err(|panic| Status::internal(panic.to_string()))?;
        self.seconds.observe(started.elapsed().as_secs_f64());
        Ok(Response::new(Path { waypoints: tiles.into_iter().flatten().map(|(x, y)| Tile { x, y }).collect() }))
    }
}
