//! A store, and what can be asked of it without a claim. The answers are the command's JSON.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use serde_json::json;
use tenure::{Error, Once, Role};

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

#[pyfunction]
pub fn open(py: Python<'_>, location: Option<PathBuf>, role: Option<&str>) -> PyResult<Store> {
    let open = || match (location, role) {
        (Some(location), _) => tenure_stores::open(location),
        (None, Some(role)) => tenure_stores::open_default_for(&Role::named(role)?),
        (None, None) => tenure_stores::open_default(),
    };
    Ok(Store(ProcessBound::new(blocking(py, open)?)))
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

    fn status(&self, py: Python<'_>, role: &str) -> PyResult<String> {
        let status = blocking(py, || self.own()?.status(&Role::named(role)?))?;
        Ok(json!(status).to_string())
    }

    fn statuses(&self, py: Python<'_>) -> PyResult<String> {
        Ok(json!(blocking(py, || self.own()?.statuses())?).to_string())
    }

    fn history(&self, py: Python<'_>, role: &str) -> PyResult<String> {
        let history = blocking(py, || self.own()?.history(&Role::named(role)?))?;
        Ok(json!(history).to_string())
    }

    fn forget(&self, py: Python<'_>, role: &str, key: &str) -> PyResult<bool> {
        blocking(py, || {
            self.own()?
                .forget(&Role::named(role)?, Some(&Once::key(key)?))
        })
    }
}
