//! Analytics events, their daily counts, and counts of active and online players.

use std::{
    collections::BTreeMap,
    fs::{self, OpenOptions},
    io::{self, Write},
    path::PathBuf,
    sync::Mutex,
};

use cellmesh_mesh::lock;
use cellmesh_proto::{
    Micros, SECOND,
    shard::{ExternalRequest, Id, external_request::AnalyticsEvent},
};
use jiff::Timestamp;
use serde_json::{Value, json};
use sqlx::Result;

use crate::sql::{Database, Transaction, row};

const MINUTE: Micros = 60 * SECOND;
pub(crate) const DAY: Micros = 24 * 60 * MINUTE;
/// Each daily count is split over this many rows, so that shards' saves rarely contend for one.
const STRIPES: u64 = 16;
/// The most points in the plot of players online.
const POINTS_MAX: u64 = 1440;
/// One sweep deletes at most this time span of old events, to keep its transaction short.
const SWEPT_SPAN: Micros = 10 * MINUTE;

pub(crate) struct Event {
    at: Micros,
    name: String,
    entity: Id,
    account: Option<Id>,
    fields: Value,
}

impl Event {
    pub(crate) fn new(
        by: &ExternalRequest,
        AnalyticsEvent { name, fields }: &AnalyticsEvent,
    ) -> Self {
        let entity = by.entity.unwrap_or_default();
        let fields = cellmesh_json::unpack(fields);
        Self {
            at: by.at,
            name: name.clone(),
            entity,
            account: by.account,
            fields,
        }
    }
}

pub(crate) fn timestamp(time: Micros) -> Timestamp {
    Timestamp::from_microsecond(time.cast_signed()).unwrap_or_default()
}

fn date(day: u64) -> String {
    timestamp(day.saturating_mul(DAY))
        .strftime("%Y-%m-%d")
        .to_string()
}

/// Writes the analytics events of one save, and its logins as `(account, time)`.
pub(crate) async fn write(
    transaction: &mut Transaction,
    shard: u64,
    events: &[Event],
    visits: Vec<(Id, Micros)>,
) -> Result<()> {
    let rows = events
        .iter()
        .map(|event| {
            row![
                event.at,
                &*event.name,
                event.entity,
                event.account,
                &*event.fields.to_string()
            ]
        })
        .collect();
    transaction
        .execute_bulk(
            "INSERT INTO events (at, name, entity, account, fields) VALUES {rows}",
            rows,
        )
        .await?;

    let mut counts = BTreeMap::<(u64, &str), u64>::new();
    for event in events {
        *counts.entry((event.at / DAY, &event.name)).or_default() += 1;
    }

    let insert =
        "INSERT INTO actives (account, day) VALUES {rows} ON CONFLICT DO NOTHING RETURNING day";
    let visits = visits
        .into_iter()
        .map(|(account, at)| row![account, at / DAY])
        .collect();
    let first_visits: Vec<(i64,)> = transaction.fetch_bulk(insert, visits).await?;
    // The count with the empty name is that of the day's active accounts.
    for (day,) in first_visits {
        *counts.entry((day.cast_unsigned(), "")).or_default() += 1;
    }

    let add = "INSERT INTO daily_counts (day, name, stripe, count) VALUES {rows}
               ON CONFLICT (day, name, stripe) DO UPDATE SET count = daily_counts.count + excluded.count";
    let rows = counts
        .into_iter()
        .map(|((day, name), count)| row![day, name, shard % STRIPES, count])
        .collect();
    transaction.execute_bulk(add, rows).await.map(drop)
}

impl Database {
    pub(crate) async fn note_online(&self, players: u64, now: Micros) -> Result<()> {
        let upsert = "INSERT INTO online (minute, players) VALUES ($1, $2)
                      ON CONFLICT (minute) DO UPDATE SET players = $2 WHERE online.players < $2";
        self.execute(upsert, row![now / MINUTE, players])
            .await
            .map(drop)
    }

    /// Deletes a batch of the rows that are older than `days`. The daily counts stay.
    pub(crate) async fn sweep(&self, days: u32, now: Micros) -> Result<()> {
        let oldest = now.saturating_sub(u64::from(days) * DAY);
        let events = "DELETE FROM events WHERE at < $1 AND at < (SELECT min(at) FROM events) + $2";
        self.execute(events, row![oldest, SWEPT_SPAN]).await?;
        let actives = "DELETE FROM actives WHERE (account, day) IN (SELECT account, day FROM actives WHERE day < $1 LIMIT 10000)";
        self.execute(actives, row![oldest / DAY]).await?;

        self.execute(
            "DELETE FROM online WHERE minute < $1",
            row![now.saturating_sub(366 * DAY) / MINUTE],
        )
        .await?;

        // Events and logins of an erased account may have reached SQL after the erasure.
        let late = "DELETE FROM events WHERE account IN (SELECT account FROM erasures)
                      AND at <= (SELECT at FROM erasures WHERE erasures.account = events.account)";
        self.execute(late, []).await?;
        let late = "DELETE FROM actives WHERE account IN (SELECT account FROM erasures)
                      AND day <= (SELECT at FROM erasures WHERE erasures.account = actives.account) / $1";
        self.execute(late, row![DAY]).await?;
        self.execute(
            "DELETE FROM erasures WHERE at < $1",
            row![now.saturating_sub(DAY)],
        )
        .await
        .map(drop)
    }

    pub(crate) async fn stats(&self, days: u32, now: Micros) -> Result<Value> {
        let days = u64::from(days.max(1));
        let select = "SELECT min(minute), max(players) FROM online WHERE minute > $1 GROUP BY minute / $2 ORDER BY 1";
        let window = row![
            now.saturating_sub(days * DAY) / MINUTE,
            (days * DAY / MINUTE).div_ceil(POINTS_MAX)
        ];
        let online = self.fetch::<(i64, i64)>(select, window).await?.into_iter();
        let online = online.map(|(minute, players)| {
            json!({ "at": timestamp(minute.cast_unsigned() * MINUTE).to_string(), "players": players })
        });

        let select = "SELECT day, name, CAST(SUM(count) AS BIGINT) FROM daily_counts WHERE day > $1
                      GROUP BY day, name ORDER BY day, name";
        let mut actives = Vec::new();
        let mut events = Vec::new();
        for (day, name, count) in self
            .fetch::<(i64, String, i64)>(select, row![(now / DAY).saturating_sub(days)])
            .await?
        {
            match date(day.cast_unsigned()) {
                day if name.is_empty() => actives.push(json!({ "day": day, "accounts": count })),
                day => events.push(json!({ "day": day, "name": name, "count": count })),
            }
        }

        Ok(json!({ "online": Value::from_iter(online), "actives": actives, "events": events }))
    }
}

/// Appends analytics events to JSON Lines files, one for each pod and day.
pub(crate) struct Files {
    folder: Mutex<PathBuf>,
    pod: String,
}

impl Files {
    pub(crate) fn new(folder: PathBuf, pod: &str) -> io::Result<Self> {
        fs::create_dir_all(&folder)?;
        Ok(Self {
            folder: Mutex::new(folder),
            pod: pod.replace(|it: char| !it.is_ascii_alphanumeric(), "-"),
        })
    }

    pub(crate) fn append(&self, events: &[Event]) -> io::Result<()> {
        let mut days = BTreeMap::<u64, String>::new();
        for Event {
            at,
            name,
            entity,
            account,
            fields,
        } in events
        {
            let time = timestamp(*at).to_string();
            let account = account.map(|id| id.to_string());
            let line = json!({ "at": time, "name": name, "entity": entity.to_string(), "account": account, "fields": fields });
            days.entry(at / DAY)
                .or_default()
                .extend([&*line.to_string(), "\n"]);
        }

        let folder = lock(&self.folder);
        days.into_iter().try_for_each(|(day, lines)| {
            let path = folder.join(format!("events-{}-{}.jsonl", date(day), self.pod));
            OpenOptions::new()
                .create(true)
                .append(true)
                .open(path)?
                .write_all(lines.as_bytes())
        })
    }
}
