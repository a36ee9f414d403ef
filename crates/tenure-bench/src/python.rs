//! The Python package, beside filelock's default lock and proper-lockfile.

use std::process::Command;
use std::time::Duration;

use tenure_testkit::{expect, project};

use crate::commands::{Tool, kill, takeovers};
use crate::report::{compare, in_turns, scratch};

const PACKAGES: [&str; 2] = ["tenure", "filelock"];

/// In a fresh interpreter, whose own start does not count.
fn import_time(package: &str) -> Duration {
    let script = format!(
        "from time import perf_counter as now; began = now(); import {package}; print(now() - began)"
    );
    let printed = expect(0, Command::new("python3").args(["-c", &script])).stdout;
    Duration::from_secs_f64(printed.trim().parse().unwrap())
}

pub fn measure() {
    let directory = scratch();
    let script = project("crates/tenure-bench/peers/python_locks.py");
    let packages =
        PACKAGES.map(|name| Tool::new(name, 500, &[&"python3", &script, &name, &directory.path()]));
    let [_, proper_lockfile] = Tool::libraries("hold", directory.path());
    let rows = [
        takeovers(&packages, 31, kill),
        takeovers(&[proper_lockfile], 3, kill),
    ];
    compare(
        "Python: holder killed, to the standby's work",
        rows.concat(),
    );

    let imports = in_turns(PACKAGES.len(), 31, |index| import_time(PACKAGES[index]));
    compare("Python: import", PACKAGES.into_iter().zip(imports));
}
