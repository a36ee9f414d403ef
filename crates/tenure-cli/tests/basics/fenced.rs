//! `check`, `write`, `--receipt` and `--pidfile`.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;
use tenure_testkit::{Arena, LONG, SHORT, json};

#[test]
fn a_script_checks_and_writes_inside_its_tenure_and_not_after_it() {
    let arena = Arena::new();
    let script = r#"export -p | grep TENURE_ > saved
        "$TENURE" check && printf 'a\0b' | "$TENURE" write state"#;
    arena.start(LONG, script).assert_exit(0);
    assert_eq!(arena.read("state"), "a\0b");

    let late = r#". ./saved; "$TENURE" check; echo $?; echo late | "$TENURE" write state"#;
    assert_eq!(arena.expect_of(76, late).stdout, "76\n");
    let _successor = arena.holder(LONG, "work A");
    assert_eq!(arena.expect_of(76, late).stdout, "76\n");
    assert_eq!(arena.read("state"), "a\0b");
}

#[test]
fn a_producer_that_fails_leaves_the_file_as_it_is() {
    let arena = Arena::new();
    fs::write(arena.path("report"), "precious").unwrap();
    for (code, script) in [
        (2, r#"false | "$TENURE" write report"#),
        (3, r#""$TENURE" write report -- sh -c 'echo half; exit 3'"#),
        (
            4,
            r#""$TENURE" write report -- sh -c 'echo half; exec >&-; sleep 0.1; exit 4'"#,
        ),
        (
            137,
            r#""$TENURE" write report -- sh -c 'echo half; kill -9 $$'"#,
        ),
        (126, r#""$TENURE" write report -- ./report"#),
        (127, r#""$TENURE" write report -- ./missing"#),
    ] {
        let mut run = arena.start(LONG, script);
        run.assert_exit(code);
        assert!(run.stderr().contains("left as it is"), "{}", run.stderr());
        assert_eq!(arena.read("report"), "precious");
    }
}

#[test]
fn the_output_of_a_command_that_succeeds_is_written_even_if_it_is_empty() {
    let arena = Arena::new();
    for (script, content) in [
        (r#": | "$TENURE" write report"#, ""),
        (
            r#"printf 'b\na\n' | "$TENURE" write report -- sort -r"#,
            "b\na\n",
        ),
        (r#""$TENURE" write report -- sort report"#, "a\nb\n"),
        (r#""$TENURE" write report -- true"#, ""),
    ] {
        arena.start(LONG, script).assert_exit(0);
        assert_eq!(fs::read_to_string(arena.path("report")).unwrap(), content);
    }
}

#[test]
fn the_command_is_not_run_for_a_write_that_cannot_work() {
    let arena = Arena::new();
    let script = r#""$TENURE" write missing/report -- touch ran"#;
    arena.start(LONG, script).assert_exit(74);
    assert!(!arena.path("ran").exists());
}

#[test]
fn the_pid_file_and_the_receipt_are_there_before_the_command() {
    let arena = Arena::new();
    let script = "cp job.pid seen.pid; cp receipt seen; echo $TENURE_EPOCH > epoch";
    let mut run = arena.start("--pidfile job.pid --receipt receipt --owner me", script);
    run.assert_exit(0);
    assert_eq!(arena.pid("seen"), run.pid());
    let receipt = json(&arena.read("seen"));
    assert_eq!(receipt["epoch"], json(&arena.read("epoch")));
    assert_eq!([&receipt["role"], &receipt["owner"]], ["job", "me"]);
    assert!(!arena.path("job.pid").exists() && arena.path("receipt").exists());
}

#[test]
#[cfg(target_os = "linux")] // macOS has no second mount to write to.
fn they_may_be_on_another_mount_where_a_late_holders_copy_is_cleared_away() {
    let (arena, other) = (Arena::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    fs::write(other.path().join(".receipt.staged-1"), "late").unwrap();
    let options = format!("--receipt {}/receipt", other.path().display());
    arena.start(&options, "true").assert_exit(0);
    let left = tenure_testkit::contents(other.path());
    assert_eq!(Vec::from_iter(left.keys()), ["receipt"]);

    std::os::unix::fs::symlink("receipt", other.path().join("link")).unwrap();
    let options = format!("--receipt {}/link", other.path().display());
    arena.start(&options, "true").assert_exit(74);
}

#[test]
fn a_receipt_that_cannot_be_written_runs_nothing_and_releases() {
    let arena = Arena::new();
    arena.expect(74, "run job --pidfile pid --receipt no/r -- touch ran");
    assert!(!arena.path("ran").exists() && !arena.path("pid").exists());
    let status = json(&arena.expect(3, "status job --json").stdout);
    assert_eq!(status["state"], "free");
}

#[test]
fn a_refused_run_leaves_both_files_as_they_are() {
    let arena = Arena::new();
    let files = "--pidfile pid --receipt receipt";
    let _holder = arena.holder(&format!("{LONG} {files}"), "work A");
    let before = [arena.read("pid"), arena.read("receipt")];
    arena.expect(75, &format!("run job {files} -- true"));
    assert_eq!([arena.read("pid"), arena.read("receipt")], before);
    arena.await_work("A");
}

#[test]
fn a_displaced_wrapper_that_the_pid_file_names_is_killed() {
    let arena = Arena::new();
    let options = format!("{SHORT} --wait --pidfile job.pid");
    let mut holder = arena.holder(&options, "work A");
    holder.signal(Signal::STOP);
    let successor = arena.start(&options, "work B");
    arena.assert_clean_takeover();
    assert_eq!(holder.status().signal(), Some(9));
    assert_eq!(arena.pid("job"), successor.pid());
}

#[test]
fn a_late_holders_copy_is_cleared_away_on_the_stores_own_mount_too() {
    let arena = Arena::new();
    arena.touch(".receipt.staged-1");
    arena.expect(0, "run job --receipt receipt -- true");
    assert!(!arena.path(".receipt.staged-1").exists());
}
