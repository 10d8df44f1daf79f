//! Calls from outside. Each becomes a durable call, and its outcome is kept for whoever asks again.

use cellmesh_proto::{
    Micros, SECOND,
    operations::{Submission, Submitted},
    shard::{CallChange, Id, Response},
};
use prost::Message;
use sqlx::{AnyConnection, Result};

use crate::{calls, database::Database};

/// How long an idempotency key is remembered.
const MEMORY: Micros = 30 * 24 * 3600 * SECOND;

impl Database {
    pub(crate) async fn submit(&self, Submission { call, sha256, now }: Submission) -> Result<Submitted> {
        let call = call.unwrap_or_default();
        let (id, mut transaction) = (call.id.unwrap_or_default().to_bytes().to_vec(), self.pool.begin().await?);
        let insert = sqlx::query("INSERT INTO submissions (id, sha256, at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        if insert.bind(&id).bind(&sha256[..]).bind(now.cast_signed()).execute(&mut *transaction).await?.rows_affected()
            == 1
        {
            let holder = Some(call.to.unwrap_or_default().id().home(self.base_shards).0);
            calls::write(
                &mut transaction,
                CallChange { id: call.id, holder, data: call.into_row(), ..CallChange::default() },
            )
            .await?;
            transaction.commit().await?;
            let forget = sqlx::query("DELETE FROM submissions WHERE at < $1 AND response IS NOT NULL");
            forget.bind(now.saturating_sub(MEMORY).cast_signed()).execute(&self.pool).await?;
            return Ok(Submitted::default());
        }
        let select = sqlx::query_as("SELECT sha256, response FROM submissions WHERE id = $1").bind(id);
        let (first, response): (Vec<u8>, Option<Vec<u8>>) = select.fetch_one(&mut *transaction).await?;
        Ok(Submitted { conflicts: first != sha256, response: response.and_then(|it| Response::decode(&it[..]).ok()) })
    }
}

pub(crate) async fn settle(transaction: &mut AnyConnection, id: Id, response: &Response) -> Result<()> {
    let update = sqlx::query("UPDATE submissions SET response = $2 WHERE id = $1");
    update.bind(id.to_bytes().to_vec()).bind(response.encode_to_vec()).execute(transaction).await.map(drop)
}
