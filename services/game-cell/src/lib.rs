//! The game-cell service: it runs the cells of spaces.

use std::collections::BTreeMap;

pub use cellmesh_host::Config;
use cellmesh_host::Role;
use cellmesh_mesh::{Listening, View};
use cellmesh_proto::{ShardId, mesh::Service, shard::Splitting};

/// Runs cells until the node has been told to stop, and they have moved away or been saved.
///
/// A cell splits when its tick takes more than the share `split_above` of its period.
pub async fn run(listening: Listening, config: Config, split_above: f32) -> anyhow::Result<()> {
    let cells = Cells {
        split_above,
        cells_per_pod: config.capacity,
    };
    cellmesh_host::run(listening, config, Box::new(cells)).await
}

struct Cells {
    split_above: f32,
    cells_per_pod: u32,
}

impl Role for Cells {
    fn permanent_shards(
        &self,
        _: u32,
        spaces: &BTreeMap<ShardId, String>,
    ) -> BTreeMap<ShardId, String> {
        spaces.clone()
    }

    fn runs_listed_cells(&self) -> bool {
        true
    }

    /// A cell changes only in whole ticks.
    fn steps_on_demand(&self) -> bool {
        false
    }

    /// The pods cap a space's cells, because cells beyond the available cores only add overhead.
    fn splitting(&self, view: &View) -> Option<Splitting> {
        let staying = view
            .members(Service::GameCell)
            .filter(|member| !member.draining);
        let pods = staying.count().max(1) as u32;
        Some(Splitting {
            above: self.split_above,
            cells_max: self.cells_per_pod.saturating_mul(pods),
        })
    }
}
