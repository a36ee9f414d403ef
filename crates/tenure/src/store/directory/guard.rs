//! Waits for the guard to empty, and evicts those who stay in it.
//!
//! Evicting one of our own is never unsafe, since it can then no longer publish. Patience only
//! spares it from having to start again.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::evidence::LockState;
use super::paths::RecordPaths;
use super::{aside_directory, names, read};
use crate::error::{Context, Error};
use crate::record::Record;
use crate::sys::fs::Open;

const MIN_PATIENCE: Duration = Duration::from_millis(10);
const MAX_PATIENCE: Duration = Duration::from_secs(1);

/// Neo.mjs checks that it is inside and then acts, so only time makes evicting it safe.
const NEO_PREFIX: &str = "owner-";
const NEO_PATIENCE: Duration = Duration::from_secs(10);

/// Long enough to get past any one occupant.
pub(super) const OUTLAST_ANY_OCCUPANT: Duration = Duration::from_secs(15);

const FIRST_BACKOFF: Duration = Duration::from_micros(50);
const MAX_BACKOFF: Duration = Duration::from_millis(20);

/// Watches the guard for one tenure, or for one claimant.
#[derive(Debug)]
pub(super) struct GuardMonitor {
    paths: Arc<RecordPaths>,
    patience: Duration,
    own_writers: String,
    /// Who was inside at the last look, and since when.
    occupants: Vec<(OsString, Duration)>,
}

impl GuardMonitor {
    pub(super) fn new(paths: &Arc<RecordPaths>, tenure: &Record) -> Self {
        let patience = (tenure.liveness.pace().ttl() / 20).clamp(MIN_PATIENCE, MAX_PATIENCE);
        Self {
            paths: paths.clone(),
            patience: patience * paths.mount.kind.guard_patience,
            own_writers: names::writer_prefix(&tenure.token),
            occupants: Vec::new(),
        }
    }

    /// Returns once there has been a moment with no rival in the guard. Whoever enters later reads
    /// all that was written to the record before this call.
    pub(super) fn await_no_rival(&mut self, distrust_listing: bool) -> Result<(), Error> {
        let (paths, limit) = (self.paths.clone(), self.patience / 2);
        if distrust_listing || paths.mount.kind.may_lag {
            let emptied = self.persist(limit, Some(limit / 2), || prove_empty(&paths));
            // A full disk must not unseat a holder, and a local listing does not lie.
            if paths.mount.kind.may_lag || emptied.is_ok() {
                emptied?.ok_or_else(|| self.contended())?;
                return paths.mount.despite_races(|| paths.forget_cached_name());
            }
        }
        let own_writers = self.own_writers.clone();
        let only_ours = || {
            let is_ours = |name: &OsString| names::starts_with(name, &own_writers);
            Ok(list(&paths)?.iter().all(is_ours).then_some(()))
        };
        let clear = self.persist(limit, None, only_ours)?;
        clear.ok_or_else(|| self.contended())
    }

    /// Returns once no writer of this tenure that was in the guard before the call is still there.
    pub(super) fn evict_own_writers(&mut self) -> Result<(), Error> {
        let paths = self.paths.clone();
        if !paths.mount.kind.may_lag {
            let is_ours = |name: &&OsString| names::starts_with(name, &self.own_writers);
            let inside = list(&paths)?;
            return inside
                .iter()
                .filter(is_ours)
                .try_for_each(|name| self.evict(name));
        }
        let at_once = Some(Duration::ZERO);
        let emptied = self.persist(OUTLAST_ANY_OCCUPANT, at_once, || prove_empty(&paths))?;
        emptied.ok_or_else(|| self.contended())
    }

    /// Repeats `attempt` until it answers or `limit` has passed, evicting in between. This tenure's
    /// writers must give way after `right_of_way`, however briefly each has been inside.
    pub(super) fn persist<T>(
        &mut self,
        limit: Duration,
        right_of_way: Option<Duration>,
        mut attempt: impl FnMut() -> Result<Option<T>, Error>,
    ) -> Result<Option<T>, Error> {
        if let Some(answer) = attempt()? {
            return Ok(Some(answer));
        }
        let paths = self.paths.clone();
        let clock = paths.mount.clock();
        let (began, mut backoff) = (clock.awake(), FIRST_BACKOFF);
        loop {
            let waited = clock.awake().saturating_sub(began);
            let has_evicted = self.evict_due(right_of_way.is_some_and(|after| waited >= after))?;
            // A share may go on listing an occupant that has gone.
            if !has_evicted || paths.mount.kind.may_lag {
                clock.sleep(backoff.min(limit.saturating_sub(waited)));
                backoff = (backoff * 2).min(MAX_BACKOFF);
            }
            let answer = attempt()?;
            if answer.is_some() || waited >= limit {
                return Ok(answer);
            }
        }
    }

    /// Evicts whoever has died or overstayed, and says whether there was one.
    pub(super) fn evict_due(&mut self, own_writers_too: bool) -> Result<bool, Error> {
        let inside = list(&self.paths)?;
        let now = self.paths.mount.clock().awake();
        let known = std::mem::take(&mut self.occupants);
        let mut evicted = false;
        for name in inside {
            let sighting = known.iter().find(|(known, _)| *known == name);
            let since = sighting.map_or(now, |(_, since)| *since);
            let patience = match () {
                () if names::starts_with(&name, NEO_PREFIX) => NEO_PATIENCE,
                () if own_writers_too && names::starts_with(&name, &self.own_writers) => {
                    Duration::ZERO
                }
                () => self.patience,
            };
            let overstayed = now.saturating_sub(since) >= patience;
            if overstayed || lock_of(&self.paths, &self.paths.guard, &name) == LockState::Free {
                self.evict(&name)?;
                evicted = true;
            } else {
                self.occupants.push((name, since));
            }
        }
        Ok(evicted)
    }

    /// Whether somebody is inside who is not yet due for eviction.
    pub(super) fn is_busy(&mut self) -> Result<bool, Error> {
        self.evict_due(false)?;
        Ok(!self.occupants.is_empty())
    }

    fn evict(&self, name: &OsStr) -> Result<(), Error> {
        let file = self.paths.guard.join(name);
        let evicted = match aside_directory::is_named(name) {
            true => aside_directory::remove(&self.paths, &file),
            false => self.paths.discard(&file),
        };
        match evicted {
            // It still occupies the guard, and is evicted at the next look.
            Err(error) if self.paths.mount.kind.may_lag && is_in_use(&self.paths, &error) => Ok(()),
            evicted => evicted.context("evict", &file),
        }
    }

    pub(super) fn contended(&self) -> Error {
        let guard = self.paths.guard.display();
        Error::unverified(format!("another process is inside {guard}"))
    }
}

/// The lock of the staged file `name` in `directory`.
pub(super) fn lock_of(paths: &RecordPaths, directory: &Path, name: &OsStr) -> LockState {
    if !names::is_from_this_machine(name, &paths.mount) {
        return LockState::Unknown;
    }
    match paths.fs().open(&directory.join(name), Open::Read) {
        Ok(file) => read::probe(paths, &*file),
        Err(error) if error.kind() == ErrorKind::NotFound => LockState::Free,
        Err(_) => LockState::Unknown,
    }
}

fn is_occupied(error: &io::Error) -> bool {
    use ErrorKind::{AlreadyExists, DirectoryNotEmpty};
    matches!(error.kind(), DirectoryNotEmpty | AlreadyExists)
}

/// Whether a call on the guard failed because of another process. SMB says that access is denied.
pub(super) fn is_in_use(paths: &RecordPaths, error: &io::Error) -> bool {
    let is_denied = error.kind() == ErrorKind::PermissionDenied;
    is_occupied(error)
        || paths.mount.is_race(error.kind())
        || (is_denied && paths.mount.kind.goes_by_path)
}

pub(super) fn is_empty(paths: &RecordPaths) -> bool {
    list(paths).is_ok_and(|it| it.is_empty())
}

fn list(paths: &RecordPaths) -> Result<Vec<OsString>, Error> {
    if paths.is_surely_absent(&paths.guard) {
        return Ok(Vec::new());
    }
    match paths.fs().list(&paths.guard) {
        Err(error) if RecordPaths::is_gone(&error) => Ok(Vec::new()),
        listed => listed.context("look into", &paths.guard),
    }
}

/// No cache can make up the success of `mkdir` or `rmdir`, and either shows that nobody was inside.
fn prove_empty(paths: &RecordPaths) -> Result<Option<()>, Error> {
    let made = paths.fs().make_dir(&paths.guard);
    match (made, paths.fs().remove_dir(&paths.guard)) {
        (Ok(()), _) | (_, Ok(())) => Ok(Some(())),
        (_, Err(error)) if is_in_use(paths, &error) => Ok(None),
        // On SMB, a name that is being deleted can be neither found nor made.
        (Err(error), _) if error.kind() == ErrorKind::NotFound && paths.mount.kind.may_lag => {
            paths.mount.metadata().map(|_| None)
        }
        (Err(error), _) if !is_in_use(paths, &error) => Err(Error::io("make", &paths.guard, error)),
        (_, Err(error)) if error.kind() == ErrorKind::NotFound => Ok(None),
        (_, Err(error)) => Err(paths.cannot_replace(&paths.guard, error)),
    }
}
