//! Timing, medians, and the lines of the report.

use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tenure_testkit::{expect, project};

/// A directory on the checkout's disk, since /tmp may be in memory.
pub fn scratch() -> TempDir {
    TempDir::new_in(project("target")).unwrap()
}

pub fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

pub fn printed_seconds(command: &mut Command) -> Duration {
    Duration::from_secs_f64(expect(0, command).stdout.trim().parse().unwrap())
}

pub fn median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times = Vec::from_iter(times);
    times.sort();
    times[times.len() / 2]
}

/// The median of each of `count` things, which take turns so that all meet the same noise.
pub fn in_turns(
    count: usize,
    rounds: usize,
    mut one: impl FnMut(usize) -> Duration,
) -> Vec<Duration> {
    let times = Vec::from_iter((0..rounds * count).map(|turn| one(turn % count)));
    let of = |index| median(times.iter().copied().skip(index).step_by(count));
    (0..count).map(of).collect()
}

/// Prints times, each with its ratio to the first.
pub fn compare<'a>(what: &str, rows: impl IntoIterator<Item = (&'a str, Duration)>) {
    println!("{what}");
    let mut first = None;
    for (name, time) in rows {
        let ratio = time.div_duration_f64(*first.get_or_insert(time));
        println!("  {name:<36}{time:>10.2?}{ratio:>10.2}x");
    }
}
