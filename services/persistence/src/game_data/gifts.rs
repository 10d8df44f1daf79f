//! Gift codes.

use cellmesh_proto::{
    external_requests::plain_code,
    operations::{Gifts, gifts::Code},
    shard::{
        ExternalRequest, ExternalResult,
        external_result::{Body, Cause},
    },
};
use sqlx::Result;

use crate::sql::{Database, Transaction, row};

const LISTED_MAX: i64 = 1000;

/// A code, its batch, its reward and its expiry; then the code's remaining uses, the account's
/// remaining uses in the batch, and how often the account has used this code.
type Offer = (String, String, Vec<u8>, Option<i64>, i64, i64, i64);

/// Redeems a code. The transaction must have locked the code and the account.
pub(crate) async fn redeem(
    transaction: &mut Transaction,
    by: &ExternalRequest,
    plain: &str,
) -> Result<ExternalResult> {
    let select = "SELECT code, batch, reward, expires_at, per_code - uses,
                         per_player - (SELECT count(*) FROM gift_uses WHERE account = $2 AND batch = name),
                         (SELECT count(*) FROM gift_uses WHERE account = $2 AND batch = name AND code = gift_codes.code)
                  FROM gift_codes JOIN gift_batches ON name = batch WHERE plain = $1";
    let account = by.account.or(by.entity);
    let found: Option<Offer> = transaction
        .fetch_optional(select, row![plain, account])
        .await?;
    let Some((code, batch, reward, expires_at, left_for_code, left_for_account, own_uses)) = found
    else {
        return Ok(ExternalResult::denial(Cause::NoSuchCode, ""));
    };
    if expires_at.is_some_and(|at| at.cast_unsigned() <= by.at) {
        return Ok(ExternalResult::denial(Cause::CodeExpired, ""));
    }
    if left_for_account <= 0 || own_uses > 0 {
        return Ok(ExternalResult::denial(Cause::AlreadyRedeemed, ""));
    }
    if left_for_code <= 0 {
        return Ok(ExternalResult::denial(Cause::CodeUsedUp, ""));
    }

    let count = "UPDATE gift_codes SET uses = uses + 1 WHERE plain = $1";
    transaction.execute(count, row![plain]).await?;
    let insert = "INSERT INTO gift_uses (account, batch, code, at) VALUES ($1, $2, $3, $4)";
    transaction
        .execute(insert, row![account, &*batch, &*code, by.at])
        .await?;
    Ok(Body::Value(reward.into()).into())
}

impl Database {
    /// Adds a whole batch or nothing. The inner error says whether the name or a code is taken.
    pub(crate) async fn add_gifts(&self, batch: Gifts) -> Result<Result<(), String>> {
        let mut transaction = self.begin().await?;
        let Gifts {
            made_at,
            expires_at,
            ..
        } = batch;
        let name = &*batch.name;
        let insert =
            "INSERT INTO gift_batches (name, reward, made_at, expires_at, per_code, per_player)
                      VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING";
        let cells = row![
            name,
            &batch.reward[..],
            made_at,
            expires_at,
            i64::from(batch.per_code),
            i64::from(batch.per_player)
        ];
        if transaction.execute(insert, cells).await? == 0 {
            // This may be a retry of the request that made the batch, whose answer was lost.
            let select = "SELECT made_at FROM gift_batches WHERE name = $1 AND made_at = $2";
            let is_other = transaction
                .fetch_optional::<(i64,)>(select, row![name, made_at])
                .await?
                .is_none();
            return Ok(if is_other {
                Err(format!("there is a batch `{name}` already"))
            } else {
                Ok(())
            });
        }

        let insert = "INSERT INTO gift_codes (plain, code, batch, uses) VALUES {rows} ON CONFLICT DO NOTHING";
        let rows = batch
            .codes
            .iter()
            .map(|code| row![&*plain_code(&code.code), &*code.code, name, 0i64])
            .collect();
        if transaction.execute_bulk(insert, rows).await? < batch.codes.len() as u64 {
            return Ok(Err(
                "another batch has that code, or one that is typed alike".to_owned(),
            ));
        }
        transaction.commit().await.map(Ok)
    }

    pub(crate) async fn list_gifts(&self, only: &str) -> Result<Vec<Gifts>> {
        let select = "SELECT name, reward, made_at, expires_at, per_code, per_player,
                             (SELECT count(*) FROM gift_codes WHERE batch = name),
                             (SELECT CAST(COALESCE(SUM(uses), 0) AS BIGINT) FROM gift_codes WHERE batch = name)
                      FROM gift_batches WHERE $1 IN ('', name) ORDER BY made_at DESC LIMIT $2";
        let rows = self
            .fetch::<(String, Vec<u8>, i64, Option<i64>, i64, i64, i64, i64)>(
                select,
                row![only, LISTED_MAX],
            )
            .await?;

        let codes = self
            .fetch(
                "SELECT code, uses FROM gift_codes WHERE batch = $1 ORDER BY code",
                row![only],
            )
            .await?;
        let mut codes = Vec::from_iter(codes.into_iter().map(|(code, uses): (String, i64)| Code {
            code,
            uses: uses as u32,
        }));

        let batches = rows.into_iter().map(
            |(name, reward, made_at, expires_at, per_code, per_player, size, redeemed)| Gifts {
                name,
                reward: reward.into(),
                made_at: made_at.cast_unsigned(),
                expires_at: expires_at.map(i64::cast_unsigned),
                per_code: per_code as u32,
                per_player: per_player as u32,
                codes: std::mem::take(&mut codes),
                size: size.cast_unsigned(),
                redeemed: redeemed.cast_unsigned(),
            },
        );
        Ok(batches.collect())
    }

    pub(crate) async fn expire_gifts(
        &self,
        Gifts {
            name, expires_at, ..
        }: Gifts,
    ) -> Result<u64> {
        self.execute(
            "UPDATE gift_batches SET expires_at = $2 WHERE name = $1",
            row![&*name, expires_at],
        )
        .await
    }
}
