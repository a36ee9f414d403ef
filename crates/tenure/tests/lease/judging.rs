//! One test for each row of the table in docs/protocol.md. "Own token" is in `claiming`, and
//! "cannot be understood" in `damage`.

use std::sync::Arc;

use tenure::{Claim, State, Stopped, Timing};
use tenure_testkit::{LOCAL, NFS, SHARED, SMB, role};

use super::*;

fn claim_with_clock_off_by(stage: &Stage, seconds: i64) -> Claim {
    let clock = Arc::new(stage.clock.skewed(seconds));
    stage
        .contender_with(|environment| environment.clock = clock)
        .claim()
}

/// How long the claim watches before it wins.
#[track_caller]
fn wins_after(stage: &Stage, claim: Claim) -> Duration {
    stage.timed(|| claim.acquire().unwrap()).1
}

fn keep_pulsing(stage: &Stage, mut holder: Lease) {
    stage.clock.on_wait(move || assert_held(&mut holder));
}

fn state(stage: &Stage) -> State {
    stage.contender().store.status(&role()).unwrap().state
}

#[test]
fn no_record_or_a_released_one_is_claimed_at_once() {
    let stage = Stage::default();
    for _ in ["no record", "released"] {
        assert_eq!(state(&stage), State::Free);
        assert_eq!(wins_after(&stage, stage.claim()), Duration::ZERO);
    }
}

#[test]
fn a_witness_that_proves_death_is_claimed_at_once() {
    let stage = Stage::default();
    let holder = stage.contender();
    holder.crash(holder.claim().acquire().unwrap());
    assert_eq!(state(&stage), State::Stale);
    assert_eq!(
        wins_after(&stage, stage.claim().ignore_clock(true)),
        Duration::ZERO
    );
}

#[test]
fn a_lock_that_is_free_after_a_reboot_is_watched_for_two_pulses() {
    for (ignore_clock, watched) in [(false, 2 * PULSE), (true, TTL)] {
        let stage = Stage::default();
        let holder = stage.contender();
        holder.crash(holder.claim().acquire().unwrap());
        let mut record = stage.record();
        record["witness"]["bootId"] = "an earlier boot".into();
        plant(&stage, record);
        assert_eq!(
            wins_after(&stage, stage.claim().ignore_clock(ignore_clock)),
            watched
        );
    }
}

#[test]
fn a_free_lock_on_a_share_shortens_no_ttl() {
    let stage = Stage::on(SHARED);
    let holder = stage.contender();
    holder.crash(holder.claim().acquire().unwrap());
    assert_eq!(state(&stage), State::Held);
    refusal(stage.claim().acquire());
    assert_eq!(wins_after(&stage, stage.claim().wait()), TTL);
}

#[test]
fn a_clock_that_is_ahead_shortens_no_ttl() {
    for mount in [LOCAL, SHARED, NFS, SMB] {
        let stage = Stage::on(mount);
        let _stalled = stage.claim().acquire().unwrap();
        stage.clock.advance(TTL / 2);
        let watched = wins_after(&stage, claim_with_clock_off_by(&stage, 120));
        assert!((TTL / 2..TTL / 2 + PULSE).contains(&watched), "{watched:?}");
    }
}

#[test]
fn a_stop_whose_clock_is_ahead_ends_no_tenure_early() {
    let stage = Stage::default();
    let mut stalled = stage.claim().acquire().unwrap();
    let clock = Arc::new(stage.clock.skewed(120));
    let operator = stage.contender_with(|it| it.clock = clock).store;
    let stop = || operator.stop(&role()).wait_for(TTL / 2).send().unwrap()[0].1;
    assert_eq!(stop(), Stopped::StillHolds);
    assert_held(&mut stalled);
    stage.clock.advance(TTL);
    assert_eq!(stop(), Stopped::Vanished);
}

#[test]
fn where_the_store_cannot_tell_its_time_a_stale_pulse_is_watched_for_a_ttl() {
    let stage = Stage::default();
    let _silent = stage.claim().acquire().unwrap();
    stage.clock.advance(10 * TTL);
    let rival = stage.contender();
    rival.fs.before_each(|call| match call.name {
        "times" => Err(std::io::Error::other("no dates")),
        _ => Ok(()),
    });
    assert_eq!(wins_after(&stage, rival.claim()), TTL);
}

#[test]
fn a_rival_whose_clock_is_ahead_is_refused_by_a_live_holder_without_a_write() {
    let stage = Stage::default();
    keep_pulsing(&stage, stage.claim().acquire().unwrap());
    let clock = Arc::new(stage.clock.skewed(120));
    let rival = stage.contender_with(|it| it.clock = clock);
    let calls = rival.fs.calls_of(|| drop(refusal(rival.claim().acquire())));
    assert!(!calls.iter().any(|call| call.mutates()), "{calls:?}");
}

#[test]
fn a_free_lock_means_nothing_where_no_witness_was_taken() {
    let stage = Stage::default();
    let holder = stage.contender();
    holder.crash(holder.claim().without_witness().acquire().unwrap());
    refusal(stage.claim().acquire());
}

#[test]
fn a_free_lock_on_a_copy_of_the_record_means_nothing() {
    let stage = Stage::default();
    let _holder = stage.claim().acquire().unwrap();
    std::fs::copy(stage.record_path(), stage.path("copy")).unwrap();
    std::fs::rename(stage.path("copy"), stage.record_path()).unwrap();
    refusal(stage.claim().acquire());
}

#[test]
fn a_millisecond_short_of_the_ttl_is_refused_at_once() {
    let stage = Stage::default();
    let _holder = stage.claim().acquire().unwrap();
    stage.clock.advance(TTL - MILLISECOND);
    assert_eq!(state(&stage), State::Held);
    assert_eq!(
        stage.timed(|| refusal(stage.claim().acquire())).1,
        Duration::ZERO
    );
}

#[test]
fn exactly_the_ttl_is_watched_for_two_pulses_and_claimed() {
    for (ignore_clock, watched) in [(false, 2 * PULSE), (true, TTL)] {
        let stage = Stage::default();
        let mut holder = stage.claim().acquire().unwrap();
        stage.clock.advance(TTL);
        assert_eq!(state(&stage), State::Stale);
        assert_eq!(
            wins_after(&stage, stage.claim().ignore_clock(ignore_clock)),
            watched
        );
        assert_lost(&mut holder);
    }
}

#[test]
fn the_ttl_is_the_holders_and_not_the_claimants() {
    let stage = Stage::default();
    let _holder = stage.claim().acquire().unwrap();
    let hasty = Timing::from_ttl(Duration::from_secs(1)).unwrap();
    assert_eq!(wins_after(&stage, stage.claim().timing(hasty).wait()), TTL);
}

#[test]
fn a_live_holder_whose_clock_is_behind_is_seen_to_change_and_refused() {
    let stage = Stage::default();
    keep_pulsing(
        &stage,
        claim_with_clock_off_by(&stage, -120).acquire().unwrap(),
    );
    refusal(stage.claim().acquire());
    refusal(stage.claim().wait_for(5 * TTL).acquire());
}

#[test]
fn once_seen_to_change_a_record_is_watched_for_a_whole_ttl() {
    let stage = Stage::default();
    let mut holder = claim_with_clock_off_by(&stage, -120).acquire().unwrap();
    let mut pulses = 0..1;
    stage
        .clock
        .on_wait(move || pulses.by_ref().for_each(|_| assert_held(&mut holder)));
    assert!(wins_after(&stage, stage.claim().wait()) >= TTL);
}

#[test]
fn a_dead_holder_whose_clock_is_ahead_is_watched_for_one_ttl() {
    let stage = Stage::default();
    let _silent = claim_with_clock_off_by(&stage, 3600).acquire().unwrap();
    assert_eq!(wins_after(&stage, stage.claim()), TTL);
}

#[test]
fn a_live_holder_whose_clock_is_ahead_is_refused_at_its_next_pulse() {
    let stage = Stage::default();
    keep_pulsing(
        &stage,
        claim_with_clock_off_by(&stage, 3600).acquire().unwrap(),
    );
    assert!(stage.timed(|| refusal(stage.claim().acquire())).1 <= PULSE);
}

#[test]
fn time_asleep_is_not_time_watched() {
    let stage = Stage::default();
    let _silent = stage.claim().acquire().unwrap();
    let clock = stage.clock.clone();
    stage.clock.on_wait(move || clock.suspend(TTL));
    assert_eq!(
        wins_after(&stage, stage.claim().ignore_clock(true).wait()),
        TTL
    );
}

#[test]
fn the_watch_starts_again_when_the_token_changes() {
    let stage = Stage::default();
    let mut record = neo_record(&stage, 7);
    plant(&stage, &record);
    record["ownerToken"] = "another".into();
    let later = stage.clone();
    stage.clock.on_wait(move || {
        if later.clock.awake() == TTL / 2 {
            plant(&later, &record);
        }
    });
    assert_eq!(
        wins_after(&stage, stage.claim().ignore_clock(true).wait()),
        TTL / 2 + TTL
    );
    stage.clock.on_wait(|| {});
}
