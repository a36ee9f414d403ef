use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tenure::internals::{Clock, Wakeup};

type OnWait = Box<dyn FnMut() + Send>;

/// A clock that moves only when the test moves it, or when somebody waits on it.
#[derive(Clone, Default)]
pub struct ManualClock {
    time: Arc<Mutex<Time>>,
    on_wait: Arc<Mutex<Option<OnWait>>>,
    skew: SignedDuration,
}

#[derive(Default)]
struct Time {
    awake: Duration,
    asleep: Duration,
}

impl ManualClock {
    pub fn advance(&self, by: Duration) {
        self.time.lock().unwrap().awake += by;
    }

    /// Lets time pass as it does while the machine sleeps.
    pub fn suspend(&self, duration: Duration) {
        self.time.lock().unwrap().asleep += duration;
    }

    /// The same passage of time, on a machine whose time of day is off by `seconds`.
    pub fn skewed(&self, seconds: i64) -> Self {
        Self {
            skew: SignedDuration::from_secs(seconds),
            ..self.clone()
        }
    }

    /// Runs `action` after each wait, as what other processes did meanwhile.
    pub fn on_wait(&self, action: impl FnMut() + Send + 'static) {
        *self.on_wait.lock().unwrap() = Some(Box::new(action));
    }
}

impl Clock for ManualClock {
    fn wall(&self) -> Timestamp {
        let origin = Timestamp::from_second(1_800_000_000).unwrap();
        let passed = SignedDuration::try_from(self.elapsed()).unwrap();
        origin.checked_add(passed + self.skew).unwrap()
    }

    fn elapsed(&self) -> Duration {
        let time = self.time.lock().unwrap();
        time.awake + time.asleep
    }

    fn awake(&self) -> Duration {
        self.time.lock().unwrap().awake
    }

    fn timer_for(&self, limit: Duration) -> Duration {
        limit.min(Duration::from_millis(100))
    }

    fn begin_wait(&self, limit: Duration) -> Duration {
        self.sleep(limit);
        Duration::from_micros(100)
    }

    fn wait(&self, wakeup: &Wakeup, limit: Duration) {
        if !wakeup.wait(Duration::ZERO) {
            self.advance(limit);
        }
        // The action may itself wait.
        if let Ok(Some(action)) = self.on_wait.try_lock().as_deref_mut() {
            action();
        }
    }
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ManualClock({:?})", self.elapsed())
    }
}
