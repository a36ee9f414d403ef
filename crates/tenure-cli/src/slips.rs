//! What somebody who knows flock(1) may type, and the line that does what they meant. No I/O.

use tenure::text::Printable;

/// The words of a command line after the program's name, up to a `--`.
pub fn own_words() -> Vec<String> {
    let words = std::env::args_os().skip(1).take_while(|word| word != "--");
    words
        .map(|word| word.to_string_lossy().into_owned())
        .collect()
}

/// Advice for an option or a command that tenure does not know.
pub fn tip(words: &[String], unknown: &str) -> Option<String> {
    let is_run = words.iter().any(|word| word == "run");
    let option = unknown.split('=').next().unwrap_or_default();
    Some(match option {
        "-u" | "--unlock" => {
            "`tenure release` ends a turn from `tenure acquire`, and `tenure stop ROLE` asks any holder to end".into()
        }
        "-F" | "--no-fork" if is_run => {
            "leave it out: tenure stays, to keep the role and to pass signals on".into()
        }
        _ if is_run => "the command, with its own flags, goes after `--`".into(),
        _ if is_flock_line(words) => {
            "write `tenure run ROLE -- COMMAND`, and add --wait to wait as flock does".into()
        }
        _ => return None,
    })
}

fn is_flock_line(words: &[String]) -> bool {
    let begins_with_option = words
        .first()
        .is_some_and(|word| word.starts_with('-') && word != "--json");
    words.len() > 1 && (begins_with_option || words.iter().take(2).any(|word| word.contains('/')))
}

/// The line with a `--` before the word at which its command begins.
pub fn with_dashes(words: &[String], command: &[String]) -> String {
    let start = words
        .windows(command.len())
        .rposition(|tail| tail == command);
    let start = start.or_else(|| words.iter().rposition(|word| Some(word) == command.first()));
    let (own, command) = words.split_at(start.unwrap_or(words.len()));
    let quoted =
        |words: &[String]| shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    Printable(format!("tenure {} -- {}", quoted(own), quoted(command))).to_string()
}

/// Whether this is the word after a bare `--wait`.
pub fn follows_wait(words: &[String], word: &str) -> bool {
    words
        .windows(2)
        .any(|pair| pair[0] == "--wait" && pair[1].trim().eq_ignore_ascii_case(word))
}
