//! Group commit: the small saves of many shards share one transaction and its few statements.
//!
//! Each save is still fenced by its own shard's row. A save that a group leaves out is made alone
//! afterwards, so that no shard's trouble holds up another's commit. That is a save whose row is
//! locked or has another epoch, one that writes what another in the group writes, and every save of a
//! group that fails.

use std::sync::Arc;

use cellmesh_mesh::telemetry::Scope;
use cellmesh_proto::{ShardId, persistence::Depth};
use prost::Message;
use rustc_hash::FxHashSet;
use tonic::Status;

use super::records::{Save, Saved};
use crate::sql::{Database, Grouper, Workload, Workloads};

/// One group's statements run while the other's commit waits for the disk.
const WORKERS: usize = 2;
/// A larger save would gain little, and slow the others.
const SAVE_BYTES_MAX: usize = 128 << 10;

/// A save, and the traces that wait for it.
type Job = (Arc<Save>, Scope);

pub(super) struct GroupCommit(Arc<Grouper<Job, Option<Saved>>>);

impl GroupCommit {
    pub(super) fn new(sql: Arc<Workloads>) -> Self {
        let work = move |saves| Box::pin(store_group(Arc::clone(&sql), saves)) as _;
        Self(Grouper::new(WORKERS, Box::new(work)))
    }

    /// `None` if the save must be made alone.
    pub(super) async fn store(&self, save: &Arc<Save>) -> Result<Option<Saved>, Status> {
        // External requests take locks and statements of their own.
        let calls = &save.records.calls;
        let has_requests = calls
            .iter()
            .any(|call| call.holder == Some(ShardId::OUTSIDE.0));
        if save.depth != Depth::Store || has_requests || save.records.encoded_len() > SAVE_BYTES_MAX
        {
            return Ok(None);
        }
        self.0.run((Arc::clone(save), Scope::current())).await
    }
}

async fn store_group(sql: Arc<Workloads>, jobs: Vec<Job>) -> Vec<Option<Saved>> {
    let (saves, scopes): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
    let is_member = without_conflicts(&saves);
    let mut members = Vec::new();
    for (save, is_member) in saves.into_iter().zip(&is_member) {
        if *is_member {
            members.push(save);
        }
    }

    let store = |db: Database| async move { db.store_together(&members).await };
    let stored = Scope::joined(&scopes)
        .enter(sql.run(Workload::Saves, store))
        .await;
    let mut stored = stored.unwrap_or_default().into_iter();
    is_member
        .into_iter()
        .map(|is_member| if is_member { stored.next()? } else { None })
        .collect()
}

/// For each save, whether it shares no row with an earlier one. One statement cannot write a row twice.
fn without_conflicts(saves: &[Arc<Save>]) -> Vec<bool> {
    let mut shards = FxHashSet::default();
    let mut addresses = FxHashSet::default();
    let mut calls = FxHashSet::default();
    let mut verdicts = Vec::new();
    for save in saves {
        let mut is_apart = shards.insert(save.fence.shard);
        for record in &save.records.records {
            is_apart &= addresses.insert(record.address);
        }
        for call in &save.records.calls {
            is_apart &= calls.insert(call.id);
        }
        verdicts.push(is_apart);
    }
    verdicts
}
