//! Who may log in: identities and bans.

use cellmesh_proto::{
    Micros,
    client::Close,
    operations::Ban,
    persistence::{AdmitRequest, admission::Outcome},
    shard::Id,
};
use jiff::Timestamp;
use sqlx::Result;

use crate::database::{Database, id_of};

const BANS_LISTED_MAX: i64 = 1000;

impl Database {
    pub(crate) async fn admit(&self, request: AdmitRequest) -> Result<Outcome> {
        let AdmitRequest { account, is_guest, issuer, subject, address, now } = request;
        let proposed = account.unwrap_or_default();
        let identity = || {
            let select = sqlx::query_scalar("SELECT account FROM identities WHERE issuer = $1 AND subject = $2");
            select.bind(&issuer).bind(&subject).fetch_optional(&self.pool)
        };
        let known = if subject.is_empty() { None } else { identity().await?.map(id_of) };
        // Before a link, or a banned guest would take an identity down with it.
        if let Some(close) = self.ban_against(known.unwrap_or(proposed), &address, now).await? {
            return Ok(Outcome::Refusal(close));
        }
        let refuse = |code, reason| Ok(Outcome::Refusal(Close::new(code, reason)));
        if subject.is_empty() {
            let linked = sqlx::query("SELECT 1 FROM identities WHERE account = $1").bind(proposed.to_bytes().to_vec());
            return match linked.fetch_optional(&self.pool).await? {
                Some(_) => refuse("bad_login", "that guest has an identity now; log in with its JWT"),
                None => Ok(Outcome::Account(proposed)),
            };
        }
        let account = match known {
            Some(account) => Some(account),
            None => {
                let link =
                    "INSERT INTO identities (issuer, subject, account) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
                sqlx::query(link)
                    .bind(&issuer)
                    .bind(&subject)
                    .bind(proposed.to_bytes().to_vec())
                    .execute(&self.pool)
                    .await?;
                identity().await?.map(id_of)
            }
        };
        match account {
            Some(account) if account == proposed || !is_guest => Ok(Outcome::Account(account)),
            Some(_) => refuse("already_linked", "that identity has another account"),
            None => refuse("already_linked", "that guest has another identity"),
        }
    }

    async fn ban_against(&self, account: Id, address: &str, now: Micros) -> Result<Option<Close>> {
        let select = "SELECT reason, until FROM bans WHERE target IN ($1, $2) AND (until IS NULL OR until > $3)";
        let select = sqlx::query_as(select).bind(account.to_string()).bind(address).bind(now.cast_signed());
        Ok(select.fetch_optional(&self.pool).await?.map(|(reason, until): (String, _)| verdict(&reason, until)))
    }

    pub(crate) async fn add_ban(&self, Ban { target, reason, operator, since, until }: Ban) -> Result<Close> {
        let upsert = sqlx::query(
            "INSERT INTO bans (target, reason, operator, since, until) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (target) DO UPDATE SET reason = $2, operator = $3, since = $4, until = $5",
        );
        let until = until.map(u64::cast_signed);
        upsert
            .bind(target)
            .bind(&reason)
            .bind(operator)
            .bind(since.cast_signed())
            .bind(until)
            .execute(&self.pool)
            .await?;
        Ok(verdict(&reason, until))
    }

    pub(crate) async fn lift_ban(&self, target: String) -> Result<u64> {
        Ok(sqlx::query("DELETE FROM bans WHERE target = $1").bind(target).execute(&self.pool).await?.rows_affected())
    }

    pub(crate) async fn list_bans(&self, now: Micros) -> Result<Vec<Ban>> {
        let select = sqlx::query_as(
            "SELECT target, reason, operator, since, until FROM bans WHERE until IS NULL OR until > $1
             ORDER BY since DESC LIMIT $2",
        );
        let rows = select.bind(now.cast_signed()).bind(BANS_LISTED_MAX).fetch_all(&self.pool).await?.into_iter();
        let ban = |(target, reason, operator, since, until): (_, _, _, i64, Option<i64>)| Ban {
            target,
            reason,
            operator,
            since: since.cast_unsigned(),
            until: until.map(i64::cast_unsigned),
        };
        Ok(rows.map(ban).collect())
    }
}

fn verdict(reason: &str, until: Option<i64>) -> Close {
    let until = until.and_then(|until| Timestamp::from_microsecond(until).ok());
    let until = until.map(|until| until.strftime(" until %Y-%m-%d %H:%M:%S UTC").to_string()).unwrap_or_default();
    Close::new("banned", format!("Banned{until}{}{reason}", if reason.is_empty() { "." } else { ": " }))
}
