//! The rows of durable calls.

use cellmesh_proto::{
    ShardId,
    shard::{CallChange, DurableCall, Fetched, Id},
};
use futures_util::TryStreamExt;
use sqlx::{AnyConnection, Result};

use crate::{database::Database, submissions};

/// What one fetch returns, at most, unless a single call is larger.
const FETCHED_MAX: usize = 256;
const FETCHED_BYTES_MAX: usize = 4 << 20;

impl Database {
    pub(crate) async fn fetch_calls(&self, shard: u64, after: Option<Id>) -> Result<Fetched> {
        let select = sqlx::query_as("SELECT id, data FROM calls WHERE holder = $1 AND id > $2 ORDER BY id LIMIT $3");
        let after = after.map(|id| id.to_bytes().to_vec()).unwrap_or_default();
        let mut rows = select.bind(shard.cast_signed()).bind(after).bind(FETCHED_MAX as i64).fetch(&self.pool);
        let (mut fetched, mut bytes) = (Fetched::default(), 0);
        while let Some::<(Vec<u8>, Vec<u8>)>((id, data)) = rows.try_next().await? {
            bytes += data.len();
            fetched.calls.push(data.into());
            if fetched.calls.len() >= FETCHED_MAX || bytes >= FETCHED_BYTES_MAX {
                return Ok(Fetched { last: id.try_into().ok().map(Id::from_bytes), ..fetched });
            }
        }
        Ok(fetched)
    }

    pub(crate) async fn call_holders(&self) -> Result<Vec<u64>> {
        let select = sqlx::query_as::<_, (i64, Option<i64>)>(
            "SELECT DISTINCT holder, shards.id FROM calls LEFT JOIN shards ON shards.id = holder AND closed_at IS NULL
             ORDER BY holder",
        );
        let mut holders = Vec::new();
        for (holder, open) in select.fetch_all(&self.pool).await? {
            let mut shard = ShardId(holder.cast_unsigned());
            if shard.is_instance() && open.is_none() {
                shard = shard.heir(self.base_shards);
                // A space that has opened since may have fetched them already.
                let bequeath = sqlx::query(
                    "UPDATE calls SET holder = $2
                     WHERE holder = $1 AND NOT EXISTS (SELECT 1 FROM shards WHERE id = $1 AND closed_at IS NULL)",
                );
                bequeath.bind(holder).bind(shard.0.cast_signed()).execute(&self.pool).await?;
            }
            holders.push(shard.0);
        }
        Ok(holders)
    }
}

pub(crate) async fn write(
    transaction: &mut AnyConnection,
    CallChange { id, holder, data, .. }: CallChange,
) -> Result<()> {
    let is_for_outside = holder == Some(ShardId::OUTSIDE.0);
    if let Some(response) = is_for_outside.then(|| DurableCall::from_row(&data)?.response).flatten() {
        submissions::settle(transaction, id.unwrap_or_default(), &response).await?;
    }
    let id = id.unwrap_or_default().to_bytes().to_vec();
    let statement = match holder.filter(|_| !is_for_outside) {
        None => sqlx::query("DELETE FROM calls WHERE id = $1").bind(id),
        Some(holder) => {
            let upsert = "INSERT INTO calls (id, holder, data) VALUES ($1, $2, $3)
                          ON CONFLICT (id) DO UPDATE SET holder = $2, data = $3";
            sqlx::query(upsert).bind(id).bind(holder.cast_signed()).bind(data.to_vec())
        }
    };
    statement.execute(transaction).await.map(drop)
}
