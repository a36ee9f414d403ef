//! Following a role.

use serde_json::Value;

use super::column;
use crate::{Arena, Run};

pub fn watch_tells_of_holders_pauses_and_releases(arena: &Arena) {
    let _watch = Run::spawn(&mut arena.tenure("watch job --json --interval 50ms > watched"));
    let await_shown = |holders: &[&str], is_paused: bool| {
        let is_wanted = |line: &Value| {
            column(&line["holders"], "owner") == holders && line["paused"].is_object() == is_paused
        };
        arena.await_line("watched", &format!("{holders:?}"), is_wanted)
    };
    assert_eq!(await_shown(&[], false)["state"], "free");
    let mut first = arena.occupy("A", "--slots 2");
    assert_eq!(await_shown(&["A"], false)["state"], "held");
    let mut second = arena.occupy("B", "--slots 2");
    await_shown(&["A", "B"], false);
    arena.expect(0, "pause job");
    await_shown(&["A", "B"], true);
    first.terminate();
    await_shown(&["B"], true);
    second.terminate();
    assert_eq!(await_shown(&[], true)["releasedBy"]["owner"], "B");
}
