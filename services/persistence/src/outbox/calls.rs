//! The rows of durable calls.
//!
//! A row's `holder` and `due` give its state:
//!
//! | `holder`           | `due`  | Meaning                                                   |
//! |--------------------|--------|-----------------------------------------------------------|
//! | A shard            | Passed | That shard must run the call, or pass it or its answer on |
//! | A shard            | Future | A durable timer, which fetches do not return yet          |
//! | `ShardId::OUTSIDE` | Any    | An HTTP request, which the `sender` sends  when it is due |
//!
//! A shard changes rows only in its fenced save, together with the handler's effects, so a call
//! takes effect exactly once. The rows of a closed instance pass to its fallback home.

use std::collections::BTreeSet;

use cellmesh_proto::{
    Micros, ShardId,
    shard::{CallChange, DurableCall, Fetched, Id},
};
use sqlx::Result;

use crate::sql::{Cell, Database, Transaction, id_of, row};

/// A fetch stops at this many calls, or at the call that reaches `FETCHED_BYTES_MAX`.
pub(super) const FETCHED_MAX: usize = 256;
const FETCHED_BYTES_MAX: usize = 4 << 20;

impl Database {
    pub(crate) async fn fetch_calls(
        &self,
        shard: u64,
        after: Option<Id>,
        now: Micros,
    ) -> Result<Fetched> {
        let select = "SELECT id, data FROM calls WHERE holder = $1 AND id > $2 AND due <= $3 ORDER BY id LIMIT $4";
        let after = after.map(|id| id.to_bytes().to_vec()).unwrap_or_default();
        let mut transaction = self.begin().await?;
        let mut rows = transaction.rows(select, row![shard, &after[..], now, FETCHED_MAX as u64]);
        let mut fetched = Fetched::default();
        let mut bytes = 0;
        while let Some((id, data)) = rows.next::<(Vec<u8>, Vec<u8>)>().await? {
            bytes += data.len();
            fetched.calls.push(data.into());
            if fetched.calls.len() >= FETCHED_MAX || bytes >= FETCHED_BYTES_MAX {
                fetched.last = Some(id_of(id));
                break;
            }
        }
        drop(rows);
        transaction.commit().await?;
        Ok(fetched)
    }

    /// The shards that hold a due call. Reassigns the calls of instances that are not open.
    pub(crate) async fn call_holders(&self, now: Micros) -> Result<Vec<u64>> {
        let select =
            "SELECT DISTINCT holder, shards.id FROM calls LEFT JOIN shards ON shards.id = holder AND closed_at IS NULL
                      WHERE due <= $1 AND holder <> $2 ORDER BY holder";
        let mut holders = Vec::new();
        for (holder, open) in self
            .fetch::<(i64, Option<i64>)>(select, row![now, ShardId::OUTSIDE.0])
            .await?
        {
            let mut shard = ShardId(holder.cast_unsigned());
            if shard.is_instance() && open.is_none() {
                shard = shard.fallback_home(self.base_shards);
                // Check again: a space that has opened meanwhile may have fetched the calls.
                let reassign = "UPDATE calls SET holder = $2
                                WHERE holder = $1 AND NOT EXISTS (SELECT 1 FROM shards WHERE id = $1 AND closed_at IS NULL)";
                self.execute(reassign, row![holder, shard.0]).await?;
            }
            holders.push(shard.0);
        }
        Ok(holders)
    }
}

/// Collects changes to rows, so that any number of them takes few statements. A batch must not have
/// two changes to the same row.
#[derive(Default)]
pub(crate) struct Batch {
    kept_ids: BTreeSet<Option<Id>>,
    kept: Vec<[Cell; 6]>,
    deleted: Vec<[Cell; 1]>,
    cancelled_timers: Vec<[Cell; 2]>,
}

impl Batch {
    /// A change with no holder deletes its row.
    pub(crate) fn add(&mut self, change: &CallChange) {
        match (change.holder, change.timer_of) {
            (Some(holder), timer_of) => {
                // PostgreSQL refuses an upsert that has one row twice.
                let is_first = self.kept_ids.insert(change.id);
                assert!(is_first, "a batch writes the call {:?} twice", change.id);
                let account = DurableCall::from_row(&change.data).and_then(|call| call.account());
                self.kept.push(row![
                    change.id,
                    holder,
                    &change.data[..],
                    change.due,
                    timer_of,
                    account
                ]);
            }
            (None, None) => self.deleted.push(row![change.id]),
            (None, Some(owner)) => self.cancelled_timers.push(row![change.id, owner]),
        }
    }

    /// Writes the collected changes, and leaves the batch empty.
    pub(crate) async fn flush(&mut self, transaction: &mut Transaction) -> Result<()> {
        let Self {
            kept,
            deleted,
            cancelled_timers,
            ..
        } = std::mem::take(self);
        let upsert = "INSERT INTO calls (id, holder, data, due, timer_of, account) VALUES {rows}
                      ON CONFLICT (id) DO UPDATE SET holder = excluded.holder, data = excluded.data, due = excluded.due,
                                                     timer_of = excluded.timer_of";
        transaction.execute_bulk(upsert, kept).await?;
        transaction
            .execute_bulk("DELETE FROM calls WHERE id IN (VALUES {rows})", deleted)
            .await?;
        transaction
            .execute_bulk(
                "DELETE FROM calls WHERE (id, timer_of) IN (VALUES {rows})",
                cancelled_timers,
            )
            .await?;
        Ok(())
    }
}

/// Writes one row.
pub(crate) async fn keep(transaction: &mut Transaction, change: &CallChange) -> Result<()> {
    let mut batch = Batch::default();
    batch.add(change);
    batch.flush(transaction).await
}
