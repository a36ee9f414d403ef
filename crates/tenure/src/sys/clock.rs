//! The only file that reads a clock.

use std::fmt::Debug;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;

use crate::sys::platform;
use crate::sys::wakeup::Wakeup;

/// The three times that a lease needs, and waiting.
pub trait Clock: Debug + Send + Sync {
    /// The time of day. It may be wrong, and may jump.
    fn wall(&self) -> Timestamp;

    /// Steady time that runs during suspend. A holder counts on it, so that it never overstays.
    fn elapsed(&self) -> Duration;

    /// Steady time that stands still during suspend. A claimant counts on it, so that it never
    /// blames a holder for a sleep that they shared.
    fn awake(&self) -> Duration;

    /// Blocks until woken, or for `limit`.
    fn wait(&self, wakeup: &Wakeup, limit: Duration);

    /// Ends another thread's wait.
    fn wake(&self, wakeup: &Wakeup) {
        wakeup.wake();
    }

    /// What a timer of the machine is set to, in order to look at this clock again within `limit`.
    fn timer_for(&self, limit: Duration) -> Duration {
        limit
    }

    /// Begins a wait that blocks no thread, and says what a timer of the machine is set to for its end.
    fn begin_wait(&self, limit: Duration) -> Duration {
        limit
    }

    /// Blocks for `duration`.
    fn sleep(&self, duration: Duration) {
        self.wait(&Wakeup::default(), duration);
    }
}

/// The machine's clocks.
#[derive(Clone, Copy, Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn wall(&self) -> Timestamp {
        Timestamp::try_from(SystemTime::now()).unwrap_or(Timestamp::UNIX_EPOCH)
    }

    fn elapsed(&self) -> Duration {
        let now = rustix::time::clock_gettime(platform::CLOCK_COUNTING_SUSPEND);
        Duration::try_from(now).unwrap_or_default()
    }

    fn awake(&self) -> Duration {
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        ORIGIN.elapsed()
    }

    fn wait(&self, wakeup: &Wakeup, limit: Duration) {
        wakeup.wait(limit);
    }
}

/// How long ago `then` was, or zero if it is still to come.
pub(crate) fn age(then: Timestamp, now: Timestamp) -> Duration {
    Duration::try_from(now.duration_since(then)).unwrap_or_default()
}

/// Every timestamp fits a Unix `SystemTime`.
pub(crate) fn system_time(timestamp: Timestamp) -> SystemTime {
    SystemTime::try_from(timestamp).unwrap_or(SystemTime::UNIX_EPOCH)
}

/// The unit of a process's start time.
pub(crate) fn ticks_per_second() -> u64 {
    rustix::param::clock_ticks_per_second()
}
