//! Gives the tests' scripts the tools that macOS lacks.

use std::ffi::OsString;
use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use crate::{built_path, expect, project};

/// The search path, with `setsid` and `env` in front.
pub(crate) static PATH: LazyLock<OsString> = LazyLock::new(|| {
    let directory = built_path("stand-ins");
    fs::create_dir_all(&directory).unwrap();
    // Moved into place, since other suites may be running them.
    let scratch = tempfile::tempdir_in(&directory).unwrap();
    for name in ["setsid", "env"] {
        let (source, built) = (
            project("crates/tenure-testkit/src/stand_ins.c"),
            scratch.path().join(name),
        );
        expect(
            0,
            Command::new("cc")
                .arg(format!("-DTOOL_{name}"))
                .arg(source)
                .arg("-o")
                .arg(&built),
        );
        fs::rename(built, directory.join(name)).unwrap();
    }
    let others = std::env::var_os("PATH").unwrap_or_default();
    std::env::join_paths(
        [directory]
            .into_iter()
            .chain(std::env::split_paths(&others)),
    )
    .unwrap()
});
