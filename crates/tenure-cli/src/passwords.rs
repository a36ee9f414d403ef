//! Finds the passwords in a URL, or in psql's `NAME=VALUE` form. No I/O.

use std::ffi::OsStr;
use std::ops::Range;

/// The part of the text that may hold some, erring on the wide side.
fn within(text: &[u8]) -> Option<Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let after = |word: &[u8], from: usize| {
        let mut windows = lower.get(from..)?.windows(word.len());
        Some(from + windows.position(|it| it == word)? + word.len())
    };
    let user_end = lower.iter().rposition(|it| *it == b'@');
    let in_user = after(b"://", 0)
        .and_then(|from| after(b":", from))
        .zip(user_end);
    let in_user = in_user
        .map(|(start, end)| start..end)
        .filter(|it| !it.is_empty());
    match (in_user, after(b"password=", 0)) {
        (in_user, None) => in_user,
        (in_user, Some(start)) => Some(in_user.map_or(start, |it| it.start.min(start))..text.len()),
    }
}

/// Overwrites those in a command line, whose words have a zero between them.
pub fn hide(line: &mut [u8]) {
    for word in line.split_mut(|byte| *byte == 0) {
        within(word)
            .into_iter()
            .for_each(|secret| word[secret].fill(b'*'));
    }
}

pub fn any_in(text: &OsStr) -> bool {
    within(text.as_encoded_bytes()).is_some()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_password_is_found_wherever_a_url_can_have_one() {
        for (text, secret) in [
            ("--store=postgres://ada:s@c/ret@db/shop", Some("s@c/ret")),
            ("postgres://db:5432/shop?sslPassword=a&b", Some("a&b")),
            ("postgres://ada:a@db/?password=b", Some("a@db/?password=b")),
            ("postgres://ada@db:5432/shop", None),
            ("/srv/ada:b@c", None),
        ] {
            assert_eq!(super::within(text.as_bytes()).map(|it| &text[it]), secret);
        }
    }
}
