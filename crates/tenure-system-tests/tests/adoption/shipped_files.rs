use std::fs;

use rustix::process::Signal;
use tenure_system_tests::need_program;
use tenure_testkit::{Arena, Run, binary, project};

/// A shipped file, with its paths moved into an arena that has `tenure` and a working `program`.
fn installed(file: &str, program: &str) -> (Arena, String) {
    let arena = Arena::new();
    std::os::unix::fs::symlink(binary(), arena.path("tenure")).unwrap();
    arena.script(program, "work A");
    let text = fs::read_to_string(project(file)).unwrap();
    let text = text.replace("/usr/local/bin/", arena.path("").to_str().unwrap());
    (arena, text)
}

#[test]
fn the_systemd_unit_is_valid_and_its_command_stops_as_it_expects() {
    need_program("systemd-analyze");
    let (arena, unit) = installed("deploy/systemd/worker.service", "worker");
    fs::write(arena.path("worker.service"), &unit).unwrap();
    let verified = arena.expect_of(0, "systemd-analyze verify ./worker.service");
    assert!(!verified.stderr.contains("worker.service"), "{verified:?}");

    let setting = |name| {
        unit.lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap()
    };
    let mut service = Run::spawn(&mut arena.shell(&format!("exec {}", setting("ExecStart="))));
    arena.await_word("A");
    service.signal(Signal::TERM);
    service.assert_exit(setting("SuccessExitStatus=").parse().unwrap());
}

#[test]
fn the_cron_line_is_silent_while_the_last_run_goes_on() {
    let (arena, crontab) = installed("deploy/cron/crontab", "backup");
    let line = crontab
        .lines()
        .last()
        .unwrap()
        .splitn(6, ' ')
        .last()
        .unwrap();
    let as_cron = format!(r#"exec env -i ARENA="$ARENA" HOME="$ARENA" PATH=/usr/bin:/bin {line}"#);
    let _first = Run::spawn(&mut arena.shell(&as_cron));
    arena.await_word("A");
    let second = arena.expect_of(0, &as_cron);
    let is_about_this_machine = |line: &str| line.contains("private to this container");
    assert!(second.stderr.lines().all(is_about_this_machine) && second.stdout.is_empty());
}

#[test]
fn bash_completes_and_man_renders() {
    need_program("man");
    let arena = Arena::new();
    arena.expect(0, "completions bash > completions");
    let complete = r#"bash -c '. ./completions; COMP_WORDS=(tenure run --he) COMP_CWORD=2
        _tenure tenure --he run; echo "${COMPREPLY[@]}"'"#;
    assert!(
        arena
            .expect_of(0, complete)
            .stdout
            .contains("--health-interval")
    );
    arena.expect(0, "man pages");
    let page = arena.expect_of(0, "man --warnings -l pages/tenure-run.1");
    assert!(page.stdout.contains("--conflict-exit-code") && page.stderr.is_empty());
}
