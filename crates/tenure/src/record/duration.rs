//! Durations as people type them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

const EXAMPLES: &str = "write it like 500ms, 1.5s, 2m, \"1h 30m\" or a number of seconds";

/// Adding anything longer to a clock could overflow it.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// Such as `90s`, `1h 30m` or a number of seconds.
pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    if has_digit_grouping(&text) {
        return Err(format!("that comma is ambiguous: {EXAMPLES}"));
    }
    let duration = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => with_units(&text),
    };
    let duration = duration.ok_or(format!("not a duration: {EXAMPLES}"))?;
    (duration <= LONGEST)
        .then_some(duration)
        .ok_or("too long: the limit is 100 years".into())
}

/// The same, above zero. Zero means "at once" to some and "no limit" to others.
pub fn positive(text: &str) -> Result<Duration, String> {
    let duration = Some(parse(text)?).filter(|duration| !duration.is_zero());
    duration.ok_or("it must be above zero: give a longer time, or leave the option out".into())
}

/// For a time that may well be months.
pub fn long(text: &str) -> Result<Duration, String> {
    refuse_capital_m(text).and_then(|()| parse(text))
}

/// The same, above zero.
pub fn long_and_positive(text: &str) -> Result<Duration, String> {
    refuse_capital_m(text).and_then(|()| positive(text))
}

/// systemd and others write months so.
pub(super) fn refuse_capital_m(text: &str) -> Result<(), String> {
    let count = text.trim().strip_suffix('M').map(str::trim);
    match count.filter(|it| it.replace(',', ".").parse::<f64>().is_ok()) {
        Some(count) => Err(format!(
            "M is ambiguous: write {count}m for minutes, and for months 1mo as a period or 30d as a duration"
        )),
        None => Ok(()),
    }
}

fn with_units(text: &str) -> Option<Duration> {
    let span: Span = text.parse().ok()?;
    let duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    duration.try_into().ok()
}

/// "1,500ms" is one and a half milliseconds to some, and a thousand times that to others.
fn has_digit_grouping(text: &str) -> bool {
    let digits = |part: &str| part.bytes().take_while(u8::is_ascii_digit).count();
    text.split(',').skip(1).any(|after| digits(after) == 3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_spellings_agree() {
        let spellings = [
            "90",
            " 90 ",
            "90.0",
            "90s",
            "90S",
            "90 sec",
            "90 Seconds",
            "1.5m",
            "1,5m",
            "1m30s",
            "1m 30s",
            "1 min, 30 secs",
            "90000ms",
            "00:01:30",
            "PT1M30S",
            "90s\r\n",
        ];
        for text in spellings {
            assert_eq!(parse(text), Ok(Duration::from_secs(90)), "{text:?}");
        }
        assert_eq!(parse("1d"), parse("24h"));
        assert_eq!(parse(".5"), Ok(Duration::from_millis(500)));
    }

    #[test]
    fn doubtful_spellings_get_a_message() {
        for text in [
            "", "-1", "-1s", "5s ago", "nan", "inf", "1 month", "1:30", "soon",
        ] {
            assert!(parse(text).unwrap_err().contains("like 500ms"), "{text:?}");
        }
        assert!(parse("1,500ms").unwrap_err().contains("ambiguous"));
        assert!(parse("1e15").unwrap_err().contains("too long"));
    }
}
