//! Removing roles that are no longer used.

use serde_json::{Value, json};

use super::column;
use crate::Arena;

fn pruned(arena: &Arena, options: &str) -> Value {
    arena.report(0, &format!("prune --older-than {options}"))["removed"].take()
}

pub fn prune_removes_only_free_roles_and_epochs_grow_afterwards(arena: &Arena) {
    let roles = || column(&arena.report(0, "status"), "role");
    let epoch = || {
        let printed = arena
            .expect(0, "run old/one -- printenv TENURE_EPOCH")
            .stdout;
        printed.trim().parse::<u64>().unwrap()
    };
    let before = epoch();
    arena.expect(0, "run paused -- true");
    arena.expect(0, "pause paused");
    let mut first = arena.occupy("A", "--slots 2");
    let _second = arena.occupy("B", "--slots 2");
    first.terminate();

    assert_eq!(pruned(arena, "1h"), json!([]));
    assert_eq!(pruned(arena, "0 --dry-run"), json!(["old/one"]));
    assert_eq!(roles(), ["job", "old/one", "paused"]);
    assert_eq!(pruned(arena, "0"), json!(["old/one"]));
    assert_eq!(roles(), ["job", "paused"]);
    assert_eq!(arena.owners("holders"), ["B"]);
    assert_eq!(arena.report(0, "history old/one"), json!([]));
    assert!(epoch() > before);
}

pub fn prune_spares_keys_unless_told_to_forget_them(arena: &Arena) {
    arena.attempt(0, "A", "--once v1");
    assert_eq!(pruned(arena, "0"), json!([]));
    arena.attempt(0, "X", "--once v1");
    assert_eq!(pruned(arena, "0 --forget-keys"), json!(["job"]));
    arena.attempt(0, "B", "--once v1");
    assert_eq!(arena.log(), ["A", "B"]);
}

pub fn prune_spares_a_role_that_is_waited_for(arena: &Arena) {
    let mut holder = arena.occupy("A", "");
    let standby = arena.line_up("B", "--wait", "");
    standby.freeze();
    holder.terminate();
    assert_eq!(arena.status()["state"], "free");
    assert_eq!(pruned(arena, "0"), json!([]));
}
