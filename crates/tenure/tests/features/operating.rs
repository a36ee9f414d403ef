use tenure::Ending;
use tenure::internals::Clock;

use super::*;

#[test]
fn once_pause_and_stop_have_returned_no_claim_that_was_under_way_is_granted() {
    for_each_call(|stage, index| {
        let (claimant, operator) = (stage.contender(), stage.contender().store);
        let holder = std::sync::Mutex::new(stage.claim().acquire().ok());
        let claim = claimant.claim().wait_for(Duration::from_secs(1));
        let claim = claim.on_wait(move |_| drop(holder.lock().unwrap().take()));
        let (claimed, ()) = interrupted(
            (&claimant, index),
            || claim.acquire(),
            move || {
                operator.pause(&role()).send().unwrap();
                operator.stop(&role()).send().unwrap();
            },
        )?;
        assert!(claimed.is_err(), "granted at call {index}");
        Some(())
    });
}

#[test]
fn a_pause_with_a_length_ends_by_itself() {
    let stage = Stage::default();
    let store = stage.contender().store;
    store.pause(&role()).lasting(TTL).send().unwrap();
    assert!(matches!(stage.claim().acquire(), Err(Error::Held(_))));
    let (_lease, waited) = stage.timed(|| stage.take_over());
    assert!((TTL..TTL + TTL / 20).contains(&waited), "{waited:?}");
}

#[test]
fn the_last_success_is_the_one_that_ended_last_in_any_slot() {
    let stage = Stage::default();
    let long = stage.claim().slots(2).acquire().unwrap();
    stage.clock.advance(Duration::from_secs(1));
    let short = stage.claim().slots(2).acquire().unwrap();
    short.finish(Ending::Succeeded, None).unwrap();
    stage.clock.advance(Duration::from_secs(9));
    long.finish(Ending::Succeeded, None).unwrap();
    let last = stage.contender().store.last_success(&role()).unwrap();
    let now = Duration::from_secs(stage.clock.wall().as_second().unsigned_abs());
    assert_eq!(last, Some(std::time::UNIX_EPOCH + now));
}

#[test]
fn a_chosen_standby_that_gives_up_leaves_no_ticket() {
    let stage = Stage::default();
    let (_holder, store) = (stage.claim().acquire().unwrap(), stage.contender().store);
    let stop = tenure::Stop::new();
    let (operator, own_stop) = (store.clone(), stop.clone());
    let standby = stage.claim().owner("next").wait().stop_on(&stop);
    let standby = standby.on_wait(move |_| {
        let request = operator.stop(&role()).to("next").wait_for(Duration::ZERO);
        let _ = request.slot(0).send().unwrap();
        own_stop.request();
    });
    assert!(matches!(standby.acquire(), Err(Error::Stopped)));
    assert_eq!(store.status(&role()).unwrap().standbys, []);
}

#[test]
fn a_successor_is_not_chosen_for_a_slot_that_it_does_not_wait_for() {
    let stage = Stage::default();
    let _holders = [0, 1].map(|_| stage.claim().slots(2).acquire().unwrap());
    let (operator, (sender, answers)) = (stage.contender().store, channel());
    let standby = stage.claim().owner("next").wait_for(TTL / 2);
    let standby = standby.on_wait(move |_| {
        let _ = sender.send(operator.stop(&role()).slot(1).to("next").send());
    });
    assert!(standby.acquire().is_err());
    assert!(matches!(answers.recv(), Ok(Err(Error::Invalid { .. }))));
}

#[test]
fn the_history_is_bounded_and_keeps_the_last_success() {
    let stage = Stage::default();
    let finish = |ending| stage.claim().acquire().unwrap().finish(ending, None);
    finish(Ending::Succeeded).unwrap();
    (0..300).for_each(|_| finish(Ending::Failed).unwrap());
    let store = stage.contender().store;
    assert_eq!(store.history(&role()).unwrap().len(), 51);
    assert!(store.last_success(&role()).unwrap().is_some());
    let file = stage.path(".authority-lease-job.history").metadata();
    assert!(file.unwrap().len() <= 64 * 1024);
    assert_eq!(store.status(&role()).unwrap().state, State::Free);
}
