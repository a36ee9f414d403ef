//! What goes wrong in a run. Each seed switches on its own mix, so that one kind does not drown another.

use std::time::Duration;

use fastrand::Rng;
use jiff::SignedDuration;
use rustix::io::Errno;

use crate::world::{RECORD, TTL, World};

/// The setting of a run, and the chance of each fault at each call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plan {
    pub is_shared: bool,
    pub lacks_rename_new: bool,
    pub ignores_clock: bool,
    pub is_skewed: bool,
    pub contenders: usize,
    pause: f32,
    /// That a paused task goes on at another's call, and so races it.
    ambush: f32,
    kill: f32,
    power_cut: f32,
    suspend: f32,
    clock_jump: f32,
    deletion: f32,
    error: f32,
    pub false_failure: f32,
    pub stale_cache: f32,
    pub tearing: f32,
}

impl Plan {
    pub fn draw(seed: u64) -> Self {
        let mut random = Rng::with_seed(!seed);
        let (is_shared, is_skewed) = (random.bool(), random.bool());
        let (lacks_rename_new, ignores_clock) = (random.u8(..4) == 0, random.u8(..4) == 0);
        let contenders = random.usize(2..=4);
        let mut sometimes = |most: f32| random.f32() * most * f32::from(random.bool());
        Self {
            is_shared,
            lacks_rename_new,
            ignores_clock,
            is_skewed,
            contenders,
            pause: 0.002 + sometimes(0.03),
            ambush: sometimes(0.1),
            kill: sometimes(0.006),
            power_cut: sometimes(0.002),
            suspend: sometimes(0.002),
            clock_jump: sometimes(0.004) * f32::from(is_skewed),
            deletion: sometimes(0.002),
            error: sometimes(0.03),
            false_failure: sometimes(0.2),
            stale_cache: sometimes(1.0) * f32::from(is_shared),
            tearing: sometimes(1.0),
        }
    }
}

impl World {
    /// Whether a fault with this chance strikes now.
    pub fn strikes(&mut self, name: &'static str, chance: f32) -> bool {
        let strikes = !self.is_calm && chance > 0.0 && self.random.f32() < chance;
        if strikes {
            self.note(name, String::new);
        }
        strikes
    }

    /// From a microsecond to `most`, with each order of magnitude as likely as any other.
    pub fn any_length(&mut self, most: Duration) -> Duration {
        let halvings = self.random.u32(..most.as_micros().ilog2());
        most.mul_f32(0.5 + self.random.f32() / 2.0) / (1 << halvings)
    }

    pub fn any_skew(&mut self) -> SignedDuration {
        let most = [1, 3, 3600][self.random.usize(..3)] * TTL.as_millis() as i64;
        SignedDuration::from_millis(self.random.i64(-most..=most))
    }

    /// A pause of the running task, if one strikes. A rename decides things, so it draws more.
    pub fn pause(&mut self, is_rename: bool) -> Option<Duration> {
        let chance = self.plan.pause * if is_rename { 5.0 } else { 1.0 };
        self.strikes("fault: pause", chance)
            .then(|| match self.random.bool() {
                true => self.any_length(TTL),
                false => TTL.mul_f32(3.0 * self.random.f32()),
            })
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
            self.checker.deleted(self.now);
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
