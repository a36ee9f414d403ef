//! The Rust in the last release's manual, run on this build. The packages' own tests run their pages.

use std::fs;
use std::process::Command;

use tenure_system_tests::build::{LAST_RELEASE, cargo};
use tenure_testkit::{expect, project};

/// What runs each example, in the order of the page.
const CALLS: [&str; 7] = [
    "main()",
    r#"pollster::block_on(lead(store, &"api".parse().unwrap()))"#,
    "work_in_batches(store, || false)",
    "migrate(store).and_then(|()| migrate(store))",
    "main()",
    r#"store.claim(&"api".parse().unwrap()).acquire().and_then(tenure::daemon::Boot::new)
        .and_then(|it| pollster::block_on(serve(it.finish()?)))"#,
    r#"drain(store, &"api".parse().unwrap())"#,
];

/// It stops each example that waits for that.
const MAIN: &str = r#"fn main() {
    let store = &tenure::Store::directory("/srv/data").unwrap();
    let operator = store.clone();
    std::thread::spawn(move || loop {
        for role in ["api", "indexer"] {
            let _ = operator.stop(&role.parse().unwrap()).send();
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    });
"#;

#[test]
fn the_rust_of_the_last_manual_runs() {
    let mut show = Command::new("git");
    show.current_dir(project(""))
        .args(["show", &format!("{LAST_RELEASE}:docs/library.md")]);
    let page = expect(0, &mut show).stdout;
    let blocks = page.split("```rust").skip(1);
    let blocks = Vec::from_iter(
        blocks.map(|it| it.split_once('\n').unwrap().1.split_once("```").unwrap().0),
    );
    assert_eq!(blocks.len(), CALLS.len());
    let mut program = MAIN.to_owned();
    for (index, (block, call)) in blocks.into_iter().zip(CALLS).enumerate() {
        program += &format!(
            "mod example{index} {{ {block} pub fn run(store: &tenure::Store) {{ {call}.unwrap() }} }}
            example{index}::run(store);\n"
        );
    }
    let (package, data) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let program = program.replace("/srv/data", data.path().to_str().unwrap()) + "}";
    let manifest = format!(
        r#"package = {{ name = "last-manual", edition = "2024" }}
        bin = [{{ name = "last-manual", path = "main.rs" }}]
        [dependencies]
        pollster = "0.4"
        tenure = {{ path = {:?} }}
        tenure-stores = {{ path = {:?}, default-features = false }}"#,
        project("crates/tenure"),
        project("crates/tenure-stores")
    );
    fs::write(package.path().join("main.rs"), program).unwrap();
    fs::write(package.path().join("Cargo.toml"), manifest).unwrap();
    fs::copy(project("Cargo.lock"), package.path().join("Cargo.lock")).unwrap();
    let mut run = cargo(package.path(), &["run", "--offline"]);
    expect(0, run.env("CARGO_TARGET_DIR", project("target")));

    let store = tenure::Store::directory(&data).unwrap();
    let tenures = |role: &str| store.history(&role.parse().unwrap()).unwrap().len();
    assert_eq!(
        ["api", "importer", "migrate", "indexer"].map(tenures),
        [3, 1, 1, 1]
    );
}
