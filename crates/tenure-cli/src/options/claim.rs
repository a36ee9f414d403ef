//! The options of the commands that claim a role.

use std::io::IsTerminal;
use std::time::Duration;

use tenure::text::Printable;
use tenure::{Claim, Error, OnCorrupt, Role, Store, Timing};

use super::once::OnceOptions;
use super::store::StoreOption;
use super::{duration, role};
use crate::exit::{self, Failure, Outcome};
use crate::report::Reporter;
use crate::slips;

#[derive(Debug, clap::Args)]
pub struct ClaimOptions {
    /// Any name of up to 200 bytes; letter case does not matter
    #[arg(value_parser = role::parse)]
    pub role: Role,

    /// Catches the duration in `--wait 30s`, and a command that lacks its `--`.
    #[arg(hide = true)]
    stray: Vec<String>,

    #[command(flatten)]
    pub store: StoreOption,

    /// How long a silent holder keeps the role [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    pub ttl: Option<Duration>,

    /// The time between pulses [default: TTL/20 and at most 3s; on S3, TTL/6]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    pub pulse: Option<Duration>,

    /// Stand by for the role, instead of being refused
    #[arg(long, value_name = "DURATION", require_equals = true, value_parser = duration::parse)]
    #[arg(group = "waiting")]
    wait: Option<Option<Duration>>,

    /// The same as --wait=DURATION
    #[arg(short = 'w', alias = "timeout", value_name = "DURATION", value_parser = duration::parse)]
    #[arg(group = "waiting")]
    wait_for: Option<Duration>,

    /// Be refused at once if the role is held (the default)
    #[arg(short = 'n', long = "nonblock", aliases = ["nb", "nonblocking"], group = "waiting")]
    _nonblock: bool,

    /// The default, as flock takes it.
    #[arg(
        short = 'x',
        short_alias = 'e',
        long = "exclusive",
        hide = true,
        conflicts_with = "shared"
    )]
    _exclusive: bool,

    /// Hold the role beside other shared holders, as readers do
    #[arg(short, long, conflicts_with = "slots")]
    shared: bool,

    /// Hold this role too; give it once for each
    #[arg(long, value_name = "ROLE", value_parser = role::parse)]
    pub with: Vec<Role>,

    /// Make the earlier standbys that also gave this leave, and leave for a later one
    #[arg(long)]
    supersede: bool,

    /// Wait ahead of standbys with a lower one; it never displaces a holder
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        allow_negative_numbers = true
    )]
    priority: i32,

    /// Admit this many holders at once, up to 1000
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    slots: u16,

    /// The exit code of a refusal; 0 is silent
    #[arg(short = 'E', long, value_name = "N", default_value_t = exit::HELD)]
    pub conflict_exit_code: u8,

    /// What to do about a record that cannot be understood
    #[arg(
        long,
        value_name = "POLICY",
        default_value = "refuse",
        ignore_case = true
    )]
    on_corrupt: CorruptPolicy,

    /// Never shorten a wait on a timestamp's word
    #[arg(long)]
    ignore_clock: bool,

    /// Who holds the role [default: $TENURE_OWNER, else user@host]
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,

    /// Advice to print in a refusal
    #[arg(long, value_name = "TEXT")]
    hint: Option<String>,

    /// Why the role is held, for refusals and `status`
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// Where the holder can be reached, such as its URL, for refusals and `status`
    #[arg(long, value_name = "TEXT")]
    address: Option<String>,

    /// What launched this, for refusals and `status` [default: the program's name]
    #[arg(long, value_name = "NAME")]
    entrypoint: Option<String>,

    #[command(flatten)]
    pub once: OnceOptions,

    /// How long to wait, once that is settled; `None` is for ever.
    #[arg(skip)]
    wait_limit: Option<Duration>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum CorruptPolicy {
    /// Exit with 65
    Refuse,
    /// Replace it once it has stayed unchanged for a TTL
    Reclaim,
}

impl ClaimOptions {
    /// Checks the options, opens the store and describes the claim. Nothing is claimed yet.
    pub fn prepare(&self, reporter: &mut Reporter) -> Result<(Store, Claim), Failure> {
        reporter.about_role(&self.role);
        let store = self.store.open(reporter)?;
        tracing::debug!(role = %self.role, "asking for role '{}' in {}", self.role, Printable(store.location().display()));
        let (claim, waiting, recovering) =
            (store.claim(&self.role), reporter.clone(), reporter.clone());
        let claim = match self.pulse {
            Some(pulse) => claim.timing(Timing::new(self.ttl(), pulse)?),
            None => claim.ttl(self.ttl())?,
        };
        let claim = self.once.key().into_iter().fold(claim, Claim::once);
        let claim = self.with.iter().fold(claim, Claim::with);
        let claim = if self.shared {
            claim.shared()
        } else {
            claim.slots(self.slots)
        };
        let claim = if self.supersede {
            claim.supersede()
        } else {
            claim
        };
        let claim = claim
            .priority(self.priority)
            .ignore_clock(self.ignore_clock)
            .on_corrupt(match self.on_corrupt {
                CorruptPolicy::Refuse => OnCorrupt::Refuse,
                CorruptPolicy::Reclaim => OnCorrupt::Reclaim,
            })
            .owner(self.owner.as_deref().unwrap_or_default())
            .hint(self.hint.as_deref().unwrap_or_default())
            .reason(self.reason.as_deref().unwrap_or_default())
            .address(self.address.as_deref().unwrap_or_default())
            .on_wait(move |obstacle| announce_wait(&waiting, obstacle))
            .on_recovery(move || {
                if !tenure_supervisor::stderr_is_full() {
                    recovering.note("recovered", "the store works again");
                }
            });
        let claim = match self.wait_limit {
            Some(limit) => claim.wait_for(limit),
            None => claim.wait(),
        };
        Ok((store, claim))
    }

    fn ttl(&self) -> Duration {
        self.ttl.unwrap_or(Timing::default().ttl())
    }

    pub fn entrypoint_or<'a>(&'a self, program: &'a str) -> &'a str {
        let named = self
            .entrypoint
            .as_deref()
            .filter(|name| !name.trim().is_empty());
        named.unwrap_or(program)
    }

    /// Checks what the parser cannot, and fixes what depends on the time of the call.
    pub fn settle(&mut self, reporter: &mut Reporter) -> Result<(), Failure> {
        reporter.about_role(&self.role);
        self.wait_limit = self.read_wait(reporter)?;
        [&self.role]
            .into_iter()
            .chain(&self.with)
            .try_for_each(role::refuse_lock_file)?;
        Timing::new(self.ttl(), self.pulse.unwrap_or(self.ttl() / 20))?;
        self.once.settle()?;
        if self.once.key().is_some() && (self.slots > 1 || self.shared) {
            let option = if self.shared { "--shared" } else { "--slots" };
            return Err(Failure::usage(format!(
                "--once and --once-per need a role with one slot: leave {option} out"
            )));
        }
        Ok(())
    }

    fn read_wait(&mut self, reporter: &mut Reporter) -> Result<Option<Duration>, Failure> {
        let (words, name) = (slips::own_words(), self.role.to_string());
        // flock takes its time after `--wait`, where we expect the role.
        let misplaced = duration::parse(&name)
            .ok()
            .filter(|_| slips::follows_wait(&words, &name));
        match (self.wait, self.stray.as_slice(), misplaced) {
            (Some(None), [word], _) if duration::parse(word).is_ok() => {
                Ok(duration::parse(word).ok())
            }
            (Some(None), [role], Some(limit)) => {
                self.role = role::parse(role)?;
                reporter.about_role(&self.role);
                Ok(Some(limit))
            }
            (Some(None), [], Some(_)) => Err(Failure::usage(format!(
                "the role is missing. To wait that long for a role, write `ROLE --wait={name}`. \
                     If '{name}' is the role, put it before --wait"
            ))),
            (Some(limit), [], _) => Ok(limit),
            (None, [], _) => Ok(Some(self.wait_for.unwrap_or_default())),
            (_, [word, ..], _) if duration::parse(word).is_ok() => Err(Failure::usage(format!(
                "unexpected \"{}\": give each duration as one word, such as --wait=1h30m",
                Printable(word)
            ))),
            (_, stray, misplaced) => {
                let command = &stray[usize::from(misplaced.is_some() && stray.len() > 1)..];
                Err(Failure::usage(
                    match std::env::args_os().any(|word| word == "--") {
                        true => format!(
                            "unexpected \"{}\" after the role '{name}': quote a role that has spaces, and put `--` before a command",
                            Printable(&command[0])
                        ),
                        false => format!(
                            "unexpected \"{}\" after the role: put `--` before a command, as in `{}`",
                            Printable(&command[0]),
                            slips::with_dashes(&words, command)
                        ),
                    },
                ))
            }
        }
    }

    /// How a claim that failed ends the command.
    pub fn refused(&self, error: Error, reporter: &Reporter) -> Outcome {
        match error {
            Error::Held(ref refusal) => self.conflict((&error).into(), refusal.needs_attention()),
            // All is well, so cron must have nothing to mail.
            Error::AlreadyDone { .. } if reporter.json || std::io::stderr().is_terminal() => {
                reporter.note("already-done", format!("skipped: {error}"));
                Ok(0)
            }
            Error::AlreadyDone { .. } => {
                tracing::debug!(role = %self.role, "skipped: {error}");
                Ok(0)
            }
            other => Err(other.into()),
        }
    }

    /// Gives a refusal the exit code that the caller chose. One that will not pass is never silent.
    pub fn conflict(&self, refusal: Failure, needs_attention: bool) -> Outcome {
        match self.conflict_exit_code {
            0 if needs_attention => Err(refusal),
            0 => Ok(0),
            code => Err(Failure { code, ..refusal }),
        }
    }
}

/// Waiting for a holder is all going well, so only a person is told. A store that is away is not.
pub fn announce_wait(reporter: &Reporter, obstacle: &Error) {
    let is_watched = std::io::stderr().is_terminal();
    let message = match obstacle {
        Error::Held(refusal) if is_watched => {
            let summary = refusal.to_string();
            format!("waiting: {}", summary.lines().next().unwrap_or_default())
        }
        Error::Held(_) => return,
        Error::Unjudgeable { record, why, .. } => {
            format!(
                "waiting: {} cannot be judged: {}",
                Printable(record),
                Printable(why)
            )
        }
        Error::Unverified { why, .. } => format!("waiting for the store: {}", Printable(why)),
        other => format!("waiting for the store: {other}"),
    };
    reporter.note("waiting", message);
}
