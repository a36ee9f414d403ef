//! Acts on every process below this one.

use std::collections::{BTreeMap, HashSet};

use crate::os::meanings::{CONTINUE, KILL, RESIZED, SUSPEND, TERMINATE, URGENT_DATA};

use crate::os::{self, BelowHidden, Descendants, Pid, Process, Signal};
use crate::protocol::Leftovers;

/// A tree that forks as fast as it is stopped is left to the next sweep after this many passes.
const MOST_PASSES: usize = 16;

/// This process's descendants.
#[derive(Default)]
pub struct Tree {
    /// Until it is reaped. It is known even where processes cannot be listed.
    command: Option<Pid>,
    /// Daemons, and children that are not the command's, with all below them.
    spared: HashSet<Pid>,
    /// Sessions of daemons, whose orphans would otherwise count as the job.
    spared_sessions: HashSet<i32>,
    /// The processes that refused a signal, until they are reported. Each signal is reported once.
    refusals: BTreeMap<Signal, Vec<Process>>,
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

    pub fn sparing(spared: HashSet<Pid>) -> Self {
        Self {
            spared,
            ..Self::default()
        }
    }

    pub fn command(&self) -> Option<Pid> {
        self.command
    }

    /// Spares these processes and sessions, and no others.
    pub fn spare(&mut self, (processes, sessions): (HashSet<Pid>, HashSet<i32>)) {
        (self.spared, self.spared_sessions) = (processes, sessions);
    }

    pub fn spare_too(&mut self, processes: impl IntoIterator<Item = Pid>) {
        self.spared.extend(processes);
    }

    pub fn is_spared(&self, pid: Pid) -> bool {
        self.spared.contains(&pid)
            || (!self.spared_sessions.is_empty()
                && self.spared_sessions.contains(&os::session(pid)))
    }

    /// Whether it has children that are not the job.
    pub fn spares_some(&self) -> bool {
        !self.spared.is_empty()
    }

    fn walk(&self, below: BelowHidden, mut visit: impl FnMut(&Process)) -> Descendants {
        let mut found = os::walk(|pid| self.is_spared(pid), below, &mut visit);
        if found.processes.is_empty() {
            found
                .processes
                .extend(self.command.map(Process::unlisted).inspect(visit));
        }
        found
    }

    /// Every process that is not spared, with those that only wait to be reaped.
    pub fn list(&self) -> Vec<Process> {
        self.walk(BelowHidden::Skip, |_| ()).processes
    }

    /// Sends a signal to each process, and returns those that live and have got it.
    pub fn signal(&mut self, mut processes: Vec<Process>, signal: Signal) -> Vec<Process> {
        let refused = processes.extract_if(.., |process| {
            os::before_signal(process.pid, signal);
            !os::kill(process.pid, signal)
        });
        let refused = Vec::from_iter(refused);
        self.note_refusal(signal, refused);
        processes.retain(|process| !process.dead);
        processes
    }

    /// Sends a signal to the command, and returns whether it has got it.
    pub fn signal_command(&mut self, signal: Signal) -> bool {
        let Some(command) = self.command else {
            return false;
        };
        os::note_descendants();
        let is_allowed = os::kill(command, signal);
        if !is_allowed {
            let listed = self.list().into_iter().filter(|it| it.pid == command);
            self.note_refusal(signal, listed.collect());
        }
        is_allowed
    }

    fn note_refusal(&mut self, signal: Signal, mut processes: Vec<Process>) {
        processes.retain(|process| !process.dead);
        if !processes.is_empty() && ![CONTINUE, URGENT_DATA, RESIZED].contains(&signal) {
            self.refusals.entry(signal).or_insert(processes);
        }
    }

    /// The refusals since the last call.
    pub fn take_refusals(&mut self) -> Vec<(Signal, Leftovers)> {
        let refusals = self.refusals.iter_mut();
        Vec::from_iter(refusals.filter_map(|(signal, processes)| {
            Some((*signal, Leftovers::among(&std::mem::take(processes))?))
        }))
    }

    /// Stops every process. Parents go first, so that none sees its child stop, or forks another.
    ///
    /// Returns false if some may be out of reach, below a hidden process.
    pub fn suspend(&mut self) -> bool {
        self.resuming = false;
        let (mut signalled, mut in_order, mut complete) = (HashSet::new(), Vec::new(), true);
        let mut refused = Vec::new();
        for _ in 0..MOST_PASSES {
            let before = in_order.len();
            let found = self.walk(BelowHidden::Search, |process| {
                if !process.stopped
                    && !self.pinned.contains(&process.pid)
                    && signalled.insert(process.pid)
                {
                    if !os::kill(process.pid, SUSPEND) {
                        refused.push(process.clone());
                    }
                    in_order.push(process.pid);
                }
            });
            complete = !found.incomplete;
            if in_order.len() == before {
                break;
            }
        }
        self.note_refusal(SUSPEND, refused);
        in_order.retain(|pid| !self.suspended.contains(pid));
        self.suspended.extend(in_order);
        complete
    }

    /// Makes the stopped threads deaf to SIGCONT, and returns whether that is all of them.
    pub fn pin(&mut self) -> bool {
        let processes = self.list();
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
            os::kill(pid, CONTINUE);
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
        self.spared.remove(&pid);
        self.suspended.retain(|suspended| *suspended != pid);
        self.pinned.remove(&pid);
    }

    /// Asks these processes to end, lets the stopped ones hear it, and returns those that were asked.
    pub fn terminate(&mut self, processes: Vec<Process>) -> Vec<Process> {
        let asked = self.signal(processes, TERMINATE);
        for process in asked.iter().filter(|it| it.stopped || it.hidden) {
            os::kill(process.pid, CONTINUE);
        }
        asked
    }

    /// Kills every process, and returns those that it has killed.
    pub fn kill(&mut self) -> Vec<Process> {
        if !os::ADOPTS_ORPHANS {
            // So that none has a child between the listing and its death, which might get away.
            self.walk(BelowHidden::Skip, |process| {
                _ = os::kill(process.pid, SUSPEND)
            });
        } else if let Some(command) = self.command {
            // A head start for the one that takes longest to die.
            os::kill(command, KILL);
        }
        self.signal(self.list(), KILL)
    }
}
