//! A server that is down, silent or cut off.

use std::time::Duration;

use tenure::{Error, Pulse, Role, State};
use tenure_system_tests::proxy::Link;
use tenure_testkit::{SHORT, await_stopped, eventually, json};

use super::library::{await_held, state};
use crate::fixture::{Remote, job, short};

pub fn a_server_that_is_away_is_unverified_and_runs_nothing<F: Remote>() {
    let (far, proxy) = F::new().behind_proxy();
    let arena = far.arena();
    for link in [Link::Down, Link::Silent] {
        proxy.set(link);
        let failed = arena.expect(69, "run job -E 0 --json -- touch ran");
        assert_eq!(json(&failed.stderr)["error"], "unverified");
    }
    assert!(!arena.path("ran").exists());

    proxy.set(Link::Down);
    let standby = arena.start("--wait", "work B");
    eventually("it says so", || {
        standby.stderr().contains("waiting for the store")
    });
    proxy.set(Link::Up);
    arena.await_word("B");
}

/// For the stores that can. `request` occurs once in each request that takes a round trip.
pub fn a_claim_and_a_release_are_one_request_each_and_still_meet_a_pause_or_a_rival<F: Remote>(
    request: &str,
) {
    let near = F::new();
    let (far, proxy) = near.behind_proxy();
    let (store, other) = (far.open(), near.open());
    // It never pulses, and etcd keeps its lease.
    let timing = tenure::Timing::new(Duration::from_secs(60), Duration::from_secs(20)).unwrap();
    let claim = || store.claim(&job()).timing(timing).acquire();
    drop(claim().unwrap());
    let before = proxy.count(request);
    let epochs = [(); 5].map(|()| claim().unwrap().epoch());
    assert_eq!(proxy.count(request) - before, 10);
    assert!(epochs.is_sorted() && store.history(&job()).unwrap().len() == 6);

    let rival = other.claim(&job()).acquire().unwrap();
    assert!(matches!(claim(), Err(Error::Held(_))));
    let epoch = rival.epoch();
    drop(rival);
    assert!(claim().unwrap().epoch() > epoch);
    other.pause(&job()).send().unwrap();
    assert!(matches!(claim(), Err(Error::Held(it)) if it.cause == tenure::Cause::Paused));
    other.resume(&job()).unwrap();
    for _ in 0..200 {
        drop(claim().unwrap());
    }
    assert_eq!(store.history(&job()).unwrap().len(), 50);
}

pub fn a_holder_that_is_cut_off_has_stopped_before_its_successor_starts<F: Remote>() {
    for link in [Link::Down, Link::Silent] {
        let near = F::new();
        let (far, proxy) = near.behind_proxy();
        let mut arena = far.arena();
        let mut holder = arena.holder(SHORT, "stubborn A; wait");
        near.serve(&mut arena);
        let _standby = arena.standby();
        proxy.set(link);
        arena.assert_clean_takeover();
        proxy.set(Link::Up);
        holder.assert_exit(76);
        arena.assert_clean_takeover();
    }
}

pub fn a_command_goes_on_when_the_server_returns_in_time<F: Remote>() {
    let (far, proxy) = F::new().behind_proxy();
    let arena = far.arena();
    let holder = arena.holder("--ttl 5s", "stubborn A; wait");
    proxy.set(Link::Silent);
    eventually("it is suspended", || holder.stderr().contains("suspended"));
    await_stopped(arena.pid("stubborn"));
    proxy.set(Link::Up);
    arena.await_work("A");
}

pub fn a_pulse_that_landed_unanswered_is_contended_and_no_loss<F: Remote>() {
    let (far, proxy) = F::new().behind_proxy();
    let mut lease = far.open().claim(&job()).timing(short()).acquire().unwrap();
    proxy.set(Link::Deaf);
    assert!(matches!(
        lease.pulse(),
        Pulse::Contended(Error::Unverified { .. })
    ));
    proxy.set(Link::Up);
    await_held(&mut lease);
}

pub fn a_claim_that_landed_unanswered_is_recognised<F: Remote>() {
    let near = F::new();
    let (far, proxy) = near.behind_proxy();
    let (watcher, claim) = (near.open(), far.open().claim(&job()));
    // The connection that carries the claim goes silent as soon as the claim is in the store.
    let first_epoch = std::sync::Arc::new(std::sync::OnceLock::new());
    let landed = first_epoch.clone();
    proxy.lose_first_reply_when(move || {
        let holder = watcher.status(&job()).unwrap().holder;
        holder.is_some_and(|holder| landed.set(holder.epoch.unwrap()).is_ok())
    });
    let mut lease = claim.acquire().unwrap();
    assert!(lease.epoch() > *first_epoch.get().unwrap());
    await_held(&mut lease);
    assert_eq!(state(&near.open()), State::Held);
}

pub fn a_listing_goes_on_past_its_first_page<F: Remote>() {
    let fixture = F::new();
    let role = |number| Role::new(&format!("r{number:03}")).unwrap();
    let roles = Vec::from_iter((0..520).map(role));
    fixture.populate(&roles);
    let listed = fixture.open().statuses().unwrap();
    assert_eq!(Vec::from_iter(listed.into_iter().map(|it| it.role)), roles);
}
