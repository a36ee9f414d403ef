//! A scratch store, and a log to which each worker appends its name, so that overlap shows.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::process::Pid;
use tempfile::TempDir;

use crate::process::{Ran, Run, eventually, expect};

/// Options for a lease that outlasts the test, so that no takeover can be owed to its TTL.
pub const LONG: &str = "--ttl 10m --pulse 100ms";
/// Options for a lease that runs out within the test.
pub const SHORT: &str = "--ttl 3s";

/// Shell functions for the scripts. Workers end by themselves once the arena is gone.
const PRELUDE: &str = r#"
    say() { echo "$1" >> "$ARENA/log"; }
    work() { while say "$1"; do sleep 0.02; done; }
    await() { while [ -d "$ARENA" ] && [ ! -e "$ARENA/$1" ]; do sleep 0.02; done; }
    stubborn() { setsid sh -c 'trap "" TERM HUP INT QUIT; echo $$ > "$ARENA/stubborn.pid"
        while echo "$0" >> "$ARENA/log"; do sleep 0.02; done' "$1" & }
    note_pids() { echo $PPID > "$ARENA/watchdog.pid"; echo $$ > "$ARENA/command.pid"; }
"#;

pub struct Arena {
    directory: TempDir,
    /// Set for every command, over the arena's own.
    pub variables: Vec<(&'static str, OsString)>,
}

impl Default for Arena {
    fn default() -> Self {
        Self::new()
    }
}

impl Arena {
    pub fn new() -> Self {
        let arena = Self {
            // On macOS, a link leads there, and tenure names a store by its real path.
            directory: TempDir::new_in(std::env::temp_dir().canonicalize().unwrap()).unwrap(),
            variables: Vec::new(),
        };
        fs::create_dir(arena.path("store")).unwrap();
        fs::write(arena.path("prelude"), PRELUDE).unwrap();
        arena.touch("log");
        arena
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn touch(&self, name: &str) {
        File::create(self.path(name)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Makes an executable script. A shell writes it: a file that this process has open for writing
    /// may be inherited by another test's child for a moment, and cannot be executed then.
    pub fn script(&self, name: &str, body: &str) {
        let mut writer = self.shell(&format!(r#"printf %s "$0" > {name}; chmod +x {name}"#));
        expect(
            0,
            writer.arg(format!("#!/bin/sh\n. \"$ARENA/prelude\"\n{body}\n")),
        );
    }

    /// Runs a shell script to its end, and asserts its exit code.
    #[track_caller]
    pub fn expect_of(&self, code: i32, script: &str) -> Ran {
        expect(code, &mut self.shell(script))
    }

    /// Runs `tenure` with these shell words to its end, and asserts its exit code.
    #[track_caller]
    pub fn expect(&self, code: i32, words: &str) -> Ran {
        expect(code, &mut self.tenure(words))
    }

    /// `tenure` with these shell words.
    pub fn tenure(&self, words: &str) -> Command {
        self.shell(&format!(r#"exec "$TENURE" {words}"#))
    }

    /// A shell in the arena, with `$TENURE` for the binary.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.arg("-c").arg(format!(". ./prelude; {script}"));
        self.prepare(command)
    }

    /// Gives a command the arena's directory and variables.
    pub fn prepare(&self, mut command: Command) -> Command {
        command
            .current_dir(self.directory.path())
            .stdin(Stdio::null());
        command
            .env("ARENA", self.directory.path())
            .env("TENURE_STORE", self.path("store"));
        command
            .env_remove("TENURE_TOKEN")
            .env_remove("TENURE_OWNER")
            .env_remove("NOTIFY_SOCKET")
            .env("TENURE", crate::built_path("tenure"));
        // The caller's own clusters are none of a test's business.
        let is_foreign = |name: &str| {
            ["AWS_", "ETCDCTL_", "KUBE", "PG"]
                .iter()
                .any(|it| name.starts_with(it))
        };
        for (name, _) in std::env::vars_os() {
            if is_foreign(&name.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        command.env("KUBECONFIG", self.path("no-kubeconfig"));
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        if crate::PORTABLE {
            command.env("PATH", &*crate::stand_ins::PATH);
        }
        command.envs(self.variables.iter().cloned());
        command
    }

    /// `tenure run` of a script, with `before` in front of it. Both are shell words.
    pub fn command(&self, before: &str, options: &str, script: &str) -> Command {
        let mut command = self.shell(&format!(
            r#"exec {before} "$TENURE" run job {options} -- sh -c "$0""#
        ));
        command
            .arg(format!(". ./prelude; {script}"))
            .process_group(0);
        command
    }

    pub fn start(&self, options: &str, script: &str) -> Run {
        Run::spawn(&mut self.command("", options, script))
    }

    /// Starts a script, and waits until it has said `A`.
    #[track_caller]
    pub fn holder(&self, options: &str, script: &str) -> Run {
        let run = self.start(options, &format!("note_pids; {script}"));
        self.await_word("A");
        run
    }

    /// Starts a standby that will work as `B`, and waits until it stands by.
    #[track_caller]
    pub fn standby(&self) -> Run {
        let run = self.start(&format!("{LONG} --wait"), "work B");
        run.await_standing_by();
        run
    }

    /// The pid that a script has noted.
    #[track_caller]
    pub fn pid(&self, name: &str) -> Pid {
        let read = || {
            Pid::from_raw(
                fs::read_to_string(self.path(&format!("{name}.pid")))
                    .ok()?
                    .trim()
                    .parse()
                    .ok()?,
            )
        };
        eventually("the pid is noted", || read().is_some());
        read().unwrap()
    }

    pub fn log(&self) -> Vec<String> {
        fs::read_to_string(self.path("log"))
            .unwrap()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    pub fn count(&self, word: &str) -> usize {
        self.log().iter().filter(|line| *line == word).count()
    }

    #[track_caller]
    pub fn await_word(&self, word: &str) {
        eventually(&format!("{word} is logged"), || self.count(word) > 0);
    }

    /// Waits until a worker has taken ten more turns, in which any other would have taken some too.
    #[track_caller]
    pub fn await_work(&self, name: &str) {
        let before = self.count(name);
        eventually(&format!("{name} works"), || self.count(name) >= before + 10);
    }

    /// Waits until `B` works, and asserts that `A` has not since `B` began.
    #[track_caller]
    pub fn assert_clean_takeover(&self) {
        self.await_work("B");
        let overlap = self
            .log()
            .into_iter()
            .skip_while(|line| line != "B")
            .filter(|line| line == "A")
            .count();
        assert_eq!(overlap, 0, "A worked after B had started");
    }
}
