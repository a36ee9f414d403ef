//! The fixed seeds.

use std::collections::BTreeSet;

use tenure_sim::simulate;

#[test]
fn no_promise_is_broken_and_every_fault_and_outcome_occurs() {
    let mut occurred = BTreeSet::new();
    for seed in 0..500 {
        let outcome = simulate(seed, false);
        let replay = format!("cargo run -p tenure-sim -- --replay {seed}");
        assert_eq!(outcome.violation, None, "{replay}");
        occurred.extend(outcome.counts.into_keys());
    }
    let (faults, outcomes): (Vec<&str>, _) = occurred.iter().partition(|it| it.contains("fault"));
    assert_eq!((faults.len(), outcomes.len()), (22, 21), "{occurred:?}");
}

#[test]
fn a_seed_replays_exactly_and_tracing_changes_nothing() {
    for seed in 0..10 {
        let traced = simulate(seed, true);
        assert!(traced.trace.iter().any(|line| line.contains("** tenures")));
        assert_eq!(simulate(seed, true), traced);
        assert_eq!(simulate(seed, false).counts, traced.counts);
    }
}
