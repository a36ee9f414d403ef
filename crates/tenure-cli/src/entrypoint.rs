//! What a record calls a command. A mistyped one may hold a secret, so only a program that exists is named.

use std::ffi::OsStr;
use std::path::Path;

/// Words with which a script may begin, and which are no files.
const SHELL_WORDS: [&str; 17] = [
    ".", ":", "case", "cd", "command", "eval", "exit", "export", "for", "if", "read", "set",
    "source", "trap", "umask", "until", "while",
];

/// The file name of the program, if it exists.
pub fn of_program(program: &OsStr) -> Option<String> {
    let exists = match program.as_encoded_bytes().contains(&b'/') {
        true => Path::new(program).is_file(),
        false => {
            let places = std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
            std::env::split_paths(&places).any(|place| place.join(program).is_file())
        }
    };
    let name = Path::new(program).file_name().filter(|_| exists)?;
    Some(name.to_string_lossy().into())
}

/// The first word of a shell script, after any assignments and `exec`. Failing that, the shell.
pub fn of_script(script: &OsStr) -> String {
    let script = script.to_string_lossy();
    let first = shlex::Shlex::new(&script).find(|word| !word.contains('=') && word != "exec");
    let first = first.unwrap_or_default();
    let word = first
        .split([';', '|', '&', '<', '>', '(', ')'])
        .find(|it| !it.is_empty());
    let named = word.and_then(|word| match SHELL_WORDS.contains(&word) {
        true => Some(word.into()),
        false => of_program(tenure_stores::path_as_meant(word).as_os_str()),
    });
    named.unwrap_or("sh".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_named_after_its_first_word_if_that_is_no_secret() {
        for (script, name) in [
            ("cat a | sort", "cat"),
            (" # note\n/bin/cat;sort", "cat"),
            ("PASSWORD='hunter 2' exec cat", "cat"),
            ("(cd /; cat)", "cd"),
            ("hunter2 --password", "sh"),
            ("'cat -phunter2'", "sh"),
            ("", "sh"),
        ] {
            assert_eq!(of_script(script.as_ref()), name, "{script}");
        }
    }
}
