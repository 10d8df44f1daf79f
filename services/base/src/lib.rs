//! The base service: it runs the parts of entities that have no position, such as accounts and
//! bags.
//!
//! An entity belongs to the base shard that its id hashes to. The number of base shards is fixed
//! when the world is made.

use std::collections::BTreeMap;

pub use cellmesh_host::Config;
use cellmesh_host::Role;
use cellmesh_mesh::{Listening, View};
use cellmesh_proto::{ShardId, shard::Splitting};

/// Runs base shards until the node has been told to stop, and they have moved away or been saved.
pub async fn run(listening: Listening, config: Config) -> anyhow::Result<()> {
    cellmesh_host::run(listening, config, Box::new(Base)).await
}

struct Base;

impl Role for Base {
    fn permanent_shards(
        &self,
        base_shards: u32,
        _: &BTreeMap<ShardId, String>,
    ) -> BTreeMap<ShardId, String> {
        let named = |index: u32| (ShardId(index.into()), format!("base/{index}"));
        (0..base_shards).map(named).collect()
    }

    fn runs_listed_cells(&self) -> bool {
        false
    }

    /// Most base shards have no systems, and so no tick that a call could wait for.
    fn steps_on_demand(&self) -> bool {
        true
    }

    fn splitting(&self, _: &View) -> Option<Splitting> {
        None
    }
}
