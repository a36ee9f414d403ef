//! An upgrade. This build opens what earlier releases have stored, and contends with the last on either side.

use std::path::Path;

use rustix::process::Signal;
use serde_json::json;
use tenure_system_tests::build::{FIRST_RELEASE, LAST_RELEASE, released_binary};
use tenure_system_tests::need_program;
use tenure_testkit::features::column;
use tenure_testkit::{Arena, LONG, Run, await_stopped, binary, eventually, json};

use crate::fixture::Fixture;

/// A lease that runs out within the test, but not by accident.
const SHORT: &str = "--ttl 5s";

/// One store, in which `$FIRST` holds the role and `$SECOND`, the other version, comes to it.
struct Upgrade {
    arena: Arena,
}

impl Upgrade {
    fn new(fixture: &impl Fixture, first: &Path, second: &Path) -> Self {
        let mut arena = fixture.arena();
        arena
            .variables
            .extend([("FIRST", first.into()), ("SECOND", second.into())]);
        Self { arena }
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
        eventually("the first version sees the second one's ticket", || {
            let status = self.arena.expect_of(0, r#""$FIRST" status job --json"#);
            column(&json(&status.stdout)["standbys"], "owner") == ["B"]
        });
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

/// Runs a scenario both ways round.
fn in_every_pairing<F: Fixture>(scenario: fn(&Upgrade)) {
    let (old, new) = (released_binary(LAST_RELEASE), binary());
    std::thread::scope(|scope| {
        for (way, first, second) in [("old, then new", &old, &new), ("new, then old", &new, &old)] {
            let run = move || {
                let fixture = F::new();
                scenario(&Upgrade::new(&fixture, first, second));
            };
            let thread = std::thread::Builder::new().name(way.into());
            thread.spawn_scoped(scope, run).unwrap();
        }
    });
}

pub fn each_is_refused_by_the_other_sees_it_and_stops_it<F: Fixture>() {
    in_every_pairing::<F>(|upgrade| {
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

pub fn each_follows_the_other_when_that_steps_down<F: Fixture>() {
    in_every_pairing::<F>(|upgrade| {
        let (_holder, _standby) = (upgrade.holder(LONG), upgrade.standby());
        upgrade.ask(0, "stop job");
        upgrade.assert_succeeded_by_b();
    });
}

pub fn each_takes_over_when_the_other_is_killed<F: Fixture>() {
    in_every_pairing::<F>(|upgrade| {
        let (holder, _standby) = (upgrade.holder(SHORT), upgrade.standby());
        holder.signal(Signal::KILL);
        upgrade.assert_succeeded_by_b();
    });
}

pub fn each_takes_over_when_the_other_is_frozen_and_that_learns_of_its_loss<F: Fixture>() {
    in_every_pairing::<F>(|upgrade| {
        let (mut holder, _standby) = (upgrade.holder(SHORT), upgrade.standby());
        holder.signal(Signal::STOP);
        await_stopped(holder.pid());
        upgrade.arena.await_word("B");
        holder.signal(Signal::CONT);
        holder.assert_exit(76);
        upgrade.assert_succeeded_by_b();
    });
}

pub fn a_holder_of_the_last_release_in_a_further_slot_keeps_out_plain_and_shared_claims<
    F: Fixture,
>() {
    let fixture = F::new();
    let Upgrade { arena } = Upgrade::new(&fixture, &released_binary(LAST_RELEASE), &binary());
    let mut holders = ["A", "B"].map(|name| {
        let script =
            format!(r#"exec "$FIRST" run job --slots 2 {LONG} -c '. ./prelude; work {name}'"#);
        let run = Run::spawn(&mut arena.shell(&script));
        arena.await_word(name);
        run
    });
    holders[0].terminate();
    for (code, options) in [(75, ""), (75, "--shared"), (0, "--slots 2"), (75, "")] {
        arena.attempt(code, "X", options);
    }
}

pub fn all_that_the_last_release_stored_opens<F: Fixture>() {
    need_program("faketime");
    let fixture = F::new();
    fixture.allow_pruning();
    let Upgrade { arena } = Upgrade::new(&fixture, &released_binary(LAST_RELEASE), &binary());
    arena.expect_of(0, r#"set -e
        # Only the floor can then keep the next epoch above this one.
        ahead() { DONT_FAKE_MONOTONIC=1 faketime -f +10m "$FIRST" "$@"; }
        ahead run bygone -c 'echo $TENURE_EPOCH > before'; ahead prune --older-than 0s
        "$FIRST" run job --once done -- true
        "$FIRST" run job --once tried --attempts 1 -- false || true
        "$FIRST" run job --once-per 100y --zone UTC -- true
        "$FIRST" run pool --slots 2 -c 'TENURE_TOKEN= "$FIRST" run pool --slots 2 --owner second -- true'
        "$FIRST" pause 'Büro 2' --reason 'disk swap'"#);

    let statuses = arena.report(0, "status");
    assert_eq!(column(&statuses, "role"), ["büro 2", "job", "pool"]);
    assert_eq!(statuses[0]["paused"]["reason"], "disk swap");
    let outcomes = column(&arena.report(0, "history job"), "outcome");
    assert_eq!(outcomes, ["succeeded", "failed", "succeeded"]);
    let pool = arena.report(0, "history pool");
    assert_eq!(
        [&pool[0]["owner"], &pool[0]["slot"], &pool[1]["slot"]],
        [&json!("second"), &json!(1), &json!(0)]
    );
    arena.expect(75, "run 'büro 2' -- true");
    arena.expect(0, "run job --once done -- false");
    arena.expect(75, "run job --once tried --attempts 1 -- true");
    arena.expect(0, "run job --once-per 100y --zone UTC -- false");
    arena.expect(0, "run bygone -c 'test $TENURE_EPOCH -gt $(cat before)'");
}

/// It had no PostgreSQL and no S3, and kept nothing beside its record.
pub fn all_that_the_first_release_stored_opens<F: Fixture>() {
    let fixture = F::new();
    let upgrade = Upgrade::new(&fixture, &released_binary(FIRST_RELEASE), &binary());
    upgrade
        .arena
        .expect_of(0, r#""$FIRST" run bygone --owner old -- true"#);
    assert_eq!(
        upgrade.arena.report(3, "status bygone")["releasedBy"]["owner"],
        "old"
    );
    let holder = upgrade.holder(SHORT);
    assert_eq!(
        upgrade.arena.status()["holder"]["epoch"],
        json(&upgrade.arena.read("A"))
    );
    holder.signal(Signal::KILL);
    let _successor = upgrade.start("SECOND", "B", &format!("{LONG} --wait"));
    upgrade.assert_succeeded_by_b();
    upgrade.ask(0, "run bygone -- true");
}
