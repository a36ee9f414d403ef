//! A claim, from its options to its answer.

use std::collections::BTreeMap;
use std::os::fd::RawFd;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::task::Poll;
use std::time::Duration;

use pyo3::prelude::*;
use serde_json::Value;
use tenure::internals::{locked, without_waiting};
use tenure::{Error, PendingClaim, Role};
use tenure_stores::packages::{Settings, parse};

use crate::errors::{blocking, quick};
use crate::exit::{Ongoing, ended_at_exit};
use crate::lease::Lease;
use crate::notifier::Notifier;
use crate::process_bound::ProcessBound;
use crate::store::Store;

/// A store that hangs must not hold Ctrl-C up. The cancelling goes on behind.
const CANCEL_PATIENCE: Duration = Duration::from_secs(2);

/// The value of an option. Python's own `json` takes longer to import than the whole package.
#[derive(FromPyObject)]
enum Setting {
    Flag(bool),
    Whole(i64),
    Number(f64),
    Text(String),
    Texts(Vec<String>),
}

impl From<Setting> for Value {
    fn from(setting: Setting) -> Self {
        match setting {
            Setting::Flag(it) => it.into(),
            Setting::Whole(it) => it.into(),
            Setting::Number(it) => it.into(),
            Setting::Text(it) => it.into(),
            Setting::Texts(it) => it.into(),
        }
    }
}

/// Options that can be claimed with, again and again.
#[pyclass(frozen, module = "tenure._native")]
pub struct Request {
    settings: Settings,
    /// As a lease spells it.
    #[pyo3(get)]
    role: String,
    #[pyo3(get)]
    slots: u16,
    #[pyo3(get)]
    priority: i32,
}

#[pymethods]
impl Request {
    /// A decorator's mistakes should show where it is written, and not at its first call.
    #[new]
    fn new(
        py: Python<'_>,
        options: BTreeMap<String, Option<Setting>>,
        slots: u16,
        priority: i32,
    ) -> PyResult<Self> {
        let options = Value::from_iter(
            options
                .into_iter()
                .map(|(name, it)| (name, Value::from(it))),
        );
        let settings: Settings = quick(py, || parse(&options.to_string()))?;
        let role = quick(py, || settings.check())?.to_string();
        Ok(Self {
            settings,
            role,
            slots,
            priority,
        })
    }

    /// `inside` has the role and the token of each block around the caller.
    fn start(
        &self,
        py: Python<'_>,
        store: Py<Store>,
        may_wait: bool,
        inside: Vec<(String, String)>,
    ) -> PyResult<Pending> {
        let notifier = Notifier::new()?;
        let mut claim = quick(py, || self.settings.claim(store.get().own()?))?;
        for (role, token) in inside {
            claim = claim.inside(&quick(py, || Role::named(&role))?, &token);
        }
        if !may_wait {
            claim = without_waiting(claim);
        }
        let waiting = Waiting(ProcessBound::new(Mutex::new(Some(claim.start()))));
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
