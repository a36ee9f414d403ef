//! The course of a run, on the wrapper's main thread: stand by, hold, release.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::AsFd;
use std::process::ExitStatus;
use std::time::Duration;

use tenure::internals::{Clock, SystemClock};

use crate::event_loop::EventLoop;
use crate::lease_thread::{Acquired, Request};
use crate::protocol::{Cause, Exit, Order};
use crate::{Ending, Notice, signals};

/// How long to wait for the store when there is nothing else left to do; a TTL if that is less.
const STORE_TIMEOUT: Duration = Duration::from_secs(5);
/// How often a tree without a watchdog is killed again.
const SWEEP: Duration = Duration::from_millis(20);

pub fn run<E>(mut events: EventLoop<E>) -> io::Result<Ending<E>> {
    let ending = match stand_by(&mut events) {
        Some(Ok(acquired)) => use_tenure(&mut events, acquired),
        Some(Err(error)) => reason_not_to_start(&events).unwrap_or(Ok(Ending::NotAcquired(error))),
        None => reason_not_to_start(&events).unwrap_or(Ok(Ending::Unwatched)),
    };
    events.watchdog.hang_up();
    // Reaped here, because a container may have no init that would.
    events.run_until(Some(SystemClock.elapsed() + STORE_TIMEOUT), |progress| {
        progress.watchdog_ended.is_some()
    });
    events.notices.finish();
    if matches!(ending, Ok(Ending::Exited(Exit::Signal(libc::SIGINT))))
        && events.relay.shares_interrupt()
    {
        signals::take_default_action(libc::SIGINT);
    }
    ending
}

/// Waits for the result of the claim. There is none if it had to be called off and the store hangs.
fn stand_by<E>(events: &mut EventLoop<E>) -> Option<Result<Acquired, E>> {
    events.run_until(None, |progress| {
        progress.claim.is_some()
            || progress.told_to_stop.is_some()
            || progress.watchdog_ended.is_some()
    });
    if events.progress.claim.is_none() {
        events.stop.request();
        events.run_until(Some(SystemClock.elapsed() + STORE_TIMEOUT), |progress| {
            progress.claim.is_some()
        });
    }
    // Once more, so that every signal that was sent before we won has been seen.
    events.handle_pending();
    events.progress.claim.take()
}

/// The ending, if something keeps the command from being started.
fn reason_not_to_start<E>(events: &EventLoop<E>) -> Option<io::Result<Ending<E>>> {
    let stopped = events
        .progress
        .told_to_stop
        .map(|signal| Ok(Ending::Exited(Exit::Signal(signal))));
    stopped.or_else(|| {
        events
            .progress
            .watchdog_ended
            .map(|status| Err(early_death(status)))
    })
}

fn early_death(watchdog: ExitStatus) -> io::Error {
    match watchdog.code() {
        Some(errno) => io::Error::from_raw_os_error(errno),
        None => io::Error::other(format!("the watchdog ended with {watchdog}")),
    }
}

fn use_tenure<E>(events: &mut EventLoop<E>, acquired: Acquired) -> io::Result<Ending<E>> {
    let timeout = STORE_TIMEOUT.min(acquired.ttl);
    let not_run = reason_not_to_start(events).or_else(|| hold(events, acquired).err().map(Err));
    release(events, timeout);
    not_run.unwrap_or_else(|| Ok(ending(events)))
}

/// Starts the command, and returns when its tree is gone.
fn hold<E>(
    events: &mut EventLoop<E>,
    Acquired {
        deadline,
        ttl,
        environment,
        witness,
    }: Acquired,
) -> io::Result<()> {
    // Never closed: on a share, closing waits for the store.
    let witness = ManuallyDrop::new(witness?);
    events.watchdog.sender.send(
        &Order::Start {
            deadline,
            ttl,
            environment,
        },
        witness.as_ref().map(AsFd::as_fd),
    )?;
    events.relay.command_started();
    events.run_until(None, |progress| {
        progress.finished.is_some() || progress.watchdog_ended.is_some()
    });
    // If the watchdog died, its children are ours now.
    while events.progress.finished.is_none() && events.tree.kill() {
        events.wait(Some(SystemClock.elapsed() + SWEEP));
        events.handle_pending();
    }
    Ok(())
}

fn release<E>(events: &mut EventLoop<E>, timeout: Duration) {
    // If the lease thread has panicked, it will not answer either.
    let _ = events.lease_thread.send(Request::Release);
    events.run_until(Some(SystemClock.elapsed() + timeout), |progress| {
        progress.released.is_some()
    });
    match events.progress.released.take() {
        Some(Ok(())) => {}
        _ if events.progress.loss.is_some() => {}
        failure => events
            .notices
            .print(Notice::NotReleased(failure.and_then(Result::err))),
    }
}

fn ending<E>(events: &mut EventLoop<E>) -> Ending<E> {
    let Some((exit, cause)) = events.progress.finished else {
        return Ending::Unwatched;
    };
    match (cause, events.progress.loss.take()) {
        (Some(Cause::Lost | Cause::Unverified | Cause::Overdue), Some(error)) => {
            Ending::Lost(error)
        }
        (Some(Cause::Lost | Cause::Unverified), None) => Ending::Unverified,
        (Some(Cause::HeldTooLong), _) => Ending::HeldTooLong,
        (Some(Cause::Unhealthy(failure)), _) => Ending::Unhealthy(failure),
        (Some(Cause::SteppedDown), _) => Ending::SteppedDown(exit),
        (Some(Cause::Overdue) | None, _) => Ending::Exited(exit),
    }
}
