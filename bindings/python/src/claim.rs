//! A claim, from its options to its answer.

use std::mem;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll};

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyString};
use serde_json::Value;
use tenure::internals::{cancel_keeping, locked, start_here, without_waiting};
use tenure::{Error, PendingClaim, Role};
use tenure_stores::packages::{Ended, Settings, describe};

use crate::errors::{blocking, quick};
use crate::exit::{Ongoing, ended_at_exit};
use crate::lease::Lease;
use crate::process_bound::ProcessBound;
use crate::signal::{Flag, Signal};
use crate::store::Store;

/// The value of an option. Python's own `json` takes longer to import than the whole package.
fn setting(value: &Bound<'_, PyAny>) -> PyResult<Value> {
    Ok(if let Ok(text) = value.cast::<PyString>() {
        text.to_cow()?.into()
    } else if let Ok(flag) = value.cast::<PyBool>() {
        flag.is_true().into()
    } else if value.is_instance_of::<PyInt>() {
        value.extract::<i64>()?.into()
    } else if value.is_instance_of::<PyFloat>() {
        value.extract::<f64>()?.into()
    } else {
        value.extract::<Vec<String>>()?.into()
    })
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
        options: &Bound<'_, PyDict>,
        slots: u16,
        priority: i32,
    ) -> PyResult<Self> {
        let options = options
            .iter()
            .map(|(name, it)| Ok((name.extract()?, setting(&it)?)));
        let options = Value::Object(options.collect::<PyResult<_>>()?);
        let settings: Settings = quick(py, || {
            serde_json::from_value(options).map_err(|why| Error::invalid(why.to_string()))
        })?;
        let role = quick(py, || settings.check())?.to_string();
        Ok(Self {
            settings,
            role,
            slots,
            priority,
        })
    }

    /// `inside` has the role and the token of each block around the caller. If that `may_block`, a
    /// local disk is asked on this thread first.
    fn start(
        &self,
        py: Python<'_>,
        pending: &Pending,
        may_wait: bool,
        may_block: bool,
        inside: Vec<(String, String)>,
    ) -> PyResult<()> {
        let (store, news) = (&pending.store, &pending.news);
        let start = || {
            let mut claim = self.settings.claim(store.get().own()?)?;
            for (role, token) in inside {
                claim = claim.inside(&Role::named(&role)?, &token);
            }
            let (waiting, recovering) = (news.clone(), news.clone());
            let claim = claim.on_wait(move |why| waiting.add(Some(describe(why).to_string())));
            let claim = claim.on_recovery(move || recovering.add(None));
            let claim = if may_wait {
                claim
            } else {
                without_waiting(claim)
            };
            Ok(if may_block {
                start_here(claim)
            } else {
                claim.start()
            })
        };
        pending.waiting.enter(Stage::Starting(None));
        let start = || pending.waiting.started(start());
        if may_block {
            blocking(py, start)
        } else {
            quick(py, start)
        }
    }
}

/// What has been in a claim's way. `None` says that the store works again.
#[derive(Default)]
struct News {
    obstacles: Mutex<Vec<Option<String>>>,
    flag: Arc<Flag>,
}

impl News {
    fn add(&self, obstacle: Option<String>) {
        locked(&self.obstacles).push(obstacle);
        self.flag.raise();
    }
}

struct Waiting(ProcessBound<Mutex<Stage>>);

enum Stage {
    Idle,
    /// Its thread may never run Python again, so a cancellation leaves its guard here.
    Starting(Option<Box<dyn Send>>),
    Started(PendingClaim),
}

impl Waiting {
    fn stage(&self) -> Option<MutexGuard<'_, Stage>> {
        Some(locked(self.0.get()?))
    }

    /// Gives the stage that it has left.
    fn enter(&self, stage: Stage) -> Option<Stage> {
        Some(mem::replace(&mut *self.stage()?, stage))
    }

    fn started(&self, claim: Result<PendingClaim, Error>) -> Result<(), Error> {
        let (stage, outcome) = match claim {
            Ok(claim) => (Stage::Started(claim), Ok(())),
            Err(error) => (Stage::Idle, Err(error)),
        };
        if let Some(Stage::Starting(Some(guard))) = self.enter(stage) {
            self.cancel(guard);
        }
        outcome
    }

    /// It drops `guard` once it has left the queue, and has given back what it has won.
    fn cancel(&self, guard: impl Send + 'static) {
        let Some(mut stage) = self.stage() else {
            return;
        };
        if let Stage::Starting(kept) = &mut *stage {
            *kept = Some(Box::new(guard));
        } else if let Stage::Started(claim) = mem::replace(&mut *stage, Stage::Idle) {
            drop(stage);
            cancel_keeping(claim, guard);
        }
    }
}

impl Ongoing for Waiting {
    fn end(self: Arc<Self>, ended: Ended) {
        self.cancel(ended);
    }
}

struct RaisedOnDrop(Arc<Flag>);

impl Drop for RaisedOnDrop {
    fn drop(&mut self) {
        self.0.raise();
    }
}

/// A claim. It is made before `Request.start`, so that an interruption or an exit always finds it.
#[pyclass(frozen, module = "tenure._native")]
pub struct Pending {
    waiting: Arc<Waiting>,
    store: Py<Store>,
    news: Arc<News>,
}

#[pymethods]
impl Pending {
    #[new]
    fn new(store: Py<Store>) -> Self {
        Self {
            waiting: ended_at_exit(Waiting(ProcessBound::new(Mutex::new(Stage::Idle)))),
            store,
            news: Arc::default(),
        }
    }

    /// It is raised when `poll` or `obstacles` has news.
    fn signal(&self) -> Signal {
        Signal::of(&self.news.flag)
    }

    fn poll(&self, py: Python<'_>) -> PyResult<Option<Lease>> {
        let won = quick(py, || {
            let store = self.store.get().own()?;
            let mut stage = self.waiting.stage();
            let Some(Stage::Started(claim)) = stage.as_deref_mut() else {
                return Err(Error::Stopped);
            };
            match Pin::new(claim).poll(&mut Context::from_waker(&self.news.flag.reset())) {
                Poll::Ready(answer) => Ok(Some((answer?, store))),
                Poll::Pending => Ok(None),
            }
        })?;
        won.map(|(lease, store)| Lease::new(py, lease, store))
            .transpose()
    }

    /// Those that are new.
    fn obstacles(&self) -> Vec<Option<String>> {
        let own = self
            .waiting
            .0
            .get()
            .map(|_| mem::take(&mut *locked(&self.news.obstacles)));
        own.unwrap_or_default()
    }

    /// Leaves the queue, and gives back a role that `poll` has not handed over. Then it raises the signal.
    fn cancel(&self) -> Signal {
        let flag = Arc::<Flag>::default();
        self.waiting.cancel(RaisedOnDrop(flag.clone()));
        Signal::of(&flag)
    }
}
