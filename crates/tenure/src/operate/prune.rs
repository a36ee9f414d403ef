//! Removes roles that nobody has used for a while.

use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;

use super::survey::Survey;
use crate::claim::slots::Judged;
use crate::error::Error;
use crate::record::key::Part;
use crate::record::pause::{Pause, PauseDocument};
use crate::record::role::Role;
use crate::store::interface::{Care, Content};
use crate::store::{Store, floor};
use crate::sys::clock::{age, system_time};
use crate::sys::threads;
use crate::sys::wakeup::locked;

/// An epoch above this is damage, and as the floor it would leave no new role room to grow.
const MAX_FLOOR: u64 = 1 << 62;
/// A standby that is frozen learns only from the store that it was cancelled.
const KEEP_CANCELLATIONS: Duration = Duration::from_secs(24 * 3600);

const ROLES_PER_THREAD: usize = 32;
const MOST_THREADS: usize = 15;

/// A pruning that is being described, begun by [`Store::prune`].
#[derive(Debug)]
#[must_use = "nothing is removed until `send`"]
pub struct PruneRequest {
    store: Store,
    older_than: Duration,
    forgets_keys: bool,
    is_dry_run: bool,
}

pub(crate) fn prune(store: &Store, older_than: Duration) -> PruneRequest {
    PruneRequest {
        store: store.clone(),
        older_than,
        forgets_keys: false,
        is_dry_run: false,
    }
}

impl PruneRequest {
    /// With `true`, also removes roles that have keys, which can then run again.
    pub fn forget_keys(mut self, forget: bool) -> Self {
        self.forgets_keys = forget;
        self
    }

    /// With `true`, only says what it would remove.
    pub fn dry_run(mut self, is_dry: bool) -> Self {
        self.is_dry_run = is_dry;
        self
    }

    /// Removes the roles, and says which.
    ///
    /// # Errors
    /// Those of the store, and [`Error::Unsupported`] for one that cannot remove a record safely.
    pub fn send(self) -> Result<Vec<Role>, Error> {
        let (mut removed, mut failure) = (Vec::new(), None);
        Survey::of_store(&self.store, |batch| {
            match self.prune_among(batch) {
                // The trouble with one role's files must not keep all the others.
                Err(error @ Error::Io { .. }) => _ = failure.get_or_insert(error),
                roles => removed.extend(roles?),
            }
            Ok(())
        })?;
        if !self.is_dry_run {
            self.store.backend.sweep();
        }
        removed.sort_unstable();
        failure.map_or(Ok(removed), Err)
    }

    fn prune_among(&self, surveys: Vec<Survey>) -> Result<Vec<Role>, Error> {
        let (mut unused, now) = (Vec::new(), self.store.environment.clock.wall());
        for survey in surveys {
            if survey.records.iter().all(|it| self.is_old(it, now)) {
                match self.is_in_use(&survey) {
                    Ok(false) => unused.push(survey),
                    // A role that cannot be read is spared, as a damaged one is.
                    Ok(true) | Err(Error::Io { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        match self.remove_all(&unused) {
            // Their histories are about to go anyway, and make room for the rest.
            Err((error, mut removed)) if error.is_full_disk() => {
                unused.retain(|it| !removed.contains(&it.parts.role));
                for survey in &unused {
                    let _ = survey.parts.erase(Part::History, None);
                }
                removed.extend(self.remove_all(&unused).map_err(|it| it.0)?);
                Ok(removed)
            }
            removed => removed.map_err(|it| it.0),
        }
    }

    /// An error comes with the roles that were removed all the same.
    fn remove_all(&self, unused: &[Survey]) -> Result<Vec<Role>, (Error, Vec<Role>)> {
        if !self.is_dry_run {
            let epochs = unused
                .iter()
                .flat_map(Survey::tenures)
                .map(|it| it.epoch.max(it.epoch_floor));
            floor::raise(&self.store, epochs.max().unwrap_or(0)).map_err(|it| (it, Vec::new()))?;
        }
        let (mut removed, mut failure) = (Vec::new(), None);
        for (survey, outcome) in self.remove_each(unused) {
            let role = &survey.parts.role;
            match outcome {
                Ok(true) if !role.is_nested() => removed.push(role.clone()),
                Ok(_) => {}
                Err(error @ Error::Io { .. }) => failure = failure.or(Some(error)),
                Err(error) => failure = Some(error),
            }
        }
        match failure {
            None => Ok(removed),
            Some(error) => Err((error, removed)),
        }
    }

    /// A removal mostly waits for a disk or a server, so several are made at a time. They end at an outage.
    fn remove_each<'a>(&self, unused: &'a [Survey]) -> Vec<(&'a Survey, Result<bool, Error>)> {
        let (left, outcomes) = (Mutex::new(unused.iter()), Mutex::new(Vec::new()));
        let next = || locked(&left).next();
        threads::together((unused.len() / ROLES_PER_THREAD).min(MOST_THREADS), || {
            for survey in std::iter::from_fn(next) {
                let outcome = self.remove(survey);
                if !matches!(outcome, Ok(_) | Err(Error::Io { .. })) {
                    *locked(&left) = [].iter();
                }
                locked(&outcomes).push((survey, outcome));
            }
        });
        std::mem::take(&mut locked(&outcomes))
    }

    fn is_old(&self, found: &Judged, now: Timestamp) -> bool {
        match &found.seen.content {
            Content::Record(record) => {
                record.released
                    && record.epoch.max(record.epoch_floor) < MAX_FLOOR
                    && age(record.last_pulse, now) >= self.older_than
            }
            Content::Absent => true,
            Content::Unjudgeable(_) => false,
        }
    }

    fn is_in_use(&self, survey: &Survey) -> Result<bool, Error> {
        let has_keys = |part: &Part| {
            matches!(part, Part::Keys | Part::OlderKeys(_))
                && !survey.parts.keys(*part).is_ok_and(|keys| keys.is_empty())
        };
        Ok((survey.has(Part::Pause) && self.is_barred(survey)?)
            || (!self.forgets_keys && survey.listed.iter().any(has_keys))
            || !survey.standbys().is_empty())
    }

    /// Whether the role is paused, or a standby was cancelled lately.
    fn is_barred(&self, survey: &Survey) -> Result<bool, Error> {
        let Some(bytes) = survey.parts.read(Part::Pause)? else {
            return Ok(false);
        };
        let (now, keep) = (
            self.store.environment.clock.wall(),
            self.older_than.max(KEEP_CANCELLATIONS),
        );
        let is_recent = |since| system_time(now).duration_since(since).unwrap_or_default() < keep;
        let dismissals = PauseDocument::of(Some(&bytes))
            .unwrap_or_default()
            .dismissals;
        Ok(Pause::in_force(&bytes, now).is_some()
            || dismissals.standby_cancelled_at().is_some_and(is_recent))
    }

    /// Each part goes only if it is as it was while the role was still unused.
    fn remove(&self, survey: &Survey) -> Result<bool, Error> {
        if self.is_dry_run {
            return Ok(true);
        }
        let documents = match survey.documents() {
            Err(Error::Io { .. }) => return Ok(false),
            documents => documents?,
        };
        // With no record to remove, nothing else would show a claim that has come since the survey.
        let has_record = |it: &Judged| it.slot == 0 && it.seen.content != Content::Absent;
        let is_claimed = !survey.records.iter().any(has_record)
            && survey.parts.record(0).look(Care::Fresh)?.content != Content::Absent;
        if is_claimed || self.is_in_use(survey)? {
            return Ok(false);
        }
        survey.remove(&documents)
    }
}
