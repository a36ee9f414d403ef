//! A simulated process's clocks, tokens and identity, and what befalls each of its calls.

use std::fmt::Debug;
use std::io;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rustix::io::{Errno, Result};
use tenure::internals::{Clock, Identity, Probe, ProcessMark, Processes, Tokens, Wakeup};

use crate::scheduler::{give_way, spawn};
use crate::setting::{ORIGIN, SLOWEST_CALL, TTL};
use crate::shortcut::Shortcut;
use crate::world::{self, World};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Looks,
    Removes,
    Adds,
    Renames,
}

/// The world, as the process with this number sees it.
#[derive(Clone, Copy, Debug)]
pub struct Host(pub usize);

impl Host {
    /// A file system call. It takes time, and may meet a fault.
    pub fn call<T: Debug>(
        self,
        kind: Kind,
        what: impl Debug,
        effect: impl FnOnce(&mut World) -> Result<T>,
    ) -> io::Result<T> {
        self.before_call(kind == Kind::Renames);
        let result = self.if_alive(|world| {
            if kind != Kind::Looks {
                world.checker.mutated(world.running);
            }
            let error = world.error(matches!(kind, Kind::Adds | Kind::Renames));
            let result = error.map_or_else(|| effect(world), Err);
            world.say(|| format!("{what:?} -> {result:?}").replace("/store/", ""));
            result
        });
        self.after_call();
        Ok(result.unwrap_or(Err(Errno::IO))?)
    }

    pub fn before_call(self, is_rename: bool) {
        self.spend(|world| match world.pause(is_rename) {
            Some(pause) => Some((pause, true)),
            None => Some((world.any_length(SLOWEST_CALL), false)),
        });
        self.if_alive(|world| world.befall(self.0));
    }

    /// A pause can also come between a call and the next look at a clock.
    pub fn after_call(self) {
        self.spend(|world| {
            let asleep = world.maybe_suspend(self.0);
            let pause = world.pause(false).map(|pause| (pause, true));
            pause.or(asleep.then_some((Duration::ZERO, false)))
        });
    }

    /// Lets time pass for a process that has died.
    fn pass_if_dead(self, length: Duration) {
        world::with(|world| {
            let process = &mut world.processes[self.0];
            if !process.is_alive {
                process.stop.request();
                process.time_since_death += length;
            }
        });
    }

    /// Acts on the world, unless this process has died.
    pub fn if_alive<T>(self, act: impl FnOnce(&mut World) -> T) -> Option<T> {
        world::with(|world| world.processes[self.0].is_alive.then(|| act(world)))
    }

    /// Often freezes this task here under a shortcut that harms only at this one step.
    pub fn freeze_under(self, shortcut: Shortcut) {
        self.spend(|world| {
            let freezes = world.takes(shortcut) && !world.is_calm && world.random.bool();
            freezes.then_some((TTL * 3, true))
        });
    }

    /// Lets other tasks run for the time that `choose` gives, if any, and whether that is a pause.
    pub fn spend(self, choose: impl FnOnce(&mut World) -> Option<(Duration, bool)>) {
        let delay = |world: &mut World| choose(world).map(|(time, is)| world.delay(time, is));
        if self.if_alive(delay).flatten().is_some() {
            give_way();
        }
    }
}

impl Clock for Host {
    fn wall(&self) -> Timestamp {
        let (now, skew) = world::with(|world| (world.now, world.processes[self.0].skew));
        Timestamp::from_duration(skew + SignedDuration::try_from(ORIGIN + now).unwrap()).unwrap()
    }

    fn elapsed(&self) -> Duration {
        world::with(|world| world.now + world.processes[self.0].time_since_death)
    }

    fn awake(&self) -> Duration {
        world::with(|world| {
            let machine = &world.machines[world.processes[self.0].machine];
            world.now.saturating_sub(machine.slept) + world.processes[self.0].time_since_death
        })
    }

    fn wait(&self, wakeup: &Wakeup, limit: Duration) {
        self.pass_if_dead(limit);
        if !wakeup.wait(Duration::ZERO) {
            self.spend(|world| {
                world.tasks[world.running].wakeup = Some(wakeup.clone());
                Some((limit, false))
            });
            wakeup.wait(Duration::ZERO);
        }
    }

    fn wake(&self, wakeup: &Wakeup) {
        world::with(|world| world.trigger(wakeup));
    }

    fn sleep(&self, duration: Duration) {
        self.pass_if_dead(duration);
        self.spend(|_| Some((duration, false)));
    }
}

impl Tokens for Host {
    fn draw(&self) -> String {
        format!("t{}", world::with(World::unique))
    }
}

/// Every process is pid 1 of its container, under one name, so that only tokens tell them apart.
impl Processes for Host {
    fn boot_id(&self) -> Option<String> {
        world::with(|world| {
            let machine = world.processes[self.0].machine;
            Some(format!("m{machine}b{}", world.boots))
        })
    }

    fn identity(&self) -> Identity {
        Identity {
            user: "app".into(),
            host: "box".into(),
            pid: 1,
            entrypoint: "daemon".into(),
            mark: world::with(|world| world.plan.is_supervised).then(|| ProcessMark {
                boot_id: String::new(),
                namespace: String::new(),
                start_time: self.0 as u64,
            }),
        }
    }

    fn start_watch(&self, watch: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        spawn(Some(self.0), move || {
            watch();
            world::with(World::wake_listener);
        });
        world::with(|world| world.tasks.last_mut().unwrap().listener = Some(world.running));
        Ok(())
    }

    fn is_ancestor(&self, _: u32, mark: &ProcessMark) -> bool {
        world::with(|world| world.processes[self.0].parent == Some(mark.start_time as usize))
    }

    fn probe(&self, _: u32) -> Probe {
        panic!("a role's lease probed a pid")
    }

    fn kill(&self, _: u32, _: &ProcessMark) -> io::Result<bool> {
        panic!("a role's lease signalled a process")
    }
}
