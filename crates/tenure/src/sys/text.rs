//! Shows outside text and spans of time to people, as tenure's own messages do.
//!
//! ```
//! use tenure::text::{Printable, Span};
//!
//! assert_eq!(Printable("a\nb").to_string(), r"a\nb");
//! assert_eq!(Span(std::time::Duration::from_secs(61)).to_string(), "1m 1s");
//! ```

use std::fmt;
use std::time::Duration;

use jiff::SignedDuration;

const MAX_SHOWN_CHARS: usize = 1024;

/// Shows text with whatever a terminal would act on escaped, and cuts it where it would flood one.
#[derive(Clone, Copy, Debug)]
pub struct Printable<T>(pub T);

impl<T: fmt::Display> fmt::Display for Printable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const HARMLESS: [char; 3] = ['"', '\'', '\\'];
        let whole = self.0.to_string();
        let shown: String = whole.chars().take(MAX_SHOWN_CHARS).collect();
        for piece in shown.split_inclusive(HARMLESS) {
            let body = piece.trim_end_matches(HARMLESS);
            write!(f, "{}{}", body.escape_debug(), &piece[body.len()..])?;
        }
        if shown.len() < whole.len() {
            f.write_str("...")?;
        }
        Ok(())
    }
}

/// Shows a duration as `250ms` or `1h 2m 3s`: to the millisecond below ten seconds, then to the second.
#[derive(Clone, Copy, Debug)]
pub struct Span(pub Duration);

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = i64::try_from(self.0.as_secs()).unwrap_or(i64::MAX);
        let millis = if seconds < 10 {
            self.0.subsec_millis()
        } else {
            0
        };
        let span = SignedDuration::from_secs(seconds) + SignedDuration::from_millis(millis.into());
        write!(f, "{span:#}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_acts_on_and_nothing_else() {
        let shown = Printable("\u{1b}[2J\r\n\u{9b}\u{202e} José's \"C:\\\"").to_string();
        assert_eq!(shown, r#"\u{1b}[2J\r\n\u{9b}\u{202e} José's "C:\""#);
    }

    #[test]
    fn cuts_a_flood() {
        let shown = Printable("é".repeat(5000)).to_string();
        assert_eq!(shown, "é".repeat(MAX_SHOWN_CHARS) + "...");
    }

    #[test]
    fn long_spans_lose_their_milliseconds() {
        assert_eq!(Span(Duration::from_millis(1500)).to_string(), "1s 500ms");
        assert_eq!(Span(Duration::from_millis(61_500)).to_string(), "1m 1s");
    }
}
