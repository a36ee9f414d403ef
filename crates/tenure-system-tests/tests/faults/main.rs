//! The real binary under real faults.

mod bad_stores;
mod crashes;
mod default_store;
mod effects;
mod namespaces;
mod shares;
mod soak;
mod users;

use tenure_testkit::{Arena, contents};

const RECORD: &str = ".authority-lease-job";

/// The names below the arena's store.
fn left_in_store(arena: &Arena) -> Vec<String> {
    let names = contents(&arena.path("store")).into_keys();
    let names = names.map(|name| name.display().to_string());
    names.filter(|name| !name.ends_with(".history")).collect()
}

/// Shell words that run a program until it is about to make this system call for the `nth` time.
fn killed_at(call: &str, nth: u32) -> String {
    tenure_system_tests::need_program("strace");
    format!(
        "strace -f -b execve -o /dev/null -e trace=?{call} -e inject=?{call}:signal=KILL:when={nth}"
    )
}
