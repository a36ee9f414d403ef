//! Shows that the simulator can fail: each shortcut in the protocol must break its promise.

use tenure_system_tests::build::cargo;
use tenure_testkit::project;

const SHORTCUTS: [(&str, &str); 12] = [
    ("check-then-rename", "OneHolder"),
    ("pulse-skips-guard", "VerifiedPulse"),
    ("path-before-guard", "VerifiedPulse"),
    ("release-keeps-writers", "FencedWrite"),
    ("unsynced-record", "Judgeable"),
    ("unsynced-raise", "EpochsGrow"),
    ("unsynced-directory", "EpochsGrow"),
    ("trusted-listing", "VerifiedPulse"),
    ("trusted-name", "OneHolder"),
    ("rename-over-record", "OneHolder"),
    ("no-epoch-note", "EpochsGrow"),
    ("whole-pulse", "OneHolder"),
];

const SEEDS_AT_ONCE: usize = 500;

/// What the simulator reports of some seeds. It is optimised, since some shortcuts rarely do harm.
fn simulate(shortcut: &str, from: usize) -> String {
    let run = [
        "run",
        "--locked",
        "--profile=quick",
        "--package=tenure-sim",
        "--",
    ];
    let mut simulator = cargo(&project(""), &run);
    simulator.args(["--shortcut", shortcut, "--from", &from.to_string()]);
    let output = simulator
        .arg(format!("--seeds={SEEDS_AT_ONCE}"))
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
        let broken = format!("BROKEN {promise}");
        let catches = |from| {
            let report = simulate(shortcut, from);
            report
                .lines()
                .find(|line| line.starts_with(&broken))
                .map(str::to_owned)
        };
        let caught = (0..60_000).step_by(SEEDS_AT_ONCE).find_map(catches);
        println!("{shortcut}: {}", caught.expect(shortcut));
    }
}
