//! What players may write.

use cellmesh::prelude::*;

const NAME_CHARS_MAX: usize = 32;

#[derive(Refusal)]
pub(crate) enum TextError {
    #[refusal("A name is one line of 1 to {NAME_CHARS_MAX} characters.")]
    BadName,
    #[refusal("That takes {least} to {most} characters.")]
    BadText { least: usize, most: usize },
}

pub(crate) fn name(text: &str) -> Result<&str, TextError> {
    let name = text.trim();
    let is_fit = (1..=NAME_CHARS_MAX).contains(&name.chars().count()) && !name.contains(char::is_control);
    is_fit.then_some(name).ok_or(TextError::BadName)
}

/// What an entity is known by, so that names which differ only in case are one.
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
    name.chars().take(NAME_CHARS_MAX - suffix.len()).chain(suffix.chars()).collect()
}
