//! Builds that a test makes itself.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tenure_testkit::{expect, json, project};

/// Cargo, in a directory.
pub fn cargo(directory: &Path, arguments: &[&str]) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(directory).args(arguments);
    cargo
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
