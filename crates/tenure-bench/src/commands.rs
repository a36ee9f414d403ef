//! Takeovers and whole runs, between real processes.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tenure_testkit::{binary, project};

use crate::report::{compare, in_turns, scratch, timed};

/// A way to run something under a lock.
pub struct Tool {
    pub name: &'static str,
    /// What comes before the command. A library's script is its own command, and ignores the rest.
    words: Vec<OsString>,
    /// How long a standby needs to start and settle.
    settle: Duration,
}

impl Tool {
    pub fn new(name: &'static str, settle_ms: u64, words: &[&dyn AsRef<std::ffi::OsStr>]) -> Self {
        Self {
            name,
            words: words.iter().map(|word| word.as_ref().into()).collect(),
            settle: Duration::from_millis(settle_ms),
        }
    }

    pub fn tenure(store: impl AsRef<std::ffi::OsStr>) -> Self {
        let tenure = binary();
        Self::new(
            "tenure",
            60,
            &[
                &tenure, &"run", &"job", &"--wait", &"--store", &store, &"--",
            ],
        )
    }

    pub fn libraries(mode: &str, directory: &Path) -> [Self; 2] {
        let script = |name| project("crates/tenure-bench/peers").join(name);
        let (python, node) = (script("soft_file_lease.py"), script("proper_lockfile.cjs"));
        [
            Self::new(
                "filelock",
                500,
                &[&"python3", &python, &mode, &directory.join("py")],
            ),
            Self::new(
                "proper-lockfile",
                500,
                &[&"node", &node, &mode, &directory.join("js")],
            ),
        ]
    }

    pub fn command(&self, command: &[&str]) -> Command {
        let mut whole = Command::new(&self.words[0]);
        whole.args(&self.words[1..]).args(command).process_group(0);
        whole
    }

    /// Once it has the lock, it prints a line and waits for the end of its stdin.
    pub fn start(&self) -> Child {
        // etcdctl does not pass its stdin on.
        let script = "[ -p /dev/stdin ] || exec < /proc/$PPID/fd/0; echo; read -r _; exit 0";
        let mut command = self.command(&["/bin/sh", "-c", script]);
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.spawn().expect(self.name)
    }
}

pub fn await_running(child: &mut Child) {
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
}

pub fn kill(holder: &mut Child) {
    kill_process_group(Pid::from_child(holder), Signal::KILL).unwrap();
}

pub fn end(holder: &mut Child) {
    holder.stdin = None;
}

/// From `ending` a holder to the first output of its standby's command.
pub fn takeovers(
    tools: &[Tool],
    rounds: usize,
    ending: fn(&mut Child),
) -> Vec<(&'static str, Duration)> {
    let mut holders = Vec::from_iter(tools.iter().map(Tool::start));
    holders.iter_mut().for_each(await_running);
    let mut turn = 0;
    let medians = in_turns(tools.len(), rounds, |index| {
        let mut standby = tools[index].start();
        // Unevenly, so as to meet a peer that polls at every point of its round.
        turn += 1;
        sleep(tools[index].settle + Duration::from_millis(turn * 13 % 50));
        let time = timed(|| (ending(&mut holders[index]), await_running(&mut standby)));
        std::mem::replace(&mut holders[index], standby)
            .wait()
            .unwrap();
        time
    });
    holders.iter_mut().for_each(|holder| drop(holder.wait()));
    tools.iter().map(|tool| tool.name).zip(medians).collect()
}

pub fn whole_runs(tools: &[Tool]) -> Vec<(&'static str, Duration)> {
    let medians = in_turns(tools.len(), 301, |index| {
        let mut command = tools[index].command(&["true"]);
        timed(|| assert!(command.status().unwrap().success()))
    });
    tools.iter().map(|tool| tool.name).zip(medians).collect()
}

pub fn measure() {
    let directory = scratch();
    let flock = Tool::new("flock", 60, &[&"flock", &directory.path().join("flock")]);
    let tools = [flock, Tool::tenure(directory.path())];
    let libraries = Tool::libraries("hold", directory.path());
    let both = |rounds, ending| {
        [
            takeovers(&tools, 101, ending),
            takeovers(&libraries, rounds, ending),
        ]
    };
    compare(
        "holder killed, to the standby's command",
        both(3, kill).concat(),
    );
    compare(
        "command exits, to the standby's command",
        both(11, end).concat(),
    );
    compare("run ROLE -- true", whole_runs(&tools));
}
