//! Stopping every shard at once when SQL has gone back.
//!
//! A shard would learn of that only at its next save, and until then run beside others that have gone back already.

use std::{collections::BTreeSet, convert::Infallible, time::Duration};

use cellmesh_mesh::View;
use cellmesh_proto::{ShardId, mesh::Service};
use tokio::time;

use crate::Host;

const RETRY_DELAY: Duration = Duration::from_millis(250);

/// Each persistence pod that has seen SQL go back, with the number of times.
fn announced(view: &View) -> BTreeSet<(u64, u32)> {
    let witnesses = view
        .members(Service::Persistence)
        .filter(|member| member.sql_rollbacks > 0);
    witnesses
        .map(|member| (member.id, member.sql_rollbacks))
        .collect()
}

pub(crate) async fn follow(host: &Host) -> Infallible {
    let mut handled = BTreeSet::new();
    loop {
        host.node
            .until(|view| !announced(view).is_subset(&handled))
            .await;
        let rollbacks = announced(&host.node.view());
        // Before the rows are read, so that a shard without a row is not one that has opened since.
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
