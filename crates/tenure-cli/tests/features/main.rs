//! The queue, slots, pauses, keys and monitoring on a directory store.
//!
//! The system suite runs the scenarios of `feature_tests!` on every other store.

mod damage;
mod holding;
mod monitoring;
mod periods;
mod slips;

use tenure_testkit::Arena;

tenure_testkit::feature_tests!(on_a_directory);

fn on_a_directory(scenario: fn(&Arena)) {
    scenario(&Arena::new());
}
