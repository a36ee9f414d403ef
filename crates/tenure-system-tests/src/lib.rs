//! Tests that need root, Docker, a server or another program. A missing need fails them.

pub mod build;
pub mod certificates;
pub mod etcd;
pub mod guest;
pub mod http_server;
pub mod kubernetes;
pub mod minio;
pub mod postgres;
pub mod proxy;
pub mod server;
pub mod share;

use std::process::{Command, Stdio};

/// Fails the test unless it runs as root.
#[track_caller]
pub fn need_root() {
    let is_root = rustix::process::geteuid().is_root();
    assert!(is_root, "this test needs root; see docs/testing.md");
}

/// Fails the test unless `program` is on the path.
#[track_caller]
pub fn need_program(program: &str) {
    let mut lookup = Command::new("sh");
    lookup.args(["-c", r#"command -v "$0""#, program]);
    let found = lookup.stdout(Stdio::null()).status().unwrap().success();
    assert!(found, "this test needs {program}; see docs/testing.md");
}
