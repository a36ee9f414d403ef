//! Looks at the processes that have outlived the command, and keeps what was last found.

use std::collections::{HashMap, HashSet};

use crate::os::meanings::HANG_UP;
use tenure::internals::TreeMark;

use crate::daemons::{self, Kind, Seen, Start};
use crate::machine::Remains;
use crate::os::{self, Descendants, Pid, Process};
use crate::program::OwnProgram;
use crate::protocol::Leftovers;

/// Each mark takes a descriptor, and the wrapper is told of the daemons in one short message.
const MOST_DAEMONS_TOLD: usize = 64;

/// What the command has left, as of the last look.
pub struct Survey {
    start: Start,
    program: OwnProgram,
    token: String,
    job: Vec<Process>,
    /// Without their children.
    daemons: Vec<Process>,
    checks: Vec<Pid>,
    /// The daemons and their children, and the sessions in which there is nothing else.
    spared: (HashSet<Pid>, HashSet<i32>),
    marks: HashMap<Pid, os::Descriptor>,
    named_job: Option<Leftovers>,
    named_daemons: HashSet<Pid>,
}

impl Survey {
    pub fn new(start: Start, program: OwnProgram, token: String) -> Self {
        Self {
            start,
            program,
            token,
            job: Vec::new(),
            daemons: Vec::new(),
            checks: Vec::new(),
            spared: Default::default(),
            marks: HashMap::new(),
            named_job: None,
            named_daemons: HashSet::new(),
        }
    }

    /// Judges the whole tree afresh.
    pub fn look(&mut self, tree: Descendants) -> Remains {
        let places = tree.processes.iter().enumerate();
        let places = HashMap::<Pid, usize>::from_iter(places.map(|(place, it)| (it.pid, place)));
        let place_of_parent = |process: &Process| places.get(&process.parent?).copied();
        let seen = tree.processes.iter();
        let seen = Vec::from_iter(seen.map(|process| self.see(process, place_of_parent(process))));
        let kinds = daemons::judge(self.start, &seen);

        let (mut pids, mut sessions) = (HashSet::new(), HashSet::new());
        let mut other_sessions = HashSet::from([self.start.session, self.start.pid]);
        let mut is_busy = false;
        (self.job, self.daemons, self.checks) = Default::default();
        for ((process, seen), kind) in tree.processes.into_iter().zip(&seen).zip(&kinds) {
            match kind {
                Kind::Job => {
                    other_sessions.insert(seen.session);
                    self.job.push(process);
                }
                Kind::Check => self.checks.push(process.pid),
                Kind::Daemon => {
                    pids.insert(process.pid);
                    sessions.insert(seen.session);
                    if seen.parent.is_none_or(|parent| kinds[parent] == Kind::Job) {
                        is_busy |= process.busy;
                        self.daemons.push(process);
                    }
                }
            }
        }
        self.spared = (pids, &sessions - &other_sessions);
        self.mark_daemons();
        match (self.job.is_empty(), self.checks.is_empty()) {
            (true, false) => Remains::Checks,
            // With nothing in sight, what is left cannot be listed.
            (true, true) if !self.daemons.is_empty() && !tree.missed_some => {
                Remains::Daemons { is_busy }
            }
            _ => Remains::Job,
        }
    }

    fn see(&self, process: &Process, parent: Option<usize>) -> Seen {
        let (session, ignores_hangup) = (os::session(process.pid), os::ignores(process, HANG_UP));
        let may_be_daemon =
            session != self.start.session || (ignores_hangup && !self.start.ignores_hangup);
        let running = may_be_daemon.then(|| os::running(process));
        // On macOS only the command line has the name that a process has given itself.
        let title = running.iter().flat_map(|it| it.arguments.first());
        let mut names = title.chain([&process.name]);
        Seen {
            pid: process.pid.as_raw_pid(),
            parent,
            session,
            ignores_hangup,
            runs_own_program: running
                .as_ref()
                .is_some_and(|it| self.program.is_run_by(it)),
            has_joined: may_be_daemon && TreeMark::Joined.is_set(&self.token, process.listed_as),
            is_watchdog: names.any(|name| name.as_bytes() == crate::watchdog::NAME.to_bytes()),
            dead: process.dead || session < 0,
        }
    }

    fn mark_daemons(&mut self) {
        let mut before = std::mem::take(&mut self.marks);
        for daemon in self.daemons.iter().take(MOST_DAEMONS_TOLD) {
            let set = || TreeMark::Left.set(&self.token, daemon.listed_as);
            let mark = before.remove(&daemon.pid).or_else(set);
            self.marks.extend(mark.map(|mark| (daemon.pid, mark)));
        }
    }

    /// The processes, and the sessions, that the tenure has no hold on.
    pub fn spared(&self) -> (HashSet<Pid>, HashSet<i32>) {
        self.spared.clone()
    }

    pub fn daemon_pids(&self) -> Vec<i32> {
        let told = self.daemons.iter().take(MOST_DAEMONS_TOLD);
        Vec::from_iter(told.map(|daemon| daemon.pid.as_raw_pid()))
    }

    pub fn checks(&self) -> &[Pid] {
        &self.checks
    }

    /// The orphans among the job.
    pub fn heirs(&self) -> impl Iterator<Item = Pid> {
        let orphans = self.job.iter().filter(|process| process.parent.is_none());
        orphans.map(|process| process.pid)
    }

    pub fn has_named_job(&self) -> bool {
        self.named_job.is_some()
    }

    /// The job, if that is news.
    pub fn name_job(&mut self) -> Option<Leftovers> {
        let job = Leftovers::among(&self.job).filter(|job| Some(job) != self.named_job.as_ref())?;
        Some(self.named_job.insert(job).clone())
    }

    /// The daemons that have not been named yet.
    pub fn name_daemons(&mut self) -> Option<Leftovers> {
        let daemons = self.daemons.iter();
        Leftovers::among(daemons.filter(|daemon| self.named_daemons.insert(daemon.pid)))
    }
}
