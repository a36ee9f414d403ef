//! The age of an object, by the server's clock alone. No I/O.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use ureq::http::HeaderMap;
use ureq::http::header::{DATE, HeaderName, LAST_MODIFIED};

/// Both times are cut to whole seconds, so their difference may be this much too large.
const RESOLUTION: Duration = Duration::from_secs(1);

/// The least age that the headers of a read allow. `None` if they lack a time.
pub(crate) fn of(headers: &HeaderMap) -> Option<Duration> {
    // A server that does not know when an object was written says 1970.
    let written = time(headers, LAST_MODIFIED).filter(|it| *it > Timestamp::UNIX_EPOCH)?;
    let age = Duration::try_from(time(headers, DATE)?.duration_since(written));
    Some(age.unwrap_or_default().saturating_sub(RESOLUTION))
}

pub(crate) fn time(headers: &HeaderMap, name: HeaderName) -> Option<Timestamp> {
    let text = headers.get(name)?;
    DateTimeParser::new().parse_timestamp(text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_errs_towards_young() {
        for (written, seconds) in [
            ("Tue, 29 Dec 2026 11:59:00 GMT", Some(59)),
            ("Tue, 29 Dec 2026 11:59:59 GMT", Some(0)),
            ("Tue, 29 Dec 2026 12:00:30 GMT", Some(0)),
            ("Thu, 01 Jan 1970 00:00:00 GMT", None),
            ("yesterday", None),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert(LAST_MODIFIED, written.parse().unwrap());
            assert_eq!(of(&headers), None);
            headers.insert(DATE, "Tue, 29 Dec 2026 12:00:00 GMT".parse().unwrap());
            assert_eq!(of(&headers), seconds.map(Duration::from_secs), "{written}");
        }
    }
}
