//! Which columns tell a table's rows apart, and checking that they do.

use std::collections::{BTreeSet, HashMap};

use super::{EMPTY, Typing};
use crate::{
    options::TableOptions,
    sheet::{Cell, Node, Sheet},
    value::Value,
};

/// A first column whose name ends with one of these words is always the key, so a repeated value in
/// it is a mistake.
const NAMES_OF_KEYS: [&str; 3] = ["id", "key", "name"];
const GUESSED_COLUMNS_MAX: usize = 3;

/// The key's columns: the first column, unless tables.ron says otherwise or the table is plainly
/// keyed by a combination.
pub(super) fn columns(sheet: &Sheet, options: &TableOptions) -> Vec<String> {
    if let Some(key) = &options.key {
        return key.columns();
    }
    let names = match sheet.contents.rows.first() {
        Some((_, Node::Struct(members))) => {
            Vec::from_iter(members.iter().map(|(name, _)| name.clone()))
        }
        _ => return vec![String::new()],
    };
    // If a program has sorted an object's members by name, the first member need not be the key.
    let is_sorted_object = names.is_sorted() && !sheet.contents.rows[0].1.is_from_spreadsheet();
    if is_sorted_object && names.iter().any(|name| name == "id") {
        return vec!["id".to_owned()];
    }
    let count = combination(sheet, &names).unwrap_or(1);
    names.into_iter().take(count).collect()
}

/// The number of leading columns that make a composite key, such as an attacker and a defender:
/// each repeats its values, but together they are unique.
fn combination(sheet: &Sheet, names: &[String]) -> Option<usize> {
    let rows = &sheet.contents.rows;
    let is_unique = |columns: &[String]| {
        let texts = |row: &Node| {
            Vec::from_iter(
                columns
                    .iter()
                    .filter_map(|column| row.member(column))
                    .flat_map(Node::cells)
                    .map(Cell::text),
            )
        };
        BTreeSet::from_iter(rows.iter().map(|(_, row)| texts(row))).len() == rows.len()
    };
    if NAMES_OF_KEYS.contains(&names.first()?.rsplit('_').next()?) {
        return None;
    }
    // The last column is the value that is looked up, so it is never part of the key.
    let repeating = names[..names.len() - 1]
        .chunks(1)
        .take(GUESSED_COLUMNS_MAX)
        .take_while(|column| !is_unique(column))
        .count();
    (2..=repeating).find(|count| is_unique(&names[..*count]))
}

impl Typing<'_> {
    pub(super) fn check_keys(&mut self, key: &[String], values: &[Value]) {
        let rows = &self.sheet.contents.rows;
        if let Some(column) = key
            .iter()
            .find(|column| rows.iter().all(|(_, row)| row.member(column).is_none()))
        {
            self.problems.push(
                self.sheet
                    .place
                    .problem(format!("it has no column `{column}` to be its key")),
            );
            return;
        }

        let Some(first_column) = key.first() else {
            return;
        };
        let mut first_rows = HashMap::new();
        for ((number, row), value) in rows.iter().zip(values) {
            let parts = key
                .iter()
                .map(|column| self.part_of_key(column, (*number, row), value));
            let Some(parts) = parts.collect::<Option<Vec<_>>>() else {
                continue;
            };
            let first = *first_rows.entry(parts).or_insert(*number);
            if first != *number {
                let advice = "if that is meant, give the table a `key` of several columns in tables.ron, or `key: []` for none";
                let cell = (*number, row.member(first_column).unwrap_or(&EMPTY));
                self.complain(
                    first_column,
                    cell,
                    format!("row {first} has the same key; {advice}"),
                );
            }
        }
    }

    /// The encoded value of one of a key's columns, or `None` if a problem with it has been
    /// reported.
    fn part_of_key(
        &mut self,
        column: &str,
        (number, row): (usize, &Node),
        value: &Value,
    ) -> Option<Vec<u8>> {
        let node = row.member(column).unwrap_or(&EMPTY);
        let fault = match value.member(column) {
            _ if node
                .cells()
                .all(|cell| *cell == Cell::Empty || *cell == Cell::Quoted(String::new())) =>
            {
                "the row has no key"
            }
            Some(value @ (Value::Int(_) | Value::Text(_))) => return Some(value.encode()),
            // The cell's problem was reported when its column was typed.
            Some(Value::Null) => return None,
            _ => {
                "a key is a whole number or text; name another column as `key` in tables.ron, or give it `key: []` for none"
            }
        };
        self.complain(column, (number, node), fault);
        None
    }
}
