//! The example orchestrator as a real process, with a probe that pauses each of its effects.

use std::fs::{self, File};
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};
use tenure::{Role, Store};
use tenure_testkit::{Arena, Run, await_stopped, built, contents, eventually};

const FROZEN: &str = r#"{"frozen":true,"frozenAt":"2026-01-01T00:00:00Z"}"#;

fn arena() -> Arena {
    let arena = Arena::new();
    arena.script("probe", r#"say "$1"; await go; echo "the $1""#);
    fs::create_dir(arena.path("store/container-plane")).unwrap();
    fs::write(arena.path("store/container-plane/collection.json"), FROZEN).unwrap();
    arena
}

fn start(arena: &Arena, role: &str, entrypoint: &str) -> Run {
    let mut command = arena.prepare(Command::new(built("examples/orchestrator")));
    command.args(["store", role, "--probe=./probe", "--ttl-seconds=3"]);
    command.args(["--entrypoint", entrypoint]);
    Run::spawn(command.stdout(File::create(arena.path(entrypoint)).unwrap()))
}

/// The outcomes of identity, re-probe and snapshot, once they are in.
fn outcomes(arena: &Arena, entrypoint: &str) -> Vec<Value> {
    let printed = || fs::read_to_string(arena.path(entrypoint)).unwrap();
    eventually("all effects end", || printed().matches('\n').count() == 3);
    let mut lines = Vec::from_iter(printed().lines().map(tenure_testkit::json));
    lines.sort_by_key(|line| line["effect"].to_string());
    lines.iter().map(|line| line["outcome"].clone()).collect()
}

#[test]
fn the_roles_coexist_and_a_refusal_names_both_entrypoints() {
    let arena = arena();
    arena.touch("go");
    let _plane = start(&arena, "container-plane", "compose.sh");
    outcomes(&arena, "compose.sh");
    let _edge = start(&arena, "host-edge", "edge.sh");
    assert_eq!(outcomes(&arena, "edge.sh"), ["written", "idle", "written"]);

    let mut duplicate = start(&arena, "container-plane", "by-hand.sh");
    duplicate.assert_exit(1);
    for named in ["container-plane", "compose.sh", "by-hand.sh", "host-edge"] {
        assert!(duplicate.stderr().contains(named), "{}", duplicate.stderr());
    }
}

#[test]
fn effects_in_flight_come_to_nothing_after_a_takeover_and_the_rightful_holder_completes_them() {
    let arena = arena();
    let plane = arena.path("store/container-plane");
    let mut deposed = start(&arena, "container-plane", "first");
    eventually("all effects are in flight", || arena.log().len() == 3);
    deposed.signal(Signal::STOP);
    await_stopped(deposed.pid());
    let store = Store::directory(arena.path("store")).unwrap();
    let claim = store.claim(&Role::new("container-plane").unwrap());
    let usurper = claim.wait().acquire().unwrap();
    let before = contents(&plane);

    arena.touch("go");
    deposed.signal(Signal::CONT);
    deposed.assert_exit(1);
    assert_eq!(outcomes(&arena, "first"), ["failed", "failed", "fenced"]);
    assert_eq!(contents(&plane), before);

    usurper.release().unwrap();
    let _rightful = start(&arena, "container-plane", "second");
    let completed = outcomes(&arena, "second");
    assert_eq!(completed, ["written", "unfrozen", "written"]);
    let read = |name| tenure_testkit::json(&fs::read_to_string(plane.join(name)).unwrap());
    assert_eq!(read("boot-identity.json")["machine"], "the identity");
    assert_eq!(read("snapshot.json")["deployment"], "the deployment");
    assert_eq!(read("collection.json")["frozen"], false);
    assert!(read("collection.json")["unfrozenAt"].is_string());
    let event = json!({"event": "unfrozen", "frozenAt": "2026-01-01T00:00:00Z"});
    assert_eq!(read("ledger.jsonl"), event);
}
