//! `tenure run`

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use tenure::Error;
use tenure::internals::{self, Printable, Span};
use tenure_supervisor::{CheckFailure, ClaimSetup, Ending, Exit, Job, Notice, Won};

use crate::exit::{self, Failure, Outcome};
use crate::options::announce::AnnounceOptions;
use crate::options::claim::ClaimOptions;
use crate::options::limits::LimitOptions;
use crate::report::Reporter;

pub const EXAMPLES: &str = "\
Exit codes: the command's own, or 75 held by another, 76 lost, 65 unjudgeable record, 69 unverified,
74 I/O error, 124 ended by --max-hold or --health, 2 wrong usage.

Examples:
  tenure run backup -- ./backup.sh
  tenure run backup -E 0 --max-hold 2h -- ./backup.sh      # for cron
  tenure run api --store /srv/data --wait --ttl 15s -- ./api";

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    claim: ClaimOptions,

    /// The command and its arguments
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,

    /// Run this with `/bin/sh -c` instead, as flock does
    #[arg(
        short = 'c',
        long = "command",
        value_name = "SCRIPT",
        conflicts_with = "command"
    )]
    script: Option<OsString>,

    #[command(flatten)]
    announce: AnnounceOptions,

    #[command(flatten)]
    limits: LimitOptions,
}

pub fn run(args: Box<Args>, reporter: &mut Reporter) -> Outcome {
    let Args {
        claim: options,
        command,
        script,
        announce,
        limits,
    } = *args;
    reporter.about_role(&options.role);
    options.wait()?;
    announce.validate()?;
    let command = script.map_or(command, |script| {
        vec!["/bin/sh".into(), "-c".into(), script]
    });
    if command.is_empty() {
        return Err(Failure::usage("there is nothing to run: add `-- COMMAND`"));
    }
    let job = limits.job(command);
    if internals::may_enclose(&options.role) {
        let (store, _) = options.prepare(reporter)?;
        if let Some(tenure) = internals::enclosing(&store, &options.role)? {
            return exit_code(
                &job,
                tenure_supervisor::exec(&job, internals::variables(&store, &tenure)),
            );
        }
    }

    // The store is opened after the forks and off the main thread: it may start threads, or hang.
    let informed = Arc::new(OnceLock::new());
    let entrypoint = Path::new(job.program())
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let (mut own, inform) = (reporter.clone(), Arc::clone(&informed));
    let acquire = move |setup: &ClaimSetup| {
        let (store, claim) = options.prepare(&mut own).map_err(Err)?;
        inform.get_or_init(|| own);
        let claim = setup.apply(claim.entrypoint(entrypoint));
        let lease = claim.acquire().map_err(|error| options.refused(error))?;
        let pid_file = announce.write(&lease).map_err(|error| Err(error.into()))?;
        let environment = internals::variables(&store, &lease.fence()).into_iter();
        let environment = environment.map(|(name, value)| (name.to_owned(), value));
        Ok(Won {
            lease,
            has_successor: Box::new(move || {
                let status = store.status(&options.role);
                status.is_ok_and(|status| status.holder.is_some())
            }),
            environment: environment.collect(),
            drop_before_release: Box::new(pid_file),
        })
    };
    let printer = Arc::clone(&informed);
    let ending = tenure_supervisor::supervise(&job, acquire, move |notice| {
        printer
            .get()
            .into_iter()
            .for_each(|reporter| tell(reporter, &notice))
    });
    if let Some(informed) = informed.get() {
        reporter.clone_from(informed);
    }
    conclude(
        &job,
        reporter,
        ending.map_err(|error| {
            Failure::io(format!(
                "cannot supervise, so the command did not run: {error}"
            ))
        })?,
    )
}

fn tell(reporter: &Reporter, notice: &Notice) {
    let why = |error: &Option<Error>, otherwise: &str| {
        error
            .as_ref()
            .map_or(otherwise.to_owned(), Error::to_string)
    };
    match notice {
        Notice::Suspended(error) => {
            let why = why(error, "the store did not answer, or tenure was stopped");
            reporter.note(
                "unverified",
                format!("no pulse was held in time, so the command is suspended ({why})"),
            );
        }
        Notice::Resumed => reporter.note(
            "verified",
            "the role is still ours, so the command continues",
        ),
        Notice::NotReleased(error) => {
            let why = why(error, "the store did not answer");
            reporter.note(
                "warning",
                format!(
                    "warning: the role was not released, and frees itself within its TTL ({why})"
                ),
            );
        }
    }
}

fn conclude(job: &Job, reporter: &Reporter, ending: Ending<Outcome>) -> Outcome {
    let ended = |kind, code, why: &str| {
        Err(Failure::new(
            kind,
            code,
            format!("{} was ended: {why}", Printable(job.program().display())),
        ))
    };
    match ending {
        Ending::NotAcquired(outcome) => outcome,
        Ending::Exited(exit) => exit_code(job, exit),
        Ending::SteppedDown(exit) => {
            reporter.note("stopped", "stepped down, as `tenure stop` asked");
            exit_code(job, exit)
        }
        Ending::Lost(error) => Err(error.into()),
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

fn exit_code(job: &Job, exit: Exit) -> Outcome {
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
        _ => ("not-executable", exit::NOT_EXECUTABLE, ""),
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
