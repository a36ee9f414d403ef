//! The options that say when and how tenure ends a command.

use std::ffi::OsString;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};

use super::duration;
use tenure_supervisor::{HealthCheck, HealthTiming, Job, parse_stop_signal};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Ending the command")]
pub struct LimitOptions {
    /// What the command gets in place of TERM, such as QUIT for nginx: a name or a number
    #[arg(long, value_name = "SIGNAL", default_value = "TERM", value_parser = parse_stop_signal)]
    stop_signal: i32,

    /// From TERM to KILL when tenure ends the command, and the time that a failed command's children get to finish
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration::parse)]
    grace: Duration,

    /// When the command exits, release the role and leave all that it started running, as flock does
    #[arg(short = 'o', long)]
    close: bool,

    /// End the command after this long, and exit with 124
    #[arg(long, value_name = "DURATION", value_parser = duration::positive)]
    max_hold: Option<Duration>,

    /// A shell command; when it keeps failing, end the command and exit with 124
    #[arg(long, value_name = "COMMAND", value_parser = OsStringValueParser::new().try_map(not_blank))]
    health: Option<OsString>,

    /// The time between health checks
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration::positive)]
    #[arg(requires = "health")]
    health_interval: Duration,

    /// A health check that takes longer has failed
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration::positive)]
    #[arg(requires = "health")]
    health_timeout: Duration,

    /// Failures this soon after the start do not count, until a check has passed
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = duration::parse)]
    #[arg(requires = "health")]
    health_start_period: Duration,

    /// How many failures in a row end the command
    #[arg(long, value_name = "N", default_value_t = 3, requires = "health")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    health_retries: u32,
}

impl LimitOptions {
    /// The job of running `command` within these limits.
    pub fn job(self, command: Vec<OsString>) -> Job {
        let timing = HealthTiming {
            interval: self.health_interval,
            timeout: self.health_timeout,
            start_period: self.health_start_period,
            retries: self.health_retries,
        };
        Job {
            command,
            stop_signal: self.stop_signal,
            grace: self.grace,
            max_hold: self.max_hold,
            leaves_all: self.close,
            health: self.health.map(|command| HealthCheck { command, timing }),
        }
    }
}

/// Probably an unset shell variable, and an empty script would always pass.
fn not_blank(script: OsString) -> Result<OsString, &'static str> {
    let script = Some(script).filter(|script| !script.as_encoded_bytes().trim_ascii().is_empty());
    script.ok_or("it is empty: give a shell command, or leave the option out")
}
