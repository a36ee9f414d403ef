//! What every store must do, through the library and through the command.

pub mod command;
pub mod library;
pub mod mixed;
pub mod network;
pub mod node;
pub mod outages;
pub mod releases;

/// Makes a test of each case, for one fixture.
macro_rules! cases {
    ($fixture:ty, $module:ident: $($case:ident),+ $(,)?) => {
        mod $module {
            use super::*;
            $(#[test]
            fn $case() {
                crate::conformance::$module::$case::<$fixture>();
            })+
        }
    };
}

/// Runs a scenario on a store of its own.
pub fn in_arena<F: crate::fixture::Fixture>(scenario: fn(&tenure_testkit::Arena)) {
    let fixture = F::new();
    scenario(&fixture.arena());
}

pub fn in_prunable_arena<F: crate::fixture::Fixture>(scenario: fn(&tenure_testkit::Arena)) {
    let fixture = F::new();
    fixture.allow_pruning();
    scenario(&fixture.arena());
}

macro_rules! conformance {
    ($fixture:ty) => {
        lease_conformance!($fixture);
        mod features {
            use super::*;
            tenure_testkit::feature_tests!(
                crate::conformance::in_arena::<$fixture>,
                crate::conformance::in_prunable_arena::<$fixture>
            );
        }
    };
}

/// All but the features, which the command's own tests run on a directory.
macro_rules! lease_conformance {
    ($fixture:ty) => {
        cases!($fixture, library:
            a_holder_refuses_rivals_until_it_releases,
            one_of_many_racers_wins,
            epochs_grow_from_the_time_of_day,
            a_release_wakes_a_standby,
            a_silent_holder_is_replaced_only_after_its_deadline,
            a_gap_alone_is_no_loss,
            a_deleted_record_ends_the_tenure,
            a_damaged_record_refuses_until_it_is_reclaimed,
            a_stop_request_reaches_only_its_tenure,
            a_fence_follows_its_tenure,
            roles_are_apart_and_all_listed,
        );
        cases!($fixture, command:
            run_passes_on_the_tenure_and_the_exit_code,
            a_refusal_names_the_holder,
            a_standby_follows_a_holder_that_ends,
            a_write_is_fenced_or_refused,
            stop_hands_the_role_to_a_standby_and_watch_shows_it,
            repair_replaces_only_a_damaged_record_and_keeps_a_copy,
            doctor_hold_and_the_announcements_work,
        );
        cases!($fixture, mixed: contenders_operators_and_faults_never_make_two);
        cases!($fixture, releases:
            all_that_the_last_release_stored_opens,
            a_holder_of_the_last_release_in_a_further_slot_keeps_out_plain_and_shared_claims,
            each_is_refused_by_the_other_sees_it_and_stops_it,
            each_follows_the_other_when_that_steps_down,
            each_takes_over_when_the_other_is_killed,
            each_takes_over_when_the_other_is_frozen_and_that_learns_of_its_loss,
        );
    };
}

macro_rules! outage_conformance {
    ($deployment:ty) => {
        cases!($deployment, outages:
            a_holder_and_a_standby_outlast_new_credentials_and_a_restart,
            soak,
        );
        cases!($deployment, node: the_package_for_node_works);
    };
}

macro_rules! remote_conformance {
    ($fixture:ty) => {
        cases!($fixture, network:
            a_server_that_is_away_is_unverified_and_runs_nothing,
            a_holder_that_is_cut_off_has_stopped_before_its_successor_starts,
            a_command_goes_on_when_the_server_returns_in_time,
            a_pulse_that_landed_unanswered_is_contended_and_no_loss,
            a_claim_that_landed_unanswered_is_recognised,
            a_listing_goes_on_past_its_first_page,
        );
        mod with_network {
            use super::*;
            cases!($fixture, mixed: nor_does_a_bad_network_beside_them);
        }
    };
}
