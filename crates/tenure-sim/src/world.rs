//! All that a run consists of: time, machines, processes, tasks and the disk.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use rustix::io::Result;
use tenure::Stop;
use tenure::internals::{Metadata, Wakeup};

use crate::checker::{Checker, Promise};
use crate::disk::{Content, Disk, FileId};
use crate::locks::{Descriptor, Locks};
use crate::plan::Plan;
use crate::server_state::{Required, Server, Stored};
use crate::setting::{DATA, MACHINES, NEWER_FORMAT, ORIGIN, RECORDS, TTL};
use crate::shortcut::{Activity, Shortcut};

/// Numbers by name.
pub type Counts = BTreeMap<&'static str, u64>;

const MOST_TURNS: u64 = 100_000;

thread_local! {
    static WORLD: RefCell<Option<World>> = const { RefCell::new(None) };
}

pub fn install(world: World) {
    WORLD.set(Some(world));
}

/// Looks at this thread's world, or changes it. No task may give way meanwhile.
pub fn with<T>(look: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(|world| look(world.as_mut().unwrap()))
}

pub struct World {
    pub plan: Plan,
    pub random: Rng,
    pub now: Duration,
    /// The faults have stopped.
    pub is_calm: bool,
    pub is_damage_removed: bool,
    pub disk: Disk,
    pub server: Server,
    pub locks: Locks,
    /// By the number of their descriptor.
    pub open_files: BTreeMap<u64, Opening>,
    /// On SMB, names that go at the last close of their file.
    pub pending_deletions: Vec<PathBuf>,
    /// On NFS, files without a name that live while this machine has them open.
    pub hidden_files: Vec<(FileId, usize)>,
    pub checker: Checker,
    pub machines: [Machine; MACHINES],
    pub processes: Vec<Process>,
    pub tasks: Vec<Task>,
    pub running: usize,
    pub counts: Counts,
    pub trace: Option<Vec<String>>,
    pub boots: u32,
    serial: u64,
    turns: u64,
}

pub struct Opening {
    pub descriptor: Descriptor,
    pub path: PathBuf,
    /// The server no longer knows it.
    pub is_forgotten: bool,
}

#[derive(Default)]
pub struct Machine {
    pub slept: Duration,
    asleep_until: Duration,
    /// What a share last answered, and may answer again.
    pub listings: BTreeMap<OsString, Result<Vec<OsString>>>,
    pub attributes: BTreeMap<OsString, Result<Metadata>>,
    pub names: BTreeMap<OsString, FileId>,
}

pub struct Process {
    pub machine: usize,
    /// The holder that has started it, if it claims the role too.
    pub parent: Option<usize>,
    pub skew: SignedDuration,
    pub is_alive: bool,
    /// Requested once it has died, since a claim that waits would outlast the failure of every call.
    pub stop: Stop,
    /// It passes only on the process's own clocks, so that its retries end.
    pub time_since_death: Duration,
}

pub struct Task {
    /// `None` once it has ended.
    pub wakes_at: Option<Duration>,
    pub process: Option<usize>,
    pub is_paused: bool,
    pub wakeup: Option<Wakeup>,
    pub activity: Activity,
    /// Its last claim was shared.
    pub is_reader: bool,
    /// For [`Shortcut::DismissalReadOnce`].
    pub last_pause: Option<Stored>,
    /// For a watch, the task that acts on what it hears.
    pub listener: Option<usize>,
    /// What the server checks with its next put.
    pub required: Required,
    /// It has last opened a record to overwrite it.
    pub is_in_place: bool,
    /// For [`Shortcut::InPlaceUnread`].
    pub last_record: Content,
    /// For [`Shortcut::HeadBeforeToken`].
    pub put_off: Option<(Vec<u8>, u64)>,
    /// For the shortcuts that look at the path too early.
    pub early_look: Option<Result<Metadata>>,
}

impl World {
    pub fn new(seed: u64, plan: Plan, traced: bool) -> Self {
        Self {
            plan,
            random: Rng::with_seed(seed),
            now: Duration::ZERO,
            is_calm: false,
            is_damage_removed: false,
            disk: Disk::new(),
            server: Server::default(),
            locks: Locks::default(),
            open_files: BTreeMap::new(),
            pending_deletions: Vec::new(),
            hidden_files: Vec::new(),
            checker: Checker::new(&plan),
            machines: Default::default(),
            processes: Vec::new(),
            tasks: Vec::new(),
            running: 0,
            counts: Counts::new(),
            trace: traced.then(|| vec![format!("{plan:?}")]),
            boots: 0,
            serial: 0,
            turns: 0,
        }
    }

    pub fn unique(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Whether the running task is to take this shortcut now.
    pub fn takes(&self, shortcut: Shortcut) -> bool {
        self.plan.shortcut == Some(shortcut)
            && shortcut.applies_to(self.tasks[self.running].activity)
    }

    /// Whether a shortcut keeps the running task from seeing the part with this key.
    pub fn hides(&self, key: &str) -> bool {
        self.plan.shortcut.is_some_and(|shortcut| {
            let part = match shortcut {
                Shortcut::IgnoredQueue => ".queue",
                Shortcut::ReadersJumpQueue if self.tasks[self.running].is_reader => ".queue",
                Shortcut::PauseReadOnce => ".pause",
                Shortcut::StopMissesSlots | Shortcut::CountedOnce => ".slot-",
                Shortcut::UnreadExtent if !self.tasks[self.running].is_reader => ".slots",
                Shortcut::NoFloor => ".floor",
                _ => return false,
            };
            key.contains(part) && self.takes(shortcut)
        })
    }

    /// The record of a task's claim has taken a slot.
    pub fn claimed(&mut self, task: usize, slot: usize) {
        let is_newer =
            self.plan.damage == Some(NEWER_FORMAT) && slot + 1 == usize::from(self.plan.slots);
        self.checker.verdict.require(
            !is_newer || self.is_damage_removed,
            Promise::OneHolder,
            "a record of a newer format was replaced",
        );
        let began = self.checker.queue.began(task).unwrap_or_default();
        let seen_free_from = self.checker.slots[slot].was_free_from.max(began);
        // As when one first standby after another dies. The queue must not keep a role empty.
        let is_overdue = self.now >= seen_free_from + 3 * self.plan.mount.pass_over();
        let holder = self.tasks.get(task).and_then(|it| it.process);
        self.checker.slots[slot].witness = holder.filter(|_| !self.plan.is_shared);
        let slots = self.checker.slots.iter().enumerate();
        let others = slots.filter(|(other, it)| *other != slot && !it.may_have_been_free(self.now));
        let others = Vec::from_iter(others.map(|it| it.1.bound));
        (self.checker.queue).served(task, self.now, is_overdue, others);
        (self.checker.spare).served(task, (slot, self.checker.slots[slot].bound), self.now);
        if let Some(task) = self.tasks.get_mut(task)
            && task.activity == Activity::Claiming
        {
            task.activity = Activity::Confirming;
        }
    }

    /// The date that the file system gives to a moment. Its clock is steady, but agrees with no other.
    pub fn store_date(&self, moment: Duration) -> Timestamp {
        let millis = (ORIGIN + moment).as_millis() as i64 + self.plan.store_skew_ms;
        let step = if self.plan.has_coarse_dates { 2000 } else { 4 };
        Timestamp::from_millisecond(millis - millis % step).unwrap()
    }

    pub fn any_skew(&mut self) -> SignedDuration {
        let most = [1, 3, 3600][self.random.usize(..3)] * TTL.as_millis() as i64;
        SignedDuration::from_millis(self.random.i64(-most..=most))
    }

    /// Counts an event, and traces it.
    pub fn note(&mut self, name: &'static str, detail: impl FnOnce() -> String) {
        *self.counts.entry(name).or_default() += 1;
        self.say(|| format!("** {name} {}", detail()));
    }

    pub fn say(&mut self, line: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            let (task, seconds) = (self.running, self.now.as_secs_f64());
            let process = self.tasks[task].process;
            let process = process.map_or("-".into(), |process| process.to_string());
            let who = format!("process {process:<2} task {task:<2}");
            trace.push(format!("{seconds:10.6} {who} {}", line()));
        }
    }

    pub fn add_task(&mut self, process: Option<usize>) {
        self.tasks.push(Task {
            wakes_at: Some(self.now),
            process,
            is_paused: false,
            wakeup: None,
            activity: Activity::Other,
            is_reader: false,
            last_pause: None,
            listener: None,
            required: Required::default(),
            last_record: Content::default(),
            put_off: None,
            is_in_place: false,
            early_look: None,
        });
    }

    /// Moves time on to the task that is due first.
    pub fn next_task(&mut self) -> Option<usize> {
        self.turns += 1;
        if self.turns > MOST_TURNS {
            self.checker.fail(Promise::Liveness, "the run never ends");
        }
        if self.checker.verdict.violation().is_some() {
            self.abandon();
        }
        let tasks = self.tasks.iter().enumerate();
        let due = tasks.filter_map(|(index, task)| {
            let process = task.process.map(|process| &self.processes[process]);
            let machine = process.map(|process| &self.machines[process.machine]);
            let awake_at = machine.map_or(self.now, |machine| machine.asleep_until);
            Some((task.wakes_at?.max(awake_at).max(self.now), index))
        });
        (self.now, self.running) = due.min()?;
        let task = &mut self.tasks[self.running];
        (task.is_paused, task.wakeup) = (false, None);
        Some(self.running)
    }

    /// Lets every task run to its end without effect, and ends the trace at the violation.
    fn abandon(&mut self) {
        let violation = format!("BROKEN {:?}", self.checker.verdict.violation());
        if let Some(trace) = &mut self.trace {
            let end = trace.iter().position(|line| *line == violation);
            trace.truncate(end.unwrap_or(usize::MAX));
            trace.push(violation);
        }
        self.is_calm = true;
        (0..self.processes.len()).for_each(|process| self.end_process(process));
    }

    /// Makes the running task due after `length`.
    pub fn delay(&mut self, length: Duration, is_pause: bool) {
        if let Some(task) = self.tasks.get_mut(self.running) {
            (task.wakes_at, task.is_paused) = (Some(self.now + length), is_pause);
        }
    }

    fn wake(&mut self, is_meant: impl Fn(&Task) -> bool) {
        for task in self.tasks.iter_mut().filter(|task| is_meant(task)) {
            task.wakes_at = task.wakes_at.map(|_| self.now);
        }
    }

    pub fn end_a_pause(&mut self) {
        let paused = self.tasks.iter_mut().filter(|task| task.is_paused);
        if let Some(task) = self.random.choice(Vec::from_iter(paused)) {
            (task.wakes_at, task.is_paused) = (Some(self.now), false);
        }
    }

    /// Ends the faults, and gives the time at which the last machine wakes.
    pub fn calm_down(&mut self) -> Duration {
        self.is_calm = true;
        self.wake(|task| task.is_paused);
        let waking = self.machines.iter().map(|machine| machine.asleep_until);
        waking.fold(self.now, Duration::max)
    }

    /// Wakes those who waited for a lock that has come free.
    pub fn grant_locks(&mut self) {
        for wakeup in self.locks.grant() {
            self.trigger(&wakeup);
        }
    }

    pub fn trigger(&mut self, wakeup: &Wakeup) {
        wakeup.wake();
        self.wake(|task| task.wakeup.as_ref() == Some(wakeup));
    }

    /// Passes on a wakeup that the running watch has triggered.
    pub fn wake_listener(&mut self) {
        let wakeup = self.tasks[self.running]
            .listener
            .and_then(|it| self.tasks[it].wakeup.clone());
        if let Some(wakeup) = wakeup.filter(|it| it.wait(Duration::ZERO)) {
            self.trigger(&wakeup);
        }
    }

    /// Makes the running task a new process, on a machine that `choice` picks where there are several.
    pub fn start_process(&mut self, choice: usize) -> usize {
        let skew = match self.plan.is_skewed {
            true => self.any_skew(),
            false => SignedDuration::ZERO,
        };
        self.processes.push(Process {
            machine: choice % self.plan.machines.max(1),
            parent: None,
            skew,
            is_alive: self.checker.verdict.violation().is_none(),
            stop: Stop::new(),
            time_since_death: Duration::ZERO,
        });
        let process = self.processes.len() - 1;
        if let Some(task) = self.tasks.get_mut(self.running) {
            task.process = Some(process);
        }
        process
    }

    /// Its tasks run on to their ends, but none of their calls has any effect.
    pub fn end_process(&mut self, process: usize) {
        if std::mem::take(&mut self.processes[process].is_alive) {
            self.locks.release(|open| open.process == process);
            self.open_files
                .retain(|_, open| open.descriptor.process != process);
            self.finish_deletions();
            self.grant_locks();
            self.wake(|task| task.process == Some(process));
            self.checker.died(process, self.now);
        }
    }

    pub fn suspend(&mut self, machine: usize, length: Duration) {
        self.machines[machine].asleep_until = self.now + length;
        self.machines[machine].slept += length;
        for task in &mut self.tasks {
            if task.process.map(|it| self.processes[it].machine) == Some(machine) {
                task.wakes_at = task.wakes_at.map(|time| time + length);
            }
        }
    }

    pub fn cut_power(&mut self) {
        (0..self.processes.len()).for_each(|process| self.end_process(process));
        self.boots += 1;
        self.machines.iter_mut().for_each(|it| it.names.clear());
        // A share's list of keys needs a server that keeps a rename whole.
        let may_tear =
            |name: &OsStr| !(self.plan.is_shared && name.as_encoded_bytes().ends_with(b".keys"));
        self.disk.cut_power(&mut self.random, may_tear);
        let survivor = |path: String| Self::file_at(&self.disk, &path);
        for (slot, checker) in self.checker.slots.iter_mut().enumerate() {
            let is_damage =
                |it: &(FileId, &[u8])| Some(it.1) == self.plan.damage.map(str::as_bytes);
            checker.rebooted(
                survivor(RECORDS.at(slot)).filter(|it| !is_damage(it)),
                survivor(DATA.at(slot)),
            );
        }
    }

    /// The file at `path`, and the bytes that a power cut is sure to leave in it.
    pub fn file_at<'a>(disk: &'a Disk, path: &str) -> Option<(FileId, &'a [u8])> {
        let file = disk.find(path.as_ref()).ok()?;
        Some((file, &disk.inodes[file].synced.bytes))
    }
}
