//! Turns errors and panics into the exceptions of `tenure._errors`.

use pyo3::prelude::*;
use serde_json::{Value, json};
use tenure::internals::catching;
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

/// pyo3's own exception for a panic would pass by `except Exception`.
fn caught<T>(call: impl FnOnce() -> Result<T, Error>) -> Result<T, Value> {
    let result = catching(call).map_err(|facts| json!({"class": "Error", "facts": facts}))?;
    result.map_err(|error| describe(&error))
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
    let (facts, advice) = error.facts_and_advice();
    json!({"class": class, "facts": facts, "advice": advice, "fields": fields})
}

fn exception(py: Python<'_>, failure: &Value) -> PyErr {
    let errors = py.import("tenure._errors");
    let made = errors.and_then(|it| it.call_method1("from_json", (failure.to_string(),)));
    made.map_or_else(|error| error, PyErr::from_value)
}
