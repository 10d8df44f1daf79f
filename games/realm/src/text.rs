//! Checks of the names and texts that players write.

use cellmesh::{Name, NameError, prelude::*};

const NAME_CHARS_MAX: usize = 32;

#[derive(Refusal)]
pub(crate) enum TextError {
    #[refusal("That takes {least} to {most} characters.")]
    BadText { least: usize, most: usize },
}

/// Checks the name of a new hero, guild or title.
pub(crate) fn new_name(text: &str) -> Result<String, NameError> {
    Name::new(text).map(String::from)
}

/// Checks a name that is being looked up. Only the length is checked, because an existing name may
/// predate the rules for new names.
pub(crate) fn known_name(text: &str) -> Result<&str, NameError> {
    within(text, 1, NAME_CHARS_MAX).map_err(|_| NameError::BadName)
}

/// The key that a named entity's id is made from, so that names differing only in case are the
/// same. Do not change this: the ids of stored heroes depend on it.
pub(crate) fn key(name: &str) -> String {
    name.trim().to_lowercase()
}

/// Trims a text, and checks that it has from `least` to `most` characters.
pub(crate) fn within(text: &str, least: usize, most: usize) -> Result<&str, TextError> {
    Some(text.trim())
        .filter(|text| (least..=most).contains(&text.chars().count()))
        .ok_or(TextError::BadText { least, most })
}

/// Appends a number to a name, shortening the name if needed.
pub(crate) fn numbered(name: &str, number: usize) -> String {
    let suffix = format!(" {number}");
    name.chars()
        .take(NAME_CHARS_MAX - suffix.len())
        .chain(suffix.chars())
        .collect()
}
