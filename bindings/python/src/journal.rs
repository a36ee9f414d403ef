//! What has befallen the leases of this process, until Python logs it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use tenure::internals::{PerProcess, locked};

use crate::signal::{Flag, Signal};

/// A program that does not log never takes them.
const MOST_KEPT: usize = 10_000;

/// The name of an event, its words and its role.
type Entry = (&'static str, String, String);

static JOURNAL: PerProcess<(Mutex<VecDeque<Entry>>, Arc<Flag>)> = PerProcess::new();

pub fn add(entry: Entry) {
    let (entries, flag) = JOURNAL.get();
    let mut entries = locked(entries);
    if entries.len() == MOST_KEPT {
        entries.pop_front();
    }
    entries.push_back(entry);
    flag.raise();
}

/// It is raised while there are entries.
#[pyfunction]
pub fn journal_signal() -> Signal {
    Signal::of(&JOURNAL.get().1)
}

#[pyfunction]
pub fn take_journal() -> Vec<Entry> {
    let (entries, flag) = JOURNAL.get();
    flag.reset();
    locked(entries).drain(..).collect()
}
