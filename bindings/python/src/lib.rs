//! The native part of the Python package `tenure`. What users call is in `python/tenure`.
//!
//! No thread of ours ever calls into the interpreter. Python's threads call in, and learn of news
//! through a signal.

#[cfg(panic = "abort")]
compile_error!("a panic must not abort the interpreter: build with `--profile bindings`");

mod call;
mod claim;
mod errors;
mod exit;
mod fence;
mod journal;
mod lease;
mod os;
mod process_bound;
mod signal;
mod store;

#[pyo3::pymodule(name = "_native")]
mod native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        call::Call,
        claim::{Pending, Request},
        exit::{end_all, holds_any, stop_all},
        fence::{Fence, inherited},
        journal::{journal_signal, take_journal},
        lease::Lease,
        signal::{Bell, Signal},
        store::{Store, Watch, open, query},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        super::os::close_store_files_in_forked_children()?;
        super::os::end_all_after_interpreter(module.py())?;
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
