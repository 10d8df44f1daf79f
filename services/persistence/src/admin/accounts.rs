//! Reading and erasing all that SQL holds about one account, other than its entities' records.

use cellmesh_proto::{Micros, shard::Id};
use serde_json::{Value, json};
use sqlx::Result;

use crate::{
    game_data::analytics::{DAY, timestamp},
    sql::{Database, id_of, row},
};

/// The most analytics events in one answer.
const EVENTS_MAX: u64 = 2000;

fn time(at: i64) -> String {
    timestamp(at.cast_unsigned()).to_string()
}

fn hex(id: Vec<u8>) -> String {
    id_of(id).to_string()
}

impl Database {
    pub(crate) async fn owned(&self, account: Id) -> Result<Vec<Id>> {
        let select = "SELECT entity FROM projections WHERE account = $1 ORDER BY entity";
        Ok(self
            .fetch(select, row![account])
            .await?
            .into_iter()
            .map(|(entity,)| id_of(entity))
            .collect())
    }

    pub(crate) async fn read_account(&self, account: Id, skipped_events: u64) -> Result<Value> {
        let mut transaction = self.begin().await?;
        macro_rules! list {
            ($select:expr, $cells:expr, |$($column:ident: $type:ty),*| $json:tt) => {{
                let rows = transaction.fetch::<($($type,)*)>($select, $cells).await?;
                Value::from_iter(rows.into_iter().map(|($($column,)*)| json!($json)))
            }};
        }

        let select = "SELECT at, name, entity, fields FROM events WHERE account = $1 ORDER BY at, name, entity, fields LIMIT $2 OFFSET $3";
        let events = list!(select, row![account, EVENTS_MAX, skipped_events], |at: i64, name: String, entity: Vec<u8>, fields: String| {
            "at": time(at), "name": name, "entity": hex(entity), "fields": fields.parse::<Value>().ok()
        });

        let select = "SELECT issuer, subject FROM identities WHERE account = $1";
        let identities = list!(select, row![account], |issuer: String, subject: String| { "issuer": issuer, "subject": subject });

        let select = "SELECT purpose, key, at FROM claims WHERE account = $1 ORDER BY at";
        let claims = list!(select, row![account], |purpose: String, key: String, at: i64| { "purpose": purpose, "key": key, "at": time(at) });

        let select = "SELECT entity, board, season, score, label FROM scores
                      WHERE entity IN (SELECT entity FROM projections WHERE account = $1 UNION SELECT $1) ORDER BY board, season";
        let scores = list!(select, row![account], |entity: Vec<u8>, board: String, season: String, score: i64, label: String| {
            "entity": hex(entity), "board": board, "season": season, "score": score, "label": label
        });

        let select = "SELECT batch, code, at FROM gift_uses WHERE account = $1 ORDER BY at";
        let gifts = list!(select, row![account], |batch: String, code: String, at: i64| { "batch": batch, "code": code, "at": time(at) });

        let select = "SELECT day FROM actives WHERE account = $1 ORDER BY day";
        let days = list!(select, row![account], |day: i64| (time(
            day * DAY.cast_signed()
        )[.."2030-01-01".len()]));

        let select = "SELECT reason, since, until FROM bans WHERE target = $1";
        let bans = list!(select, row![&*account.to_string()], |reason: String, since: i64, until: Option<i64>| {
            "reason": reason, "since": time(since), "until": until.map(time)
        });

        transaction.commit().await?;
        Ok(json!({
            "identities": identities, "bans": bans, "active_days": days, "claims": claims, "scores": scores, "gifts": gifts,
            "events": events,
        }))
    }

    /// Erases the account's personal data, and returns the number of rows changed.
    pub(crate) async fn erase_account(&self, account: Id, now: Micros) -> Result<u64> {
        let mut transaction = self.begin().await?;
        let mut rows = 0;
        for statement in [
            "DELETE FROM identities WHERE account = $1",
            "DELETE FROM calls WHERE account = $1",
            "DELETE FROM events WHERE account = $1",
            "DELETE FROM actives WHERE account = $1",
            "DELETE FROM gift_uses WHERE account = $1",
            // Only the claim's digest stays, so that a spent receipt cannot be used again.
            "UPDATE claims SET key = NULL, account = NULL WHERE account = $1",
        ] {
            rows += transaction.execute(statement, row![account]).await?;
        }

        // Lets the sweep delete the account's events that are still on their way to SQL.
        let note = "INSERT INTO erasures (account, at) VALUES ($1, $2) ON CONFLICT (account) DO UPDATE SET at = $2";
        transaction.execute(note, row![account, now]).await?;
        transaction.commit().await.map(|()| rows)
    }
}
