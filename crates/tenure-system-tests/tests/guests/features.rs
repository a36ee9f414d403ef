//! The queue, slots, pauses, keys, history and pruning, across two clients of one NFS or SMB server.

use serde_json::{Value, json};
use tenure_system_tests::guest::file_server::Scenario;

crate::on_each_protocol!(
    an_operator_drains_a_role_and_its_queue_is_then_served_in_order,
    slots_keys_history_and_pruning_hold_for_both_clients,
    readers_writers_and_turns_exclude_each_other_across_clients,
);

/// One field of each element of the array at `pointer`, in what a command prints with `--json`.
#[track_caller]
fn each(share: &mut Scenario, command: &str, pointer: &str, field: &str) -> Value {
    let said = share.run(&format!("tenure {command} --json")).1;
    let shown = tenure_testkit::json(&said);
    let elements = shown.pointer(pointer).and_then(Value::as_array);
    let elements = elements.unwrap_or_else(|| panic!("no {pointer} in {said}"));
    elements.iter().map(|it| it[field].clone()).collect()
}

/// Starts a job that logs its name, which is also its owner, once it has the role, and then does `work`.
fn start(share: &mut Scenario, job: &str, options: &str, work: &str) {
    let run = format!("tenure run job --owner {job} --pulse 1s {options}");
    share.start(job, &format!("exec {run} -c 'echo {job} >> log; {work}'"));
}

fn an_operator_drains_a_role_and_its_queue_is_then_served_in_order(share: &mut Scenario) {
    start(share, "holder", "--store $A", "exec sleep 1d");
    share.eventually("grep -q holder log");
    let standbys = [
        ("stopped", "--store $A"),
        ("early", "--store $B"),
        ("late", "--store $A"),
        ("urgent", "--store $B --priority 5"),
        ("chosen", "--store $A --priority=-1"),
    ];
    for (job, options) in standbys {
        start(share, job, &format!("--wait {options}"), "true");
        share.eventually(&format!("grep -qs {job} $DISK/.*.queue/*"));
    }
    assert_eq!(
        each(share, "status job --store $B", "/standbys", "owner"),
        json!(["urgent", "stopped", "early", "late", "chosen"])
    );

    // Each client has just seen that there is no pause, and may remember that.
    share.expect(75, "tenure run job --store $A -- true");
    share.expect(0, "tenure pause job --store $B --reason 'disk swap'");
    share.expect(2, "tenure stop job --store $B --to nobody");
    share.expect(0, "tenure stop job --store $B --to chosen");
    let refusal = share.expect(75, "tenure run job --store $A -- true");
    assert!(refusal.contains("disk swap"), "{refusal}");
    assert_eq!(share.expect(0, "cat log"), "holder");

    share.set_frozen("stopped", true);
    share.expect(0, "tenure resume job --store $A");
    share.await_exit("late", 0);
    share.set_frozen("stopped", false);
    standbys.iter().for_each(|it| share.await_exit(it.0, 0));
    assert_eq!(
        share.expect(0, "xargs < log"),
        "holder chosen urgent early late stopped"
    );
}

fn slots_keys_history_and_pruning_hold_for_both_clients(share: &mut Scenario) {
    let once = |store, work| format!("tenure run once --store {store} --once v2 -w 3m -c '{work}'");
    share.expect(9, &once("$A", "exit 9"));
    let work = "echo $TENURE_EPOCH >> epochs";
    share.start("near", &once("$A", work));
    share.start("far", &once("$B", work));
    share.await_exit("near", 0);
    share.await_exit("far", 0);
    assert_eq!(share.expect(0, "wc -l < epochs"), "1");
    assert_eq!(
        each(share, "history once --store $B", "", "outcome"),
        json!(["succeeded", "failed"])
    );

    let work = "echo $TENURE_SLOT >> slots; exec sleep 1d";
    start(share, "first", "--store $A --slots 2", work);
    share.eventually("grep -q 0 slots");
    start(share, "second", "--store $B --slots 2", work);
    share.eventually("grep -q 1 slots");
    share.expect(75, "tenure run job --store $A --slots 2 -- true");
    start(share, "third", "--store $A --slots 2 --wait", work);
    share.expect(0, "tenure stop job --store $A --slot 1");
    share.eventually("test $(wc -l < slots) = 3");
    assert_eq!(share.expect(0, "xargs < slots"), "0 1 1");

    // The other client has the record's name cached, and then finds it gone.
    share.expect(0, "tenure run bygone --store $A -- true; sleep 1");
    share.expect(0, "tenure prune --store $B --older-than 1s");
    share.expect(1, "ls -A $DISK | grep bygone");
    share.expect(0, "tenure run bygone --store $A -- true");
    share.expect(0, &once("$A", "exit 1"));
    assert_eq!(
        each(share, "status job --store $B", "/holders", "owner"),
        json!(["first", "third"])
    );
}

fn readers_writers_and_turns_exclude_each_other_across_clients(share: &mut Scenario) {
    start(share, "near", "--store $A -s", "exec sleep 1d");
    share.eventually("grep -q near log");
    // This client may now remember that there is no second slot.
    share.expect(75, "tenure run job --store $A -- true");
    start(share, "far", "--store $B -s", "exec sleep 1d");
    share.eventually("grep -q far log");
    share.expect(0, "tenure stop job --store $A --slot 0");
    share.expect(75, "tenure run job --store $A -- true");

    start(share, "writer", "--store $A --wait", "true");
    share.eventually("grep -qs writer $DISK/.*.queue/*");
    start(share, "reader", "--store $A -s --wait", "true");
    share.eventually("grep -qs reader $DISK/.*.queue/*");
    share.expect(0, "tenure stop job --store $B");
    share.await_exit("writer", 0);
    share.await_exit("reader", 0);
    assert_eq!(share.expect(0, "xargs < log"), "near far writer reader");

    share.expect(0, "tenure acquire job --store $A --for 10m > turn");
    share.expect(
        0,
        "(. ./turn; tenure acquire --extend --for 1h --store $B && tenure run job -- true)",
    );
    share.expect(75, "tenure run job --store $B -s -- true");
    share.expect(0, "(. ./turn; tenure release --store $B)");
    share.expect(0, "tenure run job --store $A -- true");
}
