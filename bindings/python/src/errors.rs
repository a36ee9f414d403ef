//! Turns errors and panics into the exceptions of `tenure._errors`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::prelude::*;
use serde_json::{Value, json};
use tenure::{Cause, Error};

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

/// Panics, so that a test can see what becomes of a panic.
#[pyfunction]
pub fn panic_for_test(py: Python<'_>) -> PyResult<()> {
    blocking(py, || panic!("a test asked for this"))
}

/// pyo3's own exception for a panic would pass by `except Exception`.
fn caught<T>(call: impl FnOnce() -> Result<T, Error>) -> Result<T, Value> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(|error| describe(&error)),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            let message = format!("tenure panicked, which is a bug: {}", text.unwrap_or("?"));
            Err(json!({"class": "Error", "message": message}))
        }
    }
}

fn describe(error: &Error) -> Value {
    let (class, fields) = match error {
        Error::Held(refusal) => {
            let mut fields = json!(refusal);
            if refusal.cause == Cause::Queued {
                fields["error"] = "queued".into();
            }
            ("Held", fields)
        }
        Error::Lost { role, .. } => ("Lost", json!({"role": role})),
        Error::AlreadyDone { role, key, .. } => ("AlreadyDone", json!({"role": role, "key": key})),
        Error::Io { cause, .. } => ("FileError", json!({"errno": cause.raw_os_error()})),
        Error::Unverified { .. } => ("Unverified", json!({})),
        Error::Unjudgeable { .. } => ("Unjudgeable", json!({})),
        Error::Denied { .. } => ("Denied", json!({})),
        Error::Invalid { .. } => ("Invalid", json!({})),
        Error::Unsupported { .. } => ("Unsupported", json!({})),
        _ => ("Error", json!({})),
    };
    json!({"class": class, "message": error.to_string(), "fields": fields})
}

fn exception(py: Python<'_>, failure: &Value) -> PyErr {
    let errors = py.import("tenure._errors");
    let made = errors.and_then(|it| it.call_method1("from_json", (failure.to_string(),)));
    made.map_or_else(|error| error, PyErr::from_value)
}
