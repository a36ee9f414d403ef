use std::time::Duration;

use super::Daemon;
use crate::error::Error;
use crate::lease::fence::Fence;
use crate::lease::held::Pulse;
use crate::sys::text::Printable;

/// What pulses while a sweep runs. Between sweeps, the loop does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Heartbeat {
    /// Nothing: a daemon that is wedged loses its role. A sweep must take less than the TTL.
    Loop,
    /// A thread: a sweep keeps the role for as long as it takes, wedged or not.
    Thread,
}

impl Daemon {
    /// Runs `sweep` now, and again `cadence` after each, until the claim's [`Stop`](crate::Stop) or
    /// `tenure stop` asks for the end. Then it releases the role. The [module](super) has an example.
    ///
    /// Each cadence pulses first. If that is contended, the sweep is skipped and one INFO line is
    /// logged. A sweep that fails is logged as a warning, and the next one runs.
    ///
    /// # Errors
    /// [`Error::Lost`], after an ERROR line. Returned from `main`, that is exit code 1. And those of
    /// [`Daemon::release`].
    pub fn sweep_every(
        self,
        cadence: Duration,
        heartbeat: Heartbeat,
        mut sweep: impl FnMut(&Fence) -> Result<(), Box<dyn std::error::Error>>,
    ) -> Result<(), Error> {
        if heartbeat == Heartbeat::Loop {
            self.lease.pulser.halt();
        }
        let lease = self.lease.pulser.lease();
        let (clock, stop) = (lease.environment.clock.clone(), lease.stop.clone());
        drop(lease);
        let fence = self.fence();
        let (role, wakeup) = (fence.role().clone(), stop.wakeup());
        self.lease.state.wake_on_change(&wakeup);
        let until_pulse = || self.lease.pulser.lease().until_next_pulse();

        let mut due = clock.elapsed();
        loop {
            let is_cadence = clock.elapsed() >= due;
            let is_pulse_due = is_cadence || until_pulse().is_zero();
            let pulse = is_pulse_due.then(|| self.lease.pulser.lease().pulse());
            if let Err(lost) = self.lease.state.not_ended() {
                tracing::error!(%role, "{lost}");
                return Err(lost);
            }
            if stop.is_requested() || self.lease.state.is_asked_to_stop() {
                return self.release();
            }
            if is_cadence {
                if let Some(Pulse::Contended(why)) = pulse {
                    tracing::info!(%role, "skipping a sweep: {why}");
                } else if let Err(failure) = sweep(&fence) {
                    tracing::warn!(%role, "a sweep failed: {}", Printable(failure));
                }
                due = clock.elapsed().saturating_add(cadence);
            }
            clock.wait(
                &wakeup,
                until_pulse().min(due.saturating_sub(clock.elapsed())),
            );
        }
    }
}
