//! Pulses and releases.

use std::fs;

use rustix::io::Errno;
use tenure::State;
use tenure_testkit::{LOCAL, SHARED, role};

use super::*;

fn occupy_guard(stage: &Stage, name: &str) {
    fs::create_dir(stage.guard_path()).unwrap();
    fs::write(stage.guard_path().join(name), "").unwrap();
}

#[track_caller]
fn assert_contended(lease: &mut Lease) {
    let pulse = lease.pulse();
    assert!(matches!(pulse, Pulse::Contended(_)), "{pulse:?}");
}

#[test]
fn pulsing_holds_past_the_ttl() {
    for mount in [LOCAL, SHARED] {
        let stage = Stage::on(mount);
        let mut holder = stage.claim().acquire().unwrap();
        let length = stage.record_path().metadata().unwrap().len();
        for _ in 0..100 {
            stage.clock.advance(holder.until_next_pulse());
            assert_held(&mut holder);
            refusal(stage.claim().acquire());
        }
        assert_eq!(stage.clock.awake(), 5 * TTL);
        assert_eq!(stage.record_path().metadata().unwrap().len(), length);
        assert_eq!(stage.names(), [".authority-lease-job"]);
    }
}

#[test]
fn a_gap_without_a_successor_revalidates_at_the_guard_and_goes_on() {
    let stage = Stage::default();
    let holder = stage.contender();
    let mut lease = holder.claim().acquire().unwrap();
    let mut goes_to_the_guard = |gap| {
        stage.clock.suspend(gap);
        let calls = holder.fs.calls_of(|| assert_held(&mut lease));
        calls.iter().any(|call| call.name == "make_dir")
    };
    assert!(!goes_to_the_guard(TTL / 2));
    assert!(goes_to_the_guard(TTL / 2 + MILLISECOND));
    assert!(goes_to_the_guard(10 * TTL));
}

#[test]
fn a_gap_with_a_successor_is_lost_for_good() {
    for mount in [LOCAL, SHARED] {
        let stage = Stage::on(mount);
        let mut holder = stage.claim().acquire().unwrap();
        fs::hard_link(stage.record_path(), stage.path("old")).unwrap();
        let successor = stage.take_over();
        assert_lost(&mut holder);

        drop(successor);
        fs::rename(stage.path("old"), stage.record_path()).unwrap();
        assert_lost(&mut holder);
        assert_eq!(holder.remaining(), Duration::ZERO);
    }
}

#[test]
fn a_late_pulse_or_release_never_touches_a_successor() {
    for (mount, pulses) in [
        (LOCAL, true),
        (LOCAL, false),
        (SHARED, true),
        (SHARED, false),
    ] {
        let stage = Stage::on(mount);
        let mut late = stage.claim().acquire().unwrap();
        let mut successor = stage.take_over();
        let before = fs::read(stage.record_path()).unwrap();
        if pulses {
            assert_lost(&mut late);
        }
        late.release().unwrap();
        assert_eq!(fs::read(stage.record_path()).unwrap(), before);
        assert_held(&mut successor);
    }
}

#[test]
fn an_occupied_guard_is_contended_and_not_held() {
    for mount in [LOCAL, SHARED] {
        let stage = Stage::on(mount);
        let mut holder = stage.claim().acquire().unwrap();
        stage.clock.advance(PULSE);
        occupy_guard(&stage, "claim-elsewhere-1");

        assert_contended(&mut holder);
        assert!(
            holder.remaining() <= TTL * 9 / 10 - PULSE,
            "the deadline moved"
        );
        assert!(matches!(
            holder.fence().check(),
            Err(Error::Unverified { .. })
        ));

        stage.clock.advance(PULSE);
        assert_held(&mut holder);
        holder.fence().check().unwrap();
        assert_eq!(stage.names(), [".authority-lease-job"]);
    }
}

#[test]
fn an_occupant_from_neo_is_left_alone_for_ten_seconds() {
    let stage = Stage::default();
    let mut holder = stage.claim().acquire().unwrap();
    occupy_guard(&stage, "owner-1b9d6bcd");
    let (_, stayed) = stage.timed(|| while !matches!(holder.pulse(), Pulse::Held) {});
    assert!((10..11).contains(&stayed.as_secs()), "{stayed:?}");
}

#[test]
fn a_one_shot_claim_outlasts_a_dead_occupant_from_neo_and_spares_its_staging() {
    let stage = Stage::default();
    drop(stage.claim().acquire().unwrap());
    occupy_guard(&stage, "owner-1b9d6bcd");
    let staging = stage.path(".authority-lease-job.lifecycle-guard.enter-77");
    fs::create_dir(&staging).unwrap();

    let (mut lease, waited) = stage.timed(|| stage.claim().acquire().unwrap());
    assert_held(&mut lease);
    assert_eq!(waited.as_secs(), 10);
    assert!(staging.exists());
}

#[test]
fn the_deadline_counts_from_the_start_of_a_pulse_and_through_suspend() {
    let stage = Stage::default();
    let holder = stage.contender();
    let mut lease = holder.claim().acquire().unwrap();
    let clock = stage.clock.clone();
    holder
        .fs
        .before_call(1, move || clock.suspend(Duration::from_secs(50)));
    assert_held(&mut lease);
    assert_eq!(lease.remaining(), Duration::from_secs(4));
}

#[test]
fn a_pulse_that_outlasts_the_ttl_is_not_held() {
    let stage = Stage::default();
    let holder = stage.contender();
    let mut lease = holder.claim().acquire().unwrap();
    let clock = stage.clock.clone();
    holder.fs.before_call(1, move || clock.advance(TTL));
    assert_contended(&mut lease);
    assert_held(&mut lease);
}

#[test]
fn a_failing_store_is_contended_until_it_answers_again() {
    let stage = Stage::default();
    let holder = stage.contender();
    let mut lease = holder.claim().acquire().unwrap();
    holder.fs.before_each(|_| Err(Errno::IO.into()));
    assert_contended(&mut lease);
    holder.fs.before_each(|_| Ok(()));
    assert_held(&mut lease);
}

#[test]
fn a_full_disk_does_not_unseat_a_holder() {
    let stage = Stage::default();
    let holder = stage.contender();
    let mut lease = holder.claim().acquire().unwrap();
    holder.fs.before_each(|call| match call.name {
        "make_dir" | "create" => Err(Errno::NOSPC.into()),
        _ => Ok(()),
    });
    stage.clock.advance(2 * TTL);
    assert_held(&mut lease);
}

#[test]
fn a_deleted_or_damaged_record_is_lost_and_left_as_it_is() {
    for (mount, damage) in [
        (LOCAL, None),
        (LOCAL, Some("{")),
        (SHARED, None),
        (SHARED, Some("{")),
    ] {
        let stage = Stage::on(mount);
        let mut holder = stage.claim().acquire().unwrap();
        match damage {
            Some(text) => plant(&stage, text),
            None => fs::remove_file(stage.record_path()).unwrap(),
        }
        assert_lost(&mut holder);
        drop(holder);
        assert_eq!(
            fs::read_to_string(stage.record_path()).ok().as_deref(),
            damage
        );
    }
}

#[test]
fn a_record_that_was_reformatted_in_place_is_still_ours() {
    let stage = Stage::default();
    let mut holder = stage.claim().acquire().unwrap();
    plant(
        &stage,
        format!("{}{:#}", "\r\n".repeat(400), stage.record()),
    );
    assert_held(&mut holder);
    assert_eq!(stage.record()["beat"], 1);
}

#[test]
fn dropping_a_lease_releases_it_in_a_way_that_neo_understands() {
    let stage = Stage::default();
    let lease = stage.claim().acquire().unwrap();
    let epoch = lease.epoch();
    stage.clock.advance(PULSE);
    drop(lease);

    assert_eq!(stage.record()["lastPulse"], "1970-01-01T00:00:00.000Z");
    let status = stage.contender().store.status(&role()).unwrap();
    let last = status.released_by.unwrap();
    assert_eq!(
        (status.state, status.holder, last.epoch),
        (State::Free, None, Some(epoch))
    );
    assert_eq!(
        last.last_pulse.duration_since(last.started_at).unwrap(),
        PULSE
    );
}
