//! The game-cell service: it runs spaces, one cell for each.

pub use cellmesh_host::Config;
use cellmesh_mesh::Listening;
use cellmesh_proto::ShardId;

/// Runs the service until its node is told to stop and its cells are safe.
pub async fn run(listening: Listening, config: Config) -> anyhow::Result<()> {
    cellmesh_host::run(listening, config, |manifest, _| {
        manifest
            .spaces
            .iter()
            .filter_map(|space| Some((ShardId(space.shard?), format!("cell/{}", space.name))))
            .collect()
    })
    .await
}
