//! An operator who drains the role for maintenance, and one who prunes the store.

use std::time::Duration;

use tenure::{Stopped, Store};

use super::program::{a_while, as_process, below, during, idle, is_calm, plan, role};
use crate::host::Host;
use crate::setting::{PULSE, TTL};
use crate::shortcut::Activity;
use crate::world;

/// They outlast the longest sleep of a machine.
const RESUME_TRIES: u32 = 5;

/// Each step is a command of its own, on any machine. The role is not left paused.
pub fn keep_draining() {
    let command = |program: &mut dyn FnMut(Host, Store)| as_process(below(3) as usize, program);
    while !is_calm() {
        idle(a_while(TTL * 2));
        let mut is_paused = false;
        if below(4) > 0 {
            command(&mut |host, store| is_paused = pause(host, &store));
        }
        if below(4) > 0 {
            command(&mut |host, store| stop(host, &store, is_paused));
        }
        idle(a_while(TTL));
        world::with(|world| world.checker.pause.resuming());
        command(&mut |_, store| drop(store.resume(&role())));
    }
    // On SMB it fails for as long as a machine that has the pause open is asleep.
    let mut is_resumed = false;
    for _ in 0..RESUME_TRIES {
        command(&mut |_, store| is_resumed = store.resume(&role()).is_ok());
        if is_resumed {
            break;
        }
        idle(TTL);
    }
}

fn pause(host: Host, store: &Store) -> bool {
    let paused = store.pause(&role()).send().ok().and_then(|_| {
        host.if_alive(|world| {
            world.note("pauses", String::new);
            world.checker.pause.paused(world.now);
        })
    });
    paused.is_some()
}

fn stop(host: Host, store: &Store, is_paused: bool) {
    let mut request = store.stop(&role()).wait_for(TTL * 2);
    // It upsets the order. Without dismissals, all standbys have this owner.
    let hands_over = !plan().is_orderly && below(4) == 0;
    if hands_over {
        request = request.to("app@box");
    }
    // A handover spares the holders that are not in the way.
    let is_paused = is_paused && (!hands_over || world::with(|it| it.checker.slots.len()) == 1);
    let Ok(asked) = during(Activity::Stopping, || request.send()) else {
        return;
    };
    let is_over = |end| !matches!(end, Stopped::StillHolds | Stopped::CannotBeAsked);
    if is_paused && asked.iter().all(|(_, end)| is_over(*end)) {
        host.if_alive(|world| {
            world.note("drains", || format!("{asked:?}"));
            world.checker.pause.drained();
            world.checker.check_drain(world.now);
        });
    }
}

/// Cancels one of the latest processes, which may or may not be a standby.
pub fn keep_cancelling() {
    idle(a_while(TTL * 2));
    while !is_calm() {
        let process = world::with(|it| it.processes.len()).saturating_sub(1 + below(5) as usize);
        as_process(below(3) as usize, |host, store| {
            world::with(|world| world.checker.dismissals.cancelling(process));
            let request = store.stop(&role()).standby(process.to_string());
            if request.wait_for(TTL * 2).send().is_ok() {
                host.if_alive(|world| world.checker.dismissals.cancelled(process, world.now));
            }
        });
        idle(a_while(TTL * 2));
    }
}

pub fn keep_pruning() {
    while !is_calm() {
        as_process(below(3) as usize, |host, store| {
            let removed = store.prune(Duration::ZERO).send();
            if removed.is_ok_and(|roles| roles.contains(&role())) {
                host.if_alive(|world| world.note("prunings", String::new));
            }
        });
        idle(PULSE + a_while(TTL));
    }
}
