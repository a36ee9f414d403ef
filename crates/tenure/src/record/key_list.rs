//! The keys that a role has tried or succeeded with. There is no I/O and no clock here.
//!
//! One list has the latest keys. Older ones move on to 256 further lists, chosen by their hash, so
//! that none is forgotten and no list grows long.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::json::ERASED;
use super::once::{Key, Note};
use super::role::digest;

/// The first list has at most so many keys that succeeded, and as many again that have not.
const LATEST: usize = 1000;
const LATEST_BYTES: usize = 160 * 1024;
/// A period that is over is dropped once so many later ones are known.
const PAST_PERIODS: usize = 100;

/// Where a key stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum KeyState {
    Open,
    /// The key that has succeeded, which for a period may be that of another zone, and its note.
    Done(String, Option<Note>),
    /// So many attempts were made with this key, and no more are allowed.
    UsedUp(String, u32),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    hash: String,
    /// How often it was tried, unless it has succeeded.
    attempts: Option<u32>,
    /// 13975cc writes none, and drops them all.
    note: Option<Note>,
}

impl Entry {
    fn has_succeeded(&self) -> bool {
        self.attempts.is_none()
    }

    fn bytes(&self) -> usize {
        let note = self.note.as_ref().filter(|it| **it != Note::default());
        let note = note.and_then(|it| serde_json::to_vec(it).ok());
        self.hash.len() + 16 + note.map_or(0, |it| it.len())
    }

    /// The further list to which it moves.
    pub(crate) fn shard(&self) -> u8 {
        shard_of_hash(&self.hash)
    }
}

/// The further list in which a key may be.
pub(crate) fn shard_of(key: &str) -> u8 {
    shard_of_hash(&digest(key))
}

fn shard_of_hash(hash: &str) -> u8 {
    let first = hash.get(..2).and_then(|it| u8::from_str_radix(it, 16).ok());
    first.unwrap_or_default()
}

/// Keys are kept as hashes, the latest last. So a list has a known size, and no clock orders it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(from = "Stored", into = "Stored")]
pub(crate) struct KeyList {
    entries: Vec<Entry>,
    /// Names the latest attempt, so that a write whose reply was lost does not count it again.
    latest: String,
}

impl KeyList {
    /// The state for one attempt, which does not use itself up. `older` is the key's further list,
    /// and `from_utc` are keys of UTC that count for it.
    pub(crate) fn state(
        &self,
        older: &Self,
        (key, from_utc): (&Key, &[&str]),
        attempt: Option<&str>,
    ) -> (KeyState, u32) {
        let names = [&*key.text].into_iter().chain(from_utc.iter().copied());
        let names = Vec::from_iter(names.map(|text| (digest(text), text)));
        let (mut made, mut tried) = (0, key.text.clone());
        for entry in self.entries.iter().chain(&older.entries) {
            let named = names.iter().find(|it| it.0 == entry.hash);
            let in_other_zone = || key.covers(entry.note.as_ref()?);
            match (
                named.map(|it| it.1.into()).or_else(in_other_zone),
                entry.attempts,
            ) {
                (Some(text), None) => return (KeyState::Done(text, entry.note.clone()), 0),
                (Some(text), Some(attempts)) if attempts > made => (made, tried) = (attempts, text),
                _ => {}
            }
        }
        let is_used_up = key.attempts.is_some_and(|limit| made >= limit.get());
        match is_used_up && !attempt.is_some_and(|it| self.has_counted(it)) {
            true => (KeyState::UsedUp(tried, made), made),
            false => (KeyState::Open, made),
        }
    }

    /// Whether it has this key, and nothing that says when its work began.
    pub(crate) fn has_undated(&self, key: &str) -> bool {
        let hash = digest(key);
        let is_undated = |it: &Entry| it.note.as_ref().is_none_or(|note| note.period.is_none());
        (self.entries.iter()).any(|it| it.hash == hash && is_undated(it))
    }

    /// That of its last attempt.
    pub(crate) fn note_of(&self, key: &str) -> Option<&Note> {
        let hash = digest(key);
        self.entries
            .iter()
            .find(|it| it.hash == hash)?
            .note
            .as_ref()
    }

    pub(crate) fn has_counted(&self, attempt: &str) -> bool {
        self.latest == attempt
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether some holder may yet try to record a success.
    pub(crate) fn has_open_attempts(&self) -> bool {
        !self.entries.iter().all(Entry::has_succeeded)
    }

    /// Whether keys may be on their way from here to a further list.
    pub(crate) fn is_long(&self) -> bool {
        self.entries.len() > LATEST / 2 || self.bytes() > LATEST_BYTES / 2
    }

    fn bytes(&self) -> usize {
        self.entries.iter().map(Entry::bytes).sum()
    }

    /// Notes attempt number `number`.
    pub(crate) fn count(&mut self, key: &Key, number: u32, attempt: &str) {
        self.push(key, Some(number));
        self.latest = attempt.into();
    }

    pub(crate) fn succeed(&mut self, key: &Key) {
        self.push(key, None);
    }

    fn push(&mut self, key: &Key, attempts: Option<u32>) {
        self.forget(Some(&key.text));
        self.entries.push(Entry {
            hash: digest(&key.text),
            attempts,
            note: Some(key.note.clone()),
        });
    }

    /// Takes one key out, or all.
    pub(crate) fn forget(&mut self, key: Option<&str>) -> Vec<Entry> {
        let hash = key.map(digest);
        let is_meant = |it: &mut Entry| hash.as_ref().is_none_or(|hash| it.hash == *hash);
        self.entries.extract_if(.., is_meant).collect()
    }

    /// Adds keys from another list. Of two entries for one key, that which lets less run stays.
    pub(crate) fn absorb(&mut self, entries: impl IntoIterator<Item = Entry>) {
        for entry in entries {
            let strictness = |it: &Entry| (it.has_succeeded(), it.attempts);
            match self.entries.iter_mut().find(|it| it.hash == entry.hash) {
                Some(known) if strictness(known) < strictness(&entry) => *known = entry,
                Some(_) => {}
                None => self.entries.push(entry),
            }
        }
    }

    /// The latest stay even when they look over, since the clock may be wrong.
    pub(crate) fn drop_past_periods(&mut self, now: Timestamp, is_first_list: bool) {
        let mut later = [0, 0];
        self.entries.reverse();
        self.entries.retain(|it| {
            let period = it.note.as_ref().and_then(|note| note.period.as_ref());
            period.is_none_or(|period| {
                let later = &mut later[usize::from(it.has_succeeded())];
                *later += 1;
                period.end > now.as_second() || (is_first_list && *later <= PAST_PERIODS)
            })
        });
        self.entries.reverse();
    }

    /// Unless there is room for one more key, takes out old ones that all go to one further list.
    pub(crate) fn take_overflow(&mut self) -> Option<(u8, Vec<Entry>)> {
        let succeeded = self.entries.iter().filter(|it| it.has_succeeded()).count();
        let tried = self.entries.len() - succeeded;
        let (count, is_success) = (succeeded, true).max((tried, false));
        if count < LATEST && self.bytes() < LATEST_BYTES {
            return None;
        }
        let (mut shard, mut older) = (None, 0..count.div_ceil(2));
        let moves = |it: &mut Entry| {
            it.has_succeeded() == is_success
                && older.next().is_some()
                && *shard.get_or_insert(it.shard()) == it.shard()
        };
        let moved = self.entries.extract_if(.., moves).collect();
        Some((shard?, moved))
    }
}

/// PostgreSQL's `tenure_succeed` changes this too.
#[derive(Deserialize, Serialize)]
struct Stored {
    succeeded: Vec<String>,
    /// Each with the number of its attempts.
    tried: Vec<(String, u32)>,
    /// One for each of those, in that order.
    #[serde(default)]
    notes: Vec<Option<Note>>,
    #[serde(default)]
    latest: String,
}

impl From<Stored> for KeyList {
    fn from(stored: Stored) -> Self {
        let succeeded = stored.succeeded.into_iter().map(|hash| (hash, None));
        let tried = (stored.tried.into_iter()).map(|(hash, made)| (hash, Some(made)));
        let mut notes = stored.notes.into_iter();
        let entries = succeeded.chain(tried).map(|(hash, attempts)| Entry {
            hash,
            attempts,
            note: notes.next().flatten(),
        });
        let is_kept = |it: &Entry| !it.hash.starts_with(char::from(ERASED));
        Self {
            entries: entries.filter(is_kept).collect(),
            latest: stored.latest,
        }
    }
}

impl From<KeyList> for Stored {
    fn from(
        KeyList {
            mut entries,
            latest,
        }: KeyList,
    ) -> Self {
        entries.sort_by_key(|it| !it.has_succeeded());
        let mut stored = Self {
            succeeded: Vec::new(),
            tried: Vec::new(),
            notes: Vec::new(),
            latest,
        };
        for entry in entries {
            match entry.attempts {
                None => stored.succeeded.push(entry.hash),
                Some(made) => stored.tried.push((entry.hash, made)),
            }
            stored.notes.push(entry.note);
        }
        stored
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::record::json;
    use crate::record::once::Once;
    use crate::record::role::Role;
    use crate::record::zone::Zone;

    fn key(once: Once, entrypoint: &str) -> Key {
        let role = Role::named("job").unwrap();
        once.key_in(&Zone::default(), &role, entrypoint).unwrap()
    }

    fn period(seconds: u64, at: i64, entrypoint: &str) -> Key {
        let (length, at) = (Duration::from_secs(seconds), Timestamp::from_second(at));
        key(
            Once::of_period(length.into(), at.unwrap(), None),
            entrypoint,
        )
    }

    fn is_done(list: &KeyList, key: &Key) -> bool {
        let (state, _) = list.state(&KeyList::default(), (key, &[]), None);
        matches!(state, KeyState::Done(..))
    }

    #[test]
    fn a_busy_period_pushes_out_only_periods_that_are_over() {
        let (mut list, monthly) = (KeyList::default(), period(2_592_000, 400_000, "a"));
        let named = key(Once::key("v1").unwrap(), "a");
        list.succeed(&monthly);
        list.succeed(&named);
        for second in 400_000..402_000 {
            list.drop_past_periods(Timestamp::from_second(second).unwrap(), true);
            list.succeed(&period(1, second, "a"));
        }
        assert!(list.entries.len() < 110 && is_done(&list, &monthly) && is_done(&list, &named));
        list.drop_past_periods(Timestamp::MAX, true);
        assert!(is_done(&list, &period(1, 401_950, "a")) && is_done(&list, &named));
    }

    #[test]
    fn the_first_list_fits_a_document_however_long_its_notes_are() {
        let (mut list, mut moved) = (KeyList::default(), 0);
        for second in 0..300 {
            while let Some((shard, entries)) = list.take_overflow() {
                assert!(entries.iter().all(|it| it.shard() == shard));
                moved += entries.len();
            }
            list.succeed(&period(1, second, &"\u{1}".repeat(256)));
        }
        assert!(json::encode(&list, String::new()).len() < json::MAX_DOCUMENT_BYTES);
        assert_eq!(moved + list.entries.len(), 300);
    }
}
