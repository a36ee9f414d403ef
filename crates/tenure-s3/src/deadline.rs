//! The time that one call has for all its requests.

use std::thread;
use std::time::{Duration, Instant};

use tenure::Error;

const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadline {
    began: Instant,
    limit: Duration,
}

impl Deadline {
    pub(crate) fn after(limit: Duration) -> Self {
        let began = Instant::now();
        Self { began, limit }
    }

    pub(crate) fn left(self) -> Duration {
        self.limit.saturating_sub(self.began.elapsed())
    }

    /// Each step sleeps before another try. It ends where that would have too little time for its answer.
    pub(crate) fn backoff(self) -> impl Iterator<Item = ()> {
        let longer = |it: &Duration| Some(LONGEST_BACKOFF.min(*it * 2));
        std::iter::successors(Some(FIRST_BACKOFF), longer).map_while(move |pause| {
            let spare = self.left().checked_sub(self.limit / 10)?;
            thread::sleep(pause.mul_f32(0.5 + fastrand::f32() / 2.0).min(spare));
            Some(())
        })
    }

    /// Tries again through an outage. The first failure is reported, since the last may only say that time is up.
    pub(crate) fn retry<T>(self, mut work: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
        let is_outage = |it: &Result<T, Error>| matches!(it, Err(Error::Unverified { .. }));
        let first = work();
        if !is_outage(&first) {
            return first;
        }
        let mut later = self.backoff().map(|()| work());
        later.find(|it| !is_outage(it)).unwrap_or(first)
    }
}
