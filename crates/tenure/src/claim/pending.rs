//! A claim for callers that must not block: the same steps, on the threads that its store has for calls.

use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::builder::Claim;
use super::claimant::Step;
use super::pursuit::Pursuit;
use crate::error::Error;
use crate::lease::pulsed::PulsedLease;
use crate::lease::stop::Stop;
use crate::sys::panics::catching;
use crate::sys::wakeup::{Wakeup, locked};
use crate::sys::workers::{Lane, Task, Workers};

/// A claim that is under way, begun by [`Claim::start`]. Await it with any async runtime, or ask it
/// now and then.
///
/// Dropping it cancels the claim: it leaves the queue, and releases a role that it has just won. So does the
/// request of [`Claim::stop_on`], until the lease is taken.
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
    progress: Arc<Mutex<Progress>>,
    stop: Stop,
    wakeup: Wakeup,
    /// It stays until the answer is taken, so that a release after a cancellation blocks no caller.
    task: Option<Task>,
    pid: u32,
}

#[derive(Default)]
struct Progress {
    answer: Option<Result<PulsedLease, Error>>,
    /// The answer was taken, or is no longer wanted.
    is_over: bool,
    waker: Option<Waker>,
    /// It is dropped once a claim that was cancelled holds nothing.
    until_ended: Option<Box<dyn Send>>,
}

impl std::fmt::Debug for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.answer.fmt(f)
    }
}

impl Claim {
    /// Begins the claim and returns at once. The role is pulsed from the moment that it is won.
    pub fn start(self) -> PendingClaim {
        self.start_after(false)
    }

    /// With `tries_first`, this thread makes the first steps where the store answers those at once.
    pub(crate) fn start_after(self, tries_first: bool) -> PendingClaim {
        let mut pending = PendingClaim {
            progress: Arc::default(),
            stop: self.stop.clone(),
            wakeup: self.stop.wakeup(),
            task: None,
            pid: std::process::id(),
        };
        let about = self.store.about.clone();
        let is_quick =
            tries_first && about.pace.is_local && self.once.is_none() && !self.supersedes;
        let mut pursuit = match Pursuit::new(self, &pending.wakeup) {
            Ok(pursuit) => Some(pursuit),
            Err(error) => return pending.answered(Err(error)),
        };
        let mut rest = Duration::ZERO;
        if is_quick {
            match step(&mut pursuit) {
                Ok(answer) => return pending.answered(answer),
                Err(limit) => rest = limit,
            }
        }
        let (progress, stop) = (pending.progress.clone(), pending.stop.clone());
        let job = move || {
            if locked(&progress).is_over {
                pursuit = None;
                end(&progress);
                return None;
            }
            let stepped = step(&mut pursuit).map(|answer| tell(&progress, answer));
            if stop.is_requested() && give_back(&progress) {
                tell(&progress, Err(Error::Stopped));
            }
            Some(stepped.err().unwrap_or(Duration::MAX))
        };
        match Workers::of(&about.location, Lane::Calls).repeat(rest, Some(&pending.wakeup), job) {
            Ok(task) => pending.task = Some(task),
            Err(why) => return pending.answered(Err(Error::no_thread(why))),
        }
        pending
    }
}

/// The answer, which ends the pursuit, or else how long to wait.
fn step(pursuit: &mut Option<Pursuit>) -> Result<Result<PulsedLease, Error>, Duration> {
    let going_on = pursuit.as_mut().ok_or(Duration::MAX)?;
    // A store of the caller's own may panic, which must not leave the caller waiting.
    let answer =
        match catching(|| going_on.step()).unwrap_or_else(|panic| Err(Error::unverified(panic))) {
            Ok(Step::Wait(limit)) => return Err(limit),
            Ok(Step::Won(lease)) => lease.keep_pulsing(),
            Err(error) => Err(error),
        };
    let _ = catching(|| *pursuit = None);
    Ok(answer)
}

fn tell(progress: &Mutex<Progress>, answer: Result<PulsedLease, Error>) {
    let mut progress = locked(progress);
    progress.answer = Some(answer);
    let waker = progress.waker.take();
    drop(progress);
    waker.into_iter().for_each(Waker::wake);
}

/// Gives up a role that was won and not taken, and says whether there was one.
fn give_back(progress: &Mutex<Progress>) -> bool {
    let won = locked(progress).answer.take_if(|it| it.is_ok());
    let Some(Ok(lease)) = won else {
        return false;
    };
    let _ = catching(|| lease.give_back());
    true
}

fn end(progress: &Mutex<Progress>) {
    give_back(progress);
    let until_ended = locked(progress).until_ended.take();
    drop(until_ended);
}

impl PendingClaim {
    fn answered(self, answer: Result<PulsedLease, Error>) -> Self {
        tell(&self.progress, answer);
        self
    }

    fn take(&self, waker: Option<&Waker>) -> Result<Option<PulsedLease>, Error> {
        let is_stopped = self.stop.is_requested();
        // Without a task, the role was won on the caller's own thread, which may wait for that store.
        if is_stopped && self.task.is_none() && give_back(&self.progress) {
            tell(&self.progress, Err(Error::Stopped));
        }
        let mut progress = locked(&self.progress);
        if progress.is_over {
            return Err(Error::invalid("this claim has already given its answer"));
        }
        // A process that held nothing at the stop may be exiting, so no work may begin after it.
        let answer = progress.answer.take_if(|it| !is_stopped || it.is_err());
        (progress.is_over, progress.waker) = (answer.is_some(), waker.cloned());
        drop(progress);
        self.task
            .iter()
            .filter(|_| answer.is_some())
            .for_each(Task::cancel);
        answer.transpose()
    }

    /// The lease if the role has been won, and `None` while the claim goes on. It never blocks.
    ///
    /// # Errors
    /// Those of [`Claim::acquire`].
    pub fn try_acquire(&mut self) -> Result<Option<PulsedLease>, Error> {
        self.take(None)
    }

    /// Cancels the claim, and blocks until it has left the queue and holds nothing.
    pub fn cancel(self) {
        let (working, ended) = mpsc::channel::<()>();
        self.cancel_keeping(working);
        let _ = ended.recv();
    }

    /// Cancels the claim, and drops `guard` once it has left the queue and holds nothing.
    pub(crate) fn cancel_keeping(self, guard: impl Send + 'static) {
        if std::process::id() == self.pid {
            let mut progress = locked(&self.progress);
            if !progress.is_over {
                progress.until_ended = Some(Box::new(guard));
            }
        }
    }
}

impl Future for PendingClaim {
    type Output = Result<PulsedLease, Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.take(Some(context.waker()))
            .transpose()
            .map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for PendingClaim {
    fn drop(&mut self) {
        // A forked child has none of the threads, and may have their locks.
        if std::process::id() != self.pid
            || std::mem::replace(&mut locked(&self.progress).is_over, true)
        {
            return;
        }
        match self.task {
            Some(_) => self.wakeup.wake(),
            None => end(&self.progress),
        }
    }
}
