//! Follows changes of state and of holder.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::status::{State, Status};
use crate::error::Error;
use crate::record::key::Stem;
use crate::record::role::Role;
use crate::store::Store;
use crate::sys::wakeup::Wakeup;
use crate::sys::watch_thread::WatchThread;
use crate::sys::workers::{Lane, Task, Workers};

/// A store's word that nothing has changed is believed for this long.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// What must differ for a status to be news.
type Gist = (State, Vec<(SystemTime, Option<u64>, String)>, bool);

fn gist(status: &Status) -> Gist {
    let last = status
        .holder
        .iter()
        .chain(&status.holders)
        .chain(&status.released_by);
    let tenures = last.map(|it| (it.started_at, it.epoch, it.owner.clone()));
    (status.state, tenures.collect(), status.paused.is_some())
}

/// Follows one role or a whole store, begun by [`Store::watch`]. It writes nothing.
#[derive(Debug)]
pub struct Watcher {
    store: Store,
    role: Option<Role>,
    shown: BTreeMap<Role, Gist>,
    wakeup: Wakeup,
    thread: WatchThread,
    /// Exists while the store listens for us.
    listening: std::sync::Weak<()>,
    /// The count of the wakeup at the last look, and when to look again in any case.
    looked: (u64, Duration),
}

pub(crate) fn watch(store: &Store, role: Option<&Role>) -> Watcher {
    Watcher {
        store: store.clone(),
        role: role.cloned(),
        shown: BTreeMap::new(),
        wakeup: Wakeup::default(),
        thread: WatchThread::default(),
        listening: Default::default(),
        looked: (0, Duration::ZERO),
    }
}

impl Watcher {
    /// Looks once, and gives each status whose state, holders or pause differ from the last look's.
    /// The first call gives all. Of several changes between two looks, the last shows.
    ///
    /// # Errors
    /// If the store cannot be read. A later call may work.
    pub fn changes(&mut self) -> Result<Vec<Status>, Error> {
        self.looked = (self.wakeup.count(), Duration::ZERO);
        let found = match &self.role {
            Some(role) => vec![self.store.status(role)?],
            None => self.store.statuses()?,
        };
        // A holder that falls silent changes nothing in the store.
        let held = found.iter().filter(|status| status.state == State::Held);
        let sleep = held
            .filter_map(|status| status.frees_in)
            .fold(LONGEST_SLEEP, Duration::min);
        self.looked.1 = self.store.environment.clock.awake() + sleep;
        // A role that was shown, and whose record has gone since, is free.
        let all = self.shown.keys().map(Status::unused).chain(found);
        let all = BTreeMap::from_iter(all.map(|status| (status.role.clone(), status)));
        let is_news = |status: &Status| {
            self.shown.insert(status.role.clone(), gist(status)) != Some(gist(status))
        };
        Ok(all.into_values().filter(is_news).collect())
    }

    /// Sleeps for up to `limit`, and says whether it is time to look again. Where the store can tell
    /// of changes, that is only after one. Elsewhere it is after every sleep.
    pub fn wait(&mut self, limit: Duration) -> bool {
        self.listen();
        let clock = &*self.store.environment.clock;
        if self.wakeup.count() == self.looked.0 {
            clock.wait(&self.wakeup, limit);
        }
        self.wakeup.count() != self.looked.0
            || self.listening.strong_count() < 2
            || clock.awake() >= self.looked.1
    }

    /// Calls `tell` from a worker with the next changes, and gives the watcher back. After the first look it outlasts trouble.
    pub(crate) fn next_changes(
        self,
        tell: impl FnOnce(Self, Result<Vec<Status>, Error>) + Send + 'static,
    ) -> Result<Task, Error> {
        let (about, wakeup) = (self.store.about.clone(), self.wakeup.clone());
        let (poll, mut own) = (about.pace.poll, Some((self, tell)));
        let look = move || {
            let (watcher, _) = own.as_mut()?;
            let is_first = watcher.shown.is_empty();
            let changes = match watcher.wait(Duration::ZERO).then(|| watcher.changes()) {
                Some(Ok(changes)) if !changes.is_empty() => Ok(changes),
                Some(Err(error)) if is_first => Err(error),
                _ => return Some(poll),
            };
            let (watcher, tell) = own.take()?;
            tell(watcher, changes);
            None
        };
        Workers::of(&about.location, Lane::Calls)
            .repeat(Duration::ZERO, Some(&wakeup), look)
            .map_err(Error::no_thread)
    }

    fn listen(&mut self) {
        if self.thread.is_running() {
            return;
        }
        let (backend, stem) = (self.store.backend.clone(), self.role.as_ref().map(Stem::of));
        let (wakeup, owner, running) = (self.wakeup.clone(), self.thread.owner(), Arc::new(()));
        self.listening = Arc::downgrade(&running);
        self.thread
            .post(&self.store.environment, &self.wakeup, move || {
                let mut listening = None;
                backend.watch(stem.as_ref(), WatchThread::LONGEST, &mut || {
                    listening.get_or_insert_with(|| running.clone());
                    wakeup.wake();
                    owner.strong_count() > 0
                });
                false
            });
    }
}
