//! Ends the tenures and the waits that are left when the interpreter has ended.

use std::panic::catch_unwind;
use std::sync::{Arc, Mutex, Weak};

use pyo3::prelude::*;
use tenure::internals::{PerProcess, locked};
use tenure_stores::packages::{self, Ended};

/// A lease or a pending claim.
pub trait Ongoing: Send + Sync {
    /// Begins to end it, unless it is over.
    fn end(self: Arc<Self>, ended: Ended);

    /// Whether it is a lease that is neither released nor lost.
    fn holds(&self) -> bool {
        false
    }
}

static ONGOING: PerProcess<Mutex<Vec<Weak<dyn Ongoing>>>> = PerProcess::new();

pub fn ended_at_exit<T: Ongoing + 'static>(ongoing: T) -> Arc<T> {
    let (ongoing, mut all) = (Arc::new(ongoing), locked(ONGOING.get()));
    if all.len() == all.capacity() {
        all.retain(|it| it.strong_count() > 0);
        let count = all.len();
        all.reserve(count);
    }
    all.push(Arc::<T>::downgrade(&ongoing));
    ongoing
}

fn ongoing() -> Vec<Arc<dyn Ongoing>> {
    locked(ONGOING.get())
        .iter()
        .rev()
        .filter_map(Weak::upgrade)
        .collect()
}

/// No Python code runs meanwhile.
#[pyfunction]
pub fn end_all() {
    let _ = catch_unwind(|| packages::end_all(ongoing(), Ongoing::end));
}

#[pyfunction]
pub fn holds_any() -> bool {
    ongoing().iter().any(|it| it.holds())
}

/// Asks all leases of this process to stop, and ends all its claims, also the later ones. Says whether that is news.
#[pyfunction]
pub fn stop_all() -> bool {
    let is_news = !packages::termination().is_requested();
    packages::termination().request_by_signal();
    is_news
}
