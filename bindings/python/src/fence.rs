//! Checks a tenure, and writes under it.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use tenure::internals::Lane;
use tenure::{Error, Role, Store, testing};

use crate::call::Call;
use crate::errors::{blocking, quick};
use crate::process_bound::ProcessBound;

#[pyclass(frozen, module = "tenure._native")]
pub struct Fence {
    fence: ProcessBound<(tenure::Fence, Store)>,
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
}

/// The fence that the environment names.
#[pyfunction]
pub fn inherited(py: Python<'_>) -> PyResult<Fence> {
    blocking(py, || {
        let inherited = tenure_stores::Inherited::from_env()?;
        let store = tenure_stores::packages::open(Some(&inherited.location), None)?;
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
            fence: ProcessBound::new((fence, store.clone())),
        }
    }

    pub fn own(&self) -> Result<&tenure::Fence, Error> {
        let why = "this process is a forked child, and the role stays with its parent";
        let (fence, _) = self
            .fence
            .get()
            .ok_or_else(|| Error::lost(&self.role, why))?;
        Ok(fence)
    }

    /// The workers of its store for that kind of work.
    pub fn workers(&self, lane: Lane) -> (OsString, Lane) {
        (
            self.fence
                .to_look_at()
                .map(|it| it.1.location().into())
                .unwrap_or_default(),
            lane,
        )
    }
}

#[pymethods]
impl Fence {
    #[getter]
    fn role(&self) -> &str {
        self.role.as_str()
    }

    #[getter]
    fn variables(&self) -> Vec<(&'static str, OsString)> {
        self.fence
            .to_look_at()
            .map(|(fence, store)| fence.variables(store))
            .unwrap_or_default()
    }

    #[getter]
    fn key(&self) -> Option<&str> {
        self.fence.to_look_at()?.0.key()
    }

    fn success_sql(&self, py: Python<'_>) -> PyResult<(String, [String; 3])> {
        quick(py, || self.own()?.success_sql())
    }

    fn check(&self) -> Call {
        let fence = self.own().cloned();
        Call::new(self.workers(Lane::Calls), || fence?.check())
    }

    fn write(&self, path: PathBuf, data: &[u8]) -> Call {
        let (fence, data) = (self.own().cloned(), data.to_vec());
        Call::new(self.workers(Lane::Calls), move || {
            fence?.write(path, &data[..])
        })
    }

    fn lose(&self, py: Python<'_>) -> PyResult<()> {
        quick(py, || self.own().map(testing::lose))
    }

    fn ask_to_stop(&self, py: Python<'_>) -> PyResult<()> {
        quick(py, || self.own().map(testing::ask_to_stop))
    }
}
