//! Runs inside one tenure of their role.

use rustix::process::Signal;

use super::assert_contains;
use crate::{Arena, SHORT, json};

/// `inner NAME OPTIONS SCRIPT` is a nested run that logs its name.
const INNER: &str = r#"inner() { "$TENURE" run job --owner $1 $2 -- sh -c ". ./prelude; say $1; $3"; }
    begun() { until grep -q "^$1$" log; do sleep 0.02; done; }"#;

pub fn runs_side_by_side_contend_and_one_inside_another_joins_at_once(arena: &Arena) {
    let script = format!(
        r#"{INNER}; echo $TENURE_TOKEN > token
        inner B '' 'await go; "$TENURE" run job -- sh -c "test \$TENURE_TOKEN = $(cat token)"; say B-$?' &
        begun B; inner X --json '' 2> refusal; say refused-$?
        inner C --wait '"$TENURE" check job; say C-$?' &
        touch go; wait"#
    );
    arena.contend("A", "", &script).assert_exit(0);
    assert_eq!(arena.log(), ["A", "B", "refused-75", "B-0", "C", "C-0"]);
    let refusal = json(&arena.read("refusal"));
    assert_eq!(refusal["role"], "job");
    assert_eq!(refusal["holder"]["owner"], "B");
    assert_contains(refusal["message"].as_str().unwrap(), "take turns");
    assert_eq!(arena.report(0, "status").as_array().unwrap().len(), 1);
    assert_eq!(arena.report(0, "history job").as_array().unwrap().len(), 1);
}

pub fn runs_side_by_side_share_their_slots_and_their_keys(arena: &Arena) {
    let script = format!(
        r#"{INNER}
        inner B '--slots 2' 'await go; "$TENURE" run job -- true; say inside-$?' & begun B
        inner C '--slots 2' 'await go; "$TENURE" run job -- true; say inside-$?' & begun C
        inner X '--slots 2' '' 2> /dev/null; say refused-$?; touch go; wait
        for each in 1 2 3; do inner K '--wait --once v1' 'sleep 0.2' & done; wait"#
    );
    arena.contend("A", "", &script).assert_exit(0);
    arena.attempt(0, "X", "--once v1");
    let log = ["A", "B", "C", "refused-75", "inside-0", "inside-0", "K"];
    assert_eq!(arena.log(), log);
}

pub fn a_nested_run_that_crashed_with_its_tenure_delays_no_later_one(arena: &Arena) {
    let script = format!("{INNER}; inner B '--ttl 10m --pulse 200ms' 'await never'");
    let crashing = arena.contend("A", SHORT, &script);
    arena.await_word("B");
    crashing.signal(Signal::KILL);
    let script = format!("{INNER}; inner D '' ''");
    arena.contend("C", "--wait", &script).assert_exit(0);
    assert_eq!(arena.log(), ["A", "B", "C", "D"]);
}
