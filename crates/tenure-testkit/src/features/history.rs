//! What became of past tenures.

use serde_json::json;

use super::{IDLE, assert_contains, column};
use crate::{Arena, SHORT, eventually};

pub fn history_tells_how_each_tenure_ended(arena: &Arena) {
    assert_eq!(arena.report(0, "history job"), json!([]));
    arena.contend("A", "", "exit 9").assert_exit(9);
    arena.hold_briefly(0, "--owner B");
    let mut deaf = arena.contend("C", "--grace 0", &format!("trap '' TERM; say deaf; {IDLE}"));
    arena.await_word("deaf");
    assert_eq!(arena.report(0, "stop job")["killed"], true);
    deaf.assert_exit(137);
    drop(arena.occupy("D", SHORT));
    arena.attempt(0, "E", "--wait --once v1");
    let _holder = arena.occupy("F", "");

    let history = arena.report(0, "history job");
    let told = history.as_array().unwrap().iter().map(|it| {
        let has_end = it["endedAt"].is_string();
        json!([
            it["owner"],
            it["outcome"],
            it["exitCode"],
            it["killed"],
            it["key"],
            has_end
        ])
    });
    let expected = [
        json!(["F", null, null, false, null, false]),
        json!(["E", "succeeded", 0, false, "v1", true]),
        json!(["D", "vanished", null, false, null, false]),
        json!(["C", "stopped", 137, true, null, true]),
        json!(["B", "released", null, false, null, true]),
        json!(["A", "failed", 9, false, null, true]),
    ];
    assert_eq!(Vec::from_iter(told), expected);
    assert_contains(&arena.expect(0, "history job").stdout, "stopped (killed)");
}

pub fn succeeded_within_counts_only_a_recent_success(arena: &Arena) {
    let within_an_hour = "status job --succeeded-within 1h";
    arena.expect(3, within_an_hour);
    let mut holder = arena.occupy("A", "");
    assert!(arena.report(3, within_an_hour)["lastSuccess"].is_null());
    holder.terminate();
    arena.expect(3, within_an_hour);

    arena.attempt(0, "B", "");
    arena.contend("C", "", "exit 9").assert_exit(9);
    assert!(arena.report(0, within_an_hour)["lastSuccess"].is_string());
    eventually("the success is too old", || {
        let shown = arena.tenure("status job --succeeded-within 100ms").output();
        shown.unwrap().status.code() == Some(3)
    });
}

pub fn status_and_refusals_name_what_a_command_has_left(arena: &Arena) {
    let mut holder = arena.contend("A", "", "sleep 300 &");
    let left = || arena.status()["holder"]["leftovers"]["processes"].clone();
    crate::eventually("the leftovers are noted", || left().is_string());
    let left = left();
    super::assert_contains(left.as_str().unwrap(), "sleep (pid ");
    super::assert_contains(&arena.expect(0, "status").stdout, left.as_str().unwrap());
    super::assert_contains(&arena.attempt(75, "X", ""), left.as_str().unwrap());
    assert_eq!(arena.attempt(0, "X", "-E 0"), "");
    holder.terminate();

    let _next = arena.occupy("B", "");
    assert!(arena.status()["holder"]["leftovers"].is_null());
}

pub fn status_shows_how_the_last_tenure_ended_and_history_what_ended_each(arena: &Arena) {
    let last = || {
        let last = &arena.status()["last"];
        json!([last["role"], last["outcome"], last["cause"]])
    };
    assert!(arena.status()["last"].is_null());
    arena
        .contend("A", "--max-hold 100ms", IDLE)
        .assert_exit(124);
    assert_eq!(last(), json!(["job", "failed", "max-hold"]));
    let unhealthy = "--health false --health-interval 50ms --health-retries 1";
    arena.contend("B", unhealthy, IDLE).assert_exit(124);
    let mut holder = arena.occupy("C", "");
    assert_eq!(last(), json!(["job", "failed", "unhealthy"]));
    assert_contains(&arena.expect(0, "status").stdout, "failed (unhealthy)");
    holder.terminate();
    assert_eq!(last(), json!(["job", "stopped", "signal"]));
    let mut holder = arena.occupy("D", "");
    arena.expect(0, "stop job");
    holder.assert_exit(143);
    assert_eq!(last(), json!(["job", "stopped", "stop"]));
    arena.expect(9, "run other --owner E -- sh -c 'exit 9'");
    arena.attempt(0, "F", "");
    assert_eq!(last(), json!(["job", "succeeded", null]));

    let owners = |options: &str| column(&arena.report(0, &format!("history {options}")), "owner");
    assert_eq!(owners(""), ["F", "E", "D", "C", "B", "A"]);
    assert_eq!(owners("--failed --since 1h"), ["E", "B", "A"]);
    assert_eq!(
        owners("job --failed --since '2020-01-04 22:00'"),
        ["B", "A"]
    );
    assert_eq!(owners("--since 2220-01-04"), [""; 0]);
    assert_eq!(
        column(&arena.report(0, "history --failed"), "role"),
        ["other", "job", "job"]
    );

    assert_eq!(
        arena.expect(3, "status --succeeded-within 1h").stdout,
        "role 'other' has no success on record\n"
    );
    arena.expect(0, "run other -- true");
    assert_eq!(arena.report(0, "status --succeeded-within 1h"), json!([]));
    let metrics = arena.expect(0, "status --prometheus").stdout;
    for (outcome, count) in [("failed", 2), ("stopped", 2), ("succeeded", 1), ("lost", 0)] {
        assert_contains(
            &metrics,
            &format!("tenure_ended_total{{role=\"job\",outcome=\"{outcome}\"}} {count}\n"),
        );
    }
}
