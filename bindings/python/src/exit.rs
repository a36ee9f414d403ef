//! Ends the tenures and the waits that are left when the interpreter has ended.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, Weak};

use pyo3::Python;
use tenure::internals::locked;

/// A lease or a pending claim.
pub trait Ongoing: Send + Sync {
    /// Ends it, unless it is over or is a forked child's copy.
    fn end(&self);
}

static ONGOING: Mutex<Vec<Weak<dyn Ongoing>>> = Mutex::new(Vec::new());

/// Python forks only under the interpreter's lock, so no child finds the list locked.
pub fn ended_at_exit<T: Ongoing + 'static>(_attached: Python<'_>, ongoing: T) -> Arc<T> {
    let ongoing = Arc::new(ongoing);
    let mut all = locked(&ONGOING);
    all.retain(|it| it.strong_count() > 0);
    all.push(Arc::<T>::downgrade(&ongoing));
    ongoing
}

pub extern "C" fn end_all() {
    let all = locked(&ONGOING);
    for ongoing in all.iter().rev().filter_map(Weak::upgrade) {
        let _ = catch_unwind(AssertUnwindSafe(|| ongoing.end()));
    }
}
