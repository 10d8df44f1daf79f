//! How new tables differ from the live ones.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

/// A list of changed rows has at most so many. Its count has all.
const ROWS_MAX: usize = 200;

#[derive(Debug, Default, Serialize)]
pub(super) struct Change {
    pub(super) table: String,
    added: Vec<Value>,
    removed: Vec<Value>,
    changed: Vec<Value>,
    counts: Counts,
    /// Whether the rows that stay come in another order.
    reordered: bool,
}

#[derive(Debug, Default, PartialEq, Serialize)]
struct Counts {
    added: usize,
    removed: usize,
    changed: usize,
}

/// `live` and `new` each have a list of rows by each table's name. `keys` has the key columns of the
/// new tables. Tables that do not differ are left out.
pub(super) fn between(live: &Value, new: &Value, keys: &BTreeMap<&str, &[String]>) -> Vec<Change> {
    let tables = [live, new].into_iter().filter_map(Value::as_object);
    let mut changes = Vec::new();
    for table in BTreeSet::from_iter(tables.flat_map(|tables| tables.keys())) {
        let key = keys.get(&**table).copied().unwrap_or_default();
        let change = compare(table, &by_key(&live[table], key), &by_key(&new[table], key));
        if change.counts != Counts::default() || change.reordered {
            changes.push(change);
        }
    }
    changes
}

/// A row's key as text, and how many earlier rows have the same.
type Key = (String, usize);

/// A table with no key has its whole rows for keys, and those may repeat.
fn by_key<'a>(rows: &'a Value, columns: &[String]) -> Vec<(Key, &'a Value)> {
    let mut seen = BTreeMap::<String, usize>::new();
    let mut keyed = Vec::new();
    for row in rows.as_array().into_iter().flatten() {
        let key = if columns.is_empty() {
            row.to_string()
        } else {
            let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
            Vec::from_iter(columns.iter().map(|column| text(&row[column]))).join(", ")
        };
        let count = seen.entry(key.clone()).or_default();
        keyed.push(((key, *count), row));
        *count += 1;
    }
    keyed
}

fn compare(table: &str, live: &[(Key, &Value)], new: &[(Key, &Value)]) -> Change {
    let places = live.iter().enumerate();
    let mut unmatched = BTreeMap::from_iter(places.map(|(place, (key, _))| (key, place)));
    let mut change = Change {
        table: table.to_owned(),
        ..Change::default()
    };
    let mut kept_places = Vec::new();
    for (key, after) in new {
        let Some(place) = unmatched.remove(key) else {
            note(&mut change.added, &mut change.counts.added, json!(after));
            continue;
        };
        kept_places.push(place);
        let (_, before) = live[place];
        if before != *after {
            let (key, _) = key;
            let row = json!({ "key": key, "before": before, "after": after });
            note(&mut change.changed, &mut change.counts.changed, row);
        }
    }
    for (key, before) in live {
        if unmatched.contains_key(key) {
            note(
                &mut change.removed,
                &mut change.counts.removed,
                json!(before),
            );
        }
    }
    change.reordered = !kept_places.is_sorted();
    change
}

fn note(rows: &mut Vec<Value>, count: &mut usize, row: Value) {
    *count += 1;
    if rows.len() < ROWS_MAX {
        rows.push(row);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_matched_by_their_key_or_else_as_a_whole() {
        let live = json!({
            "items": [{ "id": "axe", "gold": 1 }, { "id": "bow", "gold": 2 }, { "id": "cap", "gold": 3 }],
            "drops": [{ "item": "axe" }, { "item": "axe" }],
            "same": [{ "id": 1 }],
        });
        let new = json!({
            "items": [{ "id": "bow", "gold": 2 }, { "id": "axe", "gold": 9 }, { "id": "dart", "gold": 4 }],
            "drops": [{ "item": "axe" }],
            "same": [{ "id": 1 }],
        });
        let key = ["id".to_owned()];
        let changes = json!(between(&live, &new, &[("items", &key[..])].into()));
        let expected = json!([
            {
                "table": "drops", "added": [], "removed": [{ "item": "axe" }], "changed": [],
                "counts": { "added": 0, "removed": 1, "changed": 0 }, "reordered": false,
            },
            {
                "table": "items", "added": [new["items"][2]], "removed": [live["items"][2]],
                "changed": [{ "key": "axe", "before": live["items"][0], "after": new["items"][1] }],
                "counts": { "added": 1, "removed": 1, "changed": 1 }, "reordered": true,
            },
        ]);
        assert_eq!(changes, expected);
    }
}
