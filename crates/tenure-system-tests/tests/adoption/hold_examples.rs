use rustix::process::Signal;
use tenure_system_tests::need_program;
use tenure_testkit::{Arena, Run, project};

fn holds_stands_by_and_steps_down(interpreter: &str, example: &str) {
    need_program(interpreter);
    let arena = Arena::new();
    let start = |name| {
        let script = format!(
            r#"mkfifo {name}; sed -u s/working/{name}/ < {name} >> log &
            PATH="$(dirname "$TENURE"):$PATH" exec {interpreter} "$0" > {name}"#
        );
        Run::spawn(arena.shell(&script).arg(project(example)))
    };
    let mut first = start("A");
    arena.await_word("A");
    let second = start("B");
    arena.await_work("A");
    assert_eq!(arena.count("B"), 0);

    arena.expect(0, "stop worker");
    first.assert_exit(1);
    arena.assert_clean_takeover();
    second.signal(Signal::KILL);
    arena.expect(0, "run worker --wait=30s -- true");
}

#[test]
fn python() {
    holds_stands_by_and_steps_down("python3", "examples/hold/hold.py");
}

#[test]
fn node() {
    holds_stands_by_and_steps_down("node", "examples/hold/hold.mjs");
}
