//! The keys that a role runs once. The public constructors of [`Once`] are in `error/checked.rs`.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::role::{digest, is_printable_name};
use crate::sys::text::Printable;

/// So many keys that succeeded are kept, and as many again that have not.
const KEPT: usize = 1000;

/// A piece of work that should succeed only once, named by a key.
///
/// ```
/// # use tenure::{Error, Once, Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role) = (Store::directory(&directory)?, Role::new("migrate")?);
/// let claim = store.claim(&role).once(Once::key("schema-42")?).wait();
/// let mut lease = claim.clone().acquire()?;
/// // Migrate here.
/// lease.succeeded()?;
/// lease.release()?;
/// assert!(matches!(claim.acquire(), Err(Error::AlreadyDone { .. })));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Once {
    key: String,
    attempts: Option<NonZeroU32>,
}

impl Once {
    pub(crate) fn checked(key: &str) -> Result<Self, String> {
        let key = key.trim();
        match is_printable_name(key) {
            true => Ok(Self {
                key: key.into(),
                attempts: None,
            }),
            false => Err(format!(
                "\"{}\" is not a key: use 1 to 200 bytes of printable text",
                Printable(key)
            )),
        }
    }

    /// Allows only this many tries. Each is counted before its work starts, so 1 means at most once.
    pub fn attempts(mut self, limit: NonZeroU32) -> Self {
        self.attempts = Some(limit);
        self
    }

    /// The key.
    pub fn as_str(&self) -> &str {
        &self.key
    }
}

/// Where a key stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyState {
    Open,
    Done,
    /// This many attempts were made, and no more are allowed.
    UsedUp(u32),
}

/// Keys are kept as hashes, the latest last. So the list has a known size, and no clock orders it.
#[derive(Debug, Default, Deserialize, Serialize)]
pub(crate) struct KeyList {
    succeeded: Vec<String>,
    /// Each with the number of its attempts.
    tried: Vec<(String, u32)>,
    /// Names the latest attempt, so that a write whose reply was lost does not count it again.
    #[serde(default)]
    latest: String,
}

impl KeyList {
    pub(crate) fn state(&self, once: &Once) -> KeyState {
        let hash = digest(&once.key);
        let made = self
            .tried
            .iter()
            .find(|it| it.0 == hash)
            .map_or(0, |it| it.1);
        match once.attempts {
            _ if self.succeeded.contains(&hash) => KeyState::Done,
            Some(limit) if made >= limit.get() => KeyState::UsedUp(made),
            _ => KeyState::Open,
        }
    }

    /// The state for one attempt, which does not use itself up.
    pub(crate) fn state_for(&self, once: &Once, attempt: &str) -> KeyState {
        match self.state(once) {
            KeyState::UsedUp(_) if self.has_counted(attempt) => KeyState::Open,
            state => state,
        }
    }

    pub(crate) fn has_counted(&self, attempt: &str) -> bool {
        self.latest == attempt
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.succeeded.is_empty() && self.tried.is_empty()
    }

    /// Whether some holder may yet try to record a success.
    pub(crate) fn has_open_attempts(&self) -> bool {
        !self.tried.is_empty()
    }

    pub(crate) fn count(&mut self, once: &Once, attempt: &str) {
        let hash = digest(&once.key);
        let made = self.take_tried(&hash).unwrap_or(0);
        push_bounded(&mut self.tried, (hash, made.saturating_add(1)));
        self.latest = attempt.into();
    }

    pub(crate) fn succeed(&mut self, once: &Once) {
        self.forget(once);
        push_bounded(&mut self.succeeded, digest(&once.key));
    }

    /// Says whether the key was known.
    pub(crate) fn forget(&mut self, once: &Once) -> bool {
        let (hash, before) = (digest(&once.key), self.succeeded.len());
        self.succeeded.retain(|known| *known != hash);
        self.take_tried(&hash).is_some() || self.succeeded.len() < before
    }

    fn take_tried(&mut self, hash: &str) -> Option<u32> {
        let index = self.tried.iter().position(|it| it.0 == hash)?;
        Some(self.tried.remove(index).1)
    }
}

fn push_bounded<T>(list: &mut Vec<T>, item: T) {
    list.push(item);
    list.drain(..list.len().saturating_sub(KEPT));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::json;

    #[test]
    fn failures_never_push_out_the_last_thousand_successes_and_all_fit_one_document() {
        let key = |kind, number| Once::checked(&format!("{kind}{number:0>190}")).unwrap();
        let mut list = KeyList::default();
        (0..=KEPT).for_each(|number| list.succeed(&key("done", number)));
        (0..2 * KEPT).for_each(|number| list.count(&key("failed", number), "attempt"));
        let bytes = json::encode(&list, "nonce".into());
        assert!(bytes.len() < json::MAX_DOCUMENT_BYTES / 2);
        let list: KeyList = json::decode(&bytes).unwrap();
        assert_eq!(list.state(&key("done", 0)), KeyState::Open);
        assert_eq!(list.state(&key("done", 1)), KeyState::Done);
        let at_most_once = key("failed", KEPT).attempts(NonZeroU32::MIN);
        assert_eq!(list.state(&at_most_once), KeyState::UsedUp(1));
    }
}
