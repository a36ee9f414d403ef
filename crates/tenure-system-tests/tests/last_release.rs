//! An upgrade: the last release and this build contend for one role, each on either side.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::Signal;
use tenure_system_tests::etcd::Etcd;
use tenure_testkit::{Arena, LONG, Run, await_stopped, binary, expect, json, project};

/// A lease that runs out within the test, but not by accident.
const SHORT: &str = "--ttl 5s";

fn last_release() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut build = Command::new(project(".ci/last-release.sh"));
        build.args(["build", "--package=tenure-cli", "--message-format=json"]);
        let messages = expect(0, build.env("CARGO", env!("CARGO"))).stdout;
        let executable = |line| Some(json(line)["executable"].as_str()?.into());
        messages.lines().rev().find_map(executable).unwrap()
    });
    &BUILT
}

/// One store, in which `$FIRST` holds the role and `$SECOND`, the other version, comes to it.
struct Upgrade {
    arena: Arena,
    _server: Option<Etcd>,
}

impl Upgrade {
    fn new(first: &Path, second: &Path, server: Option<Etcd>) -> Self {
        let mut arena = Arena::new();
        arena.variables = vec![("FIRST", first.into()), ("SECOND", second.into())];
        if let Some(etcd) = &server {
            let url = format!("etcd://{}/upgrade", etcd.members[0].address);
            arena.variables.push(("TENURE_STORE", url.into()));
        }
        Self {
            arena,
            _server: server,
        }
    }

    fn start(&self, version: &str, name: &str, options: &str) -> Run {
        let script = format!(". ./prelude; note_pids; echo $TENURE_EPOCH > {name}; work {name}");
        let run = format!(r#"exec "${version}" run job --owner {name} {options} -c '{script}'"#);
        Run::spawn(&mut self.arena.shell(&run))
    }

    fn holder(&self, options: &str) -> Run {
        let holder = self.start("FIRST", "A", options);
        self.arena.await_word("A");
        holder
    }

    /// A standby that has had the time to jump the queue.
    fn standby(&self) -> Run {
        let standby = self.start("SECOND", "B", &format!("{LONG} --wait"));
        self.arena.await_work("A");
        assert_eq!(self.arena.count("B"), 0);
        standby
    }

    /// What the second version prints.
    #[track_caller]
    fn ask(&self, code: i32, words: &str) -> tenure_testkit::Ran {
        self.arena.expect_of(code, &format!(r#""$SECOND" {words}"#))
    }

    #[track_caller]
    fn assert_succeeded_by_b(&self) {
        self.arena.assert_clean_takeover();
        let epoch = |name| self.arena.read(name).trim().parse::<u64>().unwrap();
        assert!(epoch("A") < epoch("B"));
    }
}

/// Runs a scenario both ways round, on a directory and on etcd.
fn in_every_pairing(scenario: fn(&Upgrade)) {
    let (old, new) = (last_release(), binary());
    std::thread::scope(|scope| {
        for (way, first, second) in [("old, then new", old, &*new), ("new, then old", &new, old)] {
            for (store, has_server) in [("a directory", false), ("etcd", true)] {
                let run =
                    move || scenario(&Upgrade::new(first, second, has_server.then(Etcd::single)));
                let thread = std::thread::Builder::new().name(format!("{way}, on {store}"));
                thread.spawn_scoped(scope, run).unwrap();
            }
        }
    });
}

#[test]
fn the_two_are_different_builds() {
    let version = |path: &Path| expect(0, Command::new(path).arg("--version")).stdout;
    assert!(version(last_release()).contains("-released"));
    assert!(!version(&binary()).contains("-released"));
}

#[test]
fn each_is_refused_by_the_other_sees_it_and_stops_it() {
    in_every_pairing(|upgrade| {
        let mut holder = upgrade.holder(LONG);
        let refusal = upgrade.ask(75, "run job --json -- touch ran").stderr;
        assert_eq!(json(&refusal)["holder"]["owner"], "A");
        assert!(!upgrade.arena.path("ran").exists());

        let status = json(&upgrade.ask(0, "status job --json").stdout);
        assert_eq!(status["holder"]["pid"], holder.child.id());
        assert_eq!(status["holder"]["epoch"], json(&upgrade.arena.read("A")));
        let listed = json(&upgrade.ask(0, "status --json").stdout);
        assert_eq!(listed.as_array().unwrap().len(), 1, "{listed}");

        upgrade.ask(0, "stop job");
        holder.status();
        let status = json(&upgrade.ask(3, "status job --json").stdout);
        assert_eq!(status["state"], "free");
        upgrade.ask(0, "run job -- true");
    });
}

#[test]
fn each_follows_the_other_when_that_steps_down() {
    in_every_pairing(|upgrade| {
        let (_holder, _standby) = (upgrade.holder(LONG), upgrade.standby());
        upgrade.ask(0, "stop job");
        upgrade.assert_succeeded_by_b();
    });
}

#[test]
fn each_takes_over_when_the_other_is_killed() {
    in_every_pairing(|upgrade| {
        let (holder, _standby) = (upgrade.holder(SHORT), upgrade.standby());
        holder.signal(Signal::KILL);
        upgrade.assert_succeeded_by_b();
    });
}

#[test]
fn each_takes_over_when_the_other_is_frozen_and_that_learns_of_its_loss() {
    in_every_pairing(|upgrade| {
        let (mut holder, _standby) = (upgrade.holder(SHORT), upgrade.standby());
        holder.signal(Signal::STOP);
        await_stopped(holder.pid());
        upgrade.arena.await_word("B");
        holder.signal(Signal::CONT);
        holder.assert_exit(76);
        upgrade.assert_succeeded_by_b();
    });
}
