//! The index by which operators find players by name.
//!
//! It shares SQL's table with the games' own indexes. A name has a key for each of its words:
//! the name from that word on in folded case, a zero byte, the name as it is shown, and the
//! entity's id. Keys are stored, so this encoding must not change.

use std::{collections::BTreeSet, ops::Range};

use unicode_normalization::UnicodeNormalization;

use crate::shard::Id;

/// The index's id. Those of the games' indexes are digests.
pub const INDEX: i64 = i64::from_be_bytes(*b"playname");
/// Only so much of a name is indexed.
const CHARS_MAX: usize = 64;
const ID_BYTES: usize = 16;

/// The keys for one name of an entity. An empty name has none.
pub fn keys(name: &str, entity: Id) -> BTreeSet<Vec<u8>> {
    let shown = clean(name);
    let mut starts = Vec::new();
    let mut is_in_word = false;
    for (start, character) in shown.char_indices() {
        if start == 0 || character.is_alphanumeric() && !is_in_word {
            starts.push(start);
        }
        is_in_word = character.is_alphanumeric();
    }
    let key = |start: usize| {
        let searched = fold(&shown[start..]);
        [
            searched.as_bytes(),
            b"\0",
            shown.as_bytes(),
            &entity.to_bytes(),
        ]
        .concat()
    };
    starts.into_iter().map(key).collect()
}

/// The keys that a search finds. `None` if there is nothing to search for.
pub fn range(search: &str) -> Option<Range<Vec<u8>>> {
    let start = fold(&clean(search)).into_bytes();
    // No byte of UTF-8 is 0xff.
    let end = [&start[..], &[0xff]].concat();
    (!start.is_empty()).then_some(start..end)
}

/// The name in a key.
pub fn name_in(key: &[u8]) -> String {
    let texts = String::from_utf8_lossy(&key[..key.len().saturating_sub(ID_BYTES)]);
    let (_, shown) = texts.split_once('\0').unwrap_or_default();
    shown.to_owned()
}

/// Cuts a text to size, and parts its words by single spaces.
fn clean(text: &str) -> String {
    let words = text.split(|it: char| it.is_whitespace() || it.is_control());
    let text = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
    text.nfc().take(CHARS_MAX).collect()
}

/// Folds each character by itself, so that the start of a name folds to the start of its key. The
/// way through capitals joins `ß` with `ss`, and `ς` with `σ`.
fn fold(text: &str) -> String {
    let small = text.nfkc().flat_map(char::to_lowercase);
    let capitals = small.flat_map(char::to_uppercase);
    // A long ligature could otherwise make a key too large for PostgreSQL's index.
    capitals
        .flat_map(char::to_lowercase)
        .take(2 * CHARS_MAX)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(search: &str, name: &str) -> bool {
        let keys = keys(name, Id::hashed([0xff; 16]));
        range(search).is_some_and(|range| keys.range(range).next().is_some())
    }

    #[test]
    fn a_name_is_found_by_the_start_of_a_word_in_any_case() {
        for (search, name) in [
            ("Aria Stone", "Aria Stone"),
            (" ARIA  st", "Aria Stone"),
            ("sto", "Aria Stone"),
            ("STRASS", "Straße"),
            ("ΟΔΥΣ", "Οδυσσεύς"),
            ("e\u{301}l", "Éloïse"),
            ("ａｒｉ", "Aria"),
            ("勇", "勇者"),
            ("luc", "Sir Jean-Luc of the Lake"),
            ("lake", "Sir Jean-Luc of the Lake"),
            ("[", "[Clan] Ada"),
            ("clan", "[Clan] Ada"),
        ] {
            assert!(finds(search, name), "{search} for {name}");
        }
        for search in ["", " ", "ria", "%", "Aria Stones", "Aria Stone\0Aria"] {
            assert!(!finds(search, "Aria Stone"), "{search}");
        }
    }

    #[test]
    fn stored_keys_keep_their_bytes() {
        let entity = Id::hashed([7; 16]);
        let key = keys("Ada\0L", entity).pop_first().unwrap();
        assert_eq!(key, [&b"ada l\0Ada L"[..], &entity.to_bytes()].concat());
        assert_eq!(name_in(&key), "Ada L");
    }
}
