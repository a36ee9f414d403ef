use std::num::NonZeroU32;

use super::*;

#[test]
fn a_replaced_holders_success_lands_before_its_successor_starts_or_never() {
    let mut outcomes = [0, 0];
    for_each_call(|stage, index| {
        let holder = stage.contender();
        let mut lease = holder.claim().once(key()).acquire().unwrap();
        let successor = stage.claim().once(key()).wait();
        let (recorded, claimed) = interrupted(
            (&holder, index),
            || lease.succeeded(),
            || successor.acquire(),
        )?;
        outcomes[usize::from(claimed.is_ok())] += 1;
        if let Ok(successor) = claimed {
            assert!(recorded.is_err(), "recorded late, at call {index}");
            drop(successor);
            let again = stage.claim().once(key()).wait().acquire();
            assert!(again.is_ok(), "landed late, at call {index}: {again:?}");
        }
        Some(())
    });
    assert!(outcomes.iter().all(|count| *count > 0), "{outcomes:?}");
}

#[test]
fn one_attempt_goes_to_one_claimant_and_is_not_used_up_while_it_runs() {
    let once = || key().attempts(NonZeroU32::MIN);
    for_each_call(|stage, index| {
        let (slow, rival) = (stage.contender(), stage.claim().once(once()));
        let (first, second) = interrupted(
            (&slow, index),
            || slow.claim().once(once()).acquire(),
            || rival.acquire(),
        )?;
        assert!(first.is_err() || second.is_err(), "two at call {index}");
        if let (Err(refusal), Ok(_)) = (&first, &second) {
            assert!(
                !refusal.to_string().contains("attempt"),
                "at call {index}: {refusal}"
            );
        }
        Some(())
    });
}

#[test]
fn the_tenures_own_key_is_not_begun_again_after_its_success() {
    let stage = Stage::default();
    let mut lease = stage.claim().once(key()).acquire().unwrap();
    assert!(!lease.fence().begin(&key()).unwrap());
    lease.succeeded().unwrap();
    let again = lease.fence().begin(&key());
    assert!(matches!(again, Err(Error::AlreadyDone { .. })), "{again:?}");
}

#[test]
fn a_success_under_a_fence_outlasts_passing_trouble() {
    let stage = Stage::default();
    let holder = stage.contender();
    let lease = holder.claim().acquire().unwrap();
    let fence = lease.fence();
    fence.begin(&key()).unwrap();
    let mut failures = 0..3;
    holder.fs.before_each(
        move |call| match call.name == "sync" && failures.next().is_some() {
            true => Err(rustix::io::Errno::IO.into()),
            false => Ok(()),
        },
    );
    fence.succeeded(&key()).unwrap();
    let again = fence.begin(&key());
    assert!(matches!(again, Err(Error::AlreadyDone { .. })), "{again:?}");
}
