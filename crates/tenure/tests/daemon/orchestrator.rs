//! The example orchestrator as a real process, with a probe that can pause each of its steps.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use tenure::{Lease, Role, State, Store};
use tenure_testkit::{Arena, Run, await_stopped, built, contents, eventually};

const PLANE: &str = "container-plane";
const FROZEN: &str = r#"{"frozen":true,"frozenAt":"2026-01-01T00:00:00Z"}"#;
const SWEEP: &str = "sweeping";
const SKIP: &str = "skipping a sweep";

/// The probe waits for the file `go` when it is asked about one of `paused`.
fn arena(paused: &[&str]) -> Arena {
    let arena = Arena::new();
    let probe = r#"say "$1"; [ -e "pause-$1" ] && await go; [ ! -e "fail-$1" ] && echo "the $1""#;
    arena.script("probe", probe);
    for subject in paused {
        arena.touch(&format!("pause-{subject}"));
    }
    fs::create_dir(arena.path("store/container-plane")).unwrap();
    fs::write(arena.path("store/container-plane/collection.json"), FROZEN).unwrap();
    arena
}

fn start(arena: &Arena, role: &str, entrypoint: &str) -> Run {
    let mut command = arena.prepare(Command::new(built("examples/orchestrator")));
    command.args(["store", role, "--probe=./probe", "--entrypoint", entrypoint]);
    command.args(["--ttl-seconds=6", "--cadence-ms=200"]);
    Run::spawn(command.stdout(File::create(arena.path(entrypoint)).unwrap()))
}

/// An effect's outcomes so far.
fn outcomes(arena: &Arena, entrypoint: &str, effect: &str) -> Vec<String> {
    let printed = arena.read(entrypoint);
    let lines = printed.lines().flat_map(serde_json::from_str::<Value>);
    let ours = lines.filter(|line| line["effect"] == effect);
    Vec::from_iter(ours.map(|line| line["outcome"].as_str().unwrap().to_owned()))
}

/// The first outcomes of identity, re-probe and snapshot, once they are in.
fn first_outcomes(arena: &Arena, entrypoint: &str) -> [String; 3] {
    ["identity", "re-probe", "snapshot"].map(|effect| {
        let so_far = || outcomes(arena, entrypoint, effect);
        eventually("the effect ends", || !so_far().is_empty());
        so_far().remove(0)
    })
}

fn saved(arena: &Arena, name: &str) -> Value {
    tenure_testkit::json(&arena.read(&format!("store/{PLANE}/{name}")))
}

fn store(arena: &Arena) -> Store {
    Store::directory(arena.path("store")).unwrap()
}

fn claim(arena: &Arena) -> Lease {
    let claim = store(arena).claim(&Role::new(PLANE).unwrap());
    claim.wait().acquire().unwrap()
}

/// Takes the role from an orchestrator, which is left stopped and knows nothing of it.
fn take_over(arena: &Arena, holder: &Run) -> Lease {
    holder.signal(Signal::STOP);
    await_stopped(holder.pid());
    claim(arena)
}

#[track_caller]
fn assert_a_successor_finishes(arena: &Arena) {
    let _rightful = start(arena, PLANE, "second");
    let completed = first_outcomes(arena, "second");
    assert_eq!(completed, ["written", "unfrozen", "written"]);
    assert_eq!(
        saved(arena, "boot-identity.json")["machine"],
        "the identity"
    );
    assert_eq!(
        saved(arena, "snapshot.json")["deployment"],
        "the deployment"
    );
    assert_eq!(saved(arena, "collection.json")["frozen"], false);
    assert!(saved(arena, "collection.json")["unfrozenAt"].is_string());
    let once = json!({"event": "unfrozen", "frozenAt": "2026-01-01T00:00:00Z"});
    assert_eq!(saved(arena, "ledger.jsonl"), once);
}

#[test]
fn it_boots_in_order_then_sweeps_and_stops_cleanly() {
    let arena = arena(&["ready"]);
    let mut plane = start(&arena, PLANE, "first");
    arena.await_word("ready");
    assert_eq!(store(&arena).statuses().unwrap()[0].state, State::Held);
    assert_eq!(arena.pid("store/container-plane"), plane.pid());
    assert!(!arena.path("store/container-plane/authority.json").exists());
    assert!(!plane.stderr().contains(SWEEP));

    arena.touch("go");
    eventually("it sweeps", || plane.stderr().contains(SWEEP));
    assert_eq!(saved(&arena, "authority.json")["entrypoint"], "first");
    for effect in ["identity", "re-probe"] {
        let is_done = || outcomes(&arena, "first", effect).contains(&"idle".into());
        eventually("a later sweep finds it done", is_done);
    }
    plane.signal(Signal::TERM);
    plane.assert_exit(0);
    assert!(!arena.path("store/container-plane.pid").exists());
    assert_eq!(store(&arena).statuses().unwrap()[0].state, State::Free);
}

#[test]
fn a_failed_check_leaves_no_receipt_no_pid_file_and_a_free_role() {
    let arena = arena(&[]);
    arena.touch("fail-ready");
    start(&arena, PLANE, "first").assert_exit(1);
    assert_eq!(arena.log(), ["ready"]);
    assert!(!arena.path("store/container-plane/authority.json").exists());
    assert!(!arena.path("store/container-plane.pid").exists());
    assert_eq!(store(&arena).statuses().unwrap()[0].state, State::Free);
}

#[test]
fn the_roles_coexist_and_a_refusal_names_both_entrypoints() {
    let arena = arena(&[]);
    let _plane = start(&arena, PLANE, "compose.sh");
    first_outcomes(&arena, "compose.sh");
    let _edge = start(&arena, "host-edge", "edge.sh");
    let of_edge = first_outcomes(&arena, "edge.sh");
    assert_eq!(of_edge, ["written", "idle", "written"]);

    let mut duplicate = start(&arena, PLANE, "by-hand.sh");
    duplicate.assert_exit(1);
    for named in [PLANE, "compose.sh", "by-hand.sh", "host-edge"] {
        assert!(duplicate.stderr().contains(named), "{}", duplicate.stderr());
    }
}

#[test]
fn a_refused_boot_writes_nothing_and_signals_nobody() {
    let arena = arena(&[]);
    let _holder = claim(&arena);
    let mut bystander = Run::spawn(Command::new("sleep").arg("600"));
    let pid = bystander.pid().to_string();
    fs::write(arena.path("store/container-plane.pid"), pid).unwrap();
    let before = contents(&arena.path("store"));

    let mut refused = start(&arena, PLANE, "first");
    refused.assert_exit(1);
    assert!(refused.stderr().contains("is held by"));
    assert_eq!(contents(&arena.path("store")), before);
    assert!(arena.log().is_empty(), "the probe was run");
    bystander.signal(Signal::USR1);
    assert_eq!(bystander.status().signal(), Some(Signal::USR1.as_raw()));
}

#[test]
fn a_contended_pulse_defers_its_sweep_and_the_next_still_comes() {
    // While they are paused, the effects stay out of the guard.
    let arena = arena(&["identity", "deployment", "unfreeze"]);
    let plane = start(&arena, PLANE, "first");
    eventually("it sweeps", || plane.stderr().contains(SWEEP));

    // A rival in the middle of a claim, in the way of Neo.mjs, which is given time.
    let guard = arena.path("store/.authority-lease-container-plane.lifecycle-guard");
    fs::create_dir(arena.path("rival")).unwrap();
    arena.touch("rival/owner-rival");
    eventually("the rival is in", || {
        fs::rename(arena.path("rival"), &guard).is_ok()
    });
    eventually("a sweep is deferred", || plane.stderr().contains(SKIP));
    let meanwhile = plane.stderr();
    fs::remove_file(guard.join("owner-rival")).unwrap();
    let (_, since_deferred) = meanwhile.split_once(SKIP).unwrap();
    assert!(!since_deferred.contains(SWEEP), "{meanwhile}");

    let sweeps = meanwhile.matches(SWEEP).count();
    eventually("the next sweep comes", || {
        plane.stderr().matches(SWEEP).count() > sweeps
    });
    assert!(!plane.stderr().contains("ERROR"));
    arena.touch("go");
}

#[test]
fn a_loss_is_one_error_line_exit_code_1_and_no_further_sweep() {
    let arena = arena(&[]);
    let mut deposed = start(&arena, PLANE, "first");
    first_outcomes(&arena, "first");
    let _usurper = take_over(&arena, &deposed);
    let before = deposed.stderr();
    deposed.signal(Signal::CONT);
    deposed.assert_exit(1);

    let stderr = deposed.stderr();
    assert_eq!(
        stderr.to_uppercase().matches("ERROR").count(),
        1,
        "{stderr}"
    );
    assert!(stderr.lines().last().unwrap().contains("ERROR"), "{stderr}");
    // It may have been stopped between a held pulse and that pulse's sweep.
    assert!(
        stderr[before.len()..].matches(SWEEP).count() <= 1,
        "{stderr}"
    );
}

#[test]
fn effects_in_flight_come_to_nothing_after_a_takeover_and_the_rightful_holder_completes_them() {
    let paused = ["identity", "deployment", "unfreeze"];
    let arena = arena(&paused);
    let mut deposed = start(&arena, PLANE, "first");
    paused.iter().for_each(|subject| arena.await_word(subject));
    let usurper = take_over(&arena, &deposed);
    let before = contents(&arena.path("store/container-plane"));

    arena.touch("go");
    deposed.signal(Signal::CONT);
    deposed.assert_exit(1);
    let of_deposed = first_outcomes(&arena, "first");
    assert_eq!(of_deposed, ["failed", "failed", "fenced"]);
    assert_eq!(contents(&arena.path("store/container-plane")), before);
    usurper.release().unwrap();
    assert_a_successor_finishes(&arena);
}

/// Resumes a re-probe that was paused across a takeover, and asserts that it gets no further.
#[track_caller]
fn assert_no_false_success(arena: &Arena, mut deposed: Run, usurper: Lease, events: usize) {
    let collection = saved(arena, "collection.json");
    arena.touch("go");
    deposed.signal(Signal::CONT);
    deposed.assert_exit(1);

    let reported = outcomes(arena, "first", "re-probe");
    assert!(!reported.is_empty() && reported.iter().all(|it| it == "failed"));
    assert_eq!(saved(arena, "collection.json"), collection);
    assert!(collection["unfrozenAt"].is_null());
    let ledger = fs::read_to_string(arena.path("store/container-plane/ledger.jsonl"));
    assert_eq!(ledger.unwrap_or_default().lines().count(), events);
    usurper.release().unwrap();
    assert_a_successor_finishes(arena);
}

#[test]
fn a_takeover_at_each_step_of_the_reprobe_leaves_no_false_success() {
    let steps = [
        ("unfreeze", true, 0),
        ("record", false, 0),
        ("stamp", false, 1),
    ];
    std::thread::scope(|scope| {
        for (step, is_frozen, events) in steps {
            scope.spawn(move || {
                let arena = arena(&[step]);
                let deposed = start(&arena, PLANE, "first");
                arena.await_word(step);
                let usurper = take_over(&arena, &deposed);
                assert_eq!(saved(&arena, "collection.json")["frozen"], is_frozen);
                assert_no_false_success(&arena, deposed, usurper, events);
            });
        }
    });
}

#[test]
fn a_takeover_while_the_reprobe_waits_for_the_ledger_adds_no_event() {
    let arena = arena(&[]);
    let ledger = arena.path("store/container-plane/ledger.jsonl");
    let paused = tenure::locks::append(ledger, Duration::ZERO, |_| {
        let deposed = start(&arena, PLANE, "first");
        arena.await_word("record");
        let usurper = take_over(&arena, &deposed);
        Ok((deposed, usurper))
    });
    let (deposed, usurper) = paused.unwrap();
    assert_no_false_success(&arena, deposed, usurper, 0);
}
