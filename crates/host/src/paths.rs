//! A client of the pathfinding service.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use cellmesh_mesh::telemetry::Trace;
use cellmesh_proto::{
    pathfinding::{Cached, FindPathsRequest, Path, pathfinding_client::PathfindingClient},
    shard::Search,
};
use sha2::{Digest, Sha256};
use tonic::{Code, Status};

use crate::Host;

const DEADLINE: Duration = Duration::from_secs(1);
const RETRIES: usize = 2;
const RETRY_DELAY: Duration = Duration::from_millis(200);

/// Changes up to this size go with each call, which spares a round trip when they are new.
const EAGER_BYTES_MAX: usize = 4096;

/// A terrain or its changes, with the digest under which the pathfinding service caches them.
#[derive(Clone)]
pub(crate) struct Digested {
    digest: Bytes,
    content: Bytes,
}

impl Digested {
    pub(crate) fn new(content: Bytes) -> Self {
        Self {
            digest: Sha256::digest(&content).to_vec().into(),
            content,
        }
    }

    fn cached(&self, with_content: bool) -> Option<Cached> {
        Some(Cached {
            digest: self.digest.clone(),
            content: with_content.then(|| self.content.clone()),
        })
    }
}

/// Runs a batch of searches in one call. All must be in the same space.
pub(crate) async fn find(
    host: &Host,
    searches: Vec<Search>,
    changes: &Digested,
    trace: &Trace,
) -> Result<Vec<Path>, Status> {
    let loaded_game = host.loaded_game();
    let terrain = searches
        .first()
        .and_then(|search| loaded_game.terrains.get(&search.space))
        .ok_or_else(|| Status::failed_precondition("the space has no grid or mesh"))?;
    let queries = &Vec::from_iter(searches.into_iter().filter_map(|search| search.query));

    // Send as little as may do at first, and more while the service says that it lacks something.
    let search = |channel| async move {
        let mut client = PathfindingClient::new(channel);
        let mut answer = Err(Status::not_found("nothing has been sent"));
        let are_small = changes.content.len() <= EAGER_BYTES_MAX;
        for (with_terrain, with_changes) in [(false, are_small), (false, true), (true, true)] {
            if answer
                .as_ref()
                .is_err_and(|status: &Status| status.code() == Code::NotFound)
            {
                let request = trace.request(FindPathsRequest {
                    terrain: terrain.cached(with_terrain),
                    changes: changes.cached(with_changes),
                    queries: queries.clone(),
                });
                answer = client.find_paths(request).await;
            }
        }
        answer
    };

    let retries = ConstantBuilder::new()
        .with_delay(RETRY_DELAY)
        .with_max_times(RETRIES);
    let found = (|| host.pathfinding.call(DEADLINE, search))
        .retry(retries)
        .await?;
    Ok(found.into_inner().paths)
}
