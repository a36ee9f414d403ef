//! The Python package, beside filelock's default lock and proper-lockfile.

use std::process::Command;
use std::time::Duration;

use tenure_system_tests::postgres::{Postgres, Session};
use tenure_testkit::project;

use crate::commands::{Tool, kill, takeovers};
use crate::report::{compare, in_turns, printed_seconds, scratch};

const PACKAGES: [&str; 2] = ["tenure", "filelock"];

/// In a fresh interpreter, whose own start does not count.
fn import_time(package: &str) -> Duration {
    let script = format!(
        "from time import perf_counter as now; began = now(); import {package}; print(now() - began)"
    );
    printed_seconds(Command::new("python3").args(["-c", &script]))
}

fn rates(peer: &str, store: &str, what: &str) {
    let (script, tools) = (
        project("crates/tenure-bench/peers/python_rate.py"),
        [peer, "tenure"],
    );
    for threads in ["1", "16"] {
        let times = in_turns(2, 5, |index| {
            printed_seconds(Command::new("python3").arg(&script).args([
                tools[index],
                store,
                threads,
            ]))
        });
        compare(
            &format!("Python: claim and release on {what}, threads: {threads}"),
            tools.into_iter().zip(times),
        );
    }
}

pub fn measure() {
    let directory = scratch();
    rates(
        "filelock",
        directory.path().to_str().unwrap(),
        "a directory",
    );
    let server = Postgres::start(&["fsync=on"]);
    let url = format!(
        "postgres://app@{}/{}?sslmode=disable",
        server.address,
        server.make_database()
    );
    Session::new(&url).run("CREATE TABLE leases (name integer PRIMARY KEY, holder text); INSERT INTO leases SELECT generate_series(0, 499)");
    rates("updates", &url, "PostgreSQL");
    drop(server);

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
