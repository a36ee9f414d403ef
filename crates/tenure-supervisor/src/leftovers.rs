//! Chooses which of the processes that outlived the command the user hears of.

use crate::os::{self, Process};
use crate::protocol::{Exit, Leftovers};

const MOST_NAMED: usize = 5;

/// `job` and `check` are the process groups of the command and of the last health check.
pub fn among(
    processes: Vec<Process>,
    exit: Exit,
    job: i32,
    check: Option<i32>,
) -> Option<Leftovers> {
    let mut left = processes.into_iter().filter(|process| {
        let group = os::process_group(process.pid);
        // The ordinary children of a command that died of a signal are no surprise.
        let is_expected = (group == job || group < 0) && matches!(exit, Exit::Signal(_));
        !process.dead && !is_expected && Some(group) != check
    });
    let named = left.by_ref().take(MOST_NAMED);
    let named = Vec::from_iter(named.map(|process| (process.pid.as_raw_pid(), process.name)));
    let others = left.count();
    (!named.is_empty()).then_some(Leftovers { named, others })
}
