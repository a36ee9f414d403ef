//! Shows that the simulator can fail: each shortcut in the protocol must break its promise.

use tenure_system_tests::build::cargo;
use tenure_testkit::project;

const SHORTCUTS: [(&str, &str); 37] = [
    ("check-then-rename", "OneHolder"),
    ("pulse-skips-guard", "VerifiedPulse"),
    ("path-before-guard", "VerifiedPulse"),
    ("release-keeps-writers", "FencedWrite"),
    ("unsynced-record", "Judgeable"),
    ("unsynced-raise", "EpochsGrow"),
    ("unsynced-directory", "EpochsGrow"),
    ("in-place-unlocked", "OneHolder"),
    ("in-place-unread", "OneHolder"),
    ("head-before-token", "FencedWrite"),
    ("unsynced-ceiling", "EpochsGrow"),
    ("in-place-skips-guard", "VerifiedPulse"),
    ("in-place-keeps-writers", "FencedWrite"),
    ("in-place-skips-path", "VerifiedPulse"),
    ("trusted-listing", "VerifiedPulse"),
    ("trusted-name", "OneHolder"),
    ("rename-over-record", "OneHolder"),
    ("no-epoch-note", "EpochsGrow"),
    ("whole-pulse", "OneHolder"),
    ("trusted-clock", "OneHolder"),
    ("ignored-presence", "OneHolder"),
    ("ignored-condition", "OneHolder"),
    ("blind-retry", "OneHolder"),
    ("unguarded-slots", "OneHolder"),
    ("ignored-queue", "InOrder"),
    ("ignored-queue", "NoStarving"),
    ("readers-jump-queue", "NoStarving"),
    ("counted-once", "WithinBounds"),
    ("unread-extent", "WithinBounds"),
    ("dismissal-read-once", "Dismissed"),
    ("pause-read-once", "Paused"),
    ("unchecked-pause", "Paused"),
    ("pause-before-commit", "Paused"),
    ("stop-misses-slots", "Drained"),
    ("uncounted-attempt", "Attempts"),
    ("late-success", "OnceOnly"),
    ("no-floor", "EpochsGrow"),
];

/// What the simulator reports once the promise has broken. It is optimised, since some shortcuts rarely do harm.
fn simulate(shortcut: &str, promise: &str) -> String {
    let run = [
        "run",
        "--locked",
        "--profile=quick",
        "--package=tenure-sim",
        "--",
    ];
    let output = cargo(&project(""), &run)
        .args(["--seeds=60000", "--shortcut", shortcut, "--until", promise])
        .output()
        .unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(
        report.contains("seeds"),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    report
}

#[test]
fn the_simulator_catches_each_shortcut() {
    for (shortcut, promise) in SHORTCUTS {
        let (report, broken) = (simulate(shortcut, promise), format!("BROKEN {promise}"));
        let caught = report.lines().find(|line| line.starts_with(&broken));
        println!("{shortcut}: {}", caught.expect(shortcut));
    }
}
