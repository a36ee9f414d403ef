//! Those who write under a holder's fence.

use tenure::Fence;
use tenure::internals::Clock;

use super::program::{a_while, as_process, below, role};
use crate::host::Host;
use crate::scheduler::spawn;
use crate::setting::{DATA, PULSE, TTL};
use crate::world::{self, World};

/// A thread of the holder, or a child process that joins its tenure.
pub fn start(holder: Host, fence: Fence) {
    if below(2) == 0 {
        return spawn(Some(holder.0), move || write(holder, &fence));
    }
    let machine = world::with(|world| world.processes[holder.0].machine);
    spawn(None, move || {
        as_process(machine, |child, store| {
            if let Ok(joined) = store.fence(&role(), fence.token()) {
                write(child, &joined);
            }
        });
    });
}

fn write(host: Host, fence: &Fence) {
    let slot = usize::from(fence.slot());
    for _ in 0..=below(2) {
        host.sleep([a_while(TTL), PULSE * below(4)][below(2) as usize]);
        let content = format!("{} {}.", fence.token(), world::with(World::unique));
        let written = fence.write(DATA.at(slot), content.as_bytes());
        host.if_alive(|world| match written {
            Ok(()) => {
                world.note("writes", || content.clone());
                world.checker.slots[slot].acknowledged(content.as_bytes());
            }
            Err(why) => world.note("writes refused", || why.to_string()),
        });
    }
}
