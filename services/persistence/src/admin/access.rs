//! Who may log in: identities and bans.

use cellmesh_proto::{
    Micros,
    client::Close,
    digest,
    operations::{AddBanRequest, Ban},
    persistence::{AddressBans, AdmitRequest, address_bans, admission::Outcome},
    shard::Id,
};
use jiff::Timestamp;
use prost::Message;
use sqlx::Result;

use crate::sql::{Database, Transaction, id_of, row};

const BANS_LISTED_MAX: i64 = 1000;
/// The most address bans that gates keep in memory, newest first, to check resumes against.
const ADDRESS_BANS_MAX: i64 = 100_000;

impl Database {
    pub(crate) async fn admit(&self, request: AdmitRequest) -> Result<Outcome> {
        let mut transaction = self.begin().await?;
        let outcome = admit(&mut transaction, request).await?;
        transaction.commit().await?;
        Ok(outcome)
    }

    /// Returns the message for the banned client, or an error if the ban would shorten an existing
    /// one without `may_shorten`.
    pub(crate) async fn add_ban(&self, request: AddBanRequest) -> Result<Result<Close, String>> {
        let Ban {
            target,
            reason,
            operator,
            since,
            until,
        } = request.ban.unwrap_or_default();
        let mut transaction = self.begin().await?;

        let upsert = "INSERT INTO bans (target, reason, operator, since, until) VALUES ($1, $2, $3, $4, $5)
                      ON CONFLICT (target) DO UPDATE SET reason = $2, operator = $3, since = $4, until = $5
                      WHERE $6 = 1 OR excluded.until IS NULL OR bans.until <= excluded.until";
        let cells = row![
            &*target,
            &*reason,
            &*operator,
            since,
            until,
            i64::from(request.may_shorten)
        ];

        let outcome = if transaction.execute(upsert, cells).await? == 1 {
            Ok(verdict(&reason, until.map(u64::cast_signed)))
        } else {
            let (end,) = transaction
                .fetch_one("SELECT until FROM bans WHERE target = $1", row![&*target])
                .await?;
            let end = ending(end).unwrap_or_else(|| " for ever".to_owned());
            Err(format!(
                "{target} is banned{end}; to cut that short, add `--shorten`, or `shorten: true` in the API"
            ))
        };
        transaction.commit().await?;
        Ok(outcome)
    }

    pub(crate) async fn lift_ban(&self, target: String) -> Result<u64> {
        self.execute("DELETE FROM bans WHERE target = $1", row![&*target])
            .await
    }

    pub(crate) async fn list_bans(&self, now: Micros) -> Result<Vec<Ban>> {
        let select = "SELECT target, reason, operator, since, until FROM bans WHERE until IS NULL OR until > $1
                      ORDER BY since DESC LIMIT $2";
        let ban = |(target, reason, operator, since, until): (_, _, _, i64, Option<i64>)| Ban {
            target,
            reason,
            operator,
            since: since.cast_unsigned(),
            until: until.map(i64::cast_unsigned),
        };
        Ok(self
            .fetch(select, row![now, BANS_LISTED_MAX])
            .await?
            .into_iter()
            .map(ban)
            .collect())
    }

    pub(crate) async fn address_bans(&self, now: Micros) -> Result<AddressBans> {
        let select = "SELECT target, reason, until FROM bans
                      WHERE (target LIKE '%.%' OR target LIKE '%/%') AND (until IS NULL OR until > $1)
                      ORDER BY since DESC, target LIMIT $2";
        let ban = |(address, reason, until): (String, String, Option<i64>)| address_bans::Ban {
            address,
            until: until.map(i64::cast_unsigned),
            close: Some(verdict(&reason, until)),
        };
        let bans = self
            .fetch(select, row![now, ADDRESS_BANS_MAX])
            .await?
            .into_iter()
            .map(ban)
            .collect();

        let list = AddressBans { digest: 0, bans };
        Ok(AddressBans {
            digest: u64::from_be_bytes(digest(&[&list.encode_to_vec()])),
            ..list
        })
    }
}

/// Decides which account a login gets, and links a new identity to the proposed account.
async fn admit(transaction: &mut Transaction, request: AdmitRequest) -> Result<Outcome> {
    let AdmitRequest {
        account,
        is_guest,
        issuer,
        subject,
        address,
        now,
    } = request;
    let proposed = account.unwrap_or_default();
    let mut known = if subject.is_empty() {
        None
    } else {
        account_of(transaction, &issuer, &subject).await?
    };

    // Check bans before linking, or a banned guest would get the identity banned too.
    if let Some(close) = ban_against(transaction, known.unwrap_or(proposed), &address, now).await? {
        return Ok(Outcome::Refusal(close));
    }

    let refuse = |code, reason| Ok(Outcome::Refusal(Close::new(code, reason)));
    // A login with no subject is a guest's.
    if subject.is_empty() {
        let select = "SELECT subject FROM identities WHERE account = $1";
        return match transaction
            .fetch_optional::<(String,)>(select, row![proposed])
            .await?
        {
            Some(_) => refuse(
                "bad_login",
                "that guest has an identity now; log in with its JWT",
            ),
            None => Ok(Outcome::Account(proposed)),
        };
    }

    if known.is_none() {
        let link = "INSERT INTO identities (issuer, subject, account) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        transaction
            .execute(link, row![&*issuer, &*subject, proposed])
            .await?;
        known = account_of(transaction, &issuer, &subject).await?;
    }

    match known {
        Some(account) if account == proposed || !is_guest => Ok(Outcome::Account(account)),
        Some(_) => refuse("already_linked", "that identity has another account"),
        None => refuse("already_linked", "that guest has another identity"),
    }
}

async fn account_of(
    transaction: &mut Transaction,
    issuer: &str,
    subject: &str,
) -> Result<Option<Id>> {
    let select = "SELECT account FROM identities WHERE issuer = $1 AND subject = $2";
    Ok(transaction
        .fetch_optional(select, row![issuer, subject])
        .await?
        .map(|(account,)| id_of(account)))
}

async fn ban_against(
    transaction: &mut Transaction,
    account: Id,
    address: &str,
    now: Micros,
) -> Result<Option<Close>> {
    let select =
        "SELECT reason, until FROM bans WHERE target IN ($1, $2) AND (until IS NULL OR until > $3)";
    let ban = transaction
        .fetch_optional(select, row![&*account.to_string(), address, now])
        .await?;
    Ok(ban.map(|(reason, until): (String, _)| verdict(&reason, until)))
}

fn ending(until: Option<i64>) -> Option<String> {
    let until = Timestamp::from_microsecond(until?).ok()?;
    Some(until.strftime(" until %Y-%m-%d %H:%M:%S UTC").to_string())
}

fn verdict(reason: &str, until: Option<i64>) -> Close {
    let until = ending(until).unwrap_or_default();
    Close::new(
        "banned",
        format!(
            "Banned{until}{}{reason}",
            if reason.is_empty() { "." } else { ": " }
        ),
    )
}
