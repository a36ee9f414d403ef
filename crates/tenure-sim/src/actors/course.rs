//! The course of a run: faults, then calm, then a look at what is left.

use std::time::Duration;

use super::contender::{Wish, contend, keep_restarting};
use super::operator::{keep_cancelling, keep_draining, keep_pruning};
use super::program::{idle, plan};
use crate::checker::Promise;
use crate::plan::Mount;
use crate::scheduler::spawn;
use crate::setting::{DATA, PULSE, RECORD, SHARED, TTL, slot_among};
use crate::world::{self, World};

const STORM: Duration = TTL.saturating_mul(4);
/// The task that follows the director's own.
const OPERATOR: usize = 1;

/// It waits behind every other standby.
const LAST_IN_LINE: Wish = Wish {
    wait: Duration::MAX,
    priority: i32::MIN,
    slots: None,
    supersedes: false,
    key: None,
    parent: None,
};

pub fn direct() {
    let plan = plan();
    world::with(World::damage_last_slot);
    if plan.is_drained {
        spawn(None, keep_draining);
    }
    if plan.is_pruned {
        spawn(None, keep_pruning);
    }
    // It takes tickets away, and so upsets the order.
    if plan.has_dismissals && !plan.is_orderly {
        spawn(None, keep_cancelling);
    }
    for seat in 0..plan.contenders {
        spawn(None, move || keep_restarting(seat));
    }
    idle(STORM);
    let (awake_at, now) = world::with(|world| (world.calm_down(), world.now));
    idle(awake_at - now);
    if plan.is_drained {
        idle_until(Duration::MAX, |it| it.tasks[OPERATOR].wakes_at.is_none());
    }
    if plan.mixes_slots || plan.has_readers {
        world::with(World::remove_damage);
    }
    check_recovery(plan.mount);
    idle_until(Duration::MAX, |world| {
        world.tasks[1..].iter().all(|it| it.wakes_at.is_none())
    });
    if plan.mount != Mount::Server {
        // With a choice of slots, it would leave a dead holder's alone.
        world::with(|world| {
            world.remove_damage();
            world.plan.slots = 1;
            world.checker.spare.applies = false;
        });
        contend(0, LAST_IN_LINE);
        world::with(check_debris);
    }
}

/// Says whether the condition came true by that time.
fn idle_until(deadline: Duration, is_over: impl Fn(&World) -> bool) -> bool {
    loop {
        match world::with(|world| (is_over(world), world.now >= deadline)) {
            (false, false) => idle(PULSE),
            (is_over, _) => return is_over,
        }
    }
}

/// Somebody must hold the role, and every standby be served beside a neighbour who claims without rest.
fn check_recovery(mount: Mount) {
    let calm_at = world::with(|world| world.now);
    let is_anyone_left = move |world: &World| world.checker.queue.has_claim_from(calm_at);
    spawn(None, move || {
        idle(Duration::from_micros(1));
        contend(0, LAST_IN_LINE);
        while world::with(|world| is_anyone_left(world)) {
            contend(0, LAST_IN_LINE);
        }
    });
    // Readers whose tenures overlap must not keep a writer out.
    for reader in 1..=2 * u32::from(plan().has_readers) {
        spawn(None, move || {
            idle(PULSE / 3 * reader);
            while world::with(|world| is_anyone_left(world)) {
                contend(
                    0,
                    Wish {
                        slots: Some(SHARED),
                        ..LAST_IN_LINE
                    },
                );
                idle(Duration::from_millis(1));
            }
        });
    }
    // A dead holder costs a TTL, and dead standbys the delay after which they are passed over.
    let pass_over = mount.pass_over();
    // Where no lock shows its death, a writer of the history or the keys is waited for as well.
    let dead_writers = Duration::from_secs(if mount == Mount::Server { 0 } else { 8 });
    let deadline = calm_at + 2 * (TTL + pass_over) + dead_writers;
    let is_held = idle_until(deadline, |world| {
        (world.checker.slots.iter()).any(|it| it.last_held_at > calm_at)
    });
    let is_served = idle_until(deadline + 2 * (TTL + pass_over), |it| !is_anyone_left(it));
    world::with(|world| {
        let verdict = &world.checker.verdict;
        verdict.require(is_held, Promise::Liveness, "nobody holds the role");
        verdict.require(is_served, Promise::NoStarving, "a standby is never served");
    });
}

/// The last tenure must have cleared away all that belongs to its own record, and every ticket.
fn check_debris(world: &mut World) {
    let is_debris = |name: &str, file| {
        let path = format!("/store/{name}");
        let lasting = [".keys", ".pause", ".slot-", ".slots"];
        match path.strip_prefix(RECORD) {
            Some("" | ".history" | ".history.next") => false,
            // Without a lock, nobody can tell that its writer has died.
            Some(suffix) if suffix.starts_with(".history.") => !world.plan.is_shared,
            Some(".epochs") => !world.checker.slots[0].needs_notes(
                world
                    .disk
                    .entries(file)
                    .into_iter()
                    .flat_map(|it| it.keys()),
            ),
            Some(".queue") => world.disk.entries(file).is_ok_and(|it| !it.is_empty()),
            Some(suffix) => !lasting.iter().any(|part| suffix.starts_with(part)),
            // What a writer leaves that dies at the wrong call is for a person to remove.
            None if name.starts_with(".tenure-kept-") || name.starts_with(".tenure-new-") => false,
            None => slot_among(DATA, path.as_ref()).is_none() && !name.contains("~store.floor"),
        }
    };
    let entries = world.disk.entries(0).unwrap().iter();
    let debris = entries.filter(|(name, file)| is_debris(&name.to_string_lossy(), **file));
    let debris = Vec::from_iter(debris.map(|(name, _)| name));
    if !debris.is_empty() {
        let why = format!("the store holds {debris:?}");
        world.checker.fail(Promise::Liveness, why);
    }
}
