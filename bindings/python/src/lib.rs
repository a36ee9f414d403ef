//! The native part of the Python package `tenure`. What users call is in `python/tenure`.
//!
//! No thread of ours ever calls into the interpreter. Python's threads call in, and learn of news
//! through a descriptor that becomes readable.

#[cfg(panic = "abort")]
compile_error!("a panic must not abort the interpreter: build with `--profile bindings`");

mod claim;
mod errors;
mod exit;
mod fence;
mod lease;
mod notifier;
mod os;
mod process_bound;
mod store;

#[pyo3::pymodule(name = "_native")]
mod native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        claim::{Pending, Request},
        fence::{Fence, inherited},
        lease::{Changes, Lease},
        store::{Store, open, query},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        super::os::close_store_files_in_forked_children()?;
        super::os::after_interpreter(module.py(), super::exit::end_all)?;
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
