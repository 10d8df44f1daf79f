//! Deleting the records of destroyed entities, once nothing can bring them back.
//!
//! A shard that has handed an entity off keeps a frozen copy until it hears the outcome, and its checkpoint may hold one for
//! longer. While the entity has a record, even a tombstone, the hop in that keeps such a copy out. So each claim that wins
//! notes its source in `handoffs`, and the note goes when the source has saved without the copy, has been recovered, or has
//! closed. A tombstone goes when its entity has no note left. An offer that is still on its way is void by then, for its
//! version is no later than its source's `settled_version`.

use cellmesh_proto::{Micros, SECOND, shard::Claim};
use sqlx::Result;

use crate::sql::{Database, Transaction, row};

/// A note stays at least this long, so that no mail about an entity is still on its way when a namesake starts at hop 0.
pub(crate) const GRACE: Micros = 120 * SECOND;
/// A tombstone that a note has held back for this long is reported.
const OVERDUE_AFTER: Micros = 600 * SECOND;
/// Rows that one statement deletes, at most.
const BATCH_MAX: u64 = 10_000;

pub(crate) async fn note_handoffs(
    transaction: &mut Transaction,
    won: Vec<&Claim>,
    now: Micros,
) -> Result<()> {
    let upsert = "INSERT INTO handoffs (entity, source, generation, version, at) VALUES {rows}
                  ON CONFLICT (entity, source)
                  DO UPDATE SET generation = excluded.generation, version = excluded.version, at = excluded.at";
    let rows = won.into_iter().map(|claim| {
        let entity = claim
            .record
            .as_ref()
            .and_then(|record| record.address?.entity);
        row![
            entity,
            claim.source,
            claim.source_generation,
            claim.source_version,
            now
        ]
    });
    transaction
        .execute_bulk(upsert, rows.collect())
        .await
        .map(drop)
}

impl Database {
    /// Deletes the settled notes from before a time, and the tombstones that none holds back. Says whether there may be more.
    pub(crate) async fn sweep_tombstones(&self, before: Micros) -> Result<bool> {
        // `at` is checked twice, for a claim may renew the note while this waits for its lock.
        let notes = "DELETE FROM handoffs WHERE at < $1 AND (entity, source) IN (
                         SELECT entity, source FROM handoffs LEFT JOIN shards ON shards.id = source AND closed_at IS NULL
                         WHERE at < $1 AND (shards.id IS NULL OR settled_generation > handoffs.generation
                                            OR settled_generation = handoffs.generation AND settled_version >= version)
                         LIMIT $2)";
        let notes = self.execute(notes, row![before, BATCH_MAX]).await?;
        // The residence is a literal, so that the partial index is used.
        let tombstones = "DELETE FROM records WHERE residence = 3 AND (entity, part, hop) IN (
                              SELECT entity, part, hop FROM records WHERE residence = 3
                                 AND NOT EXISTS (SELECT 1 FROM handoffs WHERE handoffs.entity = records.entity)
                              LIMIT $1)";
        let tombstones = self.execute(tombstones, row![BATCH_MAX]).await?;
        Ok(notes.max(tombstones) == BATCH_MAX)
    }

    pub(crate) async fn overdue_tombstones(&self, now: Micros) -> Result<i64> {
        let select = "SELECT count(*) FROM records WHERE residence = 3
                         AND EXISTS (SELECT 1 FROM handoffs WHERE handoffs.entity = records.entity AND at < $1)";
        let count = self
            .fetch_optional(select, row![now.saturating_sub(OVERDUE_AFTER)])
            .await?;
        Ok(count.map_or(0, |(count,)| count))
    }
}
