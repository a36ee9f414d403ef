//! A call that may wait for a store. Python makes it on its own thread, or leaves it to a worker.

use std::ffi::OsString;
use std::sync::{Arc, Mutex};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use serde_json::Value;
use tenure::Error;
use tenure::internals::{Lane, Workers, locked};
use tenure_stores::packages::caught;

use crate::errors::{exception, quick};
use crate::signal::{Flag, Signal};

type Answer = Result<Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>, Value>;
type Work = Box<dyn FnOnce() -> Answer + Send>;

#[pyclass(frozen, module = "tenure._native")]
pub struct Call {
    work: Mutex<Option<Work>>,
    workers: (OsString, Lane),
    answer: Arc<Mutex<Option<Answer>>>,
}

impl Call {
    pub fn new<T: Send + 'static + for<'py> IntoPyObject<'py>>(
        workers: (OsString, Lane),
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Self {
        let work = || -> Answer {
            caught(work).map(|value| Box::new(|py: Python<'_>| value.into_py_any(py)) as _)
        };
        Self {
            work: Mutex::new(Some(Box::new(work))),
            workers,
            answer: Arc::default(),
        }
    }
}

#[pymethods]
impl Call {
    /// Gives it to a worker. The signal is raised when `result` has its answer.
    fn start(&self, py: Python<'_>) -> PyResult<Signal> {
        let (flag, answer, work) = (
            Arc::<Flag>::default(),
            self.answer.clone(),
            locked(&self.work).take(),
        );
        let signal = Signal::of(&flag);
        let started = Workers::of(&self.workers.0, self.workers.1).run(move || {
            let answered = work.map(|work| work());
            *locked(&answer) = answered;
            flag.raise();
        });
        quick(py, || {
            started.map_err(|why| Error::unverified(format!("no thread could be started: {why}")))
        })?;
        Ok(signal)
    }

    /// Its answer. Unless it was started, this thread does the work while others run Python.
    fn result(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let work = locked(&self.work).take();
        match work
            .map(|work| py.detach(work))
            .or_else(|| locked(&self.answer).take())
        {
            Some(answer) => answer.map_err(|failure| exception(py, &failure))?(py),
            None => quick(py, || Err(Error::invalid("this call has no answer yet"))),
        }
    }
}
