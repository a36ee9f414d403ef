//! The library's calls.

use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::{Duration, SystemTime};

use tenure::{Error, Lease, OnCorrupt, Pulse, Role, State, Store, internals};
use tenure_testkit::eventually;

use crate::fixture::{Fixture, endless, job, short};

#[track_caller]
pub fn await_held(lease: &mut Lease) {
    eventually("a pulse is held", || match lease.pulse() {
        Pulse::Lost(why) => panic!("{why}"),
        pulse => matches!(pulse, Pulse::Held),
    });
}

#[track_caller]
pub fn await_lost(lease: &mut Lease) {
    eventually("a pulse is lost", || {
        matches!(lease.pulse(), Pulse::Lost(_))
    });
    assert!(matches!(lease.pulse(), Pulse::Lost(_)));
    assert_eq!(lease.remaining(), Duration::ZERO);
}

pub fn state(store: &Store) -> State {
    store.status(&job()).unwrap().state
}

pub fn a_holder_refuses_rivals_until_it_releases<F: Fixture>() {
    let fixture = F::new();
    let (store, other) = (fixture.open(), fixture.open());
    assert_eq!(state(&other), State::Free);
    let claim = store.claim(&job()).owner("first").hint("ask Ops");
    let mut lease = claim.reason("a migration").acquire().unwrap();

    let Err(Error::Held(refusal)) = other.claim(&job()).acquire() else {
        panic!("the rival was not refused");
    };
    assert_eq!(refusal.holder.owner, "first");
    assert_eq!(refusal.holder.pid, Some(std::process::id()));
    assert_eq!(refusal.holder.epoch, Some(lease.epoch()));
    assert_eq!(refusal.holder.hint.as_deref(), Some("ask Ops"));
    assert_eq!(refusal.holder.reason.as_deref(), Some("a migration"));
    assert_eq!(state(&other), State::Held);
    await_held(&mut lease);

    lease.release().unwrap();
    let status = other.status(&job()).unwrap();
    assert_eq!(status.state, State::Free);
    assert_eq!(status.released_by.unwrap().owner, "first");
    other.claim(&job()).acquire().unwrap().release().unwrap();
}

pub fn one_of_many_racers_wins<F: Fixture>() {
    let fixture = F::new();
    let stores = [(); 6].map(|()| fixture.open());
    let start = Barrier::new(stores.len());
    // The first round is for a role without a record, the others for a released one.
    for _ in 0..4 {
        let race = |store: &Store| {
            start.wait();
            match store.claim(&job()).acquire() {
                Err(Error::Held(_)) => None,
                other => Some(other.unwrap()),
            }
        };
        let winners: Vec<Lease> = thread::scope(|scope| {
            let racers = stores.each_ref().map(|it| scope.spawn(|| race(it)));
            let ended = racers.into_iter().map(|racer| racer.join().unwrap());
            ended.flatten().collect()
        });
        assert_eq!(winners.len(), 1);
    }
}

pub fn epochs_grow_from_the_time_of_day<F: Fixture>() {
    let fixture = F::new();
    let mut last = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64 - 1;
    for round in 0..4 {
        let epoch = fixture.open().claim(&job()).acquire().unwrap().epoch();
        assert!(epoch > last, "{epoch} follows {last}");
        last = epoch;
        if round == 1 {
            fixture.delete(&job());
        }
    }
}

pub fn a_release_wakes_a_standby<F: Fixture>() {
    let fixture = F::new();
    let claim = || fixture.open().claim(&job()).timing(endless());
    let lease = claim().acquire().unwrap();
    let (waits, waiting) = mpsc::channel();
    let standby = claim().wait().on_wait(move |_| waits.send(()).unwrap());
    let standby = thread::spawn(|| standby.acquire());
    waiting.recv().unwrap();
    let epoch = lease.epoch();
    lease.release().unwrap();
    eventually("the standby holds", || standby.is_finished());
    assert!(standby.join().unwrap().unwrap().epoch() > epoch);
}

pub fn a_silent_holder_is_replaced_only_after_its_deadline<F: Fixture>() {
    let fixture = F::new();
    let claim = || fixture.open().claim(&job());
    // Not whole seconds, which is all that servers count in.
    let timing = tenure::Timing::from_ttl(Duration::from_millis(3900)).unwrap();
    let mut silent = claim().timing(timing).acquire().unwrap();
    let mut successor = claim().wait().acquire().unwrap();
    assert_eq!(silent.remaining(), Duration::ZERO);
    assert!(successor.epoch() > silent.epoch());

    await_lost(&mut silent);
    let _ = silent.release();
    await_held(&mut successor);
    assert_eq!(state(&fixture.open()), State::Held);
}

pub fn a_gap_alone_is_no_loss<F: Fixture>() {
    let fixture = F::new();
    let store = fixture.open();
    let claim = store.claim(&job()).timing(short()).owner("sleeper");
    let mut lease = claim.acquire().unwrap();
    let joined = store.fence(&job(), lease.token()).unwrap();
    eventually("it is stale", || state(&store) == State::Stale);
    let vanished = store.status(&job()).unwrap().holder.unwrap();
    assert_eq!(vanished.owner, "sleeper");
    for fence in [&joined, &lease.fence()] {
        assert!(matches!(fence.check(), Err(Error::Unverified { .. })));
    }

    eventually("it goes on", || {
        await_held(&mut lease);
        joined.check().is_ok() && state(&store) == State::Held
    });
}

pub fn a_deleted_record_ends_the_tenure<F: Fixture>() {
    let fixture = F::new();
    let mut lease = fixture.open().claim(&job()).acquire().unwrap();
    await_held(&mut lease);
    fixture.delete(&job());
    await_lost(&mut lease);
    assert_eq!(state(&fixture.open()), State::Free);
}

pub fn a_damaged_record_refuses_until_it_is_reclaimed<F: Fixture>() {
    let fixture = F::new();
    let store = fixture.open();
    store.claim(&job()).acquire().unwrap().release().unwrap();
    fixture.damage(&job());
    assert_eq!(state(&store), State::Unjudgeable);
    let claim = store.claim(&job()).timing(short());
    let refused = claim.clone().wait().acquire();
    assert!(matches!(refused, Err(Error::Unjudgeable { .. })));
    await_held(&mut claim.on_corrupt(OnCorrupt::Reclaim).acquire().unwrap());
}

pub fn a_stop_request_reaches_only_its_tenure<F: Fixture>() {
    let fixture = F::new();
    let store = fixture.open();
    let mut lease = store.claim(&job()).acquire().unwrap();
    await_held(&mut lease);
    assert!(!lease.asked_to_stop());
    let handle = internals::handle(&fixture.open(), &job());
    let tenure = handle.read().unwrap().record().unwrap().clone();
    handle.request_stop(&tenure).unwrap();
    eventually("the holder hears", || {
        await_held(&mut lease);
        lease.asked_to_stop()
    });
    lease.release().unwrap();

    let mut next = store.claim(&job()).acquire().unwrap();
    let _ = handle.request_stop(&tenure);
    await_held(&mut next);
    assert!(!next.asked_to_stop());
}

pub fn a_fence_follows_its_tenure<F: Fixture>() {
    let fixture = F::new();
    let (store, other) = (fixture.open(), fixture.open());
    let lease = store.claim(&job()).acquire().unwrap();
    let forged = other.fence(&job(), "another-token");
    assert!(matches!(forged, Err(Error::Lost { .. })));
    let fences = [lease.fence(), other.fence(&job(), lease.token()).unwrap()];
    for fence in &fences {
        fence.check().unwrap();
        assert_eq!(fence.epoch(), lease.epoch());
    }
    lease.release().unwrap();
    for fence in &fences {
        assert!(matches!(fence.check(), Err(Error::Lost { .. })));
    }
}

pub fn roles_are_apart_and_all_listed<F: Fixture>() {
    let fixture = F::new();
    let store = fixture.open();
    assert_eq!(store.statuses().unwrap(), []);
    let longest = "z".repeat(63);
    let names = ["-", "_a", "a", "a-", "a-b", "a0", "a_b", &longest];
    let acquire = |name| store.claim(&Role::new(name).unwrap()).acquire().unwrap();
    let mut leases = Vec::from(names.map(acquire));
    leases.remove(2).release().unwrap();

    let statuses = fixture.open().statuses().unwrap();
    let listed = Vec::from_iter(statuses.iter().map(|it| (it.role.as_str(), it.state)));
    let state = |name| [State::Held, State::Free][usize::from(name == "a")];
    assert_eq!(listed, names.map(|name| (name, state(name))));
}
