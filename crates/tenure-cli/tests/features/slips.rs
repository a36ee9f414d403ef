//! What somebody who knows flock(1) may type, and a nested run that would wait for itself.

use tenure_testkit::features::{assert_contains, column};
use tenure_testkit::{Arena, Run, contents};

#[test]
fn flocks_spellings_work_where_their_meaning_is_plain() {
    let arena = Arena::new();
    let lines = [
        "run --wait 30 job -- true",
        "run job --wait 30s -- true",
        "run -w 30 job -- true",
        "run --timeout 0.5 job -- true",
        "run -xn job -c true",
        "run --nb -e job --command true",
    ];
    for words in lines {
        assert_eq!(arena.expect(0, words).stderr, "", "{words}");
    }
    assert_eq!(
        column(&arena.report(0, "history job"), "owner").len(),
        lines.len()
    );
}

#[test]
fn a_duration_after_wait_limits_the_wait() {
    let arena = Arena::new();
    let _holder = arena.occupy("A", "");
    for words in ["run --wait 0.2 job -- true", "run job --wait 200ms -- true"] {
        Run::spawn(&mut arena.tenure(words)).assert_exit(75);
    }
}

#[test]
fn a_duration_or_a_file_is_not_taken_for_the_role() {
    let arena = Arena::new();
    arena.touch("Job.lock");
    for (role, advice) in [
        ("--wait 30", "ROLE --wait=30"),
        ("--wait 1.5m", "ROLE --wait=1.5m"),
        ("./Job.lock", "such as Job"),
        (r#""$ARENA/Job.lock""#, "such as Job"),
    ] {
        assert_contains(
            &arena.expect(2, &format!("run {role} -- true")).stderr,
            advice,
        );
    }
    for role in ["30 --wait", "/nowhere/job.lock", "./store", "Job.lock"] {
        assert_eq!(arena.expect(0, &format!("run {role} -- true")).stderr, "");
    }
    assert_eq!(
        column(&arena.report(0, "status"), "role"),
        ["./store", "/nowhere/job.lock", "30", "job.lock"]
    );
}

#[test]
fn each_other_slip_gets_the_right_line_and_nothing_is_claimed() {
    let arena = Arena::new();
    for (words, advice) in [
        ("run job touch ran", "`tenure run job -- touch ran`"),
        (
            "run --wait 30 job touch 'a b'",
            "`tenure run --wait 30 job -- touch 'a b'`",
        ),
        ("run job ls -l", "goes after `--`"),
        ("run my job -- true", "quote a role that has spaces"),
        ("run job --wait 1h 30m -- true", "--wait=1h30m"),
        ("run --wait 0.5 -- true", "the role is missing"),
        ("run -n 9", "tenure acquire"),
        ("run -s -x job -- true", "--shared"),
        ("run -u job", "tenure stop ROLE"),
        ("run -F job -- true", "leave it out"),
        ("-n job.lock true", "tenure run ROLE -- COMMAND"),
        ("./job.lock true", "tenure run ROLE -- COMMAND"),
    ] {
        assert_contains(&arena.expect(2, words).stderr, advice);
    }
    assert!(contents(&arena.path("store")).is_empty());
}

#[test]
fn a_nested_run_without_the_variables_is_refused_at_once_although_it_waits() {
    let arena = Arena::new();
    let nested = r#"env -i "$TENURE" run job --store store --wait -- /bin/sh -c :"#;
    let mut outer = arena.contend("A", "", nested);
    outer.assert_exit(75);
    assert_contains(&outer.stderr(), "keep the TENURE_ variables");
}
