//! What players may write.

use cellmesh::{Name, NameError, prelude::*};

const NAME_CHARS_MAX: usize = 32;

#[derive(Refusal)]
pub(crate) enum TextError {
    #[refusal("That takes {least} to {most} characters.")]
    BadText { least: usize, most: usize },
}

/// Checks the name of something new.
pub(crate) fn new_name(text: &str) -> Result<String, NameError> {
    Name::new(text).map(String::from)
}

/// A name that is looked up. It is not checked as a new one is, for it may be older than that check.
pub(crate) fn known_name(text: &str) -> Result<&str, NameError> {
    within(text, 1, NAME_CHARS_MAX).map_err(|_| NameError::BadName)
}

/// What an entity is known by, so that names which differ only in case are one. Stored heroes have their ids from this.
pub(crate) fn key(name: &str) -> String {
    name.trim().to_lowercase()
}

pub(crate) fn within(text: &str, least: usize, most: usize) -> Result<&str, TextError> {
    Some(text.trim())
        .filter(|text| (least..=most).contains(&text.chars().count()))
        .ok_or(TextError::BadText { least, most })
}

/// The name with a number at its end, cut to make room for that.
pub(crate) fn numbered(name: &str, number: usize) -> String {
    let suffix = format!(" {number}");
    name.chars()
        .take(NAME_CHARS_MAX - suffix.len())
        .chain(suffix.chars())
        .collect()
}
