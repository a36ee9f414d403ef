//! The options that make a job run once.

use std::num::NonZeroU32;

use jiff::Span;
use tenure::{Error, Once, Period};

use super::duration;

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
    #[arg(long, value_name = "DURATION", value_parser = period)]
    once_per: Option<Period>,

    /// Set the time zone of the role's periods, such as Europe/Berlin [default: that of its first caller]
    #[arg(long, value_name = "NAME", requires = "once_per")]
    zone: Option<String>,

    /// Try a key at most this often; 1 is "at most once" [default: until it succeeds]
    #[arg(long, value_name = "N", requires = "keyed")]
    attempts: Option<NonZeroU32>,
}

impl OnceOptions {
    /// Takes the key from the present period, so that a long wait does not change it.
    pub fn settle(&mut self) -> Result<(), Error> {
        if let Some(period) = self.once_per.take() {
            let once = Once::per(period, self.zone.as_deref())?;
            self.once = Some(match &self.once {
                Some(name) => once.named(name.as_str())?,
                None => once,
            });
        }
        if let Some(limit) = self.attempts {
            self.once = self.once.take().map(|once| once.attempts(limit));
        }
        Ok(())
    }

    pub fn key(&self) -> Option<&Once> {
        self.once.as_ref()
    }
}

/// A duration, a number of months or years, or a word such as `day` or `daily`.
fn period(text: &str) -> Result<Period, String> {
    duration::refuse_capital_m(text)?;
    let text = text.trim().to_lowercase();
    let text = match text.trim_start_matches('@') {
        "daily" => "1 day".into(),
        word if !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphabetic()) => {
            format!("1 {}", word.trim_end_matches("ly"))
        }
        _ => text,
    };
    let months = text.parse::<Span>().ok().and_then(|span| {
        let count = i32::from(span.get_years()) * 12 + span.get_months();
        let is_whole = span.years(0).months(0).is_zero();
        u16::try_from(count)
            .ok()
            .filter(|count| is_whole && *count > 0)
    });
    months.map_or_else(
        || duration::positive(&text).map(Period::Every),
        |count| Ok(Period::Months(count)),
    )
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn ordinary_spellings_of_a_period_agree() {
        for text in ["1d", "24h", " Day ", "daily", "@daily", "86400"] {
            assert_eq!(
                period(text),
                Ok(Duration::from_secs(86_400).into()),
                "{text}"
            );
        }
        for text in ["1y", "12 months", "Yearly"] {
            assert_eq!(period(text), Ok(Period::Months(12)), "{text}");
        }
        for text in ["", "0", "1 month 2 days", "often", "1M", " 3 M"] {
            assert!(period(text).is_err(), "{text}");
        }
    }
}
