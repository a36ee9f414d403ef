//! A held role.

use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};
use std::time::Duration;

use pyo3::prelude::*;
use tenure::internals::{Lane, Work, Workers, conclude, give_up_when_overdue, locked, observe};
use tenure::{Ending, Error, Event, PulsedLease, Store};
use tenure_stores::packages::{Ended, news_of};

use crate::call::Call;
use crate::exit::{Ongoing, ended_at_exit};
use crate::fence::Fence;
use crate::journal;
use crate::process_bound::ProcessBound;
use crate::signal::{Flag, Signal};

/// Only the release locks it for writing. With the name of its store.
struct Holding(ProcessBound<RwLock<Option<PulsedLease>>>, OsString);

impl Holding {
    /// Never waits for the lock. It gives `None` in a forked child, and once the release has begun.
    fn with<T>(&self, call: impl FnOnce(&PulsedLease) -> T) -> Option<T> {
        self.0.get()?.try_read().ok()?.as_ref().map(call)
    }

    fn finish(&self, says: Option<Ending>, was_told_to_stop: bool) -> Result<(), Error> {
        let Some(lease) = self.0.get() else {
            return Ok(());
        };
        // It stays locked, so that a second caller also returns only when the role is free.
        let mut lease = lease.write().unwrap_or_else(PoisonError::into_inner);
        match lease.take() {
            None => Ok(()),
            Some(lease) if says.is_none() => lease.release(),
            Some(lease) => conclude(lease, says, was_told_to_stop),
        }
    }
}

impl Holding {
    fn loss(&self) -> Option<String> {
        match self
            .with(PulsedLease::events)?
            .next_within(Duration::ZERO)?
        {
            Event::Lost(why) => Some(why.to_string()),
            _ => None,
        }
    }

    /// After a failure the role comes free as after a crash.
    fn release_behind(self: Arc<Self>, ended: Option<Ended>) {
        let _ = Workers::of(&self.1, Lane::Releases).run(move || {
            let released = self.finish(None, false);
            ended
                .into_iter()
                .filter(|_| released.is_ok())
                .for_each(Ended::well);
        });
    }
}

impl Ongoing for Holding {
    fn end(self: Arc<Self>, ended: Ended) {
        self.release_behind(Some(ended));
    }

    fn holds(&self) -> bool {
        self.with(|_| ()).is_some() && self.loss().is_none()
    }
}

/// A role that is kept pulsed.
#[pyclass(frozen, module = "tenure._native")]
pub struct Lease {
    holding: Arc<Holding>,
    is_kept: AtomicBool,
    /// They are raised at each change of the tenure.
    listeners: ProcessBound<Arc<Mutex<Vec<Weak<Flag>>>>>,
    #[pyo3(get)]
    fence: Py<Fence>,
}

impl Lease {
    pub fn new(py: Python<'_>, lease: PulsedLease, store: &Store) -> PyResult<Self> {
        let (listeners, role) = (
            Arc::<Mutex<Vec<Weak<Flag>>>>::default(),
            lease.fence().role().clone(),
        );
        let own = listeners.clone();
        observe(&lease, move |event| {
            if let Some((name, words)) = event.map(|it| news_of(&role, &it)) {
                journal::add((name, words, role.to_string()));
            }
            locked(&own)
                .iter()
                .filter_map(Weak::upgrade)
                .for_each(|it| it.raise());
        });
        Ok(Self {
            fence: Py::new(py, Fence::new(lease.fence(), store))?,
            holding: ended_at_exit(Holding(
                ProcessBound::new(RwLock::new(Some(lease))),
                store.location().into(),
            )),
            is_kept: AtomicBool::new(false),
            listeners: ProcessBound::new(listeners),
        })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !self.is_unreleased() {
            return;
        }
        let holding = self.holding.clone();
        if *self.is_kept.get_mut() && self.loss().is_none() {
            // Nobody can release it any more, so it lasts until the exit.
            std::mem::forget(holding);
        } else {
            // The garbage collector must not wait for a store.
            holding.release_behind(None);
        }
    }
}

#[pymethods]
impl Lease {
    /// Makes the tenure outlast this object. Until then an interruption, such as Ctrl-C, gives it up.
    fn keep(&self) {
        self.is_kept.store(true, Relaxed);
    }

    /// Makes a passed deadline a loss, for a task that can only be cancelled.
    fn cannot_pause(&self) {
        self.holding
            .with(|it| give_up_when_overdue(it, Work::CannotPause));
    }

    /// The words of the loss, if one is known.
    fn loss(&self) -> Option<String> {
        self.holding.loss()
    }

    fn is_unreleased(&self) -> bool {
        self.holding.with(|_| ()).is_some()
    }

    fn remaining(&self) -> f64 {
        let remaining = self.holding.with(PulsedLease::remaining);
        remaining.unwrap_or_default().as_secs_f64()
    }

    fn asked_to_stop(&self) -> bool {
        self.holding.with(PulsedLease::asked_to_stop) == Some(true)
    }

    /// It is raised at each change of the tenure.
    fn changes(&self) -> Signal {
        let flag = Arc::default();
        if let Some(mut listeners) = self.listeners.get().map(|it| locked(it)) {
            listeners.retain(|it| it.strong_count() > 0);
            listeners.push(Arc::downgrade(&flag));
        }
        Signal::of(&flag)
    }

    fn succeeded(&self) -> Call {
        let (fence, holding) = (self.fence.get(), self.holding.clone());
        let role = fence.own().map(|it| it.role().clone());
        Call::new(fence.workers(Lane::Releases), move || {
            let role = role?;
            let recorded = holding.with(PulsedLease::succeeded);
            recorded.unwrap_or_else(|| Err(Error::lost(&role, "it was released")))
        })
    }

    /// With an ending, it raises `Lost` if the tenure turns out to have been over.
    fn finish(&self, ending: Option<&str>, was_told_to_stop: bool) -> Call {
        let (ending, holding) = (serde_json::from_value(ending.into()), self.holding.clone());
        Call::new(self.fence.get().workers(Lane::Releases), move || {
            holding.finish(
                ending.map_err(|why| Error::invalid(why.to_string()))?,
                was_told_to_stop,
            )
        })
    }
}
