//! Calls submitted through the admin API. Each becomes a durable call, and its outcome is kept so
//! that a repeated submission gets the same answer.

use cellmesh_proto::{
    Micros, SECOND,
    operations::{Submission, Submitted},
    shard::{CallChange, Id, Response},
};
use prost::Message;
use sqlx::Result;

use crate::{
    outbox::calls,
    sql::{Database, Transaction, row},
};

/// How long an idempotency key is remembered.
const MEMORY: Micros = 30 * 24 * 3600 * SECOND;

impl Database {
    pub(crate) async fn submit(
        &self,
        Submission { call, sha256, now }: Submission,
    ) -> Result<Submitted> {
        let call = call.unwrap_or_default();
        let id = call.id.unwrap_or_default();
        let mut transaction = self.begin().await?;

        let insert =
            "INSERT INTO submissions (id, sha256, at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        if transaction
            .execute(insert, row![id, &sha256[..], now])
            .await?
            == 1
        {
            let holder = Some(call.to.unwrap_or_default().id().home(self.base_shards).0);
            let change = CallChange {
                id: call.id,
                holder,
                data: call.into_row(),
                ..CallChange::default()
            };
            calls::keep(&mut transaction, &change).await?;
            transaction.commit().await?;

            let forget = "DELETE FROM submissions WHERE at < $1 AND response IS NOT NULL";
            self.execute(forget, row![now.saturating_sub(MEMORY)])
                .await?;
            return Ok(Submitted::default());
        }

        let select = "SELECT sha256, response, at FROM submissions WHERE id = $1";
        let (first, response, at): (Vec<u8>, Option<Vec<u8>>, i64) =
            transaction.fetch_one(select, row![id]).await?;
        transaction.commit().await?;
        Ok(Submitted {
            conflicts: first != sha256,
            response: response.and_then(|response| Response::decode(&response[..]).ok()),
            is_repeat: at.cast_unsigned() != now,
        })
    }
}

/// Stores the response to a submitted call.
pub(crate) async fn settle(
    transaction: &mut Transaction,
    id: Id,
    response: &Response,
) -> Result<()> {
    let update = "UPDATE submissions SET response = $2 WHERE id = $1";
    transaction
        .execute(update, row![id, &response.encode_to_vec()[..]])
        .await
        .map(drop)
}
