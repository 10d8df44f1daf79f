//! Answers for people.

use serde_json::Value;
use unicode_width::UnicodeWidthStr;

/// Whether a terminal would act on the character, or reverse the text after it.
fn is_harmful(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes each harmful character, since players choose the names that are printed.
pub(super) fn harmless(text: &str) -> String {
    text.chars()
        .map(|it| {
            if is_harmful(it) {
                format!("\\u{:04x}", it as u32)
            } else {
                it.to_string()
            }
        })
        .collect()
}

/// Indented JSON with harmful characters escaped. It parses to the same value.
pub(super) fn json(value: &Value) -> String {
    Vec::from_iter(format!("{value:#}").split('\n').map(harmless)).join("\n")
}

pub(super) fn text(value: &Value) -> String {
    harmless(&match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.clone(),
        Value::Bool(value) => if *value { "yes" } else { "no" }.to_owned(),
        Value::Array(items) if items.iter().all(Value::is_string) => {
            Vec::from_iter(items.iter().flat_map(Value::as_str)).join(",")
        }
        other => other.to_string(),
    })
}

pub(super) fn table(rows: &Value, columns: &[&str]) -> String {
    let rows = rows
        .as_array()
        .into_iter()
        .flatten()
        .map(|row| Vec::from_iter(columns.iter().map(|column| text(&row[*column]))));
    let rows = Vec::from_iter(
        [Vec::from_iter(
            columns.iter().map(|name| name.to_uppercase()),
        )]
        .into_iter()
        .chain(rows),
    );

    let widths = Vec::from_iter(
        (0..columns.len()).map(|column| rows.iter().map(|row| row[column].width()).max()),
    );
    let line = |row: &Vec<String>| {
        let padded = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width.unwrap_or(0) + 2 - cell.width()));
        String::from_iter(padded).trim_end().to_owned()
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_can_neither_steer_a_terminal_nor_shift_a_column() {
        let rows = serde_json::json!([{"name": "勇者", "hp": 1}, {"name": "\u{1b}[2J\n\u{202e}\u{9b}", "hp": null}]);
        let expected = "NAME                         HP\n勇者                         1\n\\u001b[2J\\u000a\\u202e\\u009b  -";
        assert_eq!(table(&rows, &["name", "hp"]), expected);
        assert!(!json(&rows).contains(['\u{1b}', '\u{202e}', '\u{9b}']));
        assert_eq!(serde_json::from_str::<Value>(&json(&rows)).unwrap(), rows);
    }
}
