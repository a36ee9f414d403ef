//! The time that one call has for all its requests.

use std::thread;
use std::time::{Duration, Instant};

use tenure::Error;

const MAX_TRIES: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(50);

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

    /// S3 fails or throttles a few requests even when it is well, so an outage gets some more tries.
    pub(crate) fn retry<T>(self, mut work: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
        for tries in 1..MAX_TRIES {
            let result = work();
            let backoff = FIRST_BACKOFF.mul_f32(fastrand::f32() * (1 << tries) as f32);
            if !matches!(result, Err(Error::Unverified { .. })) || self.left() <= backoff * 2 {
                return result;
            }
            thread::sleep(backoff);
        }
        work()
    }
}
