//! The steps that scenarios are made of. A contender's name is its owner, and the word that it logs.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::Value;

use crate::{Arena, Ran, Run, await_stopped, eventually, json};

/// A script that lasts until it is ended, and costs nothing meanwhile.
pub const IDLE: &str = "exec sleep 300";

impl Arena {
    /// Starts a run that logs its name and then runs `script`. Its TTL outlasts the test, unless `options` has one.
    pub fn contend(&self, name: &str, options: &str, script: &str) -> Run {
        let timing = match options.contains("--ttl") {
            true => "",
            false => "--ttl 10m --pulse 500ms",
        };
        self.start(
            &format!("--owner {name} {timing} {options}"),
            &format!("say {name}; {script}"),
        )
    }

    /// Starts an idle run, and waits until its command has begun.
    #[track_caller]
    pub fn occupy(&self, name: &str, options: &str) -> Run {
        let run = self.contend(name, options, IDLE);
        self.await_word(name);
        run
    }

    /// Starts a run whose options make it wait, and waits until it is in the queue.
    #[track_caller]
    pub fn line_up(&self, name: &str, options: &str, script: &str) -> Run {
        let run = self.contend(name, options, script);
        run.await_standing_by();
        run
    }

    /// Runs a command that only logs its name, and asserts the exit code. Gives what was said on stderr.
    #[track_caller]
    pub fn attempt(&self, code: i32, name: &str, options: &str) -> String {
        let mut run = self.contend(name, options, "");
        run.assert_exit(code);
        run.stderr()
    }

    /// Starts `tenure hold job`, with a pipe for its stdin and its events in the file `events`.
    pub fn hold(&self, options: &str) -> Run {
        self.touch("events");
        let mut command = self.tenure(&format!("hold job {options} >> events"));
        Run::spawn(command.stdin(Stdio::piped()))
    }

    /// Runs `tenure hold job` for a caller that has finished already, and asserts the exit code.
    #[track_caller]
    pub fn hold_briefly(&self, code: i32, options: &str) -> Ran {
        self.expect_of(code, &format!(r#"true | "$TENURE" hold job {options}"#))
    }

    /// Waits for the first JSON line in a file that `is_wanted`.
    #[track_caller]
    pub fn await_line(&self, file: &str, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let find = || {
            let text = fs::read_to_string(self.path(file)).ok()?;
            text.rsplit_once('\n')?.0.lines().map(json).find(&is_wanted)
        };
        eventually(&format!("{file} has {what}"), || find().is_some());
        find().unwrap()
    }

    /// Waits for an event from [`Arena::hold`].
    #[track_caller]
    pub fn await_event(&self, name: &str) -> Value {
        self.await_line("events", name, |line| line["event"] == name)
    }

    /// What `tenure` prints with these words and `--json`. Asserts the exit code.
    #[track_caller]
    pub fn report(&self, code: i32, words: &str) -> Value {
        json(&self.expect(code, &format!("--json {words}")).stdout)
    }

    /// The status of the role `job`, whatever its state.
    #[track_caller]
    pub fn status(&self) -> Value {
        let shown = self.tenure("status job --json").output().unwrap();
        serde_json::from_slice(&shown.stdout).unwrap_or_else(|_| panic!("{shown:?}"))
    }

    /// The owners in the status's `holders` or `standbys`.
    #[track_caller]
    pub fn owners(&self, list: &str) -> Vec<Value> {
        column(&self.status()[list], "owner")
    }
}

impl Run {
    /// Ends a run whose command leaves TERM its default.
    #[track_caller]
    pub fn terminate(&mut self) {
        self.signal(Signal::TERM);
        self.assert_exit(143);
    }

    #[track_caller]
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
        await_stopped(self.pid());
    }

    /// Writes to the stdin of an [`Arena::hold`].
    #[track_caller]
    pub fn send(&mut self, text: &str) {
        let stdin = self.child.stdin.as_mut().unwrap();
        stdin.write_all(text.as_bytes()).unwrap();
    }
}

/// One field of each object in an array.
#[track_caller]
pub fn column(array: &Value, field: &str) -> Vec<Value> {
    let objects = array.as_array().unwrap().iter();
    objects.map(|object| object[field].clone()).collect()
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}
