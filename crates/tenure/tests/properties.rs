//! Seeded properties of the record and of judging.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tenure::internals::{
    Content, Evidence, Liveness, Policy, Reading, Record, Verdict, Watch, judge,
};
use tenure::{OnCorrupt, Timing};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn timings() -> impl Strategy<Value = Timing> {
    let millis = Duration::from_millis;
    (100..200_000_u64).prop_flat_map(move |ttl| {
        (1..=ttl / 3).prop_map(move |pulse| Timing::new(millis(ttl), millis(pulse)).unwrap())
    })
}

fn around_now() -> impl Strategy<Value = Timestamp> {
    let offsets = prop_oneof![-400_000..400_000_i64, -(1_i64 << 40)..1 << 40];
    offsets.prop_map(|millis| {
        NOW.checked_add(SignedDuration::from_millis(millis))
            .unwrap()
    })
}

prop_compose! {
    fn records()(
        (token, owner, hint) in (".{1,40}", ".{0,60}", proptest::option::of(".{0,200}")),
        (pid, epoch, beat) in (any::<u32>(), 0..=i64::MAX as u64, any::<u64>()),
        (started_at, last_pulse, timing) in (around_now(), around_now(), timings()),
    ) -> Record {
        let liveness = Liveness::Pulse(timing);
        Record { owner, hint, pid, epoch, beat, started_at, liveness, ..Record::blank(token, last_pulse) }
    }
}

/// What proves no death.
fn weak_evidence() -> impl Strategy<Value = Evidence> {
    use Evidence::{Alive, Locked, SuggestsDeath, Unknown};
    proptest::sample::select(&[Unknown, Locked, SuggestsDeath, Alive])
}

fn reading(bytes: Vec<u8>, evidence: Evidence) -> Reading {
    Reading {
        content: Record::decode(&bytes).into(),
        version: bytes,
        evidence,
    }
}

/// The verdict on a reading that has not changed for `watched`.
fn after(watched: Duration, reading: &Reading, policy: Policy) -> Verdict {
    let mut watch = Watch::default();
    watch.observe(reading, Duration::ZERO, Duration::ZERO);
    watch.observe(reading, watched, watched);
    let now = NOW.checked_add(watched).unwrap();
    judge(reading, &watch, policy, None, now)
}

fn claims(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Claim(_))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_record_reads_back_as_it_was_written(record in records(), released: bool) {
        let record = Record { released, ..record };
        prop_assert_eq!(Record::decode(&record.encode()), Ok(record.clone()));
        prop_assert_eq!(Record::decode(record.encode_compactly().as_bytes()), Ok(record));
    }

    #[test]
    fn a_pulse_or_a_release_changes_only_the_first_256_bytes(
        record in records(), beat: u64, last_pulse in around_now(), released: bool,
    ) {
        let later = Record { beat, last_pulse, released, ..record.clone() };
        prop_assert_eq!(&record.encode()[256..], &later.encode()[256..]);
    }

    #[test]
    fn a_spoiled_record_is_understood_or_refused_and_never_claimed_unwatched(
        record in records(), at in 0..700_usize, byte: u8, cut in 0..2000_usize,
    ) {
        let mut bytes = record.encode();
        bytes[at] = byte;
        bytes.truncate(cut);
        let reading = reading(bytes, Evidence::Unknown);
        let policy = Policy { on_corrupt: OnCorrupt::Reclaim, ..Policy::default() };
        prop_assert!(!claims(after(Duration::ZERO, &reading, policy)));
        if let Content::Unjudgeable(_) = reading.content {
            prop_assert!(!claims(after(Duration::from_secs(1 << 20), &reading, Policy::default())));
        }
    }

    #[test]
    fn nobody_is_replaced_within_a_ttl_by_the_claimants_clock_alone(
        record in records(), evidence in weak_evidence(), ignore_clock: bool, share in 0.0..0.999,
    ) {
        let timing = record.liveness.pace();
        let follows_reboot = evidence == Evidence::SuggestsDeath && !ignore_clock;
        let least = if follows_reboot { 2 * timing.pulse() } else { timing.ttl() };
        let policy = Policy { ignore_clock, ..Policy::default() };
        let verdict = after(least.mul_f64(share), &reading(record.encode(), evidence), policy);
        prop_assert!(!claims(verdict), "{verdict:?}");
    }

    #[test]
    fn a_silent_holder_is_replaced_when_the_verdict_said_and_within_a_ttl(record in records()) {
        let reading = reading(record.encode(), Evidence::Unknown);
        let (Verdict::Watch(_, left) | Verdict::Refuse(_, Some(left))) =
            after(Duration::ZERO, &reading, Policy::default())
        else {
            return Err(TestCaseError::fail("no time was given"));
        };
        prop_assert!(left <= record.liveness.pace().ttl());
        prop_assert!(claims(after(record.liveness.pace().ttl(), &reading, Policy::default())));
        // The store's clock agrees with the holder's.
        let mut watch = Watch::default();
        watch.observe(&reading, Duration::ZERO, Duration::ZERO);
        watch.observe(&reading, left, left);
        let now = NOW.checked_add(left).unwrap();
        watch.observe_age(now.duration_since(record.last_pulse).try_into().ok(), left);
        prop_assert!(claims(judge(&reading, &watch, Policy::default(), None, now)));
    }

    #[test]
    fn a_holder_that_pulses_on_time_is_never_replaced_whatever_its_clock_and_lock_say(
        mut record in records(),
        looks in proptest::collection::vec((around_now(), weak_evidence(), 1..4_u32), 1..20),
    ) {
        let (mut watch, mut time) = (Watch::default(), Duration::ZERO);
        for (last_pulse, evidence, per_pulse) in looks {
            (record.last_pulse, record.beat) = (last_pulse, record.beat.wrapping_add(1));
            let reading = reading(record.encode(), evidence);
            for _ in 0..per_pulse {
                watch.observe(&reading, time, time);
                prop_assert!(!claims(judge(&reading, &watch, Policy::default(), None, NOW)));
                time += record.liveness.pace().pulse() / per_pulse;
            }
        }
    }
}
