//! The queue, bounds, turns, pauses, keys and pruning in the library, where a test decides who acts between two calls.

mod bounds;
mod formats;
mod keys;
mod lost_replies;
mod many;
mod many_keys;
mod operating;
mod pruning;
mod turns;
mod without_blocking;

use std::sync::mpsc::channel;
use std::time::Duration;

use tenure::{Error, Lease, Once, State};
use tenure_testkit::{Contender, LOCAL, SHARED, Stage, role};

const TTL: Duration = Duration::from_secs(60);

fn key() -> Once {
    Once::key("k").unwrap()
}

/// Runs `race` on a local and a shared mount, with the indices 0, 1, ... until there is no such call.
fn for_each_call(mut race: impl FnMut(Stage, usize) -> Option<()>) {
    for mount in [LOCAL, SHARED] {
        let calls = (0..).map_while(|index| race(Stage::on(mount), index));
        assert!(calls.count() > 3, "too few calls were raced on {mount}");
    }
}

/// Does `work`, and `meanwhile` before its call with this index. `None` if it makes fewer calls.
fn interrupted<T, U: Send + 'static>(
    (contender, index): (&Contender, usize),
    work: impl FnOnce() -> T,
    meanwhile: impl FnOnce() -> U + Send + 'static,
) -> Option<(T, U)> {
    let (sender, result) = channel();
    contender
        .fs
        .before_call(index, move || _ = sender.send(meanwhile()));
    let done = work();
    contender.fs.before_each(|_| Ok(()));
    Some((done, result.try_recv().ok()?))
}
