//! The options of the commands that claim a role.

use std::io::IsTerminal;
use std::time::Duration;

use tenure::internals::Printable;
use tenure::{Claim, Error, OnCorrupt, Role, Store, Timing};

use super::duration;
use super::store::StoreOption;
use crate::exit::{self, Failure, Outcome};
use crate::report::Reporter;

#[derive(Debug, clap::Args)]
pub struct ClaimOptions {
    /// The role: 1 to 63 ASCII letters, digits, '_' or '-'; letter case does not matter
    pub role: Role,

    /// Catches the duration in `--wait 30s`, and a command that lacks its `--`.
    #[arg(hide = true)]
    stray: Vec<String>,

    #[command(flatten)]
    pub store: StoreOption,

    /// How long a silent holder keeps the role
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = duration::parse)]
    ttl: Duration,

    /// The time between pulses [default: TTL/20, at most 3s]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    pulse: Option<Duration>,

    /// Stand by until the role is free, or for that long, instead of being refused
    #[arg(long, value_name = "DURATION", require_equals = true, value_parser = duration::parse)]
    #[arg(group = "waiting")]
    wait: Option<Option<Duration>>,

    /// The same as --wait=DURATION
    #[arg(short = 'w', alias = "timeout", value_name = "DURATION", value_parser = duration::parse)]
    #[arg(group = "waiting")]
    wait_for: Option<Duration>,

    /// Be refused at once if the role is held (the default)
    #[arg(short = 'n', long = "nonblock", group = "waiting")]
    _nonblock: bool,

    /// The exit code when the role is held by another; with 0, a refusal is silent
    #[arg(short = 'E', long, value_name = "N", default_value_t = exit::HELD)]
    conflict_exit_code: u8,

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

    /// Who holds the role [default: user@host]
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,

    /// Advice to print in a refusal
    #[arg(long, value_name = "TEXT")]
    hint: Option<String>,

    /// Why the role is held, for refusals and `status`
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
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
        let wait = self.wait()?;
        let timing = match self.pulse {
            Some(pulse) => Timing::new(self.ttl, pulse)?,
            None => Timing::from_ttl(self.ttl)?,
        };
        let store = self.store.open(reporter)?;
        let waiting = reporter.clone();
        let claim = store
            .claim(&self.role)
            .timing(timing)
            .ignore_clock(self.ignore_clock)
            .on_corrupt(match self.on_corrupt {
                CorruptPolicy::Refuse => OnCorrupt::Refuse,
                CorruptPolicy::Reclaim => OnCorrupt::Reclaim,
            })
            .owner(self.owner.as_deref().unwrap_or_default())
            .hint(self.hint.as_deref().unwrap_or_default())
            .reason(self.reason.as_deref().unwrap_or_default())
            .on_wait(move |obstacle| announce_wait(&waiting, obstacle));
        let claim = match wait {
            Some(limit) => claim.wait_for(limit),
            None => claim.wait(),
        };
        Ok((store, claim))
    }

    /// How long to wait; `None` is for ever.
    pub fn wait(&self) -> Result<Option<Duration>, Failure> {
        match (self.wait, self.stray.as_slice()) {
            (Some(limit), []) => Ok(limit),
            (None, []) => Ok(Some(self.wait_for.unwrap_or_default())),
            (Some(None), [word]) if duration::parse(word).is_ok() => Ok(duration::parse(word).ok()),
            (_, [word, ..]) if duration::parse(word).is_ok() => Err(Failure::usage(format!(
                "unexpected \"{}\": give each duration as one word, such as --wait=1h30m",
                Printable(word)
            ))),
            (_, [word, ..]) => Err(Failure::usage(format!(
                "unexpected \"{}\" after the role '{}': put `--` before a command",
                Printable(word),
                self.role
            ))),
        }
    }

    /// How a claim that failed ends the command.
    pub fn refused(&self, error: Error) -> Outcome {
        match error {
            Error::Held(_) => self.conflict(error.into()),
            other => Err(other.into()),
        }
    }

    /// Gives a refusal the exit code that the caller chose.
    pub fn conflict(&self, refusal: Failure) -> Outcome {
        match self.conflict_exit_code {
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
        Error::Unjudgeable { record, why, .. } if is_watched => {
            format!(
                "waiting to reclaim {}: {}",
                Printable(record),
                Printable(why)
            )
        }
        Error::Unverified { why, .. } => format!("waiting for the store: {}", Printable(why)),
        _ => return,
    };
    reporter.note("waiting", message);
}
