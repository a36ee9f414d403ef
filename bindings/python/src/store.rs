//! A store, and what can be asked of it without a claim. The answers are the command's JSON.

use std::ffi::OsString;
use std::sync::Arc;
use std::task::Poll;

use pyo3::prelude::*;
use tenure::internals::Lane;
use tenure::{Error, Role};
use tenure_stores::packages::{self, Following, Query, name_of, parse};

use crate::call::Call;
use crate::errors::{blocking, quick};
use crate::process_bound::ProcessBound;
use crate::signal::{Flag, Signal};

fn forked() -> Error {
    Error::invalid("this call began before a fork: make it again in this process")
}

#[pyclass(frozen, module = "tenure._native")]
pub struct Store(ProcessBound<tenure::Store>);

impl Store {
    pub fn own(&self) -> Result<&tenure::Store, Error> {
        self.0.get().ok_or_else(forked)
    }
}

#[pyfunction]
pub fn open(location: Option<OsString>, role: String) -> Call {
    Call::new((name_of(location.as_deref()), Lane::Opening), move || {
        let role = location.is_none().then(|| Role::named(&role)).transpose()?;
        Ok(Store(ProcessBound::new(packages::open(
            location.as_deref(),
            role.as_ref(),
        )?)))
    })
}

#[pyfunction]
pub fn query(py: Python<'_>, location: Option<OsString>, query: &str) -> PyResult<Call> {
    let query: Query = quick(py, || parse(query))?;
    Ok(Call::new(
        (name_of(location.as_deref()), query.lane()),
        move || {
            Ok(query
                .answer(|role| packages::open(location.as_deref(), role))?
                .to_string())
        },
    ))
}

#[pymethods]
impl Store {
    fn location(&self, py: Python<'_>) -> PyResult<OsString> {
        quick(py, || Ok(self.own()?.location().into()))
    }

    /// Whether this store confirms the tenure.
    fn confirms(&self, py: Python<'_>, role: &str, token: &str) -> PyResult<bool> {
        blocking(py, || {
            Ok(self.own()?.fence(&Role::named(role)?, token).is_ok())
        })
    }

    fn watch(&self, py: Python<'_>, role: &str) -> PyResult<Watch> {
        let following = quick(py, || Ok(Following::new(self.own()?, &Role::named(role)?)))?;
        Ok(Watch(ProcessBound::new(following), Arc::default()))
    }
}

#[pyclass(frozen, module = "tenure._native")]
pub struct Watch(ProcessBound<Following>, Arc<Flag>);

#[pymethods]
impl Watch {
    fn signal(&self) -> Signal {
        Signal::of(&self.1)
    }

    fn poll(&self, py: Python<'_>) -> PyResult<Option<String>> {
        quick(py, || {
            match self.0.get().ok_or_else(forked)?.poll(&self.1.reset()) {
                Poll::Ready(status) => Ok(Some(status?.to_string())),
                Poll::Pending => Ok(None),
            }
        })
    }
}
