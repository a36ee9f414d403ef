//! The ways to get the command, each from outside the checkout.

use std::path::Path;

use tenure_system_tests::build::{cargo, static_binary};
use tenure_testkit::{Arena, expect, json, project};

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
    // With the checkout's build directory and one profile for all, dependencies are compiled once.
    install.env(
        "CARGO_BUILD_BUILD_DIR",
        Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap(),
    );
    install.args([
        "--config=profile.dev.debug=false",
        "--config=profile.dev.incremental=false",
    ]);
    expect(0, install.args(source));
    assert_runs_its_main_job(arena, &arena.path("bin/tenure"));
}

/// The members of the workspace that do not say `publish = false`.
fn published_crates() -> Vec<String> {
    let mut metadata = cargo(
        &project(""),
        &["metadata", "--no-deps", "--format-version=1"],
    );
    let metadata = json(&expect(0, &mut metadata).stdout);
    let members = metadata["packages"].as_array().unwrap().iter();
    members
        .filter(|member| member["publish"].is_null())
        .map(|member| member["name"].as_str().unwrap().to_owned())
        .collect()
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
    let crates = published_crates();
    let mut package = cargo(&project(""), &["package", "--no-verify", "--allow-dirty"]);
    package.args(crates.iter().map(|name| format!("--package={name}")));
    expect(0, package.arg("--target-dir").arg(arena.path("built")));
    arena.expect_of(
        0,
        "for it in built/package/*.crate; do tar xf $it && ls $(basename $it .crate)/LICENSE || exit; done",
    );

    // The packages name each other by version, as they would in a registry.
    let unpacked = |name: &str| arena.path(&format!("{name}-{}", env!("CARGO_PKG_VERSION")));
    let patch =
        |name: &String| format!("--config=patch.crates-io.{name}.path={:?}", unpacked(name));
    let libraries = crates.iter().filter(|name| *name != "tenure-cli");
    let mut source = Vec::from_iter(libraries.map(patch));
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
