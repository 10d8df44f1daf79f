//! Deletes the tombstones of destroyed entities, once no stale copy can bring the entities back.
//!
//! A shard that hands an entity off keeps a frozen copy until it hears the outcome, and its
//! checkpoint may hold the copy for longer. While the entity has a record, even a tombstone, the
//! record's hop keeps such a copy out. So:
//!
//! 1. Each winning claim records its source in a `handoffs` row.
//! 2. That row is deleted once the source has saved without the copy, has been recovered, or has
//!    closed, and `GRACE` has passed.
//! 3. A tombstone is deleted once its entity has no `handoffs` row left.
//!
//! An offer that is still in transit is void by then, because its version is no later than its
//! source's `settled_version`.

use cellmesh_proto::{Micros, SECOND, shard::Claim};
use sqlx::Result;

use crate::sql::{Database, Transaction, row};

/// The least time that a `handoffs` row stays, so that no mail about an entity is still in transit
/// when a new entity with the same id starts at hop 0.
pub(crate) const GRACE: Micros = 120 * SECOND;
/// A tombstone that a `handoffs` row has held back for this long is reported.
const OVERDUE_AFTER: Micros = 600 * SECOND;
/// The most rows that one statement deletes.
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
    /// Deletes the acknowledged `handoffs` rows older than `before`, and the tombstones that no row
    /// holds back. Returns whether there may be more to delete.
    pub(crate) async fn sweep_tombstones(&self, before: Micros) -> Result<bool> {
        // `at` is checked twice, because a claim may renew the row while this waits for its lock.
        let notes = "DELETE FROM handoffs WHERE at < $1 AND (entity, source) IN (
                         SELECT entity, source FROM handoffs LEFT JOIN shards ON shards.id = source AND closed_at IS NULL
                         WHERE at < $1 AND (shards.id IS NULL OR settled_generation > handoffs.generation
                                            OR settled_generation = handoffs.generation AND settled_version >= version)
                         LIMIT $2)";
        let notes = self.execute(notes, row![before, BATCH_MAX]).await?;

        // 3 is `Residence::Gone`. It is a literal so that the partial index is used.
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
