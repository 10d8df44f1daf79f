//! The base service: it runs the parts of entities that have no position, such as accounts and bags.
//!
//! An entity belongs to the base shard that its id hashes to. The count of those is fixed when the world is made.

pub use cellmesh_host::Config;
use cellmesh_mesh::Listening;
use cellmesh_proto::ShardId;

/// Runs the service until its node is told to stop and its shards are safe.
pub async fn run(listening: Listening, config: Config) -> anyhow::Result<()> {
    cellmesh_host::run(listening, config, |_, world| {
        (0..world.base_shards).map(|index| (ShardId(index.into()), format!("base/{index}"))).collect()
    })
    .await
}
