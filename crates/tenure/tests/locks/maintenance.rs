use std::path::Path;
use std::process::Command;

use tempfile::tempdir;
use tenure::locks::Maintenance;
use tenure::{Role, Store};
use tenure_testkit::built;

fn begin(directory: &Path) -> Maintenance {
    let store = Store::directory(directory).unwrap();
    let claim = store.claim(&Role::new("database").unwrap());
    Maintenance::begin(claim, "reindexing").unwrap()
}

fn child(directory: &Path) -> Command {
    let mut command = Command::new(built("examples/maintenance"));
    command.arg(directory).args(["a step", "true"]);
    command
}

fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn a_child_inherits_without_claiming_or_releasing_and_a_stranger_learns_the_reason() {
    let store = tempdir().unwrap();
    let maintenance = begin(store.path());
    let expected = format!("inherited {}\n", maintenance.fence().epoch());
    let mut heir = child(store.path());
    assert_eq!(printed(maintenance.share_with(&mut heir)), expected);
    maintenance.fence().check().unwrap();

    let refusal = printed(&mut child(store.path()));
    assert!(refusal.contains("is held") && refusal.contains("reindexing"));
}

#[test]
fn a_stale_token_falls_back_to_a_normal_claim() {
    let store = tempdir().unwrap();
    let (first, mut heir) = (begin(store.path()), child(store.path()));
    first.share_with(&mut heir);
    first.release().unwrap();
    assert!(printed(&mut heir).starts_with("claimed "));

    let _second = begin(store.path());
    assert!(printed(&mut heir).contains("is held"));
}
