//! A role with more keys than its first list holds.

use std::fs;
use std::num::NonZeroU32;

use serde_json::json;
use sha2::{Digest, Sha256};
use tenure::{Ending, Store};

use super::*;

fn numbered(kind: &str, number: usize) -> Once {
    let once = Once::key(&format!("{kind}-{number}")).unwrap();
    once.attempts(NonZeroU32::MIN)
}

/// Gives the role a full list, as 13975cc writes it.
fn fill(stage: &Stage) {
    let hash = |kind, number| hex::encode(&Sha256::digest(format!("{kind}-{number}"))[..16]);
    let succeeded = Vec::from_iter((0..1000).map(|number| hash("done", number)));
    let tried = Vec::from_iter((0..1000).map(|number| (hash("tried", number), 1)));
    let list = json!({"formatVersion": 1, "succeeded": succeeded, "tried": tried});
    fs::write(stage.path(".authority-lease-job.keys"), list.to_string()).unwrap();
}

fn is_known(store: &Store, once: Once) -> bool {
    let claimed = store.claim(&role()).once(once).wait().acquire();
    matches!(claimed, Err(Error::AlreadyDone { .. } | Error::Held(_)))
}

fn further_lists(stage: &Stage) -> usize {
    stage
        .names()
        .iter()
        .filter(|it| it.contains(".keys-"))
        .count()
}

#[test]
fn only_forget_and_prune_drop_a_key() {
    let stage = Stage::default();
    let store = stage.contender().store;
    fill(&stage);
    for number in 1000..1020 {
        for (kind, ending) in [("done", Ending::Succeeded), ("tried", Ending::Failed)] {
            let lease = stage.claim().once(numbered(kind, number)).acquire();
            lease.unwrap().finish(ending, None).unwrap();
        }
    }
    assert!(further_lists(&stage) > 5);
    for number in (0..40).chain(1000..1020) {
        assert!(is_known(&store, numbered("done", number)), "{number}");
        assert!(is_known(&store, numbered("tried", number)), "{number}");
    }

    assert!(store.forget(&role(), Some(&numbered("done", 0))).unwrap());
    assert!(!is_known(&store, numbered("done", 0)) && is_known(&store, numbered("done", 1)));
    fs::remove_file(stage.path(".authority-lease-job.keys")).unwrap();
    assert_eq!(store.prune(Duration::ZERO).send().unwrap(), []);
    assert!(store.forget(&role(), None).unwrap());
    assert!(!is_known(&store, numbered("done", 1)) && !is_known(&store, numbered("tried", 1)));
    store
        .prune(Duration::ZERO)
        .forget_keys(true)
        .send()
        .unwrap();
    assert_eq!(further_lists(&stage), 0);
}

#[test]
fn a_key_on_its_way_to_a_further_list_is_neither_missed_nor_brought_back() {
    let mut raced = 0;
    for index in (0..).step_by(3) {
        let stage = Stage::default();
        fill(&stage);
        let (mover, store) = (stage.contender(), stage.contender().store);
        let meanwhile = move || {
            let seen = store.claim(&role()).once(numbered("done", 0)).acquire();
            assert!(matches!(seen, Err(Error::AlreadyDone { .. })), "{seen:?}");
            store.forget(&role(), Some(&numbered("done", 0))).unwrap()
        };
        let claim = || mover.claim().once(key()).acquire().map(drop);
        let Some((_, was_known)) = interrupted((&mover, index), claim, meanwhile) else {
            break;
        };
        let store = stage.contender().store;
        assert!(
            was_known && !is_known(&store, numbered("done", 0)),
            "at call {index}"
        );
        raced += 1;
    }
    assert!(raced > 10);
}

#[test]
fn a_success_that_cannot_be_recorded_is_none_in_the_history() {
    let stage = Stage::default();
    let holder = stage.contender();
    let lease = holder.claim().once(key()).acquire().unwrap();
    // As after dropping root: the record's descriptor still works, but nothing new can be made.
    holder.fs.before_each(|call| match call.name {
        "make_dir" => Err(rustix::io::Errno::ACCESS.into()),
        _ => Ok(()),
    });
    assert!(lease.finish(Ending::Succeeded, Some(0)).is_err());
    let history = stage.contender().store.history(&role()).unwrap();
    assert_eq!(history[0].outcome, Some(tenure::Outcome::Failed));
    assert!(stage.claim().once(key()).acquire().is_ok());
}
