//! Checks a tenure, and writes under it.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use tenure::{Error, Role, Store};

use crate::errors::blocking;
use crate::process_bound::ProcessBound;

#[pyclass(frozen, module = "tenure._native")]
pub struct Fence {
    fence: ProcessBound<tenure::Fence>,
    role: Role,
    #[pyo3(get)]
    token: String,
    #[pyo3(get)]
    epoch: u64,
    #[pyo3(get)]
    slot: u16,
    #[pyo3(get)]
    previous: Option<String>,
    /// The role, the token and the epoch of each further role.
    #[pyo3(get)]
    others: Vec<(String, String, u64)>,
    #[pyo3(get)]
    variables: Vec<(&'static str, OsString)>,
}

/// The fence that the environment names.
#[pyfunction]
pub fn inherited(py: Python<'_>) -> PyResult<Fence> {
    blocking(py, || {
        let inherited = tenure_stores::Inherited::from_env()?;
        let store = tenure_stores::open(&inherited.location)?;
        let fence = store.fence(&inherited.role, &inherited.token)?;
        Ok(Fence::new(fence, &store))
    })
}

impl Fence {
    pub fn new(fence: tenure::Fence, store: &Store) -> Self {
        Self {
            role: fence.role().clone(),
            token: fence.token().into(),
            epoch: fence.epoch(),
            slot: fence.slot(),
            previous: fence.previous().map(|it| it.to_string()),
            others: Vec::from_iter(
                fence
                    .others()
                    .iter()
                    .map(|it| (it.role().to_string(), it.token().into(), it.epoch())),
            ),
            variables: fence.variables(store),
            fence: ProcessBound::new(fence),
        }
    }

    pub fn own(&self) -> Result<&tenure::Fence, Error> {
        let why = "this process is a forked child, and the role stays with its parent";
        self.fence.get().ok_or_else(|| Error::lost(&self.role, why))
    }
}

#[pymethods]
impl Fence {
    #[getter]
    fn role(&self) -> &str {
        self.role.as_str()
    }

    fn check(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, || self.own()?.check())
    }

    fn write(&self, py: Python<'_>, path: PathBuf, data: &[u8]) -> PyResult<()> {
        blocking(py, || self.own()?.write(path, data))
    }
}
