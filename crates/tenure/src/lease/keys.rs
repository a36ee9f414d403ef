//! A tenure's writes to the list of keys that run once.
//!
//! Each reads the list, checks that the tenure is current, and writes only if the list is unchanged.
//! A successor rewrites the list before it starts. So a replaced holder's write lands before that, or never.

use std::time::Duration;

use super::fence::Fence;
use crate::error::Error;
use crate::record::key::Part;
use crate::record::key_list::KeyState;
use crate::record::once::{Key, Once};

pub(super) const RETRY_SUCCESS: Duration = Duration::from_millis(250);

impl Fence {
    /// The key that the tenure was claimed [with](crate::Claim::once), such as `schema-42` or `2031-05-06T03:00:00Z/1h`.
    pub fn key(&self) -> Option<&str> {
        let inner = self
            .nested()
            .iter()
            .filter(|it| it.record().within.as_deref() == Some(self.token()));
        inner
            .chain([self])
            .find_map(|it| it.record().key.as_deref())
    }

    /// A statement for PostgreSQL and its arguments. It fences the transaction that runs it, and marks the
    /// [key](Fence::key) as done in the same commit.
    ///
    /// ```no_run
    /// # use tenure::{Once, Role, Store};
    /// # fn bill(store: &Store) -> Result<(), tenure::Error> {
    /// let lease = store.claim(&Role::new("billing")?).once(Once::key("march")?.on_commit()).acquire()?;
    /// let (statement, [role, token, key]) = lease.fence().success_sql()?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] without a key, and [`Error::Unsupported`] unless the store is PostgreSQL.
    pub fn success_sql(&self) -> Result<(String, [String; 3]), Error> {
        let key = self.key().ok_or_else(|| {
            Error::advising(
                "this tenure has no key that could succeed. ",
                "Claim it with {once}",
            )
        })?;
        let function = self
            .parts()
            .about
            .success_function
            .as_ref()
            .ok_or_else(Error::no_commits)?;
        Ok((
            format!("SELECT {function}($1, $2, $3)"),
            [self.role().as_str(), self.token(), key].map(String::from),
        ))
    }

    /// The key that `once` stands for, when this process does the work.
    pub(crate) fn key_of(&self, once: &Once) -> Result<Key, Error> {
        let entrypoint = self.parts().environment.processes.identity().entrypoint;
        self.parts().key_of(once, &entrypoint, true)
    }

    /// Counts an attempt if the key is open, and says whether it was. A `nested` run's own tenure must last too.
    pub(crate) fn count_attempt(
        &self,
        nested: Option<&Self>,
        key: &Key,
        attempt: &str,
    ) -> Result<KeyState, Error> {
        let (parts, mut state) = (self.parts(), KeyState::Open);
        parts.update(Part::Keys, |document| {
            let (mut keys, made);
            keys = parts.keys_in(Part::Keys, document)?;
            (state, made) = parts.state_of(key, &keys, Some(attempt))?;
            if matches!(state, KeyState::Done(..)) {
                return Ok(None);
            }
            nested.into_iter().chain([self]).try_for_each(Self::check)?;
            // Also when the attempts are used up, so that the last one cannot succeed after that was said.
            // And when it is counted already, since a write that failed may not be on the disk.
            if state == KeyState::Open && !keys.has_counted(attempt) {
                parts.make_room(&mut keys, document)?;
                keys.count(key, made.saturating_add(1), attempt);
            }
            Ok(Some(parts.encode(&keys)))
        })?;
        Ok(state)
    }

    /// Records that the work has succeeded, which must have been [begun](Fence::begin) under this tenure.
    ///
    /// It outlasts trouble with the store for nine tenths of the TTL.
    ///
    /// # Errors
    /// Those of [`Fence::check`], and of the store. The work may then be done again.
    pub fn succeeded(&self, once: &Once) -> Result<(), Error> {
        let (clock, validity) = (self.clock(), self.record().liveness.pace().validity());
        let limit = clock.elapsed().saturating_add(validity);
        loop {
            match (self.key_of(once)).and_then(|key| self.record_success(None, &key)) {
                Err(why) if why.may_pass_in_a_tenure() && clock.elapsed() < limit => {
                    clock.sleep(RETRY_SUCCESS);
                }
                recorded => return recorded,
            }
        }
    }

    pub(super) fn record_success(&self, nested: Option<&Self>, key: &Key) -> Result<(), Error> {
        let parts = self.parts();
        if key.once.needs_commit {
            let (state, _) = parts.state_of(key, &parts.keys(Part::Keys)?, None)?;
            // Afterwards, so that the commit cannot be a successor's.
            nested.into_iter().chain([self]).try_for_each(Self::check)?;
            return match state {
                KeyState::Done(..) => Ok(()),
                _ => Err(Error::Uncommitted {
                    key: key.text.clone(),
                }),
            };
        }
        parts.update(Part::Keys, |document| {
            let mut keys = parts.keys_in(Part::Keys, document)?;
            nested.into_iter().chain([self]).try_for_each(Self::check)?;
            // Also if it shows already, since a write that failed may not be on the disk.
            keys.succeed(key);
            Ok(Some(parts.encode(&keys)))
        })?;
        tracing::debug!(role = %self.role(), "recorded the success of '{}'", key.text);
        Ok(())
    }
}
