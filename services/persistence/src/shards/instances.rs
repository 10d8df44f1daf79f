//! The rows of spaces that open and close while the game runs.

use cellmesh_proto::{
    Micros, SECOND,
    shard::{InstanceStatus, Opening, Part},
};
use sqlx::Result;

use crate::{
    shards::records,
    sql::{Database, Transaction, row},
};

/// How long a closed space's row stays, to keep a late request from opening the space again.
const CLOSED_ROW_SECONDS: u64 = 24 * 3600;

impl Database {
    pub(crate) async fn open_space(
        &self,
        Opening {
            shard,
            name,
            records,
            ..
        }: Opening,
    ) -> Result<InstanceStatus> {
        let mut transaction = self.begin().await?;
        let insert = "INSERT INTO shards (id, name) VALUES ($1, $2) ON CONFLICT (id) DO NOTHING";
        let is_new = transaction.execute(insert, row![shard, &*name]).await? == 1;
        if is_new {
            records::write(
                &mut transaction,
                records.iter().map(|record| (shard, record)).collect(),
            )
            .await?;
        }
        transaction.commit().await?;
        if is_new {
            Ok(InstanceStatus::Open)
        } else {
            self.find_space(shard).await
        }
    }

    pub(crate) async fn find_space(&self, shard: u64) -> Result<InstanceStatus> {
        let select = "SELECT closed_at FROM shards WHERE id = $1";
        Ok(
            match self
                .fetch_optional::<(Option<i64>,)>(select, row![shard])
                .await?
            {
                None => InstanceStatus::Unspecified,
                Some((None,)) => InstanceStatus::Open,
                Some((Some(_),)) => InstanceStatus::Closed,
            },
        )
    }
}

/// Marks a space closed, and purges the rows of long-closed spaces. The tombstones of entities that
/// died in the space stay until they are [swept](crate::shards::tombstones).
pub(crate) async fn close(transaction: &mut Transaction, shard: u64, now: Micros) -> Result<()> {
    let seconds = now / SECOND;
    transaction
        .execute(
            "UPDATE shards SET closed_at = $2 WHERE id = $1",
            row![shard, seconds],
        )
        .await?;
    transaction
        .execute(
            "DELETE FROM records WHERE holder = $1 AND part = $2",
            row![shard, Part::Shard as i64],
        )
        .await?;
    let purge = "DELETE FROM shards WHERE closed_at < $1";
    transaction
        .execute(purge, row![seconds.saturating_sub(CLOSED_ROW_SECONDS)])
        .await
        .map(drop)
}
