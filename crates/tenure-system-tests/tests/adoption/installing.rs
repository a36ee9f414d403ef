//! The ways to get the command, each from outside the checkout.

use std::path::Path;

use tenure_system_tests::build::{cargo, static_binary};
use tenure_testkit::{Arena, expect, project};

/// The README's first command, on the default store.
fn assert_runs_its_main_job(arena: &Arena, tenure: &Path) {
    let mut run = arena.shell(
        r#"unset TENURE_STORE XDG_STATE_HOME; HOME="$ARENA" "$0" run backup -- "$0" status backup"#,
    );
    assert!(expect(0, run.arg(tenure)).stdout.contains("held"));
}

fn install(arena: &Arena, source: &[&str]) {
    let mut install = cargo(&arena.path(""), &["install", "--debug", "--root=."]);
    install.env("CARGO_TARGET_DIR", env!("CARGO_TARGET_TMPDIR"));
    expect(0, install.args(source));
    assert_runs_its_main_job(arena, &arena.path("bin/tenure"));
}

#[test]
fn from_git() {
    let arena = Arena::new();
    let url = format!("file://{}", project("").canonicalize().unwrap().display());
    install(&arena, &["--locked", "--git", &url, "tenure-cli"]);
    let without = arena.expect_of(2, "bin/tenure status --store k8s://");
    assert!(without.stderr.contains("--features kubernetes"));
}

#[test]
fn from_the_packages() {
    let arena = Arena::new();
    let crates = [
        "tenure",
        "tenure-etcd",
        "tenure-kubernetes",
        "tenure-stores",
        "tenure-supervisor",
        "tenure-cli",
    ];
    let mut package = cargo(&project(""), &["package", "--no-verify", "--allow-dirty"]);
    package.args(crates.map(|name| format!("--package={name}")));
    expect(0, package.arg("--target-dir").arg(arena.path("built")));
    arena.expect_of(
        0,
        "for it in built/package/*.crate; do tar xf $it; done; ls tenure-*/LICENSE",
    );

    // The packages name each other by version, as they would in a registry.
    let unpacked = |name| arena.path(&format!("{name}-{}", env!("CARGO_PKG_VERSION")));
    let patch = |name| format!("--config=patch.crates-io.{name}.path={:?}", unpacked(name));
    let mut source = Vec::from_iter(crates[..crates.len() - 1].iter().copied().map(patch));
    source.push(format!("--path={}", unpacked("tenure-cli").display()));
    install(&arena, &Vec::from_iter(source.iter().map(String::as_str)));
}

#[test]
fn as_a_static_binary() {
    let arena = Arena::new();
    let linked = expect(
        0,
        arena.shell(r#"ldd "$0" 2>&1; true"#).arg(static_binary()),
    );
    assert!(!linked.stdout.contains("=>"), "{linked:?}");
    assert_runs_its_main_job(&arena, static_binary());
}
