//! These claims run on threads of their own, and so on the real clock.

use tenure::{Stop, Store};
use tenure_testkit::eventually;

use super::*;

#[test]
fn pending_claims_are_served_in_order_and_a_dropped_one_leaves_the_queue() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::directory(&directory).unwrap();
    let holder = store.claim(&role()).acquire().unwrap();
    let owners = || {
        let standbys = store.status(&role()).unwrap().standbys;
        Vec::from_iter(standbys.into_iter().map(|it| it.owner))
    };
    let [first, second, mut third] = ["a", "b", "c"].map(|owner| {
        let pending = store.claim(&role()).owner(owner).wait().start();
        eventually("it stands by", || owners().contains(&owner.into()));
        pending
    });
    drop(first);
    eventually("the first is gone", || owners() == ["b", "c"]);
    drop(holder);
    let lease = pollster::block_on(second).unwrap();
    assert!(third.try_acquire().unwrap().is_none());
    lease.release().unwrap();
    assert!(pollster::block_on(third).is_ok());
}

#[test]
fn a_claim_that_is_dropped_after_it_has_won_releases_the_role() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::directory(&directory).unwrap();
    let state = || store.status(&role()).unwrap().state;
    let pending = store.claim(&role()).start();
    eventually("it has won", || state() == State::Held);
    drop(pending);
    eventually("the role is released", || state() == State::Free);
}

#[test]
fn a_stop_ends_a_claim_that_has_won_until_its_lease_is_taken() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::directory(&directory).unwrap();
    let state = || store.status(&role()).unwrap().state;
    for start in [tenure::Claim::start, tenure::internals::start_here] {
        let stop = Stop::new();
        let pending = start(store.claim(&role()).stop_on(&stop));
        eventually("it has won", || state() == State::Held);
        stop.request();
        assert!(matches!(pollster::block_on(pending), Err(Error::Stopped)));
        assert_eq!(state(), State::Free);
        assert!(store.history(&role()).unwrap().is_empty());
    }
}
