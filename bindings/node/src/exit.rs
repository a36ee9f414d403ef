//! Gives up what is still held or awaited when a worker thread or the process ends.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Once};
use std::thread::{self, ThreadId};

use tenure::internals::{Lane, Workers, locked};
use tenure_stores::packages::{self, Ended};

use crate::holding::Holding;

/// By their addresses, each with its thread of JavaScript. This also keeps the garbage collector from ending a tenure.
static OPEN: Mutex<BTreeMap<usize, (ThreadId, Arc<Holding>)>> = Mutex::new(BTreeMap::new());

pub fn remember(holding: &Arc<Holding>) {
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(end_all_at_exit);
    locked(&OPEN).insert(
        Arc::as_ptr(holding).addr(),
        (thread::current().id(), holding.clone()),
    );
}

pub fn forget(holding: &Arc<Holding>) {
    locked(&OPEN).remove(&Arc::as_ptr(holding).addr());
}

/// Whether any thread has a lease that is neither released nor lost.
pub fn holds_any() -> bool {
    locked(&OPEN).values().any(|(_, it)| it.holds())
}

pub fn end_those_of(owner: ThreadId) {
    end_where(|thread| thread == owner);
}

/// `process.exit()` runs no cleanup hook, and after a listener for `exit` others may still do work.
#[allow(unsafe_code)]
fn end_all_at_exit() {
    extern "C" fn end_all() {
        let _ = std::panic::catch_unwind(|| end_where(|_| true));
    }
    // SAFETY: `end_all` does not unwind, and napi keeps this library loaded until the process ends.
    unsafe { libc::atexit(end_all) };
}

fn end_where(is_ending: impl Fn(ThreadId) -> bool) {
    let ending = Vec::from_iter(
        locked(&OPEN)
            .values()
            .filter(|it| is_ending(it.0))
            .map(|it| it.1.clone()),
    );
    packages::end_all(ending, end);
}

fn end(holding: Arc<Holding>, ended: Ended) {
    forget(&holding);
    if let Some(ended) = holding.cancel(ended) {
        let _ = Workers::of(&holding.store_name(), Lane::Releases).run(move || {
            if holding.end(None, false).is_ok() {
                ended.well();
            }
        });
    }
}
