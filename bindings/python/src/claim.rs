//! A claim, from its options to its answer.

use std::num::NonZeroU32;
use std::os::fd::RawFd;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::task::Poll;
use std::time::Duration;

use pyo3::prelude::*;
use tenure::internals::{locked, once_of};
use tenure::{Claim, Error, Once, PendingClaim, Role, Timing};

use crate::errors::{blocking, quick};
use crate::exit::{Ongoing, ended_at_exit};
use crate::lease::Lease;
use crate::notifier::Notifier;
use crate::process_bound::ProcessBound;
use crate::store::Store;

/// A store that hangs must not hold Ctrl-C up. The cancelling goes on behind.
const CANCEL_PATIENCE: Duration = Duration::from_secs(2);

/// The options of `tenure.claim`, whose types Python has checked. Durations are seconds.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    role: String,
    ttl: Option<f64>,
    pulse: Option<f64>,
    wait: f64,
    slots: u16,
    priority: i32,
    once: Option<String>,
    once_per: Option<String>,
    zone: Option<String>,
    attempts: Option<NonZeroU32>,
    owner: String,
    entrypoint: String,
    reason: String,
    hint: String,
}

impl Options {
    fn ttl(&self) -> Duration {
        self.ttl.map_or(Timing::default().ttl(), duration)
    }

    fn timing(&self) -> Result<Timing, Error> {
        match self.pulse {
            Some(pulse) => Timing::new(self.ttl(), duration(pulse)),
            None => Timing::from_ttl(self.ttl()),
        }
    }

    /// A period's key is that of this moment.
    fn once(&self) -> Result<Option<Once>, Error> {
        let period = self.once_per.as_deref().map(str::parse).transpose()?;
        once_of(
            self.once.as_deref(),
            period,
            self.zone.as_deref(),
            self.attempts,
        )
    }

    fn claim(&self, store: &tenure::Store, may_wait: bool) -> Result<Claim, Error> {
        let claim = store
            .claim(&Role::named(&self.role)?)
            .slots(self.slots)
            .priority(self.priority)
            .owner(&self.owner)
            .entrypoint(&self.entrypoint)
            .reason(&self.reason)
            .hint(&self.hint);
        let claim = match self.pulse {
            Some(_) => claim.timing(self.timing()?),
            None => claim.ttl(self.ttl())?,
        };
        let claim = match duration(self.wait) {
            _ if !may_wait => claim,
            Duration::MAX => claim.wait(),
            limit => claim.wait_for(limit),
        };
        Ok(self.once()?.into_iter().fold(claim, Claim::once))
    }
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

/// Options that can be claimed with, again and again.
#[pyclass(frozen, module = "tenure._native")]
pub struct Request(Options);

#[pymethods]
impl Request {
    #[new]
    fn new(py: Python<'_>, options: Options) -> PyResult<Self> {
        // A decorator's mistakes should show where it is written, and not at its first call.
        quick(py, || {
            Role::named(&options.role)?;
            options.timing()?;
            options.once()
        })?;
        Ok(Self(options))
    }

    /// As a lease spells it.
    #[getter]
    fn role(&self, py: Python<'_>) -> PyResult<String> {
        quick(py, || Ok(Role::named(&self.0.role)?.as_str().into()))
    }

    #[getter]
    fn slots(&self) -> u16 {
        self.0.slots
    }

    #[getter]
    fn priority(&self) -> i32 {
        self.0.priority
    }

    fn start(&self, py: Python<'_>, store: Py<Store>, may_wait: bool) -> PyResult<Pending> {
        let notifier = Notifier::new()?;
        let claim = quick(py, || self.0.claim(store.get().own()?, may_wait))?.start();
        let waiting = Waiting(ProcessBound::new(Mutex::new(Some(claim))));
        Ok(Pending {
            waiting: ended_at_exit(py, waiting),
            store,
            notifier,
        })
    }
}

struct Waiting(ProcessBound<Mutex<Option<PendingClaim>>>);

impl Waiting {
    fn claim(&self) -> Option<MutexGuard<'_, Option<PendingClaim>>> {
        Some(locked(self.0.get()?))
    }
}

impl Ongoing for Waiting {
    fn end(&self) {
        let Some(claim) = self.claim().and_then(|mut it| it.take()) else {
            return;
        };
        let (working, done) = mpsc::channel::<()>();
        // Without a thread, dropping the claim cancels it too.
        let _ = std::thread::Builder::new().spawn(move || (claim.cancel(), drop(working)));
        let _ = done.recv_timeout(CANCEL_PATIENCE);
    }
}

/// A claim that is under way.
#[pyclass(frozen, module = "tenure._native")]
pub struct Pending {
    waiting: Arc<Waiting>,
    store: Py<Store>,
    notifier: Arc<Notifier>,
}

#[pymethods]
impl Pending {
    /// It becomes readable when `poll` has the answer.
    fn fileno(&self) -> RawFd {
        self.notifier.descriptor()
    }

    fn poll(&self, py: Python<'_>) -> PyResult<Option<Lease>> {
        let won = quick(py, || {
            let store = self.store.get().own()?;
            let mut claim = self.waiting.claim();
            let Some(claim) = claim.as_deref_mut().and_then(Option::as_mut) else {
                return Err(Error::Stopped);
            };
            match self.notifier.poll(Pin::new(claim)) {
                Poll::Ready(answer) => Ok(Some((answer?, store))),
                Poll::Pending => Ok(None),
            }
        })?;
        won.map(|(lease, store)| Lease::new(py, lease, store))
            .transpose()
    }

    /// Leaves the queue, and gives back a role that `poll` has not handed over.
    fn cancel(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, || {
            self.waiting.end();
            Ok(())
        })
    }
}
