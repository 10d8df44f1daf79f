//! A client of the pathfinding service.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use cellmesh_mesh::telemetry::Trace;
use cellmesh_proto::{
    pathfinding::{FindPathsRequest, Grid, Path, pathfinding_client::PathfindingClient},
    shard::Search,
};
use prost::Message;
use sha2::{Digest, Sha256};
use tonic::{Code, Status};

use crate::Host;

const DEADLINE: Duration = Duration::from_secs(1);
const RETRIES: usize = 2;
const RETRY_DELAY: Duration = Duration::from_millis(200);

/// A grid, with the digest under which the pathfinding service caches it.
pub(crate) struct KnownGrid {
    digest: Bytes,
    grid: Grid,
}

impl KnownGrid {
    pub(crate) fn new(grid: Grid) -> Self {
        Self {
            digest: Sha256::digest(grid.encode_to_vec()).to_vec().into(),
            grid,
        }
    }
}

/// Runs a batch of searches in one call. All must be on the same grid, with the same toggles.
pub(crate) async fn find(
    host: &Host,
    searches: Vec<Search>,
    trace: &Trace,
) -> Result<Vec<Path>, Status> {
    let Search { space, toggled, .. } = searches.first().cloned().unwrap_or_default();
    let loaded_game = host.loaded_game();
    let known = loaded_game
        .grids
        .get(&space)
        .ok_or_else(|| Status::failed_precondition("the space has no grid"))?;

    let queries = searches
        .into_iter()
        .map(|search| search.query.unwrap_or_default())
        .collect();
    let batch = &FindPathsRequest {
        grid_digest: known.digest.clone(),
        grid: None,
        toggled,
        queries,
    };

    // Send only the digest at first, and the whole grid if the service has not cached it.
    let search = |channel| async move {
        let mut client = PathfindingClient::new(channel);
        let request = |grid| {
            trace.request(FindPathsRequest {
                grid,
                ..batch.clone()
            })
        };
        match client.find_paths(request(None)).await {
            Err(status) if status.code() == Code::NotFound => {
                client.find_paths(request(Some(known.grid.clone()))).await
            }
            answer => answer,
        }
    };

    let retries = ConstantBuilder::new()
        .with_delay(RETRY_DELAY)
        .with_max_times(RETRIES);
    let found = (|| host.pathfinding.call(DEADLINE, search))
        .retry(retries)
        .await?;
    Ok(found.into_inner().paths)
}
