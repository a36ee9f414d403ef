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
    let ttl = lease.ttl();
    let watch = move || {
        let (mut due, mut gives_up_at) = (clock.elapsed(), None);
        while state.not_ended().is_ok() {
            if stop.is_requested() {
                state.ask_to_stop();
            }
            let now = clock.elapsed();
            let left = state.note_time(now);
            let work = state.work().filter(|_| left.is_none());
            gives_up_at =
                work.map(|it| it.gives_up_at(ttl, gives_up_at, now, now.saturating_sub(due)));
            if let Some(work) = work.filter(|_| gives_up_at <= Some(now)) {
                return state.end(work.reason());
            }
            let left = left.or(gives_up_at.map(|time| time - now));
            let rest = left.map_or(LONGEST_REST, |left| left.min(LONGEST_REST));
            due = now + rest;
            wakeup.wait(rest);
        }
    };
    let spawned = thread::Builder::new()
        .name("tenure-deadline".into())
        .spawn(watch);
    spawned.map(drop).map_err(Error::no_thread)
}
