//! The rows of durable calls.

use cellmesh_proto::{
    Micros, ShardId,
    shard::{CallChange, DurableCall, Fetched, Id},
};
use futures_util::TryStreamExt;
use sqlx::{AnyConnection, Result};

use crate::{
    bulk::{self, row},
    database::Database,
    submissions,
};

/// What one fetch returns, at most, unless a single call is larger.
const FETCHED_MAX: usize = 256;
const FETCHED_BYTES_MAX: usize = 4 << 20;

impl Database {
    pub(crate) async fn fetch_calls(&self, shard: u64, after: Option<Id>, now: Micros) -> Result<Fetched> {
        let select = sqlx::query_as(
            "SELECT id, data FROM calls WHERE holder = $1 AND id > $2 AND due <= $4 ORDER BY id LIMIT $3",
        );
        let after = after.map(|id| id.to_bytes().to_vec()).unwrap_or_default();
        let mut rows = select
            .bind(shard.cast_signed())
            .bind(after)
            .bind(FETCHED_MAX as i64)
            .bind(now.cast_signed())
            .fetch(&self.pool);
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

    pub(crate) async fn call_holders(&self, now: Micros) -> Result<Vec<u64>> {
        let select = sqlx::query_as::<_, (i64, Option<i64>)>(
            "SELECT DISTINCT holder, shards.id FROM calls LEFT JOIN shards ON shards.id = holder AND closed_at IS NULL
             WHERE due <= $1 AND holder <> $2 ORDER BY holder",
        );
        let mut holders = Vec::new();
        for (holder, open) in
            select.bind(now.cast_signed()).bind(ShardId::OUTSIDE.0.cast_signed()).fetch_all(&self.pool).await?
        {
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

/// Takes any change but an errand.
pub(crate) async fn write(transaction: &mut AnyConnection, mut change: CallChange) -> Result<()> {
    if change.holder.take_if(|holder| *holder == ShardId::OUTSIDE.0).is_some()
        && let Some(response) = DurableCall::from_row(&change.data).and_then(|call| call.response)
    {
        submissions::settle(transaction, change.id.unwrap_or_default(), &response).await?;
    }
    match (change.holder, change.timer_of) {
        (Some(_), _) => keep(transaction, change).await,
        (None, None) => bulk::one(transaction, "DELETE FROM calls WHERE id = $1", row![change.id]).await.map(drop),
        (None, owner) => {
            let delete = "DELETE FROM calls WHERE id = $1 AND timer_of = $2";
            bulk::one(transaction, delete, row![change.id, owner]).await.map(drop)
        }
    }
}

pub(crate) async fn keep(transaction: &mut AnyConnection, change: CallChange) -> Result<()> {
    let upsert = "INSERT INTO calls (id, holder, data, due, timer_of, account) VALUES ($1, $2, $3, $4, $5, $6)
                  ON CONFLICT (id) DO UPDATE SET holder = $2, data = $3, due = $4, timer_of = $5";
    let account = DurableCall::from_row(&change.data).and_then(|call| call.account());
    let cells =
        row![change.id, change.holder.unwrap_or_default(), &change.data[..], change.due, change.timer_of, account];
    bulk::one(transaction, upsert, cells).await.map(drop)
}
