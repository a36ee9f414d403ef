//! `tenure run`

mod messages;
mod nested;
mod notify;

use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use tenure::{Claim, Fence, Store};
use tenure_supervisor::{ClaimSetup, Environment, Notice, NoticePrinter, OneThread, Won};

use self::messages::Note;
use self::notify::Notifier;
use crate::exit::{Failure, Outcome};
use crate::options::announce::AnnounceOptions;
use crate::options::claim::{ClaimOptions, announce_wait};
use crate::options::limits::LimitOptions;
use crate::report::Reporter;

pub const SHORT_EXAMPLE: &str = "\
Example: tenure run backup -- ./backup.sh
`tenure run --help` has every option, and the exit codes.";

/// The options that `-h` shows, so that it fits on one screen.
pub fn shorten_help(option: clap::Arg) -> clap::Arg {
    const COMMON: [&str; 9] = [
        "role",
        "store",
        "ttl",
        "wait",
        "slots",
        "conflict_exit_code",
        "once",
        "once_per",
        "help",
    ];
    let is_common = COMMON.contains(&option.get_id().as_str());
    option.hide_short_help(!is_common)
}

pub const EXAMPLES: &str = "\
Exit codes: the command's own, or 75 held by another, 76 lost, 65 unjudgeable record, 69 unverified,
74 I/O error, 124 ended by --max-hold or --health, 2 wrong usage.

Examples:
  tenure run backup -- ./backup.sh
  tenure run backup -E 0 --max-hold 2h -- ./backup.sh      # for cron
  tenure run api --store /srv/data --wait --ttl 15s -- ./api";

#[derive(Debug, clap::Args)]
#[command(mut_args(shorten_help))]
pub struct Args {
    #[command(flatten)]
    pub claim: ClaimOptions,

    /// The command and its arguments
    #[arg(last = true, value_name = "COMMAND", help_heading = None)]
    command: Vec<OsString>,

    /// Run this with `/bin/sh -c` instead, as flock does
    #[arg(
        short = 'c',
        long = "command",
        value_name = "SCRIPT",
        conflicts_with = "command",
        help_heading = None
    )]
    script: Option<OsString>,

    /// Tell systemd (Type=notify) once this stands by or has started the command, and what it is doing
    #[arg(long, help_heading = None)]
    notify: bool,

    #[command(flatten, next_help_heading = "Telling other programs")]
    announce: AnnounceOptions,

    #[command(flatten)]
    limits: LimitOptions,
}

pub fn run(one_thread: OneThread, args: Box<Args>, reporter: &mut Reporter) -> Outcome {
    let Args {
        claim: options,
        command,
        script,
        notify,
        announce,
        limits,
    } = *args;
    announce.validate()?;
    let command = script.map_or(command, |script| {
        vec!["/bin/sh".into(), "-c".into(), script]
    });
    if command.is_empty() {
        return Err(Failure::usage(match options.role.as_str().parse::<u16>() {
            Ok(_) => {
                "there is nothing to run: add `-- COMMAND`. tenure locks no descriptor: for a part of a script, use `tenure hold ROLE`"
            }
            Err(_) => "there is nothing to run: add `-- COMMAND`",
        }));
    }
    let job = limits.job(command);
    if options.role.may_be_inherited() {
        match enclosing_tenure(&one_thread, &options, reporter)? {
            Ok(Some(environment)) => {
                let _member = tenure_supervisor::join(&environment);
                return match options.once.key() {
                    Some(once) => nested::run_once((&job, environment), once, &options, reporter),
                    None => messages::exit_code(&job, tenure_supervisor::exec(&job, environment)),
                };
            }
            Ok(None) => {}
            Err(code) => return Ok(code),
        }
    }
    let notifier = notify.then(Notifier::from_env).transpose();
    let notifier = notifier
        .map_err(|error| Failure::usage(format!("NOTIFY_SOCKET names no socket: {error}")))?;
    let outputs = Outputs {
        at_first: reporter.clone(),
        with_store: Arc::default(),
        notifier: notifier.unwrap_or_default(),
    };
    let holding = format!("holding role '{}'", options.role);
    let entrypoint = Path::new(job.program()).file_name().unwrap_or_default();
    let entrypoint = options
        .entrypoint_or(&entrypoint.to_string_lossy())
        .to_owned();

    // The store is opened after the forks and off the main thread: it may start threads, or hang.
    let (claims_outputs, stop_signal) = (outputs.clone(), nested::variable(&job));
    let acquire = move |setup: &ClaimSetup| {
        let _standing_by = claims_outputs.notifier.keep_alive();
        let mut reporter = claims_outputs.at_first.clone();
        let (store, claim) = options.prepare(&mut reporter).map_err(Err)?;
        claims_outputs.with_store.get_or_init(|| reporter);
        let claim = claims_outputs
            .clone()
            .tell_of_waits(claim.entrypoint(entrypoint));
        let lease = setup
            .apply(claim)
            .acquire()
            .map_err(|error| options.refused(error, claims_outputs.reporter()))?;
        let pid_file = announce.write(&lease).map_err(|error| Err(error.into()))?;
        let mut environment = environment(&store, &lease.fence());
        environment.extend(stop_signal);
        Ok(Won {
            environment,
            lease,
            has_successor: Box::new(move || {
                let status = store.status(&options.role);
                status.is_ok_and(|status| status.holder.is_some())
            }),
            drop_before_release: Box::new(pid_file),
            note_leftovers: Box::new(|_| ()),
        })
    };
    let observers_outputs = outputs.clone();
    let observe = move |notice: Notice, printer: &NoticePrinter| {
        let note = messages::of_notice(&notice);
        let status = match (&notice, &note) {
            (Notice::Started | Notice::Resumed, _) => Some(&holding),
            (Notice::Suspended(_), Some((_, message))) => Some(message),
            _ => None,
        };
        let warning = status.and_then(|status| observers_outputs.notify(status));
        observers_outputs.print(printer, note.into_iter().chain(warning));
    };
    let code =
        tenure_supervisor::supervise(one_thread, &job, acquire, observe, |ending, printer| {
            outputs.print(printer, messages::of_ending(&job, &ending));
            messages::outcome(&job, ending).unwrap_or_else(|failure| {
                let (reporter, code) = (outputs.reporter().clone(), failure.code);
                printer.print(move || _ = reporter.fail(&failure));
                code
            })
        });
    code.map_err(|error| messages::not_started(&error))
}

/// The environment of the tenure that this run joins, if there is one. Or the exit code of a
/// failure that has been reported.
///
/// A child asks the store, which may start threads: if there is nothing to join, we must still fork.
fn enclosing_tenure(
    one_thread: &OneThread,
    options: &ClaimOptions,
    reporter: &mut Reporter,
) -> Result<Result<Option<Environment>, u8>, Failure> {
    let answer = tenure_supervisor::in_child_process(one_thread, || {
        let joined = options.prepare(reporter).and_then(|(store, _)| {
            let tenure = store.inherited_fence(&options.role)?;
            Ok(tenure.map(|tenure| environment(&store, &tenure)))
        });
        joined.map_err(|failure| reporter.fail(&failure))
    });
    answer.map_err(|error| messages::not_started(&error))
}

fn environment(store: &Store, tenure: &Fence) -> Environment {
    let variables = tenure.variables(store).into_iter();
    variables
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

/// Where the threads of a run send what they have to say.
#[derive(Clone)]
struct Outputs {
    at_first: Reporter,
    /// The reporter that names the store, once that is open.
    with_store: Arc<OnceLock<Reporter>>,
    notifier: Notifier,
}

impl Outputs {
    fn reporter(&self) -> &Reporter {
        self.with_store.get().unwrap_or(&self.at_first)
    }

    fn print(&self, printer: &NoticePrinter, notes: impl IntoIterator<Item = Note>) {
        for (event, message) in notes {
            let reporter = self.reporter().clone();
            printer.print(move || reporter.note(event, message));
        }
    }

    /// Returns a warning if systemd could not be told.
    fn notify(&self, status: &str) -> Option<Note> {
        let error = self.notifier.ready(status).err()?;
        Some((
            "warning",
            format!("warning: cannot notify systemd through NOTIFY_SOCKET: {error}"),
        ))
    }

    fn tell_of_waits(self, claim: Claim) -> Claim {
        claim.on_wait(move |obstacle| {
            let warning = self.notify(&format!("standing by: {obstacle}"));
            // This is the thread that claims, and a takeover matters more than a message.
            if !tenure_supervisor::stderr_is_full() {
                announce_wait(self.reporter(), obstacle);
                if let Some((event, message)) = warning {
                    self.reporter().note(event, message);
                }
            }
        })
    }
}
