//! A few threads that do the work of any number of claims and leases.
//!
//! Each store has its own, so one that hangs delays no other. They start when there is work, and end
//! soon after the last.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::Duration;
use std::{fmt, io};

use super::clock::{Clock, SystemClock};
use super::panics::catching;
use super::per_process::PerProcess;
use super::threads;
use super::wakeup::{Wakeup, locked};

/// A thread that is not needed ends after this long.
const LINGER: Duration = Duration::from_secs(1);
/// A timer stands still while the machine sleeps, so that of a deadline is never set for longer.
const LONGEST_FOR_DEADLINES: Duration = Duration::from_millis(500);

/// A kind of work. Each has its own threads, so no claim can delay a pulse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// What never waits for a store.
    Timers,
    /// Pulses.
    Pulses,
    /// Releases.
    Releases,
    /// Claims, checks, writes and queries.
    Calls,
    /// Opening a store. There is one thread, so that claims begin in the order in which they were made.
    Opening,
    /// What waits for other processes, however long they take.
    Waits,
}

impl Lane {
    fn most_threads(self) -> usize {
        match self {
            Self::Timers | Self::Opening => 1,
            Self::Pulses | Self::Releases => 4,
            Self::Calls => 8,
            Self::Waits => usize::MAX,
        }
    }
}

/// Does a step, and says when the next is due, unless that was the last.
type Job = Box<dyn FnMut() -> Option<Duration> + Send>;

/// The threads of one lane of one store.
pub struct Workers {
    store: OsString,
    lane: Lane,
    pid: u32,
    state: Mutex<State>,
    changed: Condvar,
    /// Each lease that listens for a request to stop has a clone.
    pub(crate) listeners: Arc<()>,
}

#[derive(Default)]
struct State {
    tasks: BTreeMap<u64, Entry>,
    /// The tasks that are not running, by when they are due.
    order: BTreeSet<(Duration, u64)>,
    last_id: u64,
    threads: usize,
    /// When each idle thread will wake by itself.
    sleepers: Vec<Duration>,
}

struct Entry {
    /// `None` while it runs.
    job: Option<Job>,
    /// While it runs, this is when it was woken, if it was.
    due: Duration,
}

/// A job that has been given to [`Workers`]. Dropping this leaves it running.
#[derive(Debug)]
pub struct Task(Arc<Workers>, u64);

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lane.fmt(f)
    }
}

impl Workers {
    /// Those of the store with this name.
    pub fn of(store: &OsStr, lane: Lane) -> Arc<Self> {
        static ALL: PerProcess<Mutex<Vec<Weak<Workers>>>> = PerProcess::new();
        let mut all = locked(ALL.get());
        let is_meant = |it: &Arc<Self>| it.lane == lane && it.store == store;
        if let Some(known) = all.iter().filter_map(Weak::upgrade).find(is_meant) {
            return known;
        }
        let new = Arc::new(Self {
            store: store.into(),
            lane,
            pid: std::process::id(),
            state: Mutex::default(),
            changed: Condvar::new(),
            listeners: Arc::default(),
        });
        all.retain(|it| it.strong_count() > 0);
        all.push(Arc::downgrade(&new));
        new
    }

    /// The one thread that keeps the times of all stores.
    pub fn timer() -> Arc<Self> {
        Self::of("".as_ref(), Lane::Timers)
    }

    /// Does `work` once, after what is due already. It fails only if there is no thread and none can be started.
    pub fn run(self: Arc<Self>, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let mut work = Some(work);
        let once = move || {
            work.take().and_then(|work| {
                work();
                None
            })
        };
        self.repeat(Duration::ZERO, None, once).map(drop)
    }

    /// Calls `job` after the time `first`, then after the time that it gives, and whenever the wakeup is triggered.
    pub fn repeat(
        self: Arc<Self>,
        first: Duration,
        wakeup: Option<&Wakeup>,
        job: impl FnMut() -> Option<Duration> + Send + 'static,
    ) -> io::Result<Task> {
        let mut state = locked(&self.state);
        if state.threads == 0 {
            self.add_thread(&mut state)?;
        }
        state.last_id += 1;
        let (id, due) = (state.last_id, SystemClock.elapsed().saturating_add(first));
        state.tasks.insert(
            id,
            Entry {
                job: Some(Box::new(job)),
                due,
            },
        );
        state.order.insert((due, id));
        self.see_to_next(&mut state);
        drop(state);
        if let Some(wakeup) = wakeup {
            let workers = Arc::downgrade(&self);
            wakeup.on_wake(move || workers.upgrade().iter().for_each(|it| it.hasten(id)));
        }
        Ok(Task(self, id))
    }

    fn hasten(self: &Arc<Self>, id: u64) {
        if self.pid != std::process::id() {
            return;
        }
        let (now, state) = (SystemClock.elapsed(), &mut *locked(&self.state));
        if let Some(entry) = state.tasks.get_mut(&id).filter(|it| it.due > now) {
            if state
                .order
                .remove(&(std::mem::replace(&mut entry.due, now), id))
            {
                state.order.insert((now, id));
            }
            self.see_to_next(state);
        }
    }

    /// Makes sure that a thread is awake when the next task is due, if there may be one.
    fn see_to_next(self: &Arc<Self>, state: &mut State) {
        match (state.order.first(), state.sleepers.iter().min()) {
            (Some((due, _)), Some(wakes_at)) if wakes_at > due => self.changed.notify_one(),
            // Without a further thread the task is late, and is still done.
            (Some(_), None) if state.threads < self.lane.most_threads() => {
                _ = self.add_thread(state)
            }
            _ => {}
        }
    }

    fn add_thread(self: &Arc<Self>, state: &mut State) -> io::Result<()> {
        let (own, name) = (
            self.clone(),
            format!("tenure-{:?}", self.lane).to_lowercase(),
        );
        threads::spawn(&name, move || own.work())?;
        state.threads += 1;
        state.sleepers.push(Duration::ZERO);
        Ok(())
    }

    fn work(self: Arc<Self>) {
        let (mut wakes_at, mut busy_at) = (Duration::ZERO, SystemClock.elapsed());
        let mut state = locked(&self.state);
        loop {
            if let Some(own) = state.sleepers.iter().position(|it| *it == wakes_at) {
                state.sleepers.swap_remove(own);
            }
            while let Some((id, mut job)) = state.take_due(SystemClock.elapsed()) {
                self.see_to_next(&mut state);
                drop(state);
                let rest = catching(&mut job).ok().flatten();
                busy_at = SystemClock.elapsed();
                // What a job owns may block when it is dropped.
                let ended = locked(&self.state).put_back(
                    id,
                    job,
                    rest.map(|it| busy_at.saturating_add(it)),
                );
                drop(ended);
                state = locked(&self.state);
            }
            // A second thread stands in while the first is at work, and one stays while all others are.
            let is_needed = state.sleepers.is_empty() && !state.order.is_empty();
            let (now, is_spare) = (
                SystemClock.elapsed(),
                !is_needed && state.threads > state.tasks.len().min(2),
            );
            if is_spare && now >= busy_at + LINGER {
                state.threads -= 1;
                return self.changed.notify_one();
            }
            wakes_at = state.order.first().map_or(Duration::MAX, |it| it.0);
            if is_spare {
                wakes_at = wakes_at.min(busy_at + LINGER);
            }
            if self.lane == Lane::Timers {
                wakes_at = wakes_at.min(now + LONGEST_FOR_DEADLINES);
            }
            state.sleepers.push(wakes_at);
            let waited = self
                .changed
                .wait_timeout(state, wakes_at.saturating_sub(now));
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl State {
    fn take_due(&mut self, now: Duration) -> Option<(u64, Job)> {
        self.order.first().filter(|it| it.0 <= now)?;
        let (_, id) = self.order.pop_first()?;
        let entry = self.tasks.get_mut(&id)?;
        entry.due = Duration::MAX;
        Some((id, entry.job.take()?))
    }

    /// Gives the job back if it has ended, or was cancelled meanwhile.
    fn put_back(&mut self, id: u64, job: Job, due: Option<Duration>) -> Option<Job> {
        let Some((entry, due)) = self.tasks.get_mut(&id).zip(due) else {
            self.tasks.remove(&id);
            return Some(job);
        };
        (entry.job, entry.due) = (Some(job), entry.due.min(due));
        self.order.insert((entry.due, id));
        None
    }
}

impl Task {
    /// Lets no further step begin. One that is under way goes on.
    pub fn cancel(&self) {
        let Self(workers, id) = self;
        if workers.pid != std::process::id() {
            return;
        }
        let mut state = locked(&workers.state);
        let entry = state.tasks.remove(id);
        entry
            .iter()
            .for_each(|it| _ = state.order.remove(&(it.due, *id)));
        let soon = SystemClock.elapsed() + LINGER;
        if state.tasks.len() < 2 && state.sleepers.iter().any(|it| *it > soon) {
            workers.changed.notify_all();
        }
        drop(state);
    }
}
