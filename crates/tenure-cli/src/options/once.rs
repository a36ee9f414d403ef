//! The options that make a job run once.

use std::num::NonZeroU32;
use std::time::Duration;

use tenure::internals::{OnceSettings, duration};
use tenure::{Error, Once, Period};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Running once")]
#[command(group = clap::ArgGroup::new("keyed").args(["once", "once_per"]).multiple(true))]
pub struct OnceOptions {
    /// Skip, and exit with 0, if the role has succeeded with this key
    #[arg(long, value_name = "KEY", value_parser = Once::key)]
    once: Option<Once>,

    /// The same, with this hour, day or other period as the key
    ///
    /// If a role has several such jobs, give each a name with --once as well
    #[arg(long, value_name = "DURATION")]
    once_per: Option<Period>,

    /// Set the time zone of the role's periods, such as Europe/Berlin [default: that of its first caller]
    #[arg(long, value_name = "NAME", requires = "once_per")]
    zone: Option<String>,

    /// Begin each period this much later: with 1d, 22h makes it a night
    #[arg(long, value_name = "DURATION", requires = "once_per", value_parser = duration::parse)]
    offset: Option<Duration>,

    /// On PostgreSQL, count only a committed `SELECT tenure_succeed(role, token, key)` as a success
    #[arg(long, requires = "keyed")]
    on_commit: bool,

    /// Try a key at most this often; 1 is "at most once" [default: until it succeeds]
    #[arg(long, value_name = "N", requires = "keyed")]
    attempts: Option<NonZeroU32>,
}

impl OnceOptions {
    /// Takes the key from the present period, so that a long wait does not change it.
    pub fn settle(&mut self) -> Result<(), Error> {
        let key = self.once.as_ref().map(Once::as_str);
        self.once = OnceSettings {
            key,
            period: self.once_per,
            zone: self.zone.as_deref(),
            offset: self.offset,
            attempts: self.attempts,
            on_commit: self.on_commit,
        }
        .once()?;
        Ok(())
    }

    pub fn key(&self) -> Option<Once> {
        self.once.clone()
    }
}
