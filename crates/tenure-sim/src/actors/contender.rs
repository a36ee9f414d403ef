//! A program that claims the role, holds it for a few pulses and releases it.

use std::rc::Rc;
use std::time::Duration;

use tenure::internals::{self, Clock, Record};
use tenure::{Cause, Claim, Error, Lease, OnCorrupt, Once, Pulse, Store, Timing};

use super::program::{a_while, as_process, below, during, idle, is_calm, plan, role};
use super::writer;
use crate::checker::Promise;
use crate::host::Host;
use crate::plan::Mount;
use crate::scheduler::spawn;
use crate::setting::{PULSE, SHARED, TTL};
use crate::shortcut::Activity;
use crate::world::{self, World};

/// What a contender asks for.
#[derive(Clone, Copy)]
pub struct Wish {
    pub wait: Duration,
    pub priority: i32,
    /// `None` is all that the plan has.
    pub slots: Option<u16>,
    pub supersedes: bool,
    pub key: Option<&'static str>,
    /// The holder that has started this contender.
    pub parent: Option<usize>,
}

pub fn keep_restarting(seat: usize) {
    while !is_calm() {
        let further = if plan().has_threads { below(3) } else { 0 };
        as_process(seat, |host, store| {
            let working = Rc::new(());
            for _ in 0..further {
                let (store, working) = (store.clone(), working.clone());
                spawn(Some(host.0), move || {
                    host.sleep(a_while(PULSE));
                    claim_and_hold(host, &store, any_wish());
                    drop(working);
                });
            }
            claim_and_hold(host, &store, any_wish());
            // Its next claim relies on what it has released. The checker knows one dismissal for each process.
            if plan().has_transactions && !plan().has_dismissals && !is_calm() && below(2) == 0 {
                host.sleep(a_while(PULSE));
                claim_and_hold(host, &store, any_wish());
            }
            while Rc::strong_count(&working) > 1 {
                idle(PULSE / 4);
            }
        });
        idle(PULSE / 4 + a_while(TTL));
    }
}

fn any_wish() -> Wish {
    // Keys come into use one after the other, as periods do.
    let (plan, keys) = (plan(), ["a", "b", "c", "d"]);
    let newest = world::with(|world| world.now.as_secs() as usize).min(keys.len() - 1);
    let key = keys[newest.saturating_sub(below(2) as usize)];
    let wait = [Duration::ZERO, a_while(TTL * 2), Duration::MAX][below(3) as usize];
    let is_reader = plan.has_readers && below(2) == 0;
    let mixed = plan
        .mixes_slots
        .then(|| below(plan.slots.into()) as u16 + 1);
    Wish {
        wait,
        priority: (below(3) as i32 - 1) * i32::from(plan.has_priorities),
        slots: if is_reader { Some(SHARED) } else { mixed },
        supersedes: plan.has_dismissals
            && !wait.is_zero()
            && !(plan.has_keys && plan.attempts.is_some())
            && below(2) == 0,
        key: (plan.has_keys && !is_reader && below(5) > 0).then_some(key),
        parent: None,
    }
}

fn claim_for(host: Host, store: &Store, wish: Wish) -> Claim {
    let plan = plan();
    let mut claim = store
        .claim(&role())
        .timing(Timing::new(TTL, PULSE).unwrap())
        .ignore_clock(plan.ignores_clock)
        .slots(wish.slots.unwrap_or(plan.slots))
        .priority(wish.priority)
        .stop_on(&world::with(|world| world.processes[host.0].stop.clone()))
        .on_wait(move |obstacle| report_wait(host, obstacle));
    if plan.has_dismissals {
        // By this an operator cancels it.
        claim = claim.owner(host.0.to_string());
    }
    if wish.slots == Some(SHARED) {
        claim = claim.shared();
    }
    if wish.supersedes {
        claim = claim.supersede();
    }
    if let Some(key) = wish.key {
        let once = Once::key(key).unwrap();
        claim = claim.once(plan.attempts.into_iter().fold(once, Once::attempts));
    }
    let claim = match wish.wait {
        Duration::MAX => claim.wait(),
        limit => claim.wait_for(limit),
    };
    let claim = match plan.damage.is_some() && (is_calm() || below(4) > 0) {
        true => claim.on_corrupt(OnCorrupt::Reclaim),
        false => claim,
    };
    let claim = if plan.is_supervised {
        internals::supervised(claim)
    } else {
        claim
    };
    match below(4) {
        0 => claim.without_witness(),
        1 => internals::hurried(claim),
        _ => claim,
    }
}

fn report_wait(host: Host, obstacle: &Error) {
    world::with(|world| {
        // Trouble with the store can keep a claim from joining the queue.
        if matches!(obstacle, Error::Held(_)) {
            world.checker.queue.queued(world.running, world.now);
            world.checker.dismissals.waits(host.0, world.now);
        }
    });
}

pub fn contend(machine: usize, wish: Wish) {
    as_process(machine, |host, store| claim_and_hold(host, &store, wish));
}

fn claim_and_hold(host: Host, store: &Store, wish: Wish) {
    world::with(|world| world.processes[host.0].parent = wish.parent);
    let (claim, began) = (claim_for(host, store, wish), host.elapsed());
    let slots = wish.slots.unwrap_or(plan().slots);
    host.if_alive(|world| {
        let (task, checker) = (world.running, &mut world.checker);
        checker.slots[0].claiming(task, began);
        let terms = (wish.priority, wish.wait, slots);
        checker.queue.arrived((task, host.0), terms, began);
        if wish.supersedes {
            checker.dismissals.superseding(host.0, wish.priority, began);
        }
        world.tasks[task].is_reader = slots == SHARED;
    });
    let number = world::with(|world| world.checker.spare.arrived(world.running, slots, began));
    if wish.supersedes {
        world::with(|world| world.checker.spare.superseding(number));
    }
    world::with(World::note_frozen_neighbour);
    let has_left = || _ = host.if_alive(|world| world.checker.spare.left(number, world.now));
    let answer = during(Activity::Claiming, || claim.acquire());
    world::with(|world| world.checker.queue.left(world.running));
    match answer {
        Ok(lease) => {
            if plan().is_supervised && !is_calm() && below(3) == 0 {
                let (parent, machine) =
                    (Some(host.0), world::with(|it| it.processes[host.0].machine));
                spawn(None, move || contend(machine, Wish { parent, ..wish }));
            }
            hold(host, lease, (began, wish.key), has_left);
        }
        Err(error) => {
            host.if_alive(|world| report_failed_claim(world, host, wish, &error));
            has_left();
        }
    }
}

fn report_failed_claim(world: &mut World, host: Host, wish: Wish, error: &Error) {
    match error {
        Error::Held(refusal) => {
            // A standby has a ticket, and the other causes may only show under a record of its own.
            if wish.wait.is_zero() && refusal.cause == Cause::Held && world.checker.slots.len() == 1
            {
                world.checker.slots[0].refused(world.running, world.now);
            }
            match refusal.cause {
                Cause::Held | Cause::Queued => {
                    world.checker.spare.refused(world.running, world.now)
                }
                Cause::Superseded => world.checker.dismissals.told_superseded(host.0),
                Cause::Cancelled => world.checker.dismissals.told_cancelled(host.0),
                _ => {}
            }
            let is_dismissed = matches!(refusal.cause, Cause::Superseded | Cause::Cancelled);
            world.note(
                if is_dismissed {
                    "standbys dismissed"
                } else {
                    "claims refused"
                },
                || format!("{:?}", refusal.cause),
            );
        }
        Error::AlreadyDone { key, .. } => {
            world.note("keys skipped", || key.clone());
            world.checker.keys.skipped(key);
        }
        Error::Unjudgeable { why, .. }
            if world.plan.damage.is_some_and(|it| {
                Record::decode(it.as_bytes()).is_err_and(|it| it.why == *why)
            }) =>
        {
            world.note("claims that met the damage", String::new);
        }
        Error::Unjudgeable { .. } => world.checker.fail(Promise::Judgeable, error.to_string()),
        _ => world.note("claims that failed", || error.to_string()),
    }
}

fn hold(
    host: Host,
    mut lease: Lease,
    (claimed_at, key): (Duration, Option<&str>),
    has_left_queue: impl FnOnce(),
) {
    let (token, slot) = (lease.token().to_owned(), usize::from(lease.slot()));
    let report_held = |name, began, lease: &Lease| {
        let remaining = lease.remaining();
        host.if_alive(|world| {
            let times = [began, world.now, world.now + remaining];
            world.note(name, || format!("{token} for {remaining:?}"));
            world.checker.slots[slot].held(host.0, &token, times);
            world.checker.check_drain(world.now);
            world.checker.check_bounds(world.now, None);
        })
    };
    host.if_alive(|world| world.checker.granted((host.0, slot), &token, key));
    report_held("tenures", claimed_at, &lease);
    // As `run` does once its command has started.
    internals::tidy(&mut lease)();
    has_left_queue();
    // A thread that ends with its process can leave debris, as a kill does.
    let may_write = !is_calm() && plan().mount != Mount::Server;
    for _ in 0..below(3) * u32::from(may_write) {
        writer::start(host, lease.fence());
    }
    for _ in 0..below(8) {
        host.sleep(lease.until_next_pulse());
        // Wedged for long enough to be replaced, or nearly.
        let stalls = |world: &mut World| !world.is_calm && world.random.u8(..6) == 0;
        host.spend(|world| stalls(world).then_some((TTL * 2, true)));
        let began = host.elapsed();
        match during(Activity::Pulsing, || lease.pulse()) {
            Pulse::Held => report_held("pulses held", began, &lease),
            Pulse::Contended(why) => {
                host.if_alive(|world| world.note("pulses contended", || why.to_string()))
            }
            Pulse::Lost(why) => host.if_alive(|world| {
                world.note("pulses lost", || why.to_string());
                world.checker.slots[slot].lost(&token);
            }),
        };
        if is_calm() || lease.asked_to_stop() {
            break;
        }
    }
    host.if_alive(|world| world.checker.slots[slot].releasing(&token));
    if let Some(key) = key.filter(|_| below(3) > 0) {
        succeed(host, &mut lease, key);
    }
    if during(Activity::Releasing, || lease.release()).is_ok() {
        host.if_alive(|world| {
            world.note("releases", || token.clone());
            world.checker.slots[slot].released(&token);
            world.checker.spare.released(world.running, slot, world.now);
        });
    }
    if may_write {
        // Its threads go on for a while.
        host.sleep(a_while(PULSE));
    }
}

fn succeed(host: Host, lease: &mut Lease, key: &str) {
    host.if_alive(|world| world.checker.keys.succeeding(key));
    if during(Activity::Succeeding, || lease.succeeded()).is_ok() {
        host.if_alive(|world| {
            world.note("keys that succeeded", || key.into());
            world.checker.keys.succeeded(key, world.now);
        });
    }
}
