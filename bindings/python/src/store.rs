//! A store, and what can be asked of it without a claim. The answers are the command's JSON.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use tenure::{Error, Role};
use tenure_stores::packages::{Query, parse};

use crate::errors::{blocking, quick};
use crate::process_bound::ProcessBound;

/// Each claim opens its own, so that a forked child never uses its parent's connections.
#[pyclass(frozen, module = "tenure._native")]
pub struct Store(ProcessBound<tenure::Store>);

impl Store {
    pub fn own(&self) -> Result<&tenure::Store, Error> {
        let why = "this call began before a fork: make it again in this process";
        self.0.get().ok_or_else(|| Error::invalid(why))
    }
}

fn open_for(location: Option<PathBuf>, role: Option<&Role>) -> Result<tenure::Store, Error> {
    match (location, role) {
        (Some(location), _) => tenure_stores::open(location),
        (None, Some(role)) => tenure_stores::open_default_for(role),
        (None, None) => tenure_stores::open_default(),
    }
}

#[pyfunction]
pub fn open(py: Python<'_>, location: Option<PathBuf>, role: &str) -> PyResult<Store> {
    let open = || open_for(location, Some(&Role::named(role)?));
    Ok(Store(ProcessBound::new(blocking(py, open)?)))
}

#[pyfunction]
pub fn query(py: Python<'_>, location: Option<PathBuf>, query: &str) -> PyResult<String> {
    let answer = || parse::<Query>(query)?.answer(|role| open_for(location, role));
    Ok(blocking(py, answer)?.to_string())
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
}
