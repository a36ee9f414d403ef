//! Turns errors and panics into the exceptions of `tenure._errors`.
//!
//! pyo3's own exception for a panic would pass by `except Exception`.

use pyo3::prelude::*;
use serde_json::Value;
use tenure::Error;
use tenure_stores::packages::caught;

/// Runs a call that returns at once.
pub fn quick<T>(py: Python<'_>, call: impl FnOnce() -> Result<T, Error>) -> PyResult<T> {
    caught(call).map_err(|failure| exception(py, &failure))
}

/// Runs a call while other threads run Python.
pub fn blocking<T: Send>(
    py: Python<'_>,
    call: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<T> {
    py.detach(|| caught(call))
        .map_err(|failure| exception(py, &failure))
}

pub fn exception(py: Python<'_>, failure: &Value) -> PyErr {
    let errors = py.import("tenure._errors");
    let made = errors.and_then(|it| it.call_method1("from_json", (failure.to_string(),)));
    made.map_or_else(|error| error, PyErr::from_value)
}
