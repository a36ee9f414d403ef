use rustix::process::Signal;
use tenure_system_tests::need_program;
use tenure_testkit::{Arena, Run, project};

#[test]
fn the_example_holds_stands_by_and_steps_down() {
    need_program("jq");
    let arena = Arena::new();
    let start = |name| {
        // The example's `echo working` logs the name.
        let script = format!(
            r#"exec env PATH="$(dirname "$TENURE"):$PATH" \
            'BASH_FUNC_echo%%=() {{ builtin echo {name}; }}' "$0" >> log"#
        );
        Run::spawn(arena.shell(&script).arg(project("examples/hold/hold.sh")))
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
