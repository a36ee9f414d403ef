//! Reads and changes a role's lists of keys and its time zone, the same way on every store.
//!
//! A key is written to a further list before it leaves the first. So whoever reads the first list
//! and then the further one misses none.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::de::DeserializeOwned;

use super::parts::RoleParts;
use crate::error::Error;
use crate::error::advice::Advice;
use crate::record::history::{self, Outcome, Tenure};
use crate::record::json::{self, MAX_DOCUMENT_BYTES};
use crate::record::key::Part;
use crate::record::key_list::{Entry, KeyList, KeyState, shard_of};
use crate::record::once::{Key, Once};
use crate::record::role::digest;
use crate::record::zone::Zone;

impl RoleParts {
    /// The key that `once` stands for. With `may_write`, a zone that is new to the role is stored.
    pub(crate) fn key_of(
        &self,
        once: &Once,
        entrypoint: &str,
        may_write: bool,
    ) -> Result<Key, Error> {
        let mut zone = Zone::default();
        if once.has_period() {
            let local = || Zone::of(&TimeZone::system());
            let own = once.zone().cloned().unwrap_or_else(local);
            self.update(Part::Zone, |document| {
                let stored = document.map(|it| self.decode(Part::Zone, it)).transpose();
                let stored: Option<Zone> = match once.zone() {
                    Some(_) => stored.unwrap_or_default(),
                    None => stored?,
                };
                // A zone's rules change by law, so a caller that lives in it brings them up to date.
                let holds = |it: &&Zone| once.zone().is_none() && !it.has_name_of(&own);
                zone = stored.as_ref().filter(holds).unwrap_or(&own).clone();
                Ok((may_write && stored.as_ref() != Some(&zone)).then(|| self.encode(&zone)))
            })?;
        }
        (once.key_in(&zone, &self.role, entrypoint)).map_err(Error::invalid)
    }

    /// A part that cannot be understood is an error: a guess would skip work, or run it again.
    fn decode<T: DeserializeOwned>(&self, part: Part, document: &[u8]) -> Result<T, Error> {
        json::decode(document).map_err(|damage| {
            let advice = match part {
                Part::Zone => Advice::of("Name the role's time zone anew with {zone}"),
                _ => Advice::default().text(self.command("forget", &["--all"]) + " empties it"),
            };
            Error::unjudgeable(self.name(part), damage.why, false, advice)
        })
    }

    pub(crate) fn keys_in(&self, part: Part, document: Option<&[u8]>) -> Result<KeyList, Error> {
        document.map_or(Ok(KeyList::default()), |it| self.decode(part, it))
    }

    pub(crate) fn keys(&self, part: Part) -> Result<KeyList, Error> {
        self.keys_in(part, self.read(part)?.as_deref())
    }

    /// Where a key stands, and how often it was tried, given the first list as it was just read.
    pub(crate) fn state_of(
        &self,
        key: &Key,
        first: &KeyList,
        attempt: Option<&str>,
    ) -> Result<(KeyState, u32), Error> {
        let from_utc = self.begun_in_utc(key, first)?;
        let sought = (
            key,
            &Vec::from_iter(from_utc.iter().map(String::as_str))[..],
        );
        if let done @ (KeyState::Done(..), _) = first.state(&KeyList::default(), sought, attempt) {
            return Ok(done);
        }
        let older = self.keys(Part::OlderKeys(shard_of(&key.text)))?;
        Ok(first.state(&older, sought, attempt))
    }

    /// The keys that 13975cc took from UTC, and whose work began within the key's period.
    fn begun_in_utc(&self, key: &Key, first: &KeyList) -> Result<Vec<String>, Error> {
        let mut found = key.in_utc();
        found.retain(|(text, _)| first.has_undated(text));
        if !found.is_empty() {
            let current = self.record(0).read()?.record().and_then(Tenure::of);
            let past = history::merged(&self.read(Part::History)?.unwrap_or_default(), current);
            found.retain(|(text, start)| {
                let tenures = past.iter().filter(|it| it.key.as_ref() == Some(text));
                let telling = tenures.min_by_key(|it| it.outcome != Some(Outcome::Succeeded));
                let began = telling.and_then(|it| Timestamp::try_from(it.holder.started_at).ok());
                key.includes(began.unwrap_or(*start))
            });
        }
        Ok(found.into_iter().map(|(text, _)| text).collect())
    }

    /// Moves old keys out of the first list, which was read as `seen`, until it has room for one more.
    /// It stops if that list has changed, and then the caller's write of it fails too.
    pub(crate) fn make_room(&self, first: &mut KeyList, seen: Option<&[u8]>) -> Result<(), Error> {
        first.drop_past_periods(self.environment.clock.wall(), true);
        while let Some((shard, entries)) = first.take_overflow() {
            // After the further list was read, so that a key that is forgotten meanwhile stays so.
            let is_current = || Ok(self.read(Part::Keys)?.as_deref() == seen);
            self.add_keys(Part::OlderKeys(shard), &entries, is_current)?;
        }
        Ok(())
    }

    /// Adds keys to a list, if they `are_wanted` once that has been read.
    pub(crate) fn add_keys(
        &self,
        part: Part,
        entries: &[Entry],
        are_wanted: impl Fn() -> Result<bool, Error>,
    ) -> Result<(), Error> {
        self.update(part, |document| {
            let mut list = self.keys_in(part, document)?;
            if !are_wanted()? {
                return Ok(None);
            }
            list.absorb(entries.iter().cloned());
            match part {
                Part::Keys => self.make_room(&mut list, document)?,
                _ => list.drop_past_periods(self.environment.clock.wall(), false),
            }
            let bytes = self.encode(&list);
            match bytes.len() <= MAX_DOCUMENT_BYTES {
                true => Ok(Some(bytes)),
                false => Err(Error::invalid(format!(
                    "role '{}' has no room for more keys: give new work a role of its own",
                    self.role
                ))),
            }
        })
    }

    /// Rewrites the first list as it is, so that no write that was judged earlier can land.
    pub(crate) fn shut_out_late_successes(&self) -> Result<(), Error> {
        self.update(Part::Keys, |document| {
            let keys = self.keys_in(Part::Keys, document).ok();
            Ok(keys
                .filter(KeyList::has_open_attempts)
                .map(|keys| self.encode(&keys)))
        })
    }

    /// Forgets one key or all, and says whether there was any. A damaged list goes only with all.
    pub(crate) fn forget(&self, key: Option<&str>) -> Result<bool, Error> {
        let (mut was_known, mut on_their_way) = (false, BTreeSet::new());
        self.forget_in(Part::Keys, key, |list, forgotten| {
            was_known |= forgotten.is_none_or(|it| !it.is_empty());
            let moving = forgotten.filter(|_| list.is_long()).unwrap_or_default();
            on_their_way.extend(moving.iter().map(|it| Part::OlderKeys(it.shard())));
            was_known
        })?;
        let mut further = on_their_way.clone();
        match key {
            Some(key) => further.extend([Part::OlderKeys(shard_of(key))]),
            None => {
                let listed = self.list()?;
                let parts = listed.iter().map(|it| it.part);
                further.extend(parts.filter(|it| matches!(it, Part::OlderKeys(_))));
            }
        }
        for part in further {
            self.forget_in(part, key, |_, forgotten| {
                let had_any = forgotten.is_none_or(|it| !it.is_empty());
                was_known |= had_any;
                // A stalled holder's copy of a key must not land after this.
                had_any || on_their_way.contains(&part)
            })?;
        }
        Ok(was_known)
    }

    /// `writes` sees the list as it was and what goes from it, which is unknown for a damaged one.
    fn forget_in(
        &self,
        part: Part,
        key: Option<&str>,
        mut writes: impl FnMut(&KeyList, Option<&[Entry]>) -> bool,
    ) -> Result<(), Error> {
        let written = self.update(part, |document| {
            let before = match self.keys_in(part, document) {
                Err(_) if key.is_none() => None,
                list => Some(list?),
            };
            let mut after = before.clone().unwrap_or_default();
            let forgotten = before.is_some().then(|| after.forget(key));
            let writes = writes(&before.unwrap_or_default(), forgotten.as_deref());
            Ok(writes.then(|| self.encode(&after)))
        });
        match (written, key) {
            (Err(error), None) if error.is_full_disk() => self.erase(part, None),
            (Err(error), Some(key)) if error.is_full_disk() => {
                self.erase(part, Some(&digest(key)))?;
                // A write that had found space may have brought it back.
                let is_gone = self.keys(part)?.forget(Some(key)).is_empty();
                is_gone.then_some(()).ok_or(error)
            }
            (written, _) => written,
        }
    }
}
