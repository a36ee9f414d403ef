//! Builds that a test makes itself.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use tenure_testkit::{expect, json, project};

/// Cargo, in a directory.
pub fn cargo(directory: &Path, arguments: &[&str]) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(directory).args(arguments);
    cargo
}

/// The commit of the first release.
pub const FIRST_RELEASE: &str = "911cebb";
/// The commit of the last release.
pub const LAST_RELEASE: &str = "13975cc";

/// The `tenure` of the release with this commit.
pub fn released_binary(commit: &str) -> PathBuf {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let mut build = Command::new(project(".ci/earlier-release.sh"));
    let path = expect(0, build.arg(commit).env("CARGO", env!("CARGO"))).stdout;
    let version = expect(0, Command::new(path.trim()).arg("--version")).stdout;
    assert!(version.contains(commit), "{version}");
    path.trim().into()
}

/// A `tenure` that needs no shared library, from the documented command.
pub fn static_binary() -> &'static Path {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let arguments = ["static", "--locked", "--message-format=json"];
        let messages = expect(0, &mut cargo(&project(""), &arguments)).stdout;
        let executable = |line| Some(json(line)["executable"].as_str()?.into());
        messages.lines().rev().find_map(executable).unwrap()
    });
    &BUILT
}
