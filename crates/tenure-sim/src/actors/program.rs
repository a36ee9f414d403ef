//! What all simulated programs have in common.

use std::sync::Arc;
use std::time::Duration;

use tenure::internals::{self, Clock};
use tenure::{Role, Store};

use crate::disk::ROOT;
use crate::host::Host;
use crate::plan::{Mount, Plan};
use crate::relay;
use crate::scheduler::give_way;
use crate::shortcut::Activity;
use crate::world;

pub fn role() -> Role {
    Role::new("job").unwrap()
}

pub fn plan() -> Plan {
    world::with(|world| world.plan)
}

pub fn is_calm() -> bool {
    world::with(|world| world.is_calm)
}

pub fn idle(length: Duration) {
    world::with(|world| world.delay(length, false));
    give_way();
}

pub fn below(limit: u32) -> u32 {
    world::with(|world| world.random.u32(..limit))
}

/// A short while, or up to `most`.
pub fn a_while(most: Duration) -> Duration {
    match below(2) {
        0 => world::with(|world| world.any_length(most)),
        _ => most * below(1000) / 1000,
    }
}

pub fn during<T>(activity: Activity, call: impl FnOnce() -> T) -> T {
    let set = |activity| world::with(|world| world.tasks[world.running].activity = activity);
    set(activity);
    let answer = call();
    set(Activity::Other);
    answer
}

/// Runs `program` as a process of its own, which takes its threads with it when it ends.
pub fn as_process(machine: usize, program: impl FnOnce(Host, Store)) {
    let host = Host(world::with(|world| world.start_process(machine)));
    // Its machine may be asleep.
    host.sleep(Duration::ZERO);
    let store = match plan().mount {
        Mount::Server => Ok(internals::conditional_in(
            host.environment(),
            Arc::new(host),
        )),
        _ => internals::directory_in(host.environment(), ROOT.as_ref()),
    };
    if let Ok(store) = store {
        program(host, relay::around(host, store));
    }
    world::with(|world| world.end_process(host.0));
}
