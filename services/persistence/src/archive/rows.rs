//! The SQL tables that an archive copies row by row.

use anyhow::{Context, Result};
use cellmesh_proto::archive::{
    Row,
    row::{Value, value},
};
use sqlx::{AssertSqlSafe, Row as _, any::AnyRow};

use crate::{
    admin::operators::subject_of,
    sql::{Cell, Transaction},
};

/// Each table with its columns. Only these names ever go into a statement, so an archive cannot
/// inject SQL.
pub(crate) const TABLES: [(&str, &[&str]); 18] = [
    ("identities", &["issuer", "subject", "account"]),
    ("bans", &["target", "reason", "operator", "since", "until"]),
    (
        "audit",
        &[
            "at", "nonce", "operator", "action", "request", "outcome", "trace",
        ],
    ),
    ("tokens", &["name", "sha256", "scopes", "made_at"]),
    ("submissions", &["id", "sha256", "at", "response"]),
    (
        "projections",
        &[
            "entity", "part", "digest", "kind", "name", "account", "online", "fields", "public",
        ],
    ),
    ("index_keys", &["index_id", "key", "entity"]),
    (
        "claims",
        &[
            "digest", "purpose", "key", "entity", "account", "for_ever", "at",
        ],
    ),
    (
        "scores",
        &["entity", "board", "season", "score", "label", "place"],
    ),
    ("score_counts", &["board", "season", "node", "count"]),
    (
        "gift_batches",
        &[
            "name",
            "reward",
            "made_at",
            "expires_at",
            "per_code",
            "per_player",
        ],
    ),
    ("gift_codes", &["plain", "code", "batch", "uses"]),
    ("gift_uses", &["account", "batch", "code", "at"]),
    ("events", &["at", "name", "entity", "account", "fields"]),
    ("actives", &["account", "day"]),
    ("daily_counts", &["day", "name", "stripe", "count"]),
    ("online", &["minute", "players"]),
    ("erasures", &["account", "at"]),
];

/// The statement that reads a table.
pub(crate) fn select(table: &'static str, columns: &[&'static str]) -> AssertSqlSafe<String> {
    AssertSqlSafe(format!("SELECT {} FROM {table}", columns.join(", ")))
}

/// Converts a row from `select` to its form in an archive.
pub(crate) fn read(table: &str, columns: &[&str], row: &AnyRow) -> Row {
    let values = columns.iter().filter_map(|name| {
        Some((
            (*name).to_owned(),
            Value {
                value: Some(cell(row, name)?),
            },
        ))
    });
    Row {
        table: table.to_owned(),
        values: values.collect(),
    }
}

fn cell(row: &AnyRow, column: &str) -> Option<value::Value> {
    let integer = row
        .try_get::<Option<i64>, _>(column)
        .ok()
        .flatten()
        .map(value::Value::Integer);
    let text = || {
        row.try_get::<Option<String>, _>(column)
            .ok()
            .flatten()
            .map(value::Value::Text)
    };
    let bytes = || {
        row.try_get::<Option<Vec<u8>>, _>(column)
            .ok()
            .flatten()
            .map(|it| value::Value::Bytes(it.into()))
    };
    integer.or_else(text).or_else(bytes)
}

pub(crate) async fn write(
    transaction: &mut Transaction,
    Row { table, mut values }: Row,
) -> Result<()> {
    let known = TABLES
        .iter()
        .find(|(name, columns)| *name == table && values.keys().all(|it| columns.contains(&&**it)));
    let (table, _) = known.context("the file has a table or a column from a newer Cellmesh")?;

    // An archive leaves out the subject of an audit entry, which follows from its request.
    if *table == "audit"
        && let Some(value::Value::Text(request)) =
            values.get("request").and_then(|it| it.value.as_ref())
    {
        let value =
            subject_of(request).map(|id| value::Value::Bytes(id.to_bytes().to_vec().into()));
        values.insert("subject".to_owned(), Value { value });
    }

    let (columns, values): (Vec<_>, Vec<_>) = values
        .into_iter()
        .filter_map(|(name, it)| Some((name, it.value?)))
        .unzip();
    let places = Vec::from_iter((1..=columns.len()).map(|place| format!("${place}")));
    let insert = format!(
        "INSERT INTO {table} ({}) VALUES ({})",
        columns.join(", "),
        places.join(", ")
    );

    let cells = values.into_iter().map(|value| match value {
        value::Value::Integer(number) => Cell::from(number),
        value::Value::Text(text) => Cell::from(&*text),
        value::Value::Bytes(bytes) => Cell::from(&bytes[..]),
    });
    transaction
        .execute(AssertSqlSafe(insert), Vec::from_iter(cells))
        .await?;
    Ok(())
}
