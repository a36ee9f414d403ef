//! A claim for callers that must not block: the same loop, on a thread of its own.

use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};
use std::thread::{self, JoinHandle};

use super::builder::Claim;
use crate::error::Error;
use crate::lease::held::Lease;
use crate::lease::pulsed::PulsedLease;
use crate::sys::panics::catching;
use crate::sys::wakeup::{Wakeup, locked};

/// A claim that is under way, begun by [`Claim::start`]. Await it with any async runtime, or ask it
/// now and then.
///
/// Dropping it cancels the claim: it leaves the queue, and releases a role that it has just won.
///
/// ```
/// # use tenure::{Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role) = (Store::directory(&directory)?, Role::new("api")?);
/// # pollster::block_on(async {
/// let lease = store.claim(&role).wait().start().await?;
///
/// let mut standby = store.claim(&role).wait().start();
/// assert!(standby.try_acquire()?.is_none());
/// # Ok::<(), tenure::Error>(()) })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping it cancels the claim"]
pub struct PendingClaim {
    shared: Arc<Shared>,
    wakeup: Wakeup,
    thread: Option<JoinHandle<()>>,
    pid: u32,
}

#[derive(Debug, Default)]
struct Shared {
    progress: Mutex<Progress>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct Progress {
    answer: Option<Result<PulsedLease, Error>>,
    /// The answer was taken, or is no longer wanted.
    is_over: bool,
    waker: Option<Waker>,
}

impl Claim {
    /// Begins the claim and returns at once. The role is pulsed from the moment that it is won.
    pub fn start(self) -> PendingClaim {
        let (shared, wakeup) = (Arc::<Shared>::default(), self.stop.wakeup());
        let (own, own_wakeup) = (shared.clone(), wakeup.clone());
        let claim = move || {
            let acquire = || {
                self.pursue(own_wakeup, &|| locked(&own.progress).is_over)
                    .and_then(Lease::keep_pulsing)
            };
            // A store of the caller's own may panic, which must not leave the caller waiting.
            own.answer(catching(acquire).unwrap_or_else(|panic| Err(Error::unverified(panic))));
        };
        let spawned = thread::Builder::new()
            .name("tenure-claim".into())
            .spawn(claim);
        let thread = spawned
            .map_err(|why| locked(&shared.progress).answer = Some(Err(Error::no_thread(why))));
        PendingClaim {
            shared,
            wakeup,
            thread: thread.ok(),
            pid: std::process::id(),
        }
    }
}

impl Shared {
    /// Stays until the answer is taken, so that a release after a cancellation blocks nobody else.
    fn answer(&self, answer: Result<PulsedLease, Error>) {
        let mut progress = locked(&self.progress);
        progress.answer = Some(answer);
        let waker = progress.waker.take();
        drop(progress);
        waker.into_iter().for_each(Waker::wake);
        let waited = self
            .changed
            .wait_while(locked(&self.progress), |it| !it.is_over);
        let unwanted = waited.unwrap_or_else(PoisonError::into_inner).answer.take();
        if let Some(Ok(lease)) = unwanted {
            lease.give_back();
        }
    }

    fn take(&self, progress: &mut Progress) -> Result<Option<PulsedLease>, Error> {
        if progress.is_over {
            return Err(Error::invalid("this claim has already given its answer"));
        }
        progress.is_over = progress.answer.is_some();
        self.changed.notify_all();
        progress.answer.take().transpose()
    }
}

impl PendingClaim {
    /// The lease if the role has been won, and `None` while the claim goes on. It never blocks.
    ///
    /// # Errors
    /// Those of [`Claim::acquire`].
    pub fn try_acquire(&mut self) -> Result<Option<PulsedLease>, Error> {
        self.shared.take(&mut locked(&self.shared.progress))
    }

    /// Cancels the claim, and blocks until it has left the queue and holds nothing.
    pub fn cancel(mut self) {
        let thread = self
            .thread
            .take()
            .filter(|_| std::process::id() == self.pid);
        drop(self);
        thread.into_iter().for_each(|thread| drop(thread.join()));
    }
}

impl Future for PendingClaim {
    type Output = Result<PulsedLease, Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut progress = locked(&self.shared.progress);
        progress.waker = Some(context.waker().clone());
        self.shared
            .take(&mut progress)
            .transpose()
            .map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for PendingClaim {
    fn drop(&mut self) {
        // A forked child has none of the threads, and may have their locks.
        if std::process::id() != self.pid {
            return std::mem::forget(self.thread.take());
        }
        locked(&self.shared.progress).is_over = true;
        self.shared.changed.notify_all();
        self.wakeup.wake();
    }
}
