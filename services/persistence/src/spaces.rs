//! The rows of spaces that open and close while the game runs.

use std::time::SystemTime;

use cellmesh_proto::shard::{Fate, Opening, Part};
use sqlx::{AnyConnection, Result};

use crate::{database::Database, records};

/// How long the row of a closed space stays. Until then a late request cannot open it again.
const CLOSED_ROW_SECONDS: i64 = 24 * 3600;

impl Database {
    pub(crate) async fn open_space(&self, Opening { shard, name, records, .. }: Opening) -> Result<Fate> {
        let mut transaction = self.pool.begin().await?;
        let insert = sqlx::query("INSERT INTO shards (id, name) VALUES ($1, $2) ON CONFLICT (id) DO NOTHING");
        let is_new = insert.bind(shard.cast_signed()).bind(name).execute(&mut *transaction).await?.rows_affected() == 1;
        if is_new {
            records::write(&mut transaction, shard.cast_signed(), records).await?;
        }
        transaction.commit().await?;
        if is_new { Ok(Fate::Open) } else { self.find_space(shard).await }
    }

    pub(crate) async fn find_space(&self, shard: u64) -> Result<Fate> {
        let select = sqlx::query_scalar::<_, Option<i64>>("SELECT closed_at FROM shards WHERE id = $1");
        Ok(match select.bind(shard.cast_signed()).fetch_optional(&self.pool).await? {
            None => Fate::Unspecified,
            Some(None) => Fate::Open,
            Some(Some(_)) => Fate::Closed,
        })
    }
}

/// The tombstones of entities that died there stay, for a source that still has a frozen copy must not win it back.
pub(crate) async fn close(transaction: &mut AnyConnection, shard: i64) -> Result<()> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed();
    let mark = sqlx::query("UPDATE shards SET closed_at = $2 WHERE id = $1");
    mark.bind(shard).bind(now).execute(&mut *transaction).await?;
    let erase = sqlx::query("DELETE FROM records WHERE holder = $1 AND part = $2");
    erase.bind(shard).bind(Part::Shard as i64).execute(&mut *transaction).await?;
    let purge = sqlx::query("DELETE FROM shards WHERE closed_at < $1");
    purge.bind(now - CLOSED_ROW_SECONDS).execute(transaction).await.map(drop)
}
