//! The course of a run, on the wrapper's main thread: stand by, hold, release.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::AsFd;
use std::process::ExitStatus;
use std::time::Duration;

use tenure::internals::{Clock, SystemClock};

use super::desk::Desk;
use super::keeper::{Acquired, Request};
use super::protocol::{Cause, Exit, Order};
use super::{Ending, Notice, signals};

/// How long to wait for the store when there is nothing else left to do; a TTL if that is less.
const PATIENCE: Duration = Duration::from_secs(5);
/// How often a tree without a watchdog is killed again.
const SWEEP: Duration = Duration::from_millis(20);

pub fn run<E>(mut desk: Desk<E>) -> io::Result<Ending<E>> {
    let ending = match stand_by(&mut desk) {
        Some(Ok(acquired)) => use_tenure(&mut desk, acquired),
        Some(Err(error)) => hindrance(&desk).unwrap_or(Ok(Ending::NotAcquired(error))),
        None => hindrance(&desk).unwrap_or(Ok(Ending::Unwatched)),
    };
    desk.watchdog.hang_up();
    // Reaped here, because a container may have no init that would.
    desk.attend_until(Some(SystemClock.elapsed() + PATIENCE), |facts| {
        facts.watchdog_ended.is_some()
    });
    desk.teller.finish();
    if matches!(ending, Ok(Ending::Exited(Exit::Signal(libc::SIGINT))))
        && desk.relay.shares_interrupt()
    {
        signals::suffer(libc::SIGINT);
    }
    ending
}

/// Waits for the result of the claim. There is none if it had to be called off and the store hangs.
fn stand_by<E>(desk: &mut Desk<E>) -> Option<Result<Acquired, E>> {
    desk.attend_until(None, |facts| {
        facts.claim.is_some() || facts.told_to_stop.is_some() || facts.watchdog_ended.is_some()
    });
    if desk.facts.claim.is_none() {
        desk.stop.request();
        desk.attend_until(Some(SystemClock.elapsed() + PATIENCE), |facts| {
            facts.claim.is_some()
        });
    }
    // Once more, so that every signal that was sent before we won has been seen.
    desk.attend();
    desk.facts.claim.take()
}

/// The ending, if something keeps the command from being started.
fn hindrance<E>(desk: &Desk<E>) -> Option<io::Result<Ending<E>>> {
    let stopped = desk
        .facts
        .told_to_stop
        .map(|signal| Ok(Ending::Exited(Exit::Signal(signal))));
    stopped.or_else(|| {
        desk.facts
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

fn use_tenure<E>(desk: &mut Desk<E>, acquired: Acquired) -> io::Result<Ending<E>> {
    let patience = PATIENCE.min(acquired.ttl);
    let not_run = hindrance(desk).or_else(|| hold(desk, acquired).err().map(Err));
    release(desk, patience);
    not_run.unwrap_or_else(|| Ok(ending(desk)))
}

/// Starts the command, and returns when its tree is gone.
fn hold<E>(
    desk: &mut Desk<E>,
    Acquired {
        deadline,
        ttl,
        environment,
        witness,
    }: Acquired,
) -> io::Result<()> {
    // Never closed: on a share, closing waits for the store.
    let witness = ManuallyDrop::new(witness?);
    desk.watchdog.sender.send(
        &Order::Start {
            deadline,
            ttl,
            environment,
        },
        witness.as_ref().map(AsFd::as_fd),
    )?;
    desk.relay.command_started();
    desk.attend_until(None, |facts| {
        facts.finished.is_some() || facts.watchdog_ended.is_some()
    });
    // If the watchdog died, its children are ours now.
    while desk.facts.finished.is_none() && desk.tree.kill() {
        desk.wait(Some(SystemClock.elapsed() + SWEEP));
        desk.attend();
    }
    Ok(())
}

fn release<E>(desk: &mut Desk<E>, patience: Duration) {
    // If the keeper has panicked, it will not answer either.
    let _ = desk.keeper.send(Request::Release);
    desk.attend_until(Some(SystemClock.elapsed() + patience), |facts| {
        facts.released.is_some()
    });
    match desk.facts.released.take() {
        Some(Ok(())) => {}
        _ if desk.facts.loss.is_some() => {}
        failure => desk
            .teller
            .tell(Notice::NotReleased(failure.and_then(Result::err))),
    }
}

fn ending<E>(desk: &mut Desk<E>) -> Ending<E> {
    let Some((exit, cause)) = desk.facts.finished else {
        return Ending::Unwatched;
    };
    match (cause, desk.facts.loss.take()) {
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
