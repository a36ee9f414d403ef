//! What `run` says of its command, and the exit code that goes with it.

use std::io::{self, ErrorKind};

use tenure::Error;
use tenure::text::{Printable, Span};
use tenure_supervisor::{CheckFailure, Ending, Exit, Job, Leftovers, Notice, signal_name};

use crate::exit::{self, Failure, Outcome};

/// The event's name in JSON, and the message.
pub type Note = (&'static str, String);

pub fn of_notice(notice: &Notice) -> Option<Note> {
    let why = |error: &Option<Error>, otherwise: &str| {
        error
            .as_ref()
            .map_or(otherwise.to_owned(), Error::to_string)
    };
    Some(match notice {
        Notice::Started => return None,
        Notice::Suspended(error) => {
            let why = why(error, "the store did not answer, or tenure was stopped");
            (
                "unverified",
                format!("no pulse was held in time, so the command is suspended ({why})"),
            )
        }
        Notice::Resumed => (
            "verified",
            "the role is still ours, so the command continues".into(),
        ),
        Notice::Leftovers(left) => (
            "leftovers",
            format!("ending what the command left running: {}", list(left)),
        ),
        Notice::Waiting(job) => (
            "unfinished",
            format!(
                "the command has exited, and the role is kept for what it left running: {}. With -o, tenure would not wait",
                list(job)
            ),
        ),
        Notice::Daemons(daemons) => (
            "daemons",
            format!("left running outside the tenure: {}", list(daemons)),
        ),
        Notice::EndsWithContainer(daemons) => (
            "leftovers",
            format!(
                "these end with the container, whose first process is this run: {}. Keep a daemon in the foreground, or raise --grace",
                list(daemons)
            ),
        ),
        Notice::Refused(signal, processes) => (
            "signal-refused",
            format!(
                "not allowed to send {} to {}, which goes on. Run tenure as the same user, as in `sudo tenure run`",
                signal_name(*signal),
                list(processes)
            ),
        ),
        Notice::NotRecorded(why) => ("warning", not_recorded(why)),
        Notice::NotReleased(error) => {
            let why = why(error, "the store did not answer");
            let message = format!(
                "warning: the role was not released, and frees itself within its TTL ({why})"
            );
            ("warning", message)
        }
    })
}

fn not_recorded(why: &Error) -> String {
    format!("warning: the success was not recorded, so its key may run again ({why})")
}

pub fn list(Leftovers { named, others }: &Leftovers) -> String {
    let mut list = Vec::from_iter(named.iter().map(|(pid, name)| match name.as_str() {
        "" => format!("pid {pid}"),
        name => format!("{} (pid {pid})", Printable(name)),
    }));
    list.extend((*others > 0).then(|| format!("and {others} more")));
    list.join(", ")
}

/// What to say of an ending that is no failure of tenure's.
pub fn of_ending(job: &Job, ending: &Ending<Outcome>) -> Option<Note> {
    match ending {
        Ending::SteppedDown(_) => Some(("stopped", "stepped down, as `tenure stop` asked".into())),
        Ending::KilledAfterGrace(_) => {
            let (program, grace) = (Printable(job.program().display()), Span(job.grace));
            let why =
                format!("it did not end within its --grace of {grace} when `tenure stop` asked");
            Some(("killed", format!("{program} was killed: {why}")))
        }
        _ => None,
    }
}

pub fn not_started(error: &io::Error) -> Failure {
    let advice = limit_advice(error);
    Failure::io(format!(
        "cannot supervise, so the command did not run: {error}{advice}"
    ))
}

fn limit_advice(error: &io::Error) -> &'static str {
    match error.raw_os_error() {
        Some(libc::ETOOMANYREFS) => {
            ". Each role that this user holds counts against the limit on open files: raise `ulimit -Hn`"
        }
        _ => "",
    }
}

pub fn outcome(job: &Job, ending: Ending<Outcome>) -> Outcome {
    outcome_of(job, ending, "was ended")
}

fn outcome_of(job: &Job, ending: Ending<Outcome>, fate: &str) -> Outcome {
    let ended = |kind, code, why: &str| {
        let program = Printable(job.program().display());
        Err(Failure::new(kind, code, format!("{program} {fate}: {why}")))
    };
    match ending {
        Ending::Refused(ending) => outcome_of(
            job,
            *ending,
            "had to end, but not all of it could be signalled",
        ),
        Ending::NotAcquired(outcome) => outcome,
        Ending::NotStarted(error) => Err(not_started(&error)),
        Ending::Exited(exit) | Ending::SteppedDown(exit) | Ending::KilledAfterGrace(exit) => {
            exit_code(job, exit)
        }
        Ending::NotSuspendable => ended(
            "lost",
            exit::LOST,
            if cfg!(any(target_os = "macos", tenure_portable)) {
                "it was stopped beyond its deadline, and on this system `fg` would have let it run beside a successor"
            } else {
                "no pulse was held in time, and it could not be suspended because /proc hides some of its processes"
            },
        ),
        Ending::Lost(error) | Ending::Uncommitted(error) => Err(error.into()),
        Ending::Unverified => ended(
            "lost",
            exit::LOST,
            "the role could not be verified for a further TTL after it was suspended",
        ),
        Ending::Unwatched => ended(
            "watchdog",
            exit::of_signal(libc::SIGKILL),
            "tenure's watchdog, its parent, was killed",
        ),
        Ending::HeldTooLong => {
            let longest = Span(job.max_hold.unwrap_or_default());
            ended(
                "max-hold",
                exit::ENDED,
                &format!("it reached its --max-hold of {longest}"),
            )
        }
        Ending::Unhealthy(failure) => {
            let last = match failure {
                CheckFailure::TimedOut => "outlasted --health-timeout".to_owned(),
                CheckFailure::Ended(Exit::Code(code)) => format!("exited with {code}"),
                CheckFailure::Ended(Exit::Signal(signal)) => format!("died of signal {signal}"),
                CheckFailure::Ended(Exit::NotExecuted(errno)) => {
                    format!("could not start: {}", io::Error::from_raw_os_error(errno))
                }
            };
            ended(
                "unhealthy",
                exit::ENDED,
                &format!("its --health check kept failing, and the last one {last}"),
            )
        }
    }
}

pub fn exit_code(job: &Job, exit: Exit) -> Outcome {
    let error = match exit {
        Exit::Code(code) => return Ok(code as u8),
        Exit::Signal(signal) => return Ok(exit::of_signal(signal)),
        Exit::NotExecuted(errno) => io::Error::from_raw_os_error(errno),
    };
    let has_spaces = job.program().as_encoded_bytes().contains(&b' ');
    let (kind, code, advice) = match error.kind() {
        ErrorKind::NotFound if has_spaces => (
            "not-found",
            exit::NOT_FOUND,
            ". A shell command needs `-- sh -c '...'`",
        ),
        ErrorKind::NotFound => (
            "not-found",
            exit::NOT_FOUND,
            ". Check its name, PATH, and its #! line if it is a script",
        ),
        ErrorKind::PermissionDenied => (
            "not-executable",
            exit::NOT_EXECUTABLE,
            ". Check that it is a file with execute permission",
        ),
        _ => ("not-executable", exit::NOT_EXECUTABLE, limit_advice(&error)),
    };
    Err(Failure::new(
        kind,
        code,
        format!(
            "cannot run \"{}\": {error}{advice}",
            Printable(job.program().display())
        ),
    ))
}
