//! Shows that the simulator can fail: it is built over a copy of the library that takes a shortcut.

use std::fs;
use std::process::Command;

use tenure_system_tests::build::cargo;
use tenure_testkit::{expect, project};

struct Shortcut {
    name: &'static str,
    file: &'static str,
    right: &'static str,
    wrong: &'static str,
    breaks: &'static str,
}

const SHORTCUTS: [Shortcut; 7] = [
    Shortcut {
        name: "the guard is checked, and then a rename follows",
        file: "staged_file.rs",
        right: "match fs.rename(&source, destination) {",
        wrong: "let copy = self.paths.record.with_file_name(&self.name);
                let checked = fs.link(&source, &copy);
                let renamed = checked.and_then(|()| fs.rename(&copy, destination));
                match renamed.map(|()| drop(fs.remove_file(&source))) {",
        breaks: "OneHolder",
    },
    Shortcut {
        name: "a pulse does not look at the guard",
        file: "held.rs",
        right: "self.guard.await_no_rival(after_gap)?;",
        wrong: "",
        breaks: "VerifiedPulse",
    },
    Shortcut {
        name: "a pulse looks at the path before the guard",
        file: "held.rs",
        right: "self.guard.await_no_rival(after_gap)?;\n        self.verify_path()",
        wrong: "self.verify_path()?; self.guard.await_no_rival(after_gap)",
        breaks: "VerifiedPulse",
    },
    Shortcut {
        name: "a release does not evict its own writers",
        file: "held.rs",
        right: "self.guard.evict_own_writers();",
        wrong: "Ok(());",
        breaks: "FencedWrite",
    },
    Shortcut {
        name: "a record is published before it is synced",
        file: "staged_record.rs",
        right: "if paths.durable || !paths.mount.local {",
        wrong: "if false {",
        breaks: "Judgeable",
    },
    Shortcut {
        name: "an epoch is handed out before the directory is synced",
        file: "attempt.rs",
        right: "if self.paths.durable",
        wrong: "if false",
        breaks: "EpochsGrow",
    },
    Shortcut {
        name: "a share's listing of the guard is believed",
        file: "guard.rs",
        right: "if distrust_listing || !paths.mount.local {",
        wrong: "if false {",
        breaks: "VerifiedPulse",
    },
];

#[test]
fn the_simulator_catches_each_shortcut() {
    let copy = tempfile::tempdir().unwrap();
    let mut cp = Command::new("cp");
    cp.args([
        "-r",
        "Cargo.toml",
        "Cargo.lock",
        "README.md",
        "crates",
        "docs",
    ]);
    expect(0, cp.arg(copy.path()).current_dir(project("")));
    for shortcut in SHORTCUTS {
        let path = copy.path().join("crates/tenure/src/store/directory");
        let path = path.join(shortcut.file);
        let source = fs::read_to_string(&path).unwrap();
        assert!(
            source.contains(shortcut.right),
            "{} has moved",
            shortcut.right
        );
        fs::write(&path, source.replace(shortcut.right, shortcut.wrong)).unwrap();

        let expected = format!("BROKEN {}", shortcut.breaks);
        let catches = |from: u64| {
            let mut simulator = cargo(copy.path(), &["run", "--profile=quick", "-ptenure-sim"]);
            simulator.env("CARGO_TARGET_DIR", env!("CARGO_TARGET_TMPDIR"));
            let output = simulator
                .args(["--", "--seeds=2000", &format!("--from={from}")])
                .output()
                .unwrap();
            let report = String::from_utf8(output.stdout).unwrap();
            assert!(
                report.contains("seeds"),
                "{}",
                String::from_utf8_lossy(&output.stderr)
            );
            report
                .lines()
                .find(|line| line.starts_with(&expected))
                .map(str::to_owned)
        };
        let caught = (0..40_000).step_by(2000).find_map(catches);
        println!("{}: {}", shortcut.name, caught.expect(shortcut.name));
        fs::write(path, source).unwrap();
    }
}
