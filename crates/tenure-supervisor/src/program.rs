//! Decides whether a process runs the command's own program. No I/O.
//!
//! Programs go by the names of their files. A daemon changes its directory and an upgrade replaces
//! its file, and the watchdog may not look at a file, whose mount could hang.

use serde::{Deserialize, Serialize};

/// The kernel cuts a process's name off here.
const LONGEST_NAME: usize = if cfg!(target_os = "macos") { 16 } else { 15 };
/// Each of these files is many programs.
const MULTI_CALL: [&str; 3] = ["busybox", "coreutils", "toybox"];
const SHELLS: [&str; 7] = ["sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"];

/// What the command's first word leads to.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct ProgramFile {
    /// The file's name, behind any symbolic links.
    pub name: String,
    /// The words of its `#!` line.
    pub shebang: Vec<String>,
}

/// What a process shows of its program. Whatever cannot be read is empty.
#[derive(Debug, Default)]
pub struct Running {
    pub name: String,
    pub executable: String,
    pub arguments: Vec<String>,
}

/// The command's own program.
#[derive(Debug, Default)]
pub struct OwnProgram {
    /// Of scripts, and of programs that were given no script.
    names: Vec<String>,
    interpreters: Vec<Interpreter>,
    /// The command became this interpreter, with a script that is not known.
    any_script_of: Option<Interpreter>,
}

impl OwnProgram {
    /// `last_name` is the name with which the command's process ended. It shows what `env` or a
    /// script's `exec` made of it.
    pub fn new(command: &[String], file: &ProgramFile, last_name: Option<&str>) -> Self {
        let command = Vec::from_iter(command.iter().map(String::as_str));
        let mut own = Self::default();
        own.add(&command);
        if script(&command).is_none() && !MULTI_CALL.contains(&file.name.as_str()) {
            own.names.push(file.name.clone());
        }
        let named = file.shebang.iter().find_map(|word| Interpreter::of(word));
        own.interpreters.extend(named);
        match last_name.map(|name| (name, Interpreter::of(name))) {
            Some((_, Some(last))) if own.interpreters.contains(&last) => {}
            Some((_, Some(last))) => {
                let words = Vec::from_iter(command.iter().flat_map(|it| it.split_whitespace()));
                let is_last = |word: &&str| Interpreter::of(word) == Some(last);
                match words.iter().rposition(is_last) {
                    Some(start) => own.add(&words[start..]),
                    None => own.any_script_of = Some(last),
                }
            }
            Some((name, None)) => own.names.push(name.into()),
            None => {}
        }
        own.names.retain(|name| !name.is_empty());
        own
    }

    fn add(&mut self, words: &[&str]) {
        let Some(program) = words.first() else {
            return;
        };
        let interpreter = Interpreter::of(program);
        self.interpreters.extend(interpreter);
        self.names
            .push(script(words).unwrap_or(file_name(program)).into());
        if let (Some(Interpreter::Shell), [_, "-c", line, ..]) = (interpreter, words) {
            self.add(&only_command(line));
        }
    }

    pub fn is_run_by(&self, process: &Running) -> bool {
        let words = Vec::from_iter(process.arguments.iter().map(String::as_str));
        let title = words.first().copied().unwrap_or_default();
        let (as_called, by_file) = (Interpreter::of(title), Interpreter::of(&process.executable));
        if self.any_script_of.is_some() && self.any_script_of == as_called.or(by_file) {
            return true;
        }
        if let Some(script) = script(&words) {
            return self.has_name(script);
        }
        // As in `nginx: master process`.
        let called = file_name(title.split([' ', ':']).next().unwrap_or_default());
        // A script that has set its title no longer shows which it is, and may well be ours.
        let hides_script = as_called.is_none()
            && by_file.is_some_and(|interpreter| self.interpreters.contains(&interpreter));
        let names = [called, &process.name, file_name(&process.executable)];
        hides_script || names.into_iter().any(|name| self.has_name(name))
    }

    fn has_name(&self, name: &str) -> bool {
        let is_cut_from = |own: &str| own.len() == LONGEST_NAME && name.starts_with(own);
        self.names.iter().any(|own| own == name || is_cut_from(own))
    }
}

/// A program that runs whichever script it is given.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Interpreter {
    Shell,
    Java,
    Lua,
    Node,
    Perl,
    Php,
    Python,
    Ruby,
}

impl Interpreter {
    fn of(program: &str) -> Option<Self> {
        let is_version = |it: char| it.is_ascii_digit() || it == '.';
        Some(match file_name(program).trim_end_matches(is_version) {
            name if SHELLS.contains(&name) => Self::Shell,
            "java" => Self::Java,
            "lua" | "luajit" => Self::Lua,
            "node" | "nodejs" => Self::Node,
            "perl" => Self::Perl,
            "php" => Self::Php,
            "python" | "pypy" | "Python" => Self::Python,
            "ruby" => Self::Ruby,
            _ => return None,
        })
    }

    /// The last letters of the options that take code, and of those that take another value.
    fn options(self) -> (&'static str, &'static str) {
        match self {
            Self::Shell => ("c", "oO"),
            Self::Java => ("", "p"),
            Self::Lua | Self::Perl | Self::Ruby => ("eE", "Ir"),
            Self::Node => ("ep", "r"),
            Self::Php => ("r", "cd"),
            Self::Python => ("c", "WX"),
        }
    }
}

/// The name of the script that these words give to an interpreter.
fn script<'a>(words: &[&'a str]) -> Option<&'a str> {
    let interpreter = Interpreter::of(words.first()?)?;
    let (takes_code, takes_value) = interpreter.options();
    let mut words = words[1..].iter();
    loop {
        let word = words.next()?;
        let Some(letters) = word.strip_prefix('-') else {
            return Some(file_name(word)).filter(|name| !name.is_empty());
        };
        // A longer word is a long option, or has its value with it.
        if letters.len() > 4 || letters.starts_with('-') {
            continue;
        }
        let is_among = |options: &str| letters.ends_with(|last| options.contains(last));
        if is_among(takes_code) || (interpreter == Interpreter::Shell && letters.contains('c')) {
            return None;
        }
        if is_among(takes_value) {
            words.next();
        }
    }
}

/// The words of a line for the shell, if it is one command and nothing else.
fn only_command(line: &str) -> Vec<&str> {
    if line
        .trim()
        .contains([';', '&', '|', '<', '>', '(', '`', '\n'])
    {
        return Vec::new();
    }
    let is_prefix = |word: &&str| ["exec", "env", "nice"].contains(word) || word.contains('=');
    let words = line.split_whitespace().skip_while(is_prefix);
    Vec::from_iter(words.map(|word| word.trim_matches(['"', '\''])))
}

fn file_name(path: &str) -> &str {
    let path = path.strip_suffix(" (deleted)").unwrap_or(path);
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Words, in which `_` stands for a space.
    fn words(line: &str) -> Vec<String> {
        Vec::from_iter(line.split_whitespace().map(|word| word.replace('_', " ")))
    }

    #[test]
    fn a_process_runs_the_commands_program_or_another() {
        // The command, its file with the `#!` line, and its last name. Then the process's
        // executable and arguments.
        let own = [
            "nginx | nginx | nginx | /sbin/nginx nginx:_master_process",
            "./current | app-2 | current | /srv/app-2_(deleted) worker",
            "env A=1 nginx | env | nginx | /sbin/nginx nginx:_master",
            "./start | start /bin/sh | nginx | /sbin/nginx nginx:_master",
            "./start | start /bin/sh | python3 | /bin/python3.11 python3 app.py",
            "sh -c A=1_nginx_-q | dash | sh | /sbin/nginx nginx:_master",
            "sh -c one_& | dash | sh | /bin/dash /bin/sh -ec other",
            "./job | job /bin/sh | job | /bin/dash /bin/sh /srv/job again",
            "bash -euo pipefail job | bash | bash | /bin/bash /bin/bash ./job",
            "gunicorn a | gunicorn /bin/python3 | gunicorn | /bin/python3.11 python3 /bin/gunicorn a",
            "./job | job /usr/bin/env perl | perl | /bin/perl5.36 a_title_of_its_own",
            "nice python3 -u job.py | nice | python3 | /bin/python3.11 python3 -u job.py",
            "env ./a-very-long-file-name | env | a-very-long-fil | /bin/dash sh a-very-long-file-name",
        ];
        let other = [
            "pg-ctl restart | pg-ctl | pg-ctl | /bin/postgres postgres -D data",
            "sh -c ssh-agent;_true | dash | sh | /bin/ssh-agent ssh-agent",
            "sh -c sleep_1;_setsid_sleep_9_& | dash | sh | /bin/sleep sleep 9",
            "sh -c one_& | dash | sh | /bin/dash /bin/sh ./mailer",
            "sh -c one_& | busybox | sh | /bin/busybox crond",
            "./job | job /bin/sh | job | /bin/dash /bin/sh ./mailer job",
            "./job | job /usr/bin/env bash | bash | /bin/bash bash -c mail",
            "sh job | dash | sh | /bin/dash sh -c mail",
            "./job | job /bin/sh | job | /bin/python3.11 gunicorn:_master",
            "python3 -W error job.py | python3.11 | python3 | /bin/python3.11 python3 -W error mail.py",
            "nice python3 job.py | nice | python3 | /bin/python3.11 python3 mail.py",
            "./job | job /bin/sh | job | ",
        ];
        let cases = own.map(|case| (case, true)).into_iter();
        for (case, expected) in cases.chain(other.map(|case| (case, false))) {
            let parts = Vec::from_iter(case.split('|').map(words));
            let file = ProgramFile {
                name: parts[1][0].clone(),
                shebang: parts[1][1..].to_vec(),
            };
            let process = Running {
                name: String::new(),
                executable: parts[3].first().cloned().unwrap_or_default(),
                arguments: parts[3].iter().skip(1).cloned().collect(),
            };
            let program = OwnProgram::new(&parts[0], &file, Some(&parts[2][0]));
            assert_eq!(program.is_run_by(&process), expected, "{case}");
        }
    }
}
