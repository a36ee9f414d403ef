use std::process::Stdio;

use rustix::process::Signal;
use tenure_testkit::LONG;

use super::*;

fn hold(arena: &Arena, options: &str) -> Run {
    let mut command = arena.tenure(&format!("hold job {options} > events"));
    Run::spawn(command.stdin(Stdio::piped()))
}

#[track_caller]
fn assert_events(arena: &Arena, expected: &[&str]) {
    let events = lines(arena, "events", expected.len());
    assert_eq!(
        Vec::from_iter(events.iter().map(|it| &it["event"])),
        expected
    );
}

fn state(arena: &Arena) -> serde_json::Value {
    let shown = arena.tenure("status job --json").output().unwrap().stdout;
    json(&String::from_utf8(shown).unwrap())["state"].take()
}

#[test]
fn it_holds_until_stdin_closes_and_its_variables_open_the_fence() {
    let arena = Arena::new();
    let mut holder = hold(&arena, LONG);
    let acquired = lines(&arena, "events", 1).remove(0);
    let variables = acquired["env"].as_object().unwrap().iter();
    let mut check = arena.tenure("check");
    check.envs(variables.map(|(name, value)| (name, value.as_str().unwrap())));
    tenure_testkit::expect(0, &mut check);
    assert_eq!(arena.hold_briefly(75, "").stdout, "");

    holder.child.stdin = None;
    holder.assert_exit(0);
    assert_eq!(state(&arena), "free");
}

#[test]
fn its_death_does_not_free_the_role_since_its_caller_works_on() {
    let arena = Arena::new();
    let holder = hold(&arena, LONG);
    assert_events(&arena, &["acquired"]);
    drop(holder);
    arena.expect(75, "run job -- true");
}

#[test]
fn it_tells_of_doubt_of_its_end_and_of_a_loss() {
    let arena = Arena::new();
    let mut holder = hold(&arena, LONG);
    assert_events(&arena, &["acquired"]);
    arena.expect_of(0, "mkdir in; touch in/owner-neo");
    let guard = arena.path(&format!("{RECORD}.lifecycle-guard"));
    tenure_testkit::eventually("it is inside", || {
        fs::rename(arena.path("in"), &guard).is_ok()
    });
    assert_events(&arena, &["acquired", "unverified"]);
    arena.expect_of(0, &format!("rm -rf {RECORD}.lifecycle-guard"));
    assert_events(&arena, &["acquired", "unverified", "verified"]);
    fs::remove_file(arena.path(RECORD)).unwrap();
    assert_events(&arena, &["acquired", "unverified", "verified", "lost"]);
    holder.assert_exit(76);
}

#[test]
fn a_request_or_a_strangers_signal_lets_the_caller_finish_under_its_role() {
    for request in [r#""$TENURE" stop job -w 0; true"#, "kill PID"] {
        let arena = Arena::new();
        let mut holder = hold(&arena, LONG);
        assert_events(&arena, &["acquired"]);
        arena.expect_of(0, &request.replace("PID", &holder.pid().to_string()));
        assert_events(&arena, &["acquired", "lost"]);
        assert_eq!(state(&arena), "held");
        holder.child.stdin = None;
        holder.assert_exit(0);
        assert_eq!(state(&arena), "free");
    }
}

#[test]
fn the_callers_own_signal_releases_at_once() {
    let arena = Arena::new();
    let mut holder = hold(&arena, &format!("{LONG} --grace 10m"));
    assert_events(&arena, &["acquired"]);
    holder.signal(Signal::TERM);
    holder.assert_exit(0);
    assert_eq!(state(&arena), "free");
}

#[test]
fn a_standby_whose_caller_has_gone_gives_up() {
    let arena = Arena::new();
    let _holder = arena.holder(LONG, "work A");
    assert_eq!(arena.hold_briefly(75, "--wait").stdout, "");
}

#[test]
#[cfg(target_os = "linux")] // Only Linux has /dev/full.
fn a_caller_that_cannot_be_told_is_left_holding_nothing() {
    let arena = Arena::new();
    arena.hold_briefly(74, "> /dev/full");
    assert_eq!(state(&arena), "free");
}

#[test]
fn a_takeover_during_a_freeze_is_reported_although_stdin_has_closed() {
    let arena = Arena::new();
    let mut holder = hold(&arena, "--ttl 1s");
    assert_events(&arena, &["acquired"]);
    holder.signal(Signal::STOP);
    arena.expect(0, "run job --wait -- true");
    holder.child.stdin = None;
    holder.signal(Signal::CONT);
    holder.assert_exit(76);
    assert!(arena.read("events").contains(r#""event":"lost""#));
}

#[test]
fn a_run_does_not_join_the_tenure_of_a_hold_that_has_run_out() {
    let arena = Arena::new();
    let holder = hold(&arena, "--ttl 500ms");
    let acquired = lines(&arena, "events", 1).remove(0);
    crash(&arena, holder);
    let mut run = arena.tenure("run job -- printenv TENURE_EPOCH");
    run.env("TENURE_ROLE", "job")
        .env("TENURE_TOKEN", acquired["token"].as_str().unwrap());
    let epoch = json(&tenure_testkit::expect(0, &mut run).stdout);
    assert!(epoch.as_u64() > acquired["epoch"].as_u64());
}

#[test]
fn without_a_caller_on_stdin_nothing_is_claimed() {
    let arena = Arena::new();
    for stdin in ["< /dev/null", "<&-", "< prelude"] {
        let refused = arena.expect(2, &format!("hold job {stdin}"));
        assert!(refused.stdout.is_empty() && refused.stderr.contains("must be a pipe"));
    }
    assert!(tenure_testkit::contents(&arena.path("store")).is_empty());
}
