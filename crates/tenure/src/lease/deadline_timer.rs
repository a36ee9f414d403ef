//! Tells a holder of its deadline and of its `Stop`, from a thread that never waits for the store.

use std::thread;
use std::time::Duration;

use crate::error::Error;
use crate::lease::held::Lease;

/// A timer stands still while the machine sleeps, so it is never set for longer.
const LONGEST_REST: Duration = Duration::from_millis(500);

/// The thread ends with the tenure.
pub(crate) fn start(lease: &Lease) -> Result<(), Error> {
    let (state, stop) = (lease.state.clone(), lease.stop.clone());
    let (clock, wakeup) = (lease.environment.clock.clone(), stop.wakeup());
    state.wake_on_change(&wakeup);
    let watch = move || {
        while state.not_ended().is_ok() {
            if stop.is_requested() {
                state.ask_to_stop();
            }
            let left = state.note_time(clock.elapsed());
            wakeup.wait(left.map_or(LONGEST_REST, |left| left.min(LONGEST_REST)));
        }
    };
    let spawned = thread::Builder::new()
        .name("tenure-deadline".into())
        .spawn(watch);
    spawned.map(drop).map_err(Error::no_thread)
}
