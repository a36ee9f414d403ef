//! What a record calls a command. A mistyped one may hold a secret, so only a program that exists is named.

use std::ffi::OsStr;
use std::path::Path;

use tenure::internals::digest;

/// Words with which a script may begin, and which are no files.
const SHELL_WORDS: [&str; 17] = [
    ".", ":", "case", "cd", "command", "eval", "exit", "export", "for", "if", "read", "set",
    "source", "trap", "umask", "until", "while",
];

/// Programs whose first argument is the script that they run.
const INTERPRETERS: [&str; 10] = [
    "bash", "dash", "ksh", "node", "perl", "php", "python", "ruby", "sh", "zsh",
];

/// The file name of the program or, for an interpreter, of its script.
pub fn of_command(command: &[impl AsRef<OsStr>]) -> Option<String> {
    let program = of_program(command.first()?.as_ref())?;
    let unversioned = program.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    let script = command
        .get(1)
        .filter(|_| INTERPRETERS.contains(&unversioned));
    let script = script.and_then(|it| of_program(Path::new(".").join(it.as_ref()).as_os_str()));
    Some(script.unwrap_or(program))
}

fn of_program(program: &OsStr) -> Option<String> {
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

/// The first word of a shell script, after any assignments and `exec`. One that only the shell can
/// resolve, such as `$BIN/backup`, is told from others by a hash that is too short to give it away.
pub fn of_script(script: &OsStr) -> String {
    let script = script.to_string_lossy();
    let words = shlex::Shlex::new(&script).skip_while(|word| word.contains('=') || word == "exec");
    let bare = |word: String| {
        let mut pieces = word.split([';', '|', '&', '<', '>', '(', ')']);
        pieces
            .find(|it| !it.is_empty())
            .map(tenure_stores::path_as_meant)
    };
    let words = Vec::from_iter(words.take(2).filter_map(bare));
    let first = words
        .first()
        .map(|it| it.to_string_lossy())
        .unwrap_or_default();
    match SHELL_WORDS.contains(&&*first) {
        true => first.into(),
        false => of_command(&words).unwrap_or_else(|| format!("sh#{}", &digest(&first)[..4])),
    }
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
            ("sh Cargo.toml -x", "Cargo.toml"),
            ("sh -c cat", "sh"),
        ] {
            assert_eq!(of_script(script.as_ref()), name, "{script}");
        }
        let unknown = ["$BIN/vacuum", "$BIN/backup", "'cat -phunter2'"];
        let [vacuum, backup, secret] = unknown.map(|it| of_script(it.as_ref()));
        assert!(vacuum != backup && secret.starts_with("sh#") && secret.len() == 7);
        assert_eq!(of_script("$BIN/backup --today".as_ref()), backup);
    }
}
