//! Gives up what is still held or awaited when a worker thread or the process ends.

use std::sync::{Arc, Mutex, Once, mpsc};
use std::thread::{self, ThreadId};
use std::time::Duration;

use tenure::internals::locked;

use crate::holding::Holding;
use crate::reply::spawn;

/// A store that hangs must not hang an exit. The role then comes free as after a crash.
const PATIENCE: Duration = Duration::from_secs(2);

/// Each with its thread of JavaScript. This also keeps the garbage collector from ending a tenure.
static OPEN: Mutex<Vec<(ThreadId, Arc<Holding>)>> = Mutex::new(Vec::new());

pub fn remember(holding: &Arc<Holding>) {
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(end_all_at_exit);
    locked(&OPEN).push((thread::current().id(), holding.clone()));
}

pub fn forget(holding: &Arc<Holding>) {
    locked(&OPEN).retain(|(_, open)| !Arc::ptr_eq(open, holding));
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
    let ending = Vec::from_iter(locked(&OPEN).extract_if(.., |(thread, _)| is_ending(*thread)));
    end_patiently(ending.into_iter().map(|(_, holding)| holding));
}

/// Ends them side by side. Those that take too long go on in the background.
pub fn end_patiently(holdings: impl IntoIterator<Item = Arc<Holding>>) {
    let (busy, all_done) = mpsc::channel::<()>();
    for holding in holdings {
        let busy = busy.clone();
        let _ = spawn(move || {
            let _ = holding.end(None, false);
            forget(&holding);
            drop(busy);
        });
    }
    drop(busy);
    let _ = all_done.recv_timeout(PATIENCE);
}
