//! Stops stale shards promptly after SQL has rolled back, as it does when a backup is restored.
//!
//! A shard would otherwise learn of the rollback only at its next save, and until then would run
//! beside shards that have already gone back.

use std::{collections::BTreeSet, convert::Infallible, time::Duration};

use cellmesh_mesh::View;
use cellmesh_proto::{ShardId, mesh::Service};
use tokio::time;

use crate::Host;

const RETRY_DELAY: Duration = Duration::from_millis(250);

/// The id of each persistence pod that has seen SQL roll back, with its count of rollbacks.
fn announced(view: &View) -> BTreeSet<(u64, u32)> {
    let reporters = view
        .members(Service::Persistence)
        .filter(|member| member.sql_rollbacks > 0);
    reporters
        .map(|member| (member.id, member.sql_rollbacks))
        .collect()
}

/// After each newly announced rollback, fences the shards whose generation SQL no longer has.
pub(crate) async fn follow(host: &Host) -> Infallible {
    let mut handled = BTreeSet::new();
    loop {
        host.node
            .until(|view| !announced(view).is_subset(&handled))
            .await;

        let rollbacks = announced(&host.node.view());
        // List the shards before reading the rows. Otherwise a shard that opened in between would
        // seem to have lost its row.
        let running = host.table.running();
        let Ok(rows) = host.storage.list_shards().await else {
            time::sleep(RETRY_DELAY).await;
            continue;
        };

        let current = BTreeSet::from_iter(rows.iter().map(|row| (ShardId(row.id), row.generation)));
        for shard in running {
            if !current.contains(&(shard.id, shard.generation)) {
                shard.fenced.cancel();
            }
        }
        handled = rollbacks;
    }
}
