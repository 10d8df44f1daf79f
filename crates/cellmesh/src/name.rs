//! Names that players choose.

use std::fmt;

use unicode_normalization::UnicodeNormalization;
use unicode_script::{Script, UnicodeScript};
use unicode_security::{
    GeneralSecurityProfile, general_security_profile::IdentifierType,
    mixed_script::AugmentedScriptSet, skeleton,
};

use crate::Refusal;

const CHARS_MAX: usize = 32;
const JOINERS: [char; 2] = ['\u{200c}', '\u{200d}'];
const EMOJI_SELECTOR: char = '\u{fe0f}';
const BLANK_BRAILLE: char = '\u{2800}';

/// A name that a player has chosen, checked to have no hidden or deceptive characters. The rules
/// follow Unicode's UTS #39.
///
/// Check a name when a player takes it. Do not check a name that is stored or is being looked up,
/// since it may be older than a rule.
///
/// ```
/// use cellmesh::{Name, NameError};
///
/// assert_eq!(Name::new("  Ada   Lovelace ").unwrap().as_str(), "Ada Lovelace");
/// assert_eq!(Name::new("Ada\u{200b}"), Err(NameError::InvisibleCharacter));
/// assert_eq!(Name::new("\u{410}da"), Err(NameError::MixedScripts));
/// assert_eq!(Name::new("ADA").unwrap().key(), Name::new("ada").unwrap().key());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(String);

/// Why a text is not a valid [`Name`].
#[derive(Refusal, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NameError {
    /// It is empty, too long, or more than one line.
    #[refusal("A name is one line of 1 to {CHARS_MAX} characters.")]
    BadName,
    /// It has a character that shows as nothing, such as a zero-width space.
    #[refusal("A name cannot have invisible characters.")]
    InvisibleCharacter,
    /// One of its words has letters of two scripts, such as Latin and Cyrillic.
    #[refusal("Each word of a name is written in one alphabet.")]
    MixedScripts,
    /// It has a rare Latin, Greek or Cyrillic letter that looks like one from A to Z.
    #[refusal("A name cannot have a rare letter that looks like a common one.")]
    LookAlike,
}

impl Name {
    /// Checks and normalises a text: trims it, collapses runs of spaces, composes accents, and
    /// turns wide or styled Latin letters and digits into plain ones.
    pub fn new(text: &str) -> Result<Self, NameError> {
        let text = text.trim();
        if text.contains(char::is_control) {
            return Err(NameError::BadName);
        }
        let words = Vec::from_iter(text.split_whitespace().map(normalize));
        let name = words.join(" ");
        if !(1..=CHARS_MAX).contains(&name.chars().count()) {
            return Err(NameError::BadName);
        }
        for word in &words {
            check_word(word)?;
        }
        Ok(Self(name))
    }

    /// What to show and to store.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A key that is equal for names that differ only in case or that look alike, such as "Tom" in
    /// Latin and in Cyrillic letters. Give the key to [`create_named`](crate::Ctx::create_named) or
    /// a [`Claim`](crate::outside::Claim), so that only one such name can be taken.
    pub fn key(&self) -> String {
        let visible = String::from_iter(self.0.chars().filter(|letter| !is_invisible(*letter)));
        // Some letters look alike only as capitals, and some only as small letters.
        let capitals = String::from_iter(visible.to_uppercase().chars().map(as_ascii));
        let folded = if capitals.is_ascii() {
            capitals
        } else {
            visible
        }
        .to_lowercase();
        skeleton(&folded).collect()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.0
    }
}

fn normalize(word: &str) -> String {
    let mut plain = String::new();
    for letter in word.chars() {
        let compatible = String::from_iter(letter.nfkc());
        if compatible.chars().all(|it| it.is_ascii_graphic()) {
            plain.push_str(&compatible);
        } else {
            plain.push(letter);
        }
    }
    plain.nfc().collect()
}

fn check_word(word: &str) -> Result<(), NameError> {
    let letters = Vec::from_iter(word.chars());
    for (index, letter) in letters.iter().enumerate() {
        if is_invisible(*letter) && !shapes_its_neighbours(&letters, index) {
            return Err(NameError::InvisibleCharacter);
        }
        let is_european =
            [Script::Latin, Script::Greek, Script::Cyrillic].contains(&letter.script());
        if is_european && !letter.identifier_allowed() && as_ascii(*letter) != *letter {
            return Err(NameError::LookAlike);
        }
    }
    if mixes_scripts(word) {
        Err(NameError::MixedScripts)
    } else {
        Ok(())
    }
}

fn is_invisible(letter: char) -> bool {
    let is_ignorable = matches!(
        letter.identifier_type(),
        Some(IdentifierType::Default_Ignorable)
    );
    let is_deprecated_format = matches!(letter.identifier_type(), Some(IdentifierType::Deprecated))
        && !letter.is_alphabetic();
    is_ignorable || is_deprecated_format || letter == BLANK_BRAILLE || JOINERS.contains(&letter)
}

/// Whether the invisible character at `index` changes how the word looks, as joiners do in Persian,
/// in the scripts of India and in emoji.
fn shapes_its_neighbours(letters: &[char], index: usize) -> bool {
    let Some(before) = letters[..index].last() else {
        return false;
    };
    if letters[index] == EMOJI_SELECTOR {
        return before.script() == Script::Common && !before.is_ascii() && !is_invisible(*before);
    }
    let never_joins = [
        Script::Latin,
        Script::Greek,
        Script::Cyrillic,
        Script::Han,
        Script::Hangul,
        Script::Hiragana,
        Script::Katakana,
    ];
    let can_join = |letter: &char| {
        !letter.is_ascii() && !JOINERS.contains(letter) && !never_joins.contains(&letter.script())
    };
    JOINERS.contains(&letters[index])
        && can_join(before)
        && letters.get(index + 1).is_some_and(can_join)
}

/// Whether a word mixes scripts. Latin letters are allowed among Chinese, Japanese or Korean ones,
/// which they do not resemble.
fn mixes_scripts(word: &str) -> bool {
    let east_asian = [
        Script::Han,
        Script::Hangul,
        Script::Hiragana,
        Script::Katakana,
        Script::Bopomofo,
    ];
    let is_east_asian = word
        .chars()
        .any(|letter| east_asian.contains(&letter.script()));
    let counted = word
        .chars()
        .filter(|letter| letter.script() != Script::Unknown);
    let counted = String::from_iter(
        counted.filter(|letter| !(is_east_asian && letter.script() == Script::Latin)),
    );
    AugmentedScriptSet::for_str(&counted).is_empty()
}

/// The ASCII letter that `letter` looks like, or else `letter` itself.
fn as_ascii(letter: char) -> char {
    let mut buffer = [0; 4];
    match Vec::from_iter(skeleton(letter.encode_utf8(&mut buffer)))[..] {
        // Unicode's skeleton of every upright stroke is a small L, but a capital one reads as I.
        ['l'] if !letter.is_ascii() && letter.is_uppercase() => 'I',
        [twin] if !letter.is_ascii() && twin.is_ascii_alphabetic() => twin,
        _ => letter,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> String {
        Name::new(text).unwrap().key()
    }

    #[test]
    fn a_name_in_any_one_script_is_welcome() {
        let names = [
            "Ada",
            "Zoë O'Neil-2",
            "Işık",
            "Nguyễn",
            "Сора",
            "Σοφία",
            "李小龙",
            "山田たろうX",
            "김철수99",
            "علی\u{200c}رضا",
            "दीपिका",
            "สมคำ",
            "שרה",
            "Ada Иванова",
            "Ada ❤\u{fe0f}",
            "👩\u{200d}🚀",
        ];
        for name in names {
            assert_eq!(
                Name::new(name).map(String::from),
                Ok(name.to_owned()),
                "{name}"
            );
        }
    }

    #[test]
    fn a_name_that_hides_something_is_refused() {
        for invisible in [
            "\u{200b}", "\u{200d}", "\u{202e}", "\u{3164}", "\u{feff}", "\u{fe0f}", "\u{ad}",
            "\u{2800}", "\u{206a}",
        ] {
            for name in [
                invisible.to_owned(),
                format!("Ada{invisible}"),
                format!("A{invisible}da"),
            ] {
                assert_eq!(
                    Name::new(&name),
                    Err(NameError::InvisibleCharacter),
                    "{name:?}"
                );
            }
        }
        assert_eq!(Name::new("\u{410}da"), Err(NameError::MixedScripts));
        assert_eq!(Name::new("B\u{3bf}b"), Err(NameError::MixedScripts));
        assert_eq!(Name::new("Ad\u{251}"), Err(NameError::LookAlike));
        assert_eq!(
            Name::new("\u{410}\u{501}\u{430}"),
            Err(NameError::LookAlike)
        );
        for unfit in ["", " \u{a0}", "A\nda", &"a".repeat(33)] {
            assert_eq!(Name::new(unfit), Err(NameError::BadName), "{unfit:?}");
        }
    }

    #[test]
    fn names_that_look_alike_have_one_key() {
        assert_eq!(Name::new("Ａｄａ\u{a0} 𝐋").unwrap().as_str(), "Ada L");
        assert_eq!(Name::new("Zoe\u{308}"), Name::new("Zoë"));
        assert_eq!(
            [key("ТОМ"), key("Сора"), key("ΙΑΝ")],
            [key("tom"), key("Copa"), key("Ian")]
        );
        assert_ne!(key("Zoë"), key("Zoe"));
    }
}
