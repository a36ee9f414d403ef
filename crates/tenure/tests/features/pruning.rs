use std::sync::Arc;

use tenure::{Pulse, Role};

use super::*;

fn behind(stage: &Stage) -> Contender {
    stage.contender_with(|it| it.clock = Arc::new(stage.clock.skewed(-86_400)))
}

#[test]
fn a_claim_amid_a_pruning_keeps_its_role_and_a_higher_epoch() {
    for_each_call(|stage, index| {
        let last = stage.claim().acquire().unwrap().epoch();
        let (operator, claim) = (stage.contender(), behind(&stage).claim().wait());
        let prune = operator.store.prune(Duration::ZERO);
        let (_, mut lease) = interrupted(
            (&operator, index),
            || prune.send(),
            || claim.acquire().unwrap(),
        )?;
        assert!(lease.epoch() > last, "at call {index}");
        assert!(matches!(lease.pulse(), Pulse::Held), "at call {index}");
        assert!(behind(&stage).claim().acquire().is_err(), "at call {index}");
        Some(())
    });
}

#[test]
fn a_whole_tenure_and_its_pruning_amid_a_claim_leave_the_epochs_growing() {
    for_each_call(|stage, index| {
        let (slow, others) = (behind(&stage), stage.clone());
        let meanwhile = move || {
            let epoch = others.take_over().epoch();
            let store = others.contender().store;
            store.prune(Duration::ZERO).send().unwrap();
            epoch
        };
        let claim = slow.claim().wait();
        let (lease, passed): (Lease, _) =
            interrupted((&slow, index), || claim.acquire().unwrap(), meanwhile)?;
        assert!(lease.epoch() > passed, "at call {index}");
        Some(())
    });
}

#[test]
fn wherever_a_pruning_dies_the_next_one_leaves_nothing_of_the_role() {
    for index in 0.. {
        let stage = Stage::default();
        let lease = stage.claim().once(key()).acquire().unwrap();
        lease.finish(tenure::Ending::Succeeded, None).unwrap();
        let prune = |it: Contender| it.store.prune(Duration::ZERO).forget_keys(true).send();
        let (dying, mut calls) = (stage.contender(), 0..);
        let (deaths, has_died) = std::sync::mpsc::channel();
        dying.fs.before_each(move |_| {
            if calls.next() < Some(index) {
                return Ok(());
            }
            let _ = deaths.send(());
            Err(std::io::Error::other("this process has crashed"))
        });
        drop(prune(dying));
        prune(stage.contender()).unwrap();
        let mut left = stage.names();
        left.retain(|it| it.contains("job"));
        assert!(left.is_empty(), "at call {index}: {left:?}");
        if has_died.try_recv().is_err() {
            return assert!(index > 20);
        }
    }
}

#[test]
fn an_absurd_epoch_is_not_made_the_floor_of_every_role() {
    let stage = Stage::default();
    drop(stage.claim().acquire());
    let mut record = stage.record();
    record["epoch"] = i64::MAX.into();
    std::fs::write(stage.record_path(), record.to_string()).unwrap();
    let store = stage.contender().store;
    assert_eq!(store.prune(Duration::ZERO).send().unwrap(), []);
    assert!(store.claim(&Role::new("new").unwrap()).acquire().is_ok());
}

#[test]
fn a_success_amid_the_pruning_of_a_role_without_a_record_is_kept() {
    for_each_call(|stage, index| {
        drop(stage.claim().once(key()).acquire().unwrap());
        std::fs::remove_file(stage.record_path()).unwrap();
        let (operator, claim) = (stage.contender(), stage.claim().once(key()).wait());
        let prune = operator.store.prune(TTL).forget_keys(true);
        let succeed = || {
            claim
                .acquire()
                .unwrap()
                .finish(tenure::Ending::Succeeded, None)
        };
        let (_, succeeded) = interrupted((&operator, index), || prune.send(), succeed)?;
        succeeded.unwrap();
        let again = stage.claim().once(key()).acquire();
        assert!(
            matches!(again, Err(Error::AlreadyDone { .. })),
            "at call {index}"
        );
        Some(())
    });
}
