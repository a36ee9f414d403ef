//! What the command does above the stores, as scenarios that hold on each of them.
//!
//! A scenario takes an [`Arena`](crate::Arena) with an empty store. List a new one in
//! [`feature_tests!`](crate::feature_tests).

pub mod history;
pub mod names;
pub mod nested;
pub mod newest;
pub mod once;
pub mod pause;
pub mod prune;
pub mod queue;
pub mod several;
pub mod shared;
pub mod slots;
mod steps;
pub mod stop;
pub mod turns;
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
            a_tenure_begins_only_if_every_holder_admits_that_many,
            stop_asks_as_few_holders_as_let_the_chosen_standby_in,
        );
        $crate::feature_tests!($run, shared:
            readers_hold_together_and_a_writer_waits_for_all_of_them,
            one_queue_serves_all_in_order_and_readers_next_to_each_other_go_in_together,
            a_writer_that_gives_up_lets_the_readers_in,
            a_writer_ends_the_tenures_of_frozen_readers_before_it_begins,
            a_crowd_of_readers_and_writers_never_has_a_writer_beside_another,
            a_plain_run_inside_a_shared_one_is_refused_and_a_shared_one_joins,
        );
        $crate::feature_tests!($run, turns:
            a_turn_keeps_rivals_out_between_its_steps_until_it_is_released,
            the_line_that_takes_a_turn_fails_unless_it_has,
            an_abandoned_turn_runs_out_unless_a_run_has_joined_it_or_it_was_made_longer,
            release_waits_for_the_joined_runs_and_ends_nothing_that_was_only_joined,
            stop_ends_the_joined_runs_and_only_force_frees_the_role,
            turns_can_be_shared,
        );
        $crate::feature_tests!($run, several:
            roles_in_either_order_are_held_together_and_never_deadlock,
            a_refusal_keeps_no_role_and_uses_up_no_attempt,
            a_request_to_stop_or_a_loss_of_any_role_ends_the_work,
            of_nested_runs_that_wait_in_a_circle_exactly_one_is_refused,
            a_circle_among_the_runs_inside_one_tenure_is_broken_too,
        );
        $crate::feature_tests!($run, newest:
            the_newest_drops_only_those_who_offered_that_and_have_no_higher_priority,
            of_any_that_arrive_at_once_exactly_one_stays,
            a_standby_that_was_frozen_meanwhile_never_begins,
            stop_cancels_the_standbys_of_one_owner_and_spares_the_holder,
            the_work_learns_how_the_tenure_before_it_ended,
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
            status_shows_how_the_last_tenure_ended_and_history_what_ended_each,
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
