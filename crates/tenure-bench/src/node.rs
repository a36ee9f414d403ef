//! The package for Node, beside proper-lockfile.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tenure_testkit::project;

use crate::commands::{Tool, end, kill, takeovers};
use crate::report::{compare, in_turns, printed_seconds, scratch};

const NAMES: [&str; 2] = ["tenure for Node", "proper-lockfile"];

fn tools(mode: &str, directory: &Path) -> [Tool; 2] {
    let script = project("crates/tenure-bench/peers/tenure.cjs");
    let ours = Tool::new(NAMES[0], 500, &[&"node", &script, &mode, &directory]);
    let peer = Tool::libraries(mode, directory)
        .into_iter()
        .find(|tool| tool.name == NAMES[1]);
    [ours, peer.unwrap()]
}

fn time_to_require(package: &OsStr) -> Duration {
    let script = "const began = performance.now(); require(process.argv[1]); \
                  (performance.now() - began) / 1000";
    printed_seconds(Command::new("node").args(["--print", script]).arg(package))
}

pub fn measure() {
    let directory = scratch();
    let holders = tools("hold", directory.path());
    compare(
        "Node: holder killed, to the standby's first line",
        takeovers(&holders, 11, kill),
    );
    compare(
        "Node: holder releases, to the standby's first line",
        takeovers(&holders, 11, end),
    );

    let cycles = tools("cycle", directory.path());
    let cycles = in_turns(2, 3, |it| printed_seconds(&mut cycles[it].command(&[])));
    compare("Node: claim and release", NAMES.into_iter().zip(cycles));

    let packages = [project("bindings/node"), NAMES[1].into()];
    let loads = in_turns(2, 21, |it| time_to_require(packages[it].as_os_str()));
    compare("Node: require", NAMES.into_iter().zip(loads));
}
