//! A held role.

use std::os::fd::RawFd;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;

use pyo3::prelude::*;
use tenure::internals::{Work, conclude, give_up_when_overdue};
use tenure::{Ending, Error, Event, PulsedLease, Store};

use crate::errors::blocking;
use crate::exit::{Ongoing, ended_at_exit};
use crate::fence::Fence;
use crate::notifier::Notifier;
use crate::process_bound::ProcessBound;

/// Only the release locks it for writing.
struct Holding(ProcessBound<RwLock<Option<PulsedLease>>>);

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

impl Ongoing for Holding {
    fn end(&self) {
        // After a failure the role comes free as after a crash.
        let _ = self.finish(None, false);
    }
}

/// A role that a thread keeps pulsed.
#[pyclass(frozen, module = "tenure._native")]
pub struct Lease {
    holding: Arc<Holding>,
    is_kept: AtomicBool,
    #[pyo3(get)]
    fence: Py<Fence>,
}

impl Lease {
    pub fn new(py: Python<'_>, lease: PulsedLease, store: &Store) -> PyResult<Self> {
        let fence = Py::new(py, Fence::new(lease.fence(), store))?;
        let holding = Holding(ProcessBound::new(RwLock::new(Some(lease))));
        let holding = ended_at_exit(py, holding);
        Ok(Self {
            holding,
            is_kept: AtomicBool::new(false),
            fence,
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
            let _ = std::thread::Builder::new().spawn(move || holding.end());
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
        let mut events = self.holding.with(PulsedLease::events)?;
        match events.next_within(Duration::ZERO)? {
            Event::Lost(why) => Some(why.to_string()),
            _ => None,
        }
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

    fn changes(&self) -> PyResult<Changes> {
        let events = self.holding.with(PulsedLease::events);
        let all = async {
            if let Some(mut events) = events {
                while events.next_async().await.is_some() {}
            }
            // It may be polled again after the last event.
            std::future::pending().await
        };
        Ok(Changes {
            all: ProcessBound::new(Mutex::new(Box::pin(all))),
            notifier: Notifier::new()?,
        })
    }

    fn succeeded(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, || {
            let role = self.fence.get().own()?.role();
            let recorded = self.holding.with(PulsedLease::succeeded);
            recorded.unwrap_or_else(|| Err(Error::lost(role, "it was released")))
        })
    }

    /// With an ending, it raises `Lost` if the tenure turns out to have been over.
    fn finish(&self, py: Python<'_>, ending: Option<&str>, was_told_to_stop: bool) -> PyResult<()> {
        blocking(py, || match serde_json::from_value(ending.into()) {
            Ok(ending) => self.holding.finish(ending, was_told_to_stop),
            Err(why) => Err(Error::invalid(why.to_string())),
        })
    }
}

type Listening = Pin<Box<dyn Future<Output = ()> + Send>>;

/// A descriptor that becomes readable at the tenure's first change after each `reset`.
#[pyclass(frozen, module = "tenure._native")]
pub struct Changes {
    all: ProcessBound<Mutex<Listening>>,
    notifier: Arc<Notifier>,
}

#[pymethods]
impl Changes {
    fn fileno(&self) -> RawFd {
        self.notifier.descriptor()
    }

    fn reset(&self) {
        if let Some(Ok(mut all)) = self.all.get().map(Mutex::lock) {
            let _ = self.notifier.poll(all.as_mut());
        }
    }
}
