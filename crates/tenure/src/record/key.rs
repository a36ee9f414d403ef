//! The parts of a role, and the names under which a store keeps them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::role::{Role, is_stem};

/// The most slots that a role can have.
pub const MAX_SLOTS: u16 = 1000;

/// One of the things that a store keeps about a role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// The record of this slot.
    Record(u16),
    /// The tickets of its standbys.
    Queue,
    /// How many of its slots may be in use.
    Extent,
    /// Its pause, and the standbys that have to leave.
    Pause,
    /// The latest of the keys that it runs once.
    Keys,
    /// Those of its older keys whose hash begins with this byte.
    OlderKeys(u8),
    /// The time zone of its periods.
    Zone,
    /// What its holders' commands have left running.
    Leftovers,
    /// Its past tenures.
    History,
    /// The highest epoch that was pruned. Only [`Stem::of_store`] has this part.
    Floor,
}

const NAMED: [(Part, &str); 8] = [
    (Part::Extent, "slots"),
    (Part::Queue, "queue"),
    (Part::Pause, "pause"),
    (Part::Keys, "keys"),
    (Part::Zone, "zone"),
    (Part::Leftovers, "leftovers"),
    (Part::History, "history"),
    (Part::Floor, "floor"),
];

impl Part {
    /// What follows the stem and a separator. The record of slot 0 is the stem alone.
    pub fn suffix(self) -> Option<String> {
        match self {
            Self::Record(0) => None,
            Self::Record(slot) => Some(format!("slot-{slot}")),
            Self::OlderKeys(shard) => Some(format!("keys-{shard:02x}")),
            _ => NAMED.iter().find(|it| it.0 == self).map(|it| it.1.into()),
        }
    }

    /// The reverse of [`Part::suffix`].
    pub fn of_suffix(suffix: &str) -> Option<Self> {
        let part = match suffix.split_once('-') {
            Some(("slot", slot)) => Self::Record(slot.parse().ok().filter(|it| *it < MAX_SLOTS)?),
            Some(("keys", shard)) => Self::OlderKeys(u8::from_str_radix(shard, 16).ok()?),
            _ => NAMED.iter().find(|it| it.1 == suffix)?.0,
        };
        (part.suffix()? == suffix).then_some(part)
    }
}

/// What the names of a role's parts begin with: up to 63 lower-case ASCII letters, digits, `_`, `-` or `~`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct Stem(String);

impl TryFrom<String> for Stem {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("no role has this stem")
    }
}

impl Stem {
    /// That of a role.
    pub fn of(role: &Role) -> Self {
        Self(role.stem())
    }

    /// That of what belongs to the whole store. No role has it.
    pub fn of_store() -> Self {
        Self("~store".into())
    }

    /// A stem that was found in a store, unless it can be no role's.
    pub fn parse(text: &str) -> Option<Self> {
        is_stem(text).then(|| Self(text.into()))
    }

    /// Whether it is its role's very name.
    pub fn is_plain(&self) -> bool {
        !self.0.contains('~')
    }

    /// The name of one part, such as `backup` or `backup.pause`.
    pub fn key(&self, part: Part) -> String {
        let suffixed = |suffix| format!("{self}.{suffix}");
        part.suffix().map_or_else(|| self.0.clone(), suffixed)
    }

    /// The reverse of [`Stem::key`].
    pub fn split(key: &str) -> Option<(Self, Part)> {
        match key.split_once('.') {
            Some((stem, suffix)) => Self::parse(stem).zip(Part::of_suffix(suffix)),
            None => Some((Self::parse(key)?, Part::Record(0))),
        }
    }

    /// The role, given the name that one of its parts holds.
    pub fn role(&self, name: Option<&str>) -> Role {
        Role::of_stem(&self.0, name)
    }
}

impl fmt::Display for Stem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The token of a tenure in `slot`. It names its slot, so that it alone leads to its record.
pub(crate) fn token_in(slot: u16, random: &str) -> String {
    match slot {
        0 => random.into(),
        _ => format!("{random}.{slot}"),
    }
}

/// The reverse of [`token_in`].
pub(crate) fn split_token(token: &str) -> (u16, &str) {
    let split = token.rsplit_once('.').and_then(|(random, slot)| {
        Some((slot.parse().ok().filter(|slot| *slot < MAX_SLOTS)?, random))
    });
    split.unwrap_or((0, token))
}
