//! Tells a holder of its deadline and of its `Stop`, from the one thread that never waits for a store.

use std::time::Duration;

use crate::error::Error;
use crate::lease::held::Lease;
use crate::sys::workers::{Task, Workers};

const SHORT_REST: Duration = Duration::from_millis(500);

/// Dropping it ends the timer.
#[derive(Debug)]
pub(crate) struct DeadlineTimer(Task);

impl Drop for DeadlineTimer {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub(crate) fn start(lease: &Lease) -> Result<DeadlineTimer, Error> {
    let (state, stop) = (lease.state.clone(), lease.stop.clone());
    let (clock, wakeup) = (lease.environment.clock.clone(), stop.wakeup());
    state.wake_on_change(&wakeup);
    let (ttl, mut gives_up_at) = (lease.ttl(), None);
    let first = if stop.is_requested() {
        Duration::ZERO
    } else {
        clock.timer_for(rest_for(Some(lease.remaining())))
    };
    let mut due = clock.elapsed().saturating_add(first);
    let look = move || {
        state.not_ended().ok()?;
        if stop.is_requested() {
            state.ask_to_stop();
        }
        let now = clock.elapsed();
        let left = state.note_time(now);
        let work = state.work().filter(|_| left.is_none());
        gives_up_at = work.map(|it| it.gives_up_at(ttl, gives_up_at, now, now.saturating_sub(due)));
        if let Some(work) = work.filter(|_| gives_up_at <= Some(now)) {
            state.end(work.reason());
            return None;
        }
        let rest = clock.timer_for(rest_for(left.or(gives_up_at.map(|time| time - now))));
        due = now.saturating_add(rest);
        Some(rest)
    };
    let started = Workers::timer().repeat(first, Some(&wakeup), look);
    started.map(DeadlineTimer).map_err(Error::no_thread)
}

/// Well before the time that is `left`, so that a process which was frozen until then finds itself late.
fn rest_for(left: Option<Duration>) -> Duration {
    left.map_or(SHORT_REST, |left| left.min(SHORT_REST).max(left / 2))
}
