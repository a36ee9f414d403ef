//! Who may join a tenure: a nested `run`, and `check ROLE`.

use rustix::process::Signal;

use tenure_testkit::{Arena, LONG};

const SAVE: &str = "export -p | grep TENURE_ > saved";

#[test]
fn a_process_outside_the_tree_contends_whatever_variables_it_has() {
    let arena = Arena::new();
    let mut holder = arena.holder(LONG, &format!("{SAVE}; work A"));
    arena.expect_of(75, r#". ./saved; "$TENURE" run job -- true"#);
    arena.expect_of(76, r#". ./saved; "$TENURE" check job"#);
    arena.expect_of(0, r#". ./saved; "$TENURE" check"#);

    let outsider =
        r#". ./saved; exec "$TENURE" run job --wait --notify -- sh -c '. ./prelude; work B'"#;
    let outsider = tenure_testkit::Run::spawn(&mut arena.shell(outsider));
    outsider.await_standing_by();
    holder.signal(Signal::TERM);
    holder.assert_exit(143);
    arena.assert_clean_takeover();
}

#[test]
#[cfg(all(target_os = "linux", not(tenure_portable)))] // On macOS, such a process escapes.
fn a_member_joins_without_the_descriptor_and_as_an_orphan() {
    let arena = Arena::new();
    arena.script(
        "member",
        r#"await go; "$TENURE" run job -- true; say joined-$?"#,
    );
    let _holder = arena.holder(LONG, "setsid bash -c './member 100<&- &'; touch go; work A");
    arena.await_word("joined-0");
}

#[test]
fn whoever_has_the_variables_of_a_hold_joins_it() {
    let arena = Arena::new();
    let store = tenure::Store::directory(arena.path("store")).unwrap();
    let lease = store.claim(&"job".parse().unwrap()).acquire().unwrap();
    let mut check = arena.shell(r#""$TENURE" check job && "$TENURE" run job -- true"#);
    tenure_testkit::expect(0, check.envs(lease.fence().variables(&store)));
}

#[test]
fn check_with_a_role_passes_exactly_where_a_nested_run_would_join() {
    let arena = Arena::new();
    let script = r#"for words in JOB other "job --store ." "job --store absent"; do
            "$TENURE" check -q $words; say $?
        done
        "$TENURE" run other --store . -- "$TENURE" check job --store store; say $?"#;
    let mut run = arena.start(LONG, &format!("{SAVE}; {script}"));
    run.assert_exit(0);
    assert_eq!(arena.log(), ["0", "76", "76", "76", "0"]);
    assert_eq!(run.stderr(), "");

    arena.expect_of(76, r#". ./saved; "$TENURE" check job"#);
    assert!(
        arena
            .expect(76, "check job")
            .stderr
            .contains("tenure run job")
    );
}

#[test]
fn a_script_guards_itself_also_with_variables_that_have_outlived_their_tenure() {
    let arena = Arena::new();
    let guard = r#""$TENURE" check -q job || exec "$TENURE" run job -- sh "$0" "$@""#;
    arena.script("guarded", &format!("{guard}\n{SAVE}; say $1-$TENURE_EPOCH"));
    arena.expect_of(0, "./guarded first; . ./saved; ./guarded first");
    let log = arena.log();
    assert!(log.len() == 2 && log[0] != log[1], "{log:?}");
}

#[test]
fn a_nested_key_does_not_succeed_after_the_outer_runs_stop_signal() {
    let arena = Arena::new();
    arena.script("step", "trap 'exit 0' USR1; work A");
    let nested = r#"exec "$TENURE" run job --once v1 -- ./step"#;
    let mut holder = arena.holder("--stop-signal USR1", nested);
    arena.expect(0, "stop job");
    holder.assert_exit(0);
    arena.expect(0, "run job --once v1 -- touch ran-again");
    assert!(arena.path("ran-again").exists());
}

#[test]
fn a_run_in_the_background_is_part_of_the_job_with_all_of_its_tree() {
    for role in ["job", "other"] {
        let arena = Arena::new();
        let inner = format!(r#""$TENURE" run {role} -c '. ./prelude; work A' &"#);
        let mut holder = arena.start(LONG, &format!("{inner} until test -s log; do :; done"));
        holder.await_stderr("is kept");
        assert!(!holder.stderr().contains("outside the tenure"));
        let _standby = arena.standby();
        holder.child.kill().unwrap();
        arena.assert_clean_takeover();
    }
}

#[test]
fn a_nested_run_that_was_left_running_is_not_ended_by_a_later_one() {
    let arena = Arena::new();
    let inner = r#""$TENURE" run job -c '. ./prelude; work A' & until test -s log; do :; done"#;
    arena.start("-o", inner).assert_exit(0);
    arena.expect(75, r#"run job -- "$TENURE" run job -- true"#);
    arena.await_work("A");
}
