//! `tenure run`

mod messages;
mod notify;

use std::ffi::OsString;
use std::sync::{Arc, OnceLock};

use tenure::{Claim, internals};
use tenure_supervisor::{ClaimSetup, Notice, NoticePrinter, OneThread, Won, stop_signal_variable};

use self::messages::Note;
use self::notify::Notifier;
use crate::entrypoint;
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
    const COMMON: [&str; 12] = [
        "role",
        "shared",
        "store",
        "ttl",
        "wait",
        "wait_for",
        "max_hold",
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
    let entrypoint = script.as_deref().map(entrypoint::of_script);
    let entrypoint = entrypoint.or_else(|| entrypoint::of_command(&command));
    let command = script.map_or(command, |script| {
        vec!["/bin/sh".into(), "-c".into(), script]
    });
    if command.is_empty() {
        return Err(Failure::usage(match options.role.as_str().parse::<u16>() {
            Ok(_) => {
                "there is nothing to run: add `-- COMMAND`. tenure locks no descriptor: for a part of a script, use `tenure acquire`"
            }
            Err(_) => "there is nothing to run: add `-- COMMAND`",
        }));
    }
    let job = limits.job(command);
    let notifier = notify.then(Notifier::from_env).transpose();
    let notifier = notifier
        .map_err(|error| Failure::usage(format!("NOTIFY_SOCKET names no socket: {error}")))?;
    let outputs = Outputs {
        at_first: reporter.clone(),
        with_store: Arc::default(),
        notifier: notifier.unwrap_or_default(),
    };
    let holding = format!("holding role '{}'", options.role);
    let entrypoint = options
        .entrypoint_or(&entrypoint.unwrap_or_default())
        .to_owned();

    // The store is opened after the forks and off the main thread: it may start threads, or hang.
    let (claims_outputs, stop_signal) = (outputs.clone(), stop_signal_variable(job.stop_signal));
    let acquire = move |setup: &ClaimSetup| {
        let _standing_by = claims_outputs.notifier.keep_alive();
        let mut reporter = claims_outputs.at_first.clone();
        let (store, claim) = options.prepare(&mut reporter).map_err(Err)?;
        claims_outputs.with_store.get_or_init(|| reporter);
        let claim = claims_outputs
            .clone()
            .tell_of_waits(claim.entrypoint(entrypoint));
        let refused = |error| options.refused(error, claims_outputs.reporter());
        let claim = internals::nested(claim).map_err(refused)?;
        let joined = internals::joined(&claim);
        let member = joined
            .as_ref()
            .map(|it| tenure_supervisor::join(it.token()));
        let lease = setup.apply(claim).acquire().map_err(refused)?;
        // The files of a joined tenure are its holder's.
        let pid_file = joined.is_none().then(|| announce.write(&lease)).transpose();
        let pid_file = pid_file.map_err(|error| Err(error.into()))?;
        let (own, role) = (lease.fence(), lease.role().clone());
        let variables = options.store.variables(&store, &internals::shown(&lease));
        let variables = variables
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value));
        Ok(Won {
            environment: variables.chain(stop_signal).collect(),
            lease,
            has_successor: Box::new(move || {
                store
                    .status(&role)
                    .is_ok_and(|status| status.holder.is_some())
            }),
            drop_before_release: Box::new((pid_file, member)),
            note_leftovers: Box::new(move |left| {
                internals::note_leftovers(&own, &messages::list(left));
            }),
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
