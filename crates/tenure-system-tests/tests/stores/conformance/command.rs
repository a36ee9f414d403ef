//! The command's flags, exit codes and JSON.

use std::fs;

use tenure_testkit::{LONG, Run, eventually, json};

use crate::fixture::{Fixture, job};

pub fn run_passes_on_the_tenure_and_the_exit_code<F: Fixture>() {
    let fixture = F::new();
    let arena = fixture.arena();
    let script = r#""$TENURE" check && "$TENURE" run job -- printenv TENURE_EPOCH; exit 7"#;
    let ended = arena.expect(7, &format!("run Job -- sh -c '{script}'"));
    assert_eq!(ended.stderr, "");
    let status = json(&arena.expect(3, "status job --json").stdout);
    assert_eq!(status["state"], "free");
    assert_eq!(status["releasedBy"]["epoch"], json(&ended.stdout));
}

pub fn a_refusal_names_the_holder<F: Fixture>() {
    let fixture = F::new();
    let arena = fixture.arena();
    let holder = arena.holder(&format!("{LONG} --owner first"), "work A");
    let refusal = json(&arena.expect(75, "run job --json -- touch ran").stderr);
    assert_eq!(refusal["error"], "held");
    assert_eq!(refusal["holder"]["owner"], "first");
    assert_eq!(refusal["holder"]["pid"], holder.child.id());
    assert_eq!(
        refusal["store"].as_str(),
        fixture.open().location().to_str()
    );
    arena.expect(75, "run job --wait=200ms -- touch ran");
    assert_eq!(arena.expect(0, "run job -E 0 -- touch ran").stderr, "");
    assert!(!arena.path("ran").exists());

    let statuses = json(&arena.expect(0, "status --json").stdout);
    assert_eq!(statuses[0]["state"], "held");
    assert_eq!(statuses[0]["holder"]["epoch"], refusal["holder"]["epoch"]);
}

pub fn a_standby_follows_a_holder_that_ends<F: Fixture>() {
    let fixture = F::new();
    let arena = fixture.arena();
    let mut holder = arena.holder(LONG, "until [ -e end ]; do say A || exit; sleep 0.02; done");
    let _standby = arena.start(&format!("{LONG} --wait"), "work B");
    arena.await_work("A");
    arena.touch("end");
    holder.assert_exit(0);
    arena.assert_clean_takeover();
}

pub fn a_write_is_fenced_or_refused<F: Fixture>() {
    let fixture = F::new();
    let arena = fixture.arena();
    let write = r#"run job -- sh -c 'echo whole | "$TENURE" write report'"#;
    if F::FENCES_WRITES {
        arena.expect(0, write);
        assert_eq!(fs::read(arena.path("report")).unwrap(), b"whole\n");
    } else {
        let refusal = arena.expect(2, write).stderr;
        assert!(refusal.contains("tenure check") && refusal.contains("epoch"));
        assert!(!arena.path("report").exists());
    }
}

pub fn stop_hands_the_role_to_a_standby_and_watch_shows_it<F: Fixture>() {
    let fixture = F::new();
    let arena = fixture.arena();
    let mut holder = arena.holder(&format!("{LONG} --owner old"), "work A");
    let _standby = arena.start(&format!("{LONG} --wait --owner new"), "work B");
    let _watch = Run::spawn(&mut arena.tenure("watch > watched"));
    let shows = |text| fs::read_to_string(arena.path("watched")).is_ok_and(|it| it.contains(text));
    eventually("the holder shows", || shows("job held by old"));

    let stopped = json(&arena.expect(0, "stop job --json").stdout);
    assert_eq!(stopped["holder"]["owner"], "old");
    holder.assert_exit(143);
    arena.assert_clean_takeover();
    eventually("the successor shows", || shows("job held by new"));
}

pub fn repair_replaces_only_a_damaged_record_and_keeps_a_copy<F: Fixture>() {
    let fixture = F::new();
    let arena = fixture.arena();
    arena.expect(0, "run job -- true");
    arena.expect(2, "repair job");
    fixture.damage(&job());
    arena.expect(65, "run job -- true");
    let repaired = json(&arena.expect(0, "repair job --ttl 200ms --json").stdout);
    let copy = fixture.copy_at(repaired["copy"].as_str().unwrap());
    assert_eq!(copy.trim(), "not a record");
    arena.expect(0, "run job -- true");
}

pub fn doctor_hold_and_the_announcements_work<F: Fixture>() {
    let fixture = F::new();
    let arena = fixture.arena();
    assert_eq!(json(&arena.expect(0, "doctor --json").stdout)["fit"], true);
    let acquired = json(&arena.hold_briefly(0, "--receipt receipt").stdout);
    assert_eq!(acquired["epoch"], json(&arena.read("receipt"))["epoch"]);
    arena.expect(0, r#"run job --pidfile pid -- test -s pid"#);
    arena.expect(0, r#"run job -- "$TENURE" status job --here"#);
}
