//! A turn, on a clock that the test moves.

use tenure::Fence;
use tenure::internals::turn;

use super::*;

fn take(stage: &Stage) -> Fence {
    let mut token = String::new();
    let keep = |fence: &Fence, _| {
        token = fence.token().into();
        Ok::<_, ()>(())
    };
    turn::take(stage.claim(), keep).unwrap().unwrap();
    stage.contender().store.fence(&role(), &token).unwrap()
}

#[test]
fn a_turn_lasts_for_its_length_from_its_last_extension_and_then_is_over_for_good() {
    for mount in [LOCAL, SHARED, tenure_testkit::NFS, tenure_testkit::SMB] {
        let stage = Stage::on(mount);
        let turn = take(&stage);
        let longer = stage.claim().ttl(2 * TTL).unwrap();
        for (length, extension) in [
            (TTL, None),
            (TTL, Some(&longer)),
            (2 * TTL, Some(&stage.claim())),
        ] {
            stage.clock.advance(length - Duration::from_secs(2));
            turn.check().unwrap();
            assert!(matches!(stage.claim().acquire(), Err(Error::Held(_))));
            turn::extend(&turn, extension).unwrap();
        }
        assert_eq!(stage.record()["epoch"], turn.epoch());
        stage.clock.advance(2 * TTL);
        assert!(matches!(turn::extend(&turn, None), Err(Error::Lost { .. })));
        assert!(matches!(turn.check(), Err(Error::Lost { .. })));
        stage.claim().acquire().unwrap().release().unwrap();
    }
}

#[test]
fn an_extension_that_is_paused_beyond_the_turn_never_reaches_a_successor() {
    for is_longer in [false, true] {
        for_each_call(|stage, index| {
            let (step, others) = (stage.contender(), stage.clone());
            let turn = step.store.fence(&role(), take(&stage).token()).unwrap();
            let longer = is_longer.then(|| stage.claim().ttl(2 * TTL).unwrap());
            let extend = || turn::extend(&turn, longer.as_ref());
            let (_, successor) = interrupted((&step, index), extend, move || others.take_over())?;
            successor.fence().check().unwrap();
            assert!(turn.check().is_err());
            Some(())
        });
    }
}

#[test]
fn a_turn_that_cannot_be_announced_is_given_back() {
    let stage = Stage::default();
    assert_eq!(
        turn::take(stage.claim(), |_, _| Err("closed")).unwrap(),
        Err("closed")
    );
    assert_eq!(
        stage.contender().store.status(&role()).unwrap().state,
        State::Free
    );
}

#[test]
fn an_extension_that_is_paused_across_the_release_never_brings_the_turn_back() {
    for_each_call(|stage, index| {
        let (step, store, own) = (stage.contender(), stage.contender().store, take(&stage));
        let turn = step.store.fence(&role(), own.token()).unwrap();
        let release = move || turn::release(&store, &own, |_| {}).unwrap();
        let _ = interrupted((&step, index), || turn::extend(&turn, None), release)?;
        assert_eq!(stage.record()["released"], true, "call {index}");
        Some(())
    });
}
