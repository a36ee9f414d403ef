//! Acts on every process below this one.

use std::collections::HashSet;

use libc::{SIGCONT, SIGKILL, SIGSTOP, SIGTERM};

use crate::os::{self, BelowHidden, Descendants, Pid, Process};

/// A tree that forks as fast as it is stopped is left to the next sweep after this many passes.
const MOST_PASSES: usize = 16;

/// This process's descendants.
#[derive(Default)]
pub struct Tree {
    /// Until it is reaped. It is known even where processes cannot be listed.
    command: Option<Pid>,
    /// Children that are not the command's, with all below them.
    spared: Vec<Pid>,
    /// The processes that we stopped. Those that were stopped already are not ours to continue.
    /// Parents come before their children.
    suspended: Vec<Pid>,
    pinned: HashSet<Pid>,
    resuming: bool,
}

impl Tree {
    pub fn of(command: Pid) -> Self {
        Self {
            command: Some(command),
            ..Self::default()
        }
    }

    pub fn sparing(spared: Vec<Pid>) -> Self {
        Self {
            spared,
            ..Self::default()
        }
    }

    pub fn command(&self) -> Option<Pid> {
        self.command
    }

    /// Whether it has children that are not the command's.
    pub fn spares_some(&self) -> bool {
        !self.spared.is_empty()
    }

    fn walk(&self, below: BelowHidden, mut visit: impl FnMut(&Process)) -> Descendants {
        let mut found = os::walk(&self.spared, below, &mut visit);
        if found.processes.is_empty() {
            found
                .processes
                .extend(self.command.map(Process::unlisted).inspect(visit));
        }
        found
    }

    /// Stops every process. Parents go first, so that none sees its child stop, or forks another.
    ///
    /// Returns false if some may be out of reach, below a hidden process.
    pub fn suspend(&mut self) -> bool {
        self.resuming = false;
        let (mut signalled, mut in_order, mut complete) = (HashSet::new(), Vec::new(), true);
        for _ in 0..MOST_PASSES {
            let before = in_order.len();
            let found = self.walk(BelowHidden::Search, |process| {
                if !process.stopped
                    && !self.pinned.contains(&process.pid)
                    && signalled.insert(process.pid)
                {
                    os::kill(process.pid, SIGSTOP);
                    in_order.push(process.pid);
                }
            });
            complete = !found.incomplete;
            if in_order.len() == before {
                break;
            }
        }
        in_order.retain(|pid| !self.suspended.contains(pid));
        self.suspended.extend(in_order);
        complete
    }

    /// Makes the stopped threads deaf to SIGCONT, and returns whether that is all of them.
    pub fn pin(&mut self) -> bool {
        let processes = self.walk(BelowHidden::Skip, |_| ()).processes;
        let threads: Vec<_> = processes.iter().flat_map(os::threads).collect();
        let mut all = !threads.is_empty();
        for thread in threads.iter().filter(|thread| !thread.dead) {
            if thread.stopped && os::pin(thread.pid) {
                self.pinned.insert(thread.pid);
            }
            all &= self.pinned.contains(&thread.pid);
        }
        all
    }

    /// Undoes [`suspend`](Self::suspend) and [`pin`](Self::pin), children first.
    pub fn resume(&mut self) {
        self.resuming = true;
        self.finish_resuming();
        for pid in self.suspended.drain(..).rev() {
            os::kill(pid, SIGCONT);
        }
    }

    /// Lets go of the threads that were still on their way to their pin when the tree was resumed.
    pub fn finish_resuming(&mut self) {
        if self.resuming {
            self.pinned.retain(|thread| !os::unpin(*thread));
        }
    }

    /// Notes that a process was reaped, so that its id may become another's.
    pub fn forget(&mut self, pid: Pid) {
        self.command.take_if(|command| *command == pid);
        self.spared.retain(|spared| *spared != pid);
        self.suspended.retain(|suspended| *suspended != pid);
        self.pinned.remove(&pid);
    }

    /// Asks every process to end, lets the stopped ones hear it, and returns them.
    pub fn terminate(&self) -> Vec<Process> {
        // Listed first: the children of a parent that has ended are no longer found below it.
        let processes = self.walk(BelowHidden::Skip, |_| ()).processes;
        for process in &processes {
            os::kill(process.pid, SIGTERM);
            if process.stopped || process.hidden {
                os::kill(process.pid, SIGCONT);
            }
        }
        processes
    }

    /// Kills every process, and returns them, with those that only wait to be reaped.
    pub fn kill(&self) -> Vec<Process> {
        // A head start for the one that takes longest to die, unless its children would get away.
        if let Some(command) = self.command.filter(|_| os::ADOPTS_ORPHANS) {
            os::kill(command, SIGKILL);
        }
        let processes = self.walk(BelowHidden::Skip, |_| ()).processes;
        for process in &processes {
            os::kill(process.pid, SIGKILL);
        }
        processes
    }
}
