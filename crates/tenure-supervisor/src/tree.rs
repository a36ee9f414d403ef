//! Acts on every process below this one.

use std::collections::HashSet;

use libc::{SIGCONT, SIGKILL, SIGSTOP, SIGTERM};

use crate::os::{self, Pid, Process};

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
    suspended: HashSet<Pid>,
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

    fn processes(&self) -> Vec<Process> {
        let listed = os::descendants(&self.spared);
        if listed.is_empty() {
            self.command.map(Process::unlisted).into_iter().collect()
        } else {
            listed
        }
    }

    /// Stops every process. Parents go first, so that none sees its child stop, or forks another.
    pub fn suspend(&mut self) {
        self.resuming = false;
        let mut signalled = HashSet::new();
        for _ in 0..MOST_PASSES {
            let before = signalled.len();
            for process in self.processes() {
                if !process.stopped
                    && !self.pinned.contains(&process.pid)
                    && signalled.insert(process.pid)
                {
                    os::kill(process.pid, SIGSTOP);
                }
            }
            if signalled.len() == before {
                break;
            }
        }
        self.suspended.extend(signalled);
    }

    /// Makes the stopped threads deaf to SIGCONT, and returns whether that is all of them.
    pub fn pin(&mut self) -> bool {
        let threads: Vec<_> = self.processes().iter().flat_map(os::threads).collect();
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
        for process in self.processes().iter().rev() {
            if self.suspended.contains(&process.pid) {
                os::kill(process.pid, SIGCONT);
            }
        }
        self.suspended.clear();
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
        self.suspended.remove(&pid);
        self.pinned.remove(&pid);
    }

    /// Asks every process to end, and lets the stopped ones hear it.
    pub fn terminate(&self) {
        for process in self.processes() {
            os::kill(process.pid, SIGTERM);
            if process.stopped {
                os::kill(process.pid, SIGCONT);
            }
        }
    }

    /// Kills every process, and returns whether there was any, if only an unreaped one.
    pub fn kill(&self) -> bool {
        // A head start for the one that takes longest to die, unless its children would get away.
        self.command
            .filter(|_| os::ADOPTS_ORPHANS)
            .into_iter()
            .for_each(|command| os::kill(command, SIGKILL));
        let processes = self.processes();
        processes
            .iter()
            .for_each(|process| os::kill(process.pid, SIGKILL));
        !processes.is_empty()
    }
}
