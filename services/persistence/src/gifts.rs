//! Gift codes.

use cellmesh_proto::{
    errands::plain_code,
    operations::{Gifts, gifts::Code},
    shard::{
        Errand, Finding,
        finding::{Body, Cause},
    },
};
use sqlx::{AnyConnection, Result};

use crate::{
    bulk::{self, row},
    database::Database,
};

const LISTED_MAX: i64 = 1000;

/// The transaction holds the code, and the account's gifts.
pub(crate) async fn redeem(transaction: &mut AnyConnection, by: &Errand, plain: &str) -> Result<Finding> {
    let select = "SELECT code, batch, reward, expires_at, per_code - uses,
                         per_player - (SELECT count(*) FROM gift_uses WHERE account = $2 AND batch = name),
                         (SELECT count(*) FROM gift_uses WHERE account = $2 AND batch = name AND code = gift_codes.code)
                  FROM gift_codes JOIN gift_batches ON name = batch WHERE plain = $1";
    let account = by.account.or(by.entity);
    let mut found = bulk::read::<(String, String, Vec<u8>, Option<i64>, i64, i64, i64)>(
        bulk::one(transaction, select, row![plain, account]).await?,
    )?;
    let cause = match found.pop() {
        None => Cause::NoSuchCode,
        Some((_, _, _, Some(expires_at), ..)) if expires_at.cast_unsigned() <= by.at => Cause::CodeExpired,
        Some((.., ..=0, _) | (.., 1..)) => Cause::AlreadyRedeemed,
        Some((.., ..=0, _, _)) => Cause::CodeUsedUp,
        Some((code, batch, reward, ..)) => {
            bulk::one(transaction, "UPDATE gift_codes SET uses = uses + 1 WHERE plain = $1", row![plain]).await?;
            let insert = "INSERT INTO gift_uses (account, batch, code, at) VALUES ($1, $2, $3, $4)";
            bulk::one(transaction, insert, row![account, &*batch, &*code, by.at]).await?;
            return Ok(Body::Value(reward.into()).into());
        }
    };
    Ok(Finding::denial(cause, ""))
}

impl Database {
    /// Adds all of a batch or none, and says what is taken if it cannot.
    pub(crate) async fn add_gifts(&self, batch: Gifts) -> Result<Result<(), String>> {
        let (mut transaction, name) = (self.pool.begin().await?, &*batch.name);
        let insert = sqlx::query(
            "INSERT INTO gift_batches (name, reward, made_at, expires_at, per_code, per_player)
             VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(name).bind(&batch.reward[..]).bind(batch.made_at.cast_signed());
        let insert = insert.bind(batch.expires_at.map(u64::cast_signed)).bind(i64::from(batch.per_code));
        if insert.bind(i64::from(batch.per_player)).execute(&mut *transaction).await?.rows_affected() == 0 {
            // It may be this very request that made it, and its answer that was lost.
            let select = "SELECT 1 FROM gift_batches WHERE name = $1 AND made_at = $2";
            let is_other = bulk::one(&mut transaction, select, row![name, batch.made_at]).await?.is_empty();
            return Ok(if is_other { Err(format!("there is a batch `{name}` already")) } else { Ok(()) });
        }
        let insert =
            "INSERT INTO gift_codes (plain, code, batch, uses) VALUES {rows} ON CONFLICT DO NOTHING RETURNING uses";
        let rows = batch.codes.iter().map(|it| row![&*plain_code(&it.code), &*it.code, name, 0i64]).collect();
        if bulk::run(&mut transaction, insert, rows).await?.len() < batch.codes.len() {
            return Ok(Err("another batch has that code, or one that is typed alike".to_owned()));
        }
        transaction.commit().await.map(Ok)
    }

    pub(crate) async fn list_gifts(&self, only: &str) -> Result<Vec<Gifts>> {
        let select = "SELECT name, reward, made_at, expires_at, per_code, per_player,
                             (SELECT count(*) FROM gift_codes WHERE batch = name),
                             (SELECT CAST(COALESCE(SUM(uses), 0) AS BIGINT) FROM gift_codes WHERE batch = name)
                      FROM gift_batches WHERE $1 IN ('', name) ORDER BY made_at DESC LIMIT $2";
        let mut connection = self.pool.acquire().await?;
        let rows = bulk::one(&mut connection, select, row![only, LISTED_MAX]).await?;
        let codes =
            bulk::one(&mut connection, "SELECT code, uses FROM gift_codes WHERE batch = $1 ORDER BY code", row![only]);
        let code = |(code, uses): (String, i64)| Code { code, uses: uses as u32 };
        let mut codes = Vec::from_iter(bulk::read(codes.await?)?.into_iter().map(code));
        let rows = bulk::read::<(String, Vec<u8>, i64, Option<i64>, i64, i64, i64, i64)>(rows)?.into_iter();
        let batches = rows.map(|(name, reward, made_at, expires_at, per_code, per_player, size, redeemed)| Gifts {
            name,
            reward: reward.into(),
            made_at: made_at.cast_unsigned(),
            expires_at: expires_at.map(i64::cast_unsigned),
            per_code: per_code as u32,
            per_player: per_player as u32,
            codes: std::mem::take(&mut codes),
            size: size.cast_unsigned(),
            redeemed: redeemed.cast_unsigned(),
        });
        Ok(batches.collect())
    }

    pub(crate) async fn expire_gifts(&self, Gifts { name, expires_at, .. }: Gifts) -> Result<u64> {
        let update = sqlx::query("UPDATE gift_batches SET expires_at = $2 WHERE name = $1");
        Ok(update.bind(name).bind(expires_at.map(u64::cast_signed)).execute(&self.pool).await?.rows_affected())
    }
}
