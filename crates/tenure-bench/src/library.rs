//! The library's calls, in this process.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use tenure::{Pulse, Store};
use tenure_testkit::{expect, role};

use crate::commands::Tool;
use crate::report::{compare, in_turns, median, scratch, timed};

fn peers(mode: &str, directory: &Path) -> [(&'static str, Duration); 2] {
    Tool::libraries(mode, directory).map(|tool| {
        let seconds = expect(0, &mut tool.command(&[])).stdout.trim().parse();
        (tool.name, Duration::from_secs_f64(seconds.unwrap()))
    })
}

/// The least that any durable claim must do.
fn synced_replace(directory: &Path) -> io::Result<()> {
    let mut file = File::create(directory.join("new"))?;
    file.write_all(&[b' '; 1024])?;
    file.sync_all()?;
    fs::rename(directory.join("new"), directory.join("file"))?;
    File::open(directory)?.sync_all()
}

pub fn claim_and_release(store: &Store) -> Duration {
    timed(|| store.claim(&role()).acquire().unwrap().release().unwrap())
}

pub fn measure() {
    let scratch = scratch();
    let directory = scratch.path();
    let store = Store::directory(directory).unwrap();

    let mut lease = store.claim(&role()).acquire().unwrap();
    let mut batch = || (0..1000).for_each(|_| assert!(matches!(lease.pulse(), Pulse::Held)));
    let pulse = median((0..21).map(|_| timed(&mut batch) / 1000));
    lease.release().unwrap();
    let [filelock, proper] = peers("pulse", directory);
    compare("one pulse", [filelock, ("tenure", pulse), proper]);

    let cycles = in_turns(2, 1001, |index| match index {
        0 => timed(|| synced_replace(directory).unwrap()),
        _ => claim_and_release(&store),
    });
    let ours = ["a synced replace of one file", "tenure"]
        .into_iter()
        .zip(cycles);
    compare("claim and release", ours.chain(peers("cycle", directory)));
}
