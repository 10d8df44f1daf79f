//! What differs between a host of base shards and a host of cells.

use std::collections::BTreeMap;

use cellmesh_mesh::View;
use cellmesh_proto::{ShardId, shard::Splitting};

/// The policy of one of the services that host shards.
pub trait Role: Send + Sync + 'static {
    /// The shards that must always run, by name, even before they have a row in SQL. `spaces` are
    /// the game's permanent ones.
    fn permanent_shards(
        &self,
        base_shards: u32,
        spaces: &BTreeMap<ShardId, String>,
    ) -> BTreeMap<ShardId, String>;

    /// Whether the service also runs each cell that has a row in SQL: an instance, a part of a
    /// split space, or another version's space.
    fn runs_listed_cells(&self) -> bool;

    /// Whether a shard steps as soon as mail or an answer comes, and not at its next tick.
    fn steps_on_demand(&self) -> bool;

    /// When a shard may split, if it can.
    fn splitting(&self, view: &View) -> Option<Splitting>;
}
