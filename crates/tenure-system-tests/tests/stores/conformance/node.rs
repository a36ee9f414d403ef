//! The package for Node, whose own tests take the store from their environment.

use std::fs::{self, File};
use std::process::Command;
use std::sync::Once;
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;
use tenure_system_tests::need_program;
use tenure_testkit::{Arena, binary, expect, project};

use crate::fixture::Deployment;

fn build_the_addon() {
    static BUILT: Once = Once::new();
    BUILT.call_once(|| {
        need_program("node");
        let mut build = Command::new("node");
        build.arg(project("bindings/node/build.cjs"));
        expect(0, build.env("TENURE_PROFILE", "dev"));
    });
}

pub fn the_package_for_node_works<D: Deployment>() {
    build_the_addon();
    let (deployment, mut arena) = (D::start(), Arena::new());
    arena.variables = deployment.variables();
    let mut node = arena.shell(r#"TENURE_TEST_STORE=$TENURE_STORE exec node "$0" 2>&1"#);
    node.arg(project("bindings/node/test/stores.test.mjs"))
        .env("TENURE_TEST_COMMAND", binary())
        .env("TENURE_TEST_FREEZER", arena.path(""))
        .stdout(File::create(arena.path("report")).unwrap());
    let mut node = node.spawn().unwrap();

    // The servers are frozen for as long as the tests keep the file `freeze`.
    let mut is_frozen = false;
    while node.try_wait().unwrap().is_none() {
        let is_wanted = arena.path("freeze").exists();
        if is_wanted != is_frozen {
            is_frozen = is_wanted;
            deployment.signal(if is_frozen {
                Signal::STOP
            } else {
                Signal::CONT
            });
            fs::write(arena.path("frozen"), is_frozen.to_string()).unwrap();
        }
        sleep(Duration::from_millis(10));
    }
    deployment.signal(Signal::CONT);
    assert!(node.wait().unwrap().success(), "{}", arena.read("report"));
    assert!(arena.path("frozen").exists(), "no outage was tried");
}
