use std::time::Duration;

use super::Daemon;
use crate::text::Printable;
use crate::{Error, Fence, Pulse};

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
        mut self,
        cadence: Duration,
        heartbeat: Heartbeat,
        mut sweep: impl FnMut(&Fence) -> Result<(), Box<dyn std::error::Error>>,
    ) -> Result<(), Error> {
        if heartbeat == Heartbeat::Loop {
            self.pacemaker.halt();
        }
        let lease = self.pacemaker.lease();
        let (clock, stop) = (lease.environment.clock.clone(), lease.stop.clone());
        drop(lease);
        let (role, bell) = (self.fence.role().clone(), stop.bell());
        self.standing.ring_on_change(&bell);
        let until_pulse = || self.pacemaker.lease().until_next_pulse();

        let mut due = clock.elapsed();
        loop {
            let is_cadence = clock.elapsed() >= due;
            let is_pulse_due = is_cadence || until_pulse().is_zero();
            let pulse = is_pulse_due.then(|| self.pacemaker.lease().pulse());
            if let Err(lost) = self.standing.not_ended() {
                tracing::error!(%role, "{lost}");
                return Err(lost);
            }
            if stop.is_requested() || self.standing.is_asked_to_stop() {
                return self.release();
            }
            if is_cadence {
                if let Some(Pulse::Contended(why)) = pulse {
                    tracing::info!(%role, "skipping a sweep: {why}");
                } else if let Err(failure) = sweep(&self.fence) {
                    tracing::warn!(%role, "a sweep failed: {}", Printable(failure));
                }
                due = clock.elapsed().saturating_add(cadence);
            }
            clock.wait(
                &bell,
                until_pulse().min(due.saturating_sub(clock.elapsed())),
            );
        }
    }
}
