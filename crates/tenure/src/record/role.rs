//! The names of roles.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

use crate::error::Error;
use crate::sys::text::Printable;

const MAX_PLAIN_BYTES: usize = 63;
const MAX_NAME_BYTES: usize = 200;
const MAX_HINT_CHARS: usize = 24;
/// No plain name has it, so no other name can take a plain one's place.
const BEFORE_HASH: char = '~';
const NESTED: &str = "tenure-nested/";

/// The name of a job that has one holder at a time, or one for each of its slots.
///
/// [`Role::new`] takes a plain name, and [`Role::named`] any printable text. Letter case and
/// surrounding white space do not matter.
///
/// ```
/// # use tenure::Role;
/// assert_eq!(Role::new("Night-Shift")?.as_str(), "night-shift");
/// assert!(Role::new("../etc").is_err());
/// assert_eq!(Role::named("Deploy/Prod")?.as_str(), "deploy/prod");
/// # Ok::<(), tenure::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Role(String, Spelling);

/// A name as it was typed, unless that was in lower case. All spellings are equal.
#[derive(Clone, Debug, Default, Eq)]
struct Spelling(Option<String>);

impl PartialEq for Spelling {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Ord for Spelling {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl PartialOrd for Spelling {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Spelling {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Role {
    /// Checks a plain name: 1 to 63 ASCII letters, digits, `_` or `-`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it is empty, too long or has other characters.
    pub fn new(name: &str) -> Result<Self, Error> {
        let name = name.trim();
        match is_plain(name) {
            true => Self::named(name),
            false => Err(Error::invalid(format!(
                "\"{}\" is not a role: use 1 to {MAX_PLAIN_BYTES} ASCII letters, digits, '_' or '-'",
                Printable(name)
            ))),
        }
    }

    /// Takes any printable text of up to 200 bytes, such as `deploy/prod` or `Büro 2`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it is empty, too long or has a control character.
    pub fn named(name: &str) -> Result<Self, Error> {
        // Keyboards differ in how they compose an accent, and a final sigma is a matter of case.
        let lower = name.trim().chars().flat_map(char::to_lowercase);
        let folded = String::from_iter(lower.map(|it| if it == 'ς' { 'σ' } else { it }).nfc());
        match is_printable_name(&folded) {
            true => {
                let typed = Some(name.trim().nfc().collect()).filter(|it| *it != folded);
                Ok(Self(folded, Spelling(typed)))
            }
            false => Err(Error::invalid(format!(
                "\"{}\" is not a role: use 1 to {MAX_NAME_BYTES} bytes of printable text",
                Printable(name.trim())
            ))),
        }
    }

    /// The role that a store keeps under `stem`, given the name that was found there, if any.
    /// Without its name, a role that is not plain goes by its stem.
    pub(crate) fn of_stem(stem: &str, name: Option<&str>) -> Self {
        let named = name.and_then(|name| Self::named(name).ok());
        let named = named.filter(|role| role.stem() == stem);
        named.unwrap_or_else(|| Self(stem.into(), Spelling::default()))
    }

    /// What its files and keys are named after: a plain name itself, and otherwise its first letters
    /// and a hash. That is short, and safe in a path, a key or a URL.
    pub(crate) fn stem(&self) -> String {
        if is_plain(&self.0) {
            return self.0.clone();
        }
        let words = self.0.split(|it: char| !it.is_ascii_alphanumeric());
        let mut hint = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
        hint.truncate(MAX_HINT_CHARS);
        format!("{hint}{BEFORE_HASH}{}", digest(&self.0))
    }

    /// The name, in lower case.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name as it was typed, unless that was in lower case.
    pub(crate) fn spelling(&self) -> Option<&str> {
        self.1.0.as_deref()
    }

    /// The role for which the runs inside a tenure of this slot contend with each other.
    pub(crate) fn nested(&self, slot: u16) -> Self {
        let name = format!("{NESTED}{}/{slot}", self.stem());
        Self(name, Spelling::default())
    }

    /// For such a role, the stem of the one that it is inside, and for any other its name.
    pub(crate) fn outermost(&self) -> String {
        let inside = self
            .0
            .strip_prefix(NESTED)
            .and_then(|it| it.split('/').next());
        inside.unwrap_or(&self.0).into()
    }

    /// Whether it is such a role, which is not shown.
    pub(crate) fn is_nested(&self) -> bool {
        self.0.starts_with(NESTED)
    }
}

/// Whether some role has this stem.
pub(crate) fn is_stem(text: &str) -> bool {
    let is_lower = !text.bytes().any(|byte| byte.is_ascii_uppercase());
    is_lower
        && match text.split_once(BEFORE_HASH) {
            Some((hint, hash)) => {
                (hint.is_empty() || is_plain(hint)) && hash.len() == 32 && is_plain(hash)
            }
            None => is_plain(text),
        }
}

/// 128 bits of SHA-256, in hexadecimal.
pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

/// Whether text can name a role or a key: it is shown as it is, so a terminal must not act on it.
pub(crate) fn is_printable_name(text: &str) -> bool {
    let steers_text = |it| matches!(it, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}');
    (1..=MAX_NAME_BYTES).contains(&text.len())
        && !text.contains(|it: char| it.is_control() || steers_text(it))
}

fn is_plain(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    (1..=MAX_PLAIN_BYTES).contains(&name.len()) && name.bytes().all(allowed)
}

/// As [`Role::new`].
impl FromStr for Role {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::new(name)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl serde::Serialize for Role {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

impl<'de> serde::Deserialize<'de> for Role {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::named(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn stem(name: &str) -> String {
        Role::named(name).unwrap().stem()
    }

    #[test]
    fn a_stem_never_changes() {
        assert_eq!(stem(" Night_Shift-2\r\n"), "night_shift-2");
        assert_eq!(
            stem("deploy/prod"),
            "deploy-prod~1a7b4df2e228a8eea1973c5a3439a9c9"
        );
    }

    #[test]
    fn spellings_of_one_name_share_a_stem() {
        assert_eq!(stem("BÜRO 2"), stem("bu\u{308}ro 2"));
        assert_eq!(stem("ΟΔΟΣ"), stem("οδος"));
    }

    #[test]
    fn other_names_have_safe_stems_of_their_own() {
        let (long, taken) = ("é".repeat(100), stem("a/b"));
        let names = [
            "a/b", "a.b", "a%2Fb", "a-b", "a b", "..", "/", "a.stop", "a", "日本", &long, &taken,
        ];
        let stems = BTreeSet::from_iter(names.map(stem));
        assert_eq!(stems.len(), names.len());
        for stem in stems {
            assert!(
                is_stem(&stem) && stem.len() < 64 && !stem.contains(['/', '.']),
                "{stem}"
            );
        }
    }

    #[test]
    fn what_a_terminal_acts_on_is_no_name() {
        for name in ["", " ", "a\nb", "\u{1b}[2J", "a\u{202e}b", &"a".repeat(201)] {
            assert!(Role::named(name).is_err(), "{name:?}");
        }
    }
}
