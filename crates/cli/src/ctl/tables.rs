//! `cellmesh ctl tables`.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use cellmesh_tables::Tables;
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::{Answer, api::Api, print::text, say};

pub(super) async fn push(api: &Api, folder: &Path) -> Result<Answer> {
    let tables = Tables::read_folder(folder)?;
    let request = api.request(Method::PUT, &["tables"]).body(tables.encode());
    let summary = crate::tables::summary(&tables);
    Ok(say(api.send(request).await?, |_| {
        format!("Every shard runs with {summary}.")
    }))
}

pub(super) async fn preview(api: &Api, folder: &Path) -> Result<Answer> {
    // A problem that is found here names its file by the whole path.
    Tables::read_folder(folder)?;
    let mut files = Map::new();
    for file in cellmesh_tables::sources(folder)? {
        let bytes = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        files.insert(name.into_owned(), BASE64_STANDARD.encode(bytes).into());
    }
    let mut preview = api
        .post(&["tables", "preview"], json!({ "files": files }))
        .await?;
    Ok(say(preview["changes"].take(), in_words))
}

fn in_words(changes: &Value) -> String {
    let items = |list: &'_ Value| list.as_array().cloned().unwrap_or_default();
    let mut lines = Vec::new();
    for change in items(changes) {
        let [added, removed, changed] =
            ["added", "removed", "changed"].map(|it| &change["counts"][it]);
        let order = if change["reordered"] == true {
            ", in another order"
        } else {
            ""
        };
        let table = text(&change["table"]);
        lines.push(format!(
            "{table}: {added} added, {removed} removed, {changed} changed{order}"
        ));
        for (sign, list) in [('+', "added"), ('-', "removed")] {
            lines.extend(
                items(&change[list])
                    .iter()
                    .map(|row| format!("  {sign} {}", text(row))),
            );
        }
        for row in items(&change["changed"]) {
            lines.push(format!(
                "  ~ {}: {}",
                text(&row["key"]),
                cells(&row["before"], &row["after"])
            ));
        }
    }
    let verdict = if lines.is_empty() {
        "Nothing would change."
    } else {
        "Nothing has been pushed."
    };
    lines.push(verdict.to_owned());
    lines.join("\n")
}

/// The cells in which two rows differ.
fn cells(before: &Value, after: &Value) -> String {
    let rows = [before, after].into_iter().filter_map(Value::as_object);
    let columns = std::collections::BTreeSet::from_iter(rows.flat_map(Map::keys));
    let differing = columns.into_iter().filter(|it| before[it] != after[it]);
    let cell = |column: &String| {
        let [name, old, new] = [&json!(column), &before[column], &after[column]].map(text);
        format!("{name} {old} -> {new}")
    };
    Vec::from_iter(differing.map(cell)).join(", ")
}
