//! A simulated process's clocks, tokens and identity.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tenure::internals::{
    Clock, Environment, Identity, Probe, ProcessMark, Processes, Tokens, Wakeup,
};

use crate::scheduler::give_way;
use crate::world::{self, World};

const ORIGIN: SignedDuration = SignedDuration::from_secs(1_800_000_000);

/// The world, as the process with this number sees it.
#[derive(Clone, Copy, Debug)]
pub struct Host(pub usize);

impl Host {
    pub fn environment(self) -> Environment {
        let host = Arc::new(self);
        Environment {
            clock: host.clone(),
            tokens: host.clone(),
            processes: host.clone(),
            fs: host,
        }
    }

    /// Acts on the world, unless this process has died.
    pub fn if_alive<T>(self, act: impl FnOnce(&mut World) -> T) -> Option<T> {
        world::with(|world| world.processes[self.0].is_alive.then(|| act(world)))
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
        Timestamp::from_duration(ORIGIN + skew + SignedDuration::try_from(now).unwrap()).unwrap()
    }

    fn elapsed(&self) -> Duration {
        world::with(|world| world.now)
    }

    fn awake(&self) -> Duration {
        world::with(|world| {
            let machine = &world.machines[world.processes[self.0].machine];
            world.now.saturating_sub(machine.slept)
        })
    }

    fn wait(&self, wakeup: &Wakeup, limit: Duration) {
        if !wakeup.wait(Duration::ZERO) {
            self.spend(|world| {
                world.tasks[world.running].wakeup = Some(wakeup.clone());
                Some((limit, false))
            });
            wakeup.wait(Duration::ZERO);
        }
    }

    fn sleep(&self, duration: Duration) {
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
            mark: None,
        }
    }

    fn probe(&self, _: u32) -> Probe {
        panic!("a role's lease probed a pid")
    }

    fn kill(&self, _: u32, _: &ProcessMark) -> io::Result<bool> {
        panic!("a role's lease signalled a process")
    }
}
