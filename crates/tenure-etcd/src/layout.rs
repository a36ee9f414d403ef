//! Which keys a role has under a prefix. No I/O.
//!
//! | keys | part |
//! | --- | --- |
//! | `ROLE.record`, `.live`, … | slot 0 |
//! | `ROLE+slot-1.record`, … | further slots |
//! | `+ROLE/pause`, `/keys` | one key each |
//! | `+ROLE/history/0`, `/TIME` | the older tenures together, and one for each since |
//! | `+ROLE/queue/TICKET` | a ticket |
//!
//! A `+` sorts before every role, so that records can be listed without the larger parts.

use std::ops::Range;

use tenure::internals::{Part, Stem};

/// The keys that begin with `prefix`, which ends in an ASCII character.
pub(crate) fn under(prefix: &str) -> Range<Vec<u8>> {
    let mut end = prefix.as_bytes().to_vec();
    end.last_mut().into_iter().for_each(|last| *last += 1);
    prefix.into()..end
}

/// What the keys of one slot begin with.
pub(crate) fn slot_keys(prefix: &str, stem: &Stem, slot: u16) -> String {
    match Part::Record(slot).suffix() {
        Some(suffix) => format!("{prefix}/{stem}+{suffix}."),
        None => format!("{prefix}/{stem}."),
    }
}

pub(crate) fn part_key(prefix: &str, stem: &Stem, part: Part) -> String {
    format!("{prefix}/+{stem}/{}", part.suffix().unwrap_or_default())
}

/// Where the records of one role are, or of all.
pub(crate) fn record_ranges(prefix: &str, stem: Option<&Stem>) -> Vec<Range<Vec<u8>>> {
    match stem {
        Some(stem) => vec![
            under(&format!("{prefix}/{stem}.")),
            under(&format!("{prefix}/{stem}+")),
        ],
        None => vec![under(&format!("{prefix}/+")).end..under(&format!("{prefix}/")).end],
    }
}

/// Where the other parts of one role are, or of all.
pub(crate) fn parts_range(prefix: &str, stem: Option<&Stem>) -> Range<Vec<u8>> {
    under(&stem.map_or(format!("{prefix}/+"), |stem| format!("{prefix}/+{stem}/")))
}

fn below<'a>(prefix: &str, key: &'a [u8]) -> Option<&'a str> {
    str::from_utf8(key)
        .ok()?
        .strip_prefix(prefix)?
        .strip_prefix('/')
}

/// The role and slot that a key belongs to, if any.
pub(crate) fn record_of(prefix: &str, key: &[u8]) -> Option<(Stem, u16)> {
    let (name, _) = below(prefix, key)?.split_once('.')?;
    match Stem::split(&name.replacen('+', ".", 1))? {
        (stem, Part::Record(slot)) => Some((stem, slot)),
        _ => None,
    }
}

/// The role and the other part that a key belongs to, if any.
pub(crate) fn part_of(prefix: &str, key: &[u8]) -> Option<(Stem, Part)> {
    let mut names = below(prefix, key)?.strip_prefix('+')?.split('/');
    Stem::parse(names.next()?).zip(Part::of_suffix(names.next()?))
}
