use tenure_testkit::LONG;

use super::*;

#[test]
fn it_returns_once_the_holder_has_shut_down_and_spares_the_successor() {
    let arena = Arena::new();
    let slow = "trap 'say closing; await closed; exit 0' TERM; work A";
    let (mut holder, _standby) = (arena.holder(LONG, slow), arena.standby());
    let mut stop = Run::spawn(&mut arena.tenure("stop job > said"));
    arena.await_word("closing");
    let request = arena.read(&format!("{RECORD}.stop"));
    assert!(stop.child.try_wait().unwrap().is_none());
    arena.touch("closed");
    stop.assert_exit(0);
    holder.assert_exit(0);
    assert!(holder.stderr().contains("as `tenure stop` asked"));
    assert!(arena.read("said").contains("has stepped down"));

    arena.assert_clean_takeover();
    fs::write(arena.path(&format!("{RECORD}.stop")), request).unwrap();
    let beat = || json(&arena.read(RECORD))["beat"].as_u64().unwrap();
    let before = beat();
    eventually("the successor has pulsed", || beat() > before + 2);
    arena.await_work("B");
}

#[test]
fn a_role_that_is_free_or_stale_needs_no_stopping() {
    let arena = Arena::new();
    let outcome = || json(&arena.expect(0, "stop job --json").stdout)["outcome"].take();
    assert_eq!(outcome(), "not-held");
    crash(&arena, arena.holder(LONG, "work A"));
    assert_eq!(outcome(), "vanished");
    fs::write(arena.path(RECORD), "{").unwrap();
    arena.expect(65, "stop job");
}

#[test]
fn a_timeout_leaves_the_request_standing() {
    let arena = Arena::new();
    let mut holder = arena.holder(LONG, "trap 'await closed; exit 0' TERM; work A");
    let failed = json(&arena.expect(75, "stop job -w 0 --json").stderr);
    assert_eq!(failed["holder"]["pid"], holder.child.id());
    arena.touch("closed");
    holder.assert_exit(0);
}
