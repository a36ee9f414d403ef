use std::os::unix::fs::PermissionsExt;

use tenure_testkit::contents;

use super::*;

fn levels(arena: &Arena, store: &str) -> Vec<String> {
    let report = json(
        &arena
            .expect(0, &format!("doctor --json --store {store}"))
            .stdout,
    );
    let level = |it: &serde_json::Value| format!("{} {}", it["level"], it["name"]).replace('"', "");
    report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(level)
        .collect()
}

#[test]
fn a_good_store_passes_and_keeps_only_a_note() {
    let arena = Arena::new();
    let found = levels(&arena, "store");
    for expected in [
        "ok permissions",
        "ok takeover",
        "ok promises",
        "ok protocol",
    ] {
        assert!(found.contains(&expected.into()), "{found:?}");
    }
    assert_eq!(
        Vec::from_iter(contents(&arena.path("store")).into_keys()),
        [".tenure-doctor"].map(std::path::PathBuf::from)
    );
}

#[test]
fn a_sticky_bit_a_temp_cleaner_and_a_damaged_record_earn_warnings() {
    let (arena, store) = (Arena::new(), tempfile::tempdir_in("/tmp").unwrap());
    fs::set_permissions(&store, PermissionsExt::from_mode(0o1777)).unwrap();
    fs::write(store.path().join(".authority-lease-job"), "").unwrap();
    let found = levels(&arena, store.path().to_str().unwrap());
    for expected in ["warn permissions", "warn temp cleaner", "warn records"] {
        assert!(found.contains(&expected.into()), "{found:?}");
    }
}

#[test]
fn two_stores_have_two_ids_and_a_spoiled_note_is_replaced() {
    let arena = Arena::new();
    arena.expect_of(0, "mkdir other; mkfifo other/.tenure-doctor");
    let id = |store| {
        let report = arena
            .expect(0, &format!("doctor --json --store {store}"))
            .stdout;
        json(&report)["visits"]["storeId"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert_eq!([id("store"), id("other")], [id("store"), id("other")]);
    assert_ne!(id("store"), id("other"));
}
