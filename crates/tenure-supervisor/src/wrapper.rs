//! The course of a run, on the wrapper's main thread: stand by, hold, release.

use std::io;
use std::mem::ManuallyDrop;
use std::process::ExitStatus;
use std::time::Duration;

use tenure::internals::{self, Clock, Mark, SystemClock};

use crate::event_loop::{EventLoop, STDERR_TIMEOUT};
use crate::lease_thread::{Acquired, Request};
use crate::os::{self, signals};
use crate::protocol::{Exit, Order, Report};
use crate::{Ending, Leftovers, Notice, NoticePrinter, outcome};

/// How long to wait for the store when there is nothing else left to do; a TTL if that is less.
const STORE_TIMEOUT: Duration = Duration::from_secs(5);
/// How often a tree without a watchdog is killed again.
const SWEEP: Duration = Duration::from_millis(20);

pub fn run<E, T>(
    mut events: EventLoop<E>,
    grace: Duration,
    conclude: impl FnOnce(Ending<E>, &NoticePrinter) -> T,
) -> T {
    let ending = match stand_by(&mut events) {
        Some(Ok(acquired)) => use_tenure(&mut events, acquired),
        Some(Err(error)) => reason_not_to_start(&events).unwrap_or(Ending::NotAcquired(error)),
        None => reason_not_to_start(&events).unwrap_or(Ending::Unwatched),
    };
    events.watchdog.hang_up();
    // Reaped here, because a container may have no init that would.
    events.run_until(Some(SystemClock.elapsed() + STORE_TIMEOUT), |progress| {
        progress.watchdog_ended.is_some()
    });
    if matches!(ending, Ending::Exited(Exit::Code(_))) {
        let_daemons_finish(&mut events, grace);
    }
    let was_interrupted = matches!(
        ending,
        Ending::Exited(Exit::Signal(os::meanings::INTERRUPT))
    );
    let conclusion = conclude(ending, &events.printer);
    events.finish_printing();
    if was_interrupted && events.relay.shares_interrupt() {
        signals::take_default_action(os::meanings::INTERRUPT);
    }
    conclusion
}

/// When a container's first process exits, the kernel kills all others. So it waits a while for them.
fn let_daemons_finish<E>(events: &mut EventLoop<E>, grace: Duration) {
    if !os::own_pid().is_init() {
        return;
    }
    let limit = SystemClock.elapsed().saturating_add(grace);
    events.handle_pending();
    while events.progress.has_children
        && !events.relay.was_asked_to_end()
        && SystemClock.elapsed() < limit
    {
        events.wait(Some(limit));
        events.handle_pending();
    }
    if let Some(daemons) = Leftovers::among(&events.tree.list()) {
        events.notify(Notice::EndsWithContainer(daemons));
    }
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
        // The lease thread may be stuck in a message of its own.
        let timeout = if os::stderr_is_full() {
            STDERR_TIMEOUT
        } else {
            STORE_TIMEOUT
        };
        events.run_until(Some(SystemClock.elapsed() + timeout), |progress| {
            progress.claim.is_some()
        });
    }
    // Once more, so that every signal that was sent before we won has been seen.
    events.handle_pending();
    events.progress.claim.take()
}

/// The ending, if something keeps the command from being started.
fn reason_not_to_start<E>(events: &EventLoop<E>) -> Option<Ending<E>> {
    let stopped = events
        .progress
        .told_to_stop
        .map(|signal| Ending::Exited(Exit::Signal(signal)));
    stopped.or_else(|| {
        events
            .progress
            .watchdog_ended
            .map(|status| Ending::NotStarted(early_death(status)))
    })
}

fn early_death(watchdog: ExitStatus) -> io::Error {
    match watchdog.code() {
        Some(errno) => io::Error::from_raw_os_error(errno),
        None => io::Error::other(format!("the watchdog ended with {watchdog}")),
    }
}

fn use_tenure<E>(events: &mut EventLoop<E>, acquired: Acquired) -> Ending<E> {
    let (ttl, has_key, needs_commit) =
        (acquired.tenure.ttl, acquired.has_key, acquired.needs_commit);
    let not_run = reason_not_to_start(events)
        .or_else(|| hold(events, acquired).err().map(Ending::NotStarted));
    // A terminal's Ctrl-C can end the command before the wrapper has read its own.
    events.handle_signals();
    let effects = &events.progress.effects;
    let amend = |summary| outcome::amended(summary, effects, events.relay.passed_on());
    let summary = events.progress.finished.map(amend);
    let signalled = events.relay.was_asked_to_end() && !effects.were_in_vain();
    let recorded = match summary {
        Some(summary) => outcome::recorded(summary, signalled),
        None if events.progress.told_to_stop.is_some() => tenure::Ending::Stopped,
        None => tenure::Ending::Failed,
    };
    let exit_code = summary.map(|summary| summary.exit.shell_code());
    // A success that is not recorded means that the work is done again, which is worth a longer wait.
    let timeout = match has_key && recorded == tenure::Ending::Succeeded {
        true => ttl + STORE_TIMEOUT,
        false => ttl.min(STORE_TIMEOUT),
    };
    if let Some(code) = exit_code {
        tracing::debug!("the command ended with {code}");
    }
    let mut report = internals::Report::of(Mark::Said(recorded), exit_code);
    report.cause = summary.and_then(|it| outcome::cause(it, signalled));
    release(events, Request::Release(report), timeout);
    let uncommitted = match events.progress.recorded.take() {
        Some(Err(why)) if !needs_commit => {
            events.notify(Notice::NotRecorded(why));
            None
        }
        None if needs_commit && recorded == tenure::Ending::Succeeded => Some(
            tenure::Error::unverified("the store did not say whether the work was committed"),
        ),
        recorded => recorded.and_then(Result::err),
    };
    let ran = summary.map(|summary| outcome::ending(summary, events.progress.loss.take()));
    match not_run.or(ran).unwrap_or(Ending::Unwatched) {
        ending @ Ending::Exited(_) => uncommitted.map_or(ending, Ending::Uncommitted),
        ending @ Ending::Lost(_) => ending,
        ending if events.progress.effects.refused => Ending::Refused(Box::new(ending)),
        ending => ending,
    }
}

/// Starts the command, and returns when its tree is gone.
fn hold<E>(
    events: &mut EventLoop<E>,
    Acquired {
        tenure, witness, ..
    }: Acquired,
) -> io::Result<()> {
    // Never closed: on a share, closing waits for the store.
    let witness = ManuallyDrop::new(witness?);
    os::follow_orphans(&tenure.token);
    events
        .watchdog
        .sender
        .send(&Order::Start(tenure), witness.as_ref().map(os::lend))?;
    events.relay.command_started();
    tracing::debug!("started the command");
    events.notify(Notice::Started);
    events.run_until(None, |progress| {
        progress.finished.is_some() || progress.watchdog_ended.is_some()
    });
    if events.progress.finished.is_none() {
        kill_tree(events);
    }
    Ok(())
}

/// The watchdog has died, so its children are ours now, also those that cannot be listed.
fn kill_tree<E>(events: &mut EventLoop<E>) {
    let daemons = events.progress.daemons.iter();
    events
        .tree
        .spare_too(daemons.filter_map(|pid| os::Pid::from_raw(*pid)));
    loop {
        events.tree.kill();
        for (signal, processes) in events.tree.take_refusals() {
            events.handle_report(Report::Refused(signal, processes));
        }
        let has_unlisted = events.progress.has_children && !events.tree.spares_some();
        if !has_unlisted && events.tree.list().is_empty() {
            return;
        }
        events.wait(Some(SystemClock.elapsed() + SWEEP));
        events.handle_pending();
    }
}

fn release<E>(events: &mut EventLoop<E>, request: Request, timeout: Duration) {
    // If the lease thread has panicked, it will not answer either.
    let _ = events.lease_thread.send(request);
    events.run_until(Some(SystemClock.elapsed() + timeout), |progress| {
        progress.is_done_with_store
    });
    match events.progress.released.take() {
        Some(Ok(())) => {}
        _ if events.progress.loss.is_some() => {}
        failure => events.notify(Notice::NotReleased(failure.and_then(Result::err))),
    }
}
