//! What goes wrong in a run.

use std::time::Duration;

use rustix::io::Errno;
use tenure::conditional::Entry;

use crate::plan::Mount;
use crate::setting::{RECORD, RECORDS, TTL, key_of};
use crate::world::World;

impl World {
    /// Whether a fault with this chance strikes now.
    pub fn strikes(&mut self, name: &'static str, chance: f32) -> bool {
        let strikes = !self.is_calm && chance > 0.0 && self.random.f32() < chance;
        if strikes {
            self.note(name, String::new);
        }
        strikes
    }

    /// Puts the plan's damage in place, before anybody comes.
    pub fn damage_last_slot(&mut self) {
        let Some(damage) = self.plan.damage else {
            return;
        };
        self.note("fault: damaged record", String::new);
        let path = RECORDS.at(usize::from(self.plan.slots) - 1);
        let path = path.as_ref();
        if self.plan.mount == Mount::Server {
            let key = key_of(path).unwrap().into();
            return self.store(key, (Entry::new(damage, "damaged"), None), false);
        }
        let file = self.disk.make(path, false, 0o644).unwrap();
        let inode = &mut self.disk.inodes[file];
        inode.write(damage.as_bytes(), 0);
        inode.sync();
        inode.outdated = inode.synced.clone();
        self.disk.inodes[0].sync();
    }

    /// Takes the damage away, as a person would. Until then it keeps out the claims that do not admit its holder.
    pub fn remove_damage(&mut self) {
        let path = RECORDS.at(usize::from(self.plan.slots) - 1);
        let (key, damage) = (
            key_of(path.as_ref()).unwrap(),
            self.plan.damage.map(str::as_bytes),
        );
        let stored = self.server.entries.get(key).map(|it| &*it.0.value);
        let found = stored.or(Self::file_at(&self.disk, &path).map(|it| it.1));
        if damage.is_some() && found == damage && (self.plan.slots > 1 || self.plan.has_readers) {
            self.server.entries.remove(key);
            let _ = self.disk.remove(path.as_ref(), false);
            self.machines.iter_mut().for_each(|it| it.names.clear());
            self.is_damage_removed = true;
        }
    }

    /// From a microsecond to `most`, with each order of magnitude as likely as any other.
    pub fn any_length(&mut self, most: Duration) -> Duration {
        let halvings = self.random.u32(..most.as_micros().ilog2());
        most.mul_f32(0.5 + self.random.f32() / 2.0) / (1 << halvings)
    }

    /// A pause of the running task, if one strikes. A rename decides things, so it draws more.
    pub fn pause(&mut self, is_rename: bool) -> Option<Duration> {
        let chance = self.plan.pause * if is_rename { 5.0 } else { 1.0 };
        self.strikes("fault: pause", chance).then(|| {
            // Its process's other claims may be waiting in line behind it.
            let process = self.tasks[self.running]
                .process
                .filter(|_| self.plan.has_threads);
            for task in 0..self.tasks.len() {
                if task == self.running
                    || (process.is_some() && self.tasks[task].process == process)
                {
                    self.checker.queue.frozen(task);
                    self.checker.spare.frozen(task);
                }
            }
            match self.random.bool() {
                true => self.any_length(TTL),
                false => TTL.mul_f32(3.0 * self.random.f32()),
            }
        })
    }

    /// The same goes for a claim that begins while another thread of its process is frozen.
    pub fn note_frozen_neighbour(&mut self) {
        let own = self.tasks[self.running].process;
        if self
            .tasks
            .iter()
            .any(|it| it.process == own && it.is_paused)
        {
            self.checker.queue.frozen(self.running);
            self.checker.spare.frozen(self.running);
        }
    }

    pub fn error(&mut self, needs_space: bool) -> Option<Errno> {
        let errno = match self.random.u8(..3) {
            0 if needs_space => ("fault: ENOSPC", Errno::NOSPC),
            1 if self.plan.is_shared => ("fault: ESTALE", Errno::STALE),
            _ => ("fault: EIO", Errno::IO),
        };
        self.strikes(errno.0, self.plan.error).then_some(errno.1)
    }

    /// The faults that come from outside, just before a call of `process`.
    pub fn befall(&mut self, process: usize) {
        let plan = self.plan;
        if self.tasks.iter().any(|task| task.is_paused) && self.strikes("fault: race", plan.ambush)
        {
            self.end_a_pause();
        }
        if self.strikes("fault: clock jump", plan.clock_jump) {
            self.processes[process].skew = self.any_skew();
        }
        if self.strikes("fault: deleted record", plan.deletion) {
            let _ = self.disk.remove(RECORD.as_ref(), false);
            self.checker.slots[0].deleted(self.now);
        }
        if self.strikes("fault: forgotten client", plan.reconnection) {
            let machine = self.processes[process].machine;
            for open in self.open_files.values_mut() {
                open.is_forgotten |= open.descriptor.machine == machine;
            }
        }
        if self.strikes("fault: kill", plan.kill) {
            self.end_process(process);
        }
        if self.strikes("fault: power cut", plan.power_cut) {
            self.cut_power();
        }
    }

    /// Puts the machine of `process` to sleep, if that fault strikes.
    pub fn maybe_suspend(&mut self, process: usize) -> bool {
        let strikes = self.strikes("fault: suspend", self.plan.suspend);
        if strikes {
            let length = TTL.mul_f32(3.0 * self.random.f32());
            self.suspend(self.processes[process].machine, length);
        }
        strikes
    }
}
