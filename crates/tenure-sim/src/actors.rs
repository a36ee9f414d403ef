//! The simulated programs. They call the library as programs do, and tell the checker the answers.

use std::time::Duration;

use tenure::internals::{self, Clock};
use tenure::{Error, Fence, Lease, Pulse, Role, Store, Timing};

use crate::checker::Promise;
use crate::disk::ROOT;
use crate::host::Host;
use crate::scheduler::{give_way, spawn};
use crate::setting::{DATA, PULSE, TTL};
use crate::shortcut::Activity;
use crate::world::{self, World};

const STORM: Duration = TTL.saturating_mul(4);
/// How soon after the last fault somebody must hold the role.
const RECOVERY: Duration = TTL.saturating_mul(2);

/// The course of a run: faults, then calm, then a look at what is left.
pub fn direct() {
    for seat in 0..world::with(|world| world.plan.contenders) {
        spawn(None, move || keep_restarting(seat));
    }
    idle(STORM);
    let (calm_at, now) = world::with(|world| (world.calm_down(), world.now));
    idle(calm_at - now);
    spawn(None, || contend(0, None));
    idle(RECOVERY);
    world::with(|world| {
        if world.checker.last_held_at <= calm_at {
            world
                .checker
                .fail(Promise::Liveness, "nobody holds the role");
        }
    });
    while world::with(|world| world.tasks[1..].iter().any(|it| it.wakes_at.is_some())) {
        idle(TTL);
    }
    contend(0, None);
    world::with(|world| {
        let mut names = Vec::from_iter(world.disk.entries(0).unwrap().keys());
        names.retain(|name| *name != "data" && !name.to_string_lossy().contains(".history"));
        if names != [".authority-lease-job"] {
            let why = format!("the store holds {names:?}");
            world.checker.fail(Promise::Liveness, why);
        }
    });
}

fn idle(length: Duration) {
    world::with(|world| world.delay(length, false));
    give_way();
}

fn below(limit: u32) -> u32 {
    world::with(|world| world.random.u32(..limit))
}

/// A short while, or up to `most`.
fn a_while(most: Duration) -> Duration {
    match below(2) {
        0 => world::with(|world| world.any_length(most)),
        _ => most * below(1000) / 1000,
    }
}

fn during<T>(activity: Activity, call: impl FnOnce() -> T) -> T {
    let set = |activity| world::with(|world| world.tasks[world.running].activity = activity);
    set(activity);
    let answer = call();
    set(Activity::Other);
    answer
}

fn role() -> Role {
    Role::new("job").unwrap()
}

/// Runs `program` as a process of its own, which takes its threads with it when it ends.
fn as_process(machine: usize, program: impl FnOnce(Host, Store)) {
    let host = Host(world::with(|world| world.start_process(machine)));
    // Its machine may be asleep.
    host.sleep(Duration::ZERO);
    if let Ok(store) = internals::directory_in(host.environment(), ROOT.as_ref()) {
        program(host, store);
    }
    world::with(|world| world.end_process(host.0));
}

fn keep_restarting(seat: usize) {
    while !world::with(|world| world.is_calm) {
        let wait = [Some(Duration::ZERO), Some(a_while(TTL * 2)), None];
        contend(seat, wait[below(3) as usize]);
        idle(PULSE / 4 + a_while(TTL));
    }
}

fn contend(machine: usize, wait: Option<Duration>) {
    as_process(machine, |host, store| {
        let claim = store
            .claim(&role())
            .timing(Timing::new(TTL, PULSE).unwrap());
        let claim = claim.ignore_clock(world::with(|world| world.plan.ignores_clock));
        let claim = wait.map_or(claim.clone().wait(), |limit| claim.wait_for(limit));
        let claim = match below(4) {
            0 => claim.without_witness(),
            1 => internals::hurried(claim),
            _ => claim,
        };
        let claim = claim.stop_on(&world::with(|it| it.processes[host.0].stop.clone()));
        let began = host.elapsed();
        host.if_alive(|world| world.checker.claiming(world.running, began));
        match during(Activity::Claiming, || claim.acquire()) {
            Ok(lease) => hold(host, lease, began),
            Err(error) => drop(host.if_alive(|world| report_failed_claim(world, &error))),
        }
    });
}

fn report_failed_claim(world: &mut World, error: &Error) {
    match error {
        Error::Held(_) => world.checker.refused(world.running, world.now),
        Error::Unjudgeable { .. } => world.checker.fail(Promise::Judgeable, error.to_string()),
        _ => return world.note("claims that failed", || error.to_string()),
    }
    world.note("claims refused", String::new);
}

fn hold(host: Host, mut lease: Lease, claimed_at: Duration) {
    let token = lease.token().to_owned();
    let report_held = |name, began, lease: &Lease| {
        let remaining = lease.remaining();
        host.if_alive(|world| {
            let times = [began, world.now, world.now + remaining];
            world.note(name, || format!("{token} for {remaining:?}"));
            world.checker.held(host.0, &token, times);
        })
    };
    report_held("tenures", claimed_at, &lease);
    // A thread that ends with its process can leave debris, as a kill does.
    let is_stormy = !world::with(|world| world.is_calm);
    for _ in 0..below(3) * u32::from(is_stormy) {
        start_writer(host, lease.fence());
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
                world.checker.lost(&token);
            }),
        };
        if world::with(|world| world.is_calm) {
            break;
        }
    }
    host.if_alive(|world| world.checker.releasing(&token));
    if during(Activity::Releasing, || lease.release()).is_ok() {
        host.if_alive(|world| {
            world.note("releases", || token.clone());
            world.checker.released(&token);
        });
    }
    // Its threads go on for a while.
    host.sleep(a_while(PULSE));
}

/// A thread of the holder, or a child process that joins its tenure.
fn start_writer(holder: Host, fence: Fence) {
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
    for _ in 0..=below(2) {
        host.sleep([a_while(TTL), PULSE * below(4)][below(2) as usize]);
        let content = format!("{} {}.", fence.token(), world::with(World::unique));
        let written = fence.write(DATA, content.as_bytes());
        host.if_alive(|world| match written {
            Ok(()) => {
                world.note("writes", || content.clone());
                world.checker.acknowledged(content.as_bytes());
            }
            Err(why) => world.note("writes refused", || why.to_string()),
        });
    }
}
