//! The operator's commands on a directory store. The system suite runs them on every store.

mod doctor;
mod hold;
mod looking;
mod repair;
mod stop;

use std::fs;

use tenure_testkit::{Arena, Run, eventually, json};

const RECORD: &str = "store/.authority-lease-job";

/// The JSON lines in a file, once there are this many.
#[track_caller]
fn lines(arena: &Arena, file: &str, count: usize) -> Vec<serde_json::Value> {
    let text = || fs::read_to_string(arena.path(file)).unwrap_or_default();
    eventually("enough is printed", || {
        text().matches('\n').count() >= count
    });
    text().lines().take(count).map(json).collect()
}

/// Kills a holder, and waits until that shows.
fn crash(arena: &Arena, holder: Run) {
    drop(holder);
    let shown = || arena.tenure("status job").output().unwrap().status;
    eventually("it is stale", || !shown().success());
}
