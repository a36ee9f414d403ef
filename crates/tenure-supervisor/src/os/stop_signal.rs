//! Reads the signal that asks a command to end, and names signals.

use std::ffi::OsString;

use libc::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU};
use signal_hook::low_level;

use crate::os::{self, Signal};

/// Tells a run inside this one which further signal means the end.
const VARIABLE: &str = "TENURE_STOP_SIGNAL";

/// What a run with this stop signal adds to its command's environment.
pub fn stop_signal_variable(signal: Signal) -> Option<(String, OsString)> {
    let is_usual = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].contains(&signal);
    (!is_usual).then(|| (VARIABLE.into(), signal.to_string().into()))
}

/// The stop signal of a run around this one.
pub(crate) fn of_outer_run() -> Option<Signal> {
    parse_stop_signal(&std::env::var(VARIABLE).ok()?).ok()
}

/// Reads a signal's name, with or without `SIG` and in any letter case, or its number.
///
/// ```
/// assert_eq!(tenure_supervisor::parse_stop_signal("sigquit"), Ok(3));
/// ```
///
/// # Errors
/// If there is no such signal, or it is one of job control.
pub fn parse_stop_signal(text: &str) -> Result<Signal, &'static str> {
    let text = text.trim().to_ascii_uppercase();
    let name = text.strip_prefix("SIG").unwrap_or(&text);
    match known().find(|(known, signal)| known == name || signal.to_string() == name) {
        Some((_, SIGCONT | SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU)) => Err(
            "that signal pauses or continues a command: give one that ends it, such as INT or QUIT",
        ),
        Some((_, signal)) => Ok(signal),
        None => Err("there is no such signal: give a name such as INT or QUIT, or its number"),
    }
}

/// A signal's name without `SIG`, or else its number.
pub fn signal_name(signal: Signal) -> String {
    let found = known().find(|(_, known)| *known == signal);
    found.map_or_else(|| signal.to_string(), |(name, _)| name)
}

fn known() -> impl Iterator<Item = (String, Signal)> {
    let named = |signal| Some((low_level::signal_name(signal)?[3..].to_owned(), signal));
    (1..32).filter_map(named).chain(os::further_signal_names())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_numbers_are_read_as_people_type_them() {
        for text in ["INT", "int", "SIGINT", " SigInt ", "2"] {
            assert_eq!(parse_stop_signal(text), Ok(libc::SIGINT), "{text}");
        }
        #[cfg(all(target_os = "linux", not(tenure_portable)))]
        assert_eq!(parse_stop_signal("SIGRTMIN+3"), Ok(libc::SIGRTMIN() + 3));
        for text in ["", "SIG", "0", "-2", "999", "INTERRUPT", "stop", "CONT"] {
            assert!(parse_stop_signal(text).is_err(), "{text}");
        }
    }
}
