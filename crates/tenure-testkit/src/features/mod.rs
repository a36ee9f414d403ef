//! What the command does above the stores, as scenarios that hold on each of them.
//!
//! A scenario takes an [`Arena`](crate::Arena) with an empty store. List a new one in
//! [`feature_tests!`](crate::feature_tests).

pub mod history;
pub mod names;
pub mod nested;
pub mod once;
pub mod pause;
pub mod prune;
pub mod queue;
pub mod slots;
mod steps;
pub mod stop;
pub mod watch;

pub use steps::*;

/// Makes a test of each scenario. `$run` is called with the scenario, and gives it an arena.
#[macro_export]
macro_rules! feature_tests {
    ($run:expr, $subject:ident: $($scenario:ident),+ $(,)?) => {
        mod $subject {
            #[allow(unused_imports, reason = "`$run` may name something of the caller's")]
            use super::*;
            $(#[test]
            fn $scenario() {
                $run($crate::features::$subject::$scenario);
            })+
        }
    };
    ($run:expr) => {
        $crate::feature_tests!($run, $run);
    };
    ($run:expr, $run_pruning:expr) => {
        $crate::feature_tests!($run, queue:
            standbys_are_served_in_the_order_of_their_arrival,
            a_higher_priority_goes_first_and_displaces_no_holder,
            a_caller_that_does_not_wait_is_refused_in_favour_of_the_first_standby,
            a_stopped_standby_is_passed_over_once_and_keeps_its_place,
            a_killed_standby_keeps_nobody_out,
            a_standby_that_gives_up_leaves_the_status_at_once,
        );
        $crate::feature_tests!($run, slots:
            there_are_as_many_holders_as_slots_and_a_standby_gets_the_one_that_is_freed,
            a_crowd_never_shares_a_slot,
            each_slot_has_its_own_fence_and_stop_ends_one_or_all,
            contenders_that_disagree_each_keep_below_their_own_number,
        );
        $crate::feature_tests!($run, pause:
            a_pause_spares_the_holder_and_lets_no_tenure_begin_until_resume,
            a_pause_with_a_length_ends_by_itself,
            after_pause_and_stop_nobody_works_whatever_claims_were_under_way,
        );
        $crate::feature_tests!($run, stop:
            stop_hands_over_to_the_chosen_standby_or_asks_nobody,
            stop_ends_a_vanished_tenure_so_that_its_late_writes_fail,
        );
        $crate::feature_tests!($run, once:
            a_key_that_has_succeeded_is_skipped_whatever_ran_since,
            replicas_wait_and_the_next_tries_after_a_failure,
            an_exit_with_0_after_a_signal_or_a_stop_is_no_success,
            attempts_are_limited_until_the_key_is_forgotten,
            an_attempt_counts_although_its_holder_crashed,
            a_replaced_holders_success_does_not_land,
            a_nested_run_honours_its_own_key,
            forget_lets_one_key_or_all_run_again,
            other_work_is_not_skipped_for_a_key_that_only_looks_like_its_own,
            a_roles_periods_follow_the_zone_of_its_first_caller,
        );
        $crate::feature_tests!($run, nested:
            runs_side_by_side_contend_and_one_inside_another_joins_at_once,
            runs_side_by_side_share_their_slots_and_their_keys,
            a_nested_run_that_crashed_with_its_tenure_delays_no_later_one,
        );
        $crate::feature_tests!($run, history:
            history_tells_how_each_tenure_ended,
            status_and_refusals_name_what_a_command_has_left,
            succeeded_within_counts_only_a_recent_success,
        );
        $crate::feature_tests!($run, names:
            no_two_names_share_a_record_and_none_leads_out_of_the_store,
            case_spaces_and_composition_make_no_second_role,
        );
        $crate::feature_tests!($run_pruning, prune:
            prune_removes_only_free_roles_and_epochs_grow_afterwards,
            prune_spares_keys_unless_told_to_forget_them,
            prune_spares_a_role_that_is_waited_for,
        );
        $crate::feature_tests!($run, watch: watch_tells_of_holders_pauses_and_releases);
    };
}
