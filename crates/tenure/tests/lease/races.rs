//! One side is paused before each of its file system calls in turn, while the other acts.

use std::fs;
use std::sync::mpsc::channel;
use std::thread;

use tenure_testkit::{LOCAL, SHARED};

use super::*;

/// Runs `race` with the indices 0, 1, ... until it says that there was no such call.
pub(super) fn for_each_call(mut race: impl FnMut(usize) -> bool) {
    let calls = (0..).take_while(|&index| race(index)).count();
    assert!(calls > 3, "only {calls} calls were raced");
}

#[test]
fn a_renewal_that_races_a_claim_leaves_one_winner() {
    for mount in [LOCAL, SHARED] {
        let mut winners = [0, 0];
        for_each_call(|claim_pause| {
            let mut reached_claim_pause = false;
            for pulse_pause in 0.. {
                let Some(race) = renewal_against_claim(mount, claim_pause, pulse_pause) else {
                    break;
                };
                reached_claim_pause = true;
                let at = format!("on {mount}, at calls {claim_pause} and {pulse_pause}");
                assert!(!(race.renewed && race.claimed), "both won {at}");
                assert!(race.claimed != race.held_afterwards, "not one holder {at}");
                winners[usize::from(race.claimed)] += 1;
                if !race.pulse_paused {
                    break;
                }
            }
            reached_claim_pause
        });
        assert!(winners.iter().all(|&wins| wins > 0), "{winners:?}");
    }
}

struct Race {
    renewed: bool,
    claimed: bool,
    held_afterwards: bool,
    pulse_paused: bool,
}

/// The claim stops at one call. The pulse runs up to one of its own, the claim ends, and then the pulse.
fn renewal_against_claim(
    mount: &'static str,
    claim_pause: usize,
    pulse_pause: usize,
) -> Option<Race> {
    let stage = Stage::on(mount);
    // Slow pulses, so that the claimant has few looks to take, and no gap to make the holder wary.
    let timing = tenure::Timing::new(Duration::from_millis(600), Duration::from_millis(100));
    let behind = std::sync::Arc::new(stage.clock.skewed(-3600));
    let holder = stage.contender_with(|environment| environment.clock = behind);
    let mut lease = holder.claim().timing(timing.unwrap()).acquire().unwrap();

    let (go, gone) = channel();
    let (pulse_stopped, await_pulse) = channel();
    let (claim_ended, await_claim) = channel::<()>();
    let paused = pulse_stopped.clone();
    holder.fs.before_call(pulse_pause, move || {
        let _ = paused.send(true);
        let _ = await_claim.recv();
    });
    let pulsing = thread::spawn(move || {
        let renewed = gone.recv().is_ok() && matches!(lease.pulse(), Pulse::Held);
        let _ = pulse_stopped.send(false);
        (lease, renewed)
    });

    let claimant = stage.contender();
    let (report, reported) = channel();
    let clock = stage.clock.clone();
    claimant.fs.before_call(claim_pause, move || {
        let began = clock.awake();
        go.send(()).unwrap();
        report.send((await_pulse.recv().unwrap(), began)).unwrap();
    });
    let claimed = claimant.claim().acquire();
    let claimed_at = stage.clock.awake();
    claimant.fs.before_each(|_| Ok(()));
    drop(claim_ended);
    let (mut lease, renewed) = pulsing.join().unwrap();

    let (pulse_paused, pulsed_at) = reported.recv().ok()?;
    let held_afterwards = (0..3).any(|_| matches!(lease.pulse(), Pulse::Held));
    // A pulse that came before the claimant's watch began was seen, and rightly found too old.
    let was_watched = claimed_at - pulsed_at >= Duration::from_millis(200);
    Some(Race {
        renewed: renewed && !was_watched,
        claimed: claimed.is_ok(),
        held_afterwards,
        pulse_paused,
    })
}

#[test]
fn two_claims_leave_one_holder_and_no_debris() {
    for (mount, was_held) in [
        (LOCAL, false),
        (LOCAL, true),
        (SHARED, false),
        (SHARED, true),
    ] {
        for_each_call(|pause| {
            let stage = Stage::on(mount);
            if was_held {
                drop(stage.claim().acquire().unwrap());
            }
            let (slow, quick) = (stage.contender(), stage.claim());
            let (sender, rival) = channel();
            slow.fs
                .before_call(pause, move || sender.send(quick.acquire()).unwrap());
            let first = slow.claim().acquire();
            slow.fs.before_each(|_| Ok(()));
            let Ok(second) = rival.try_recv() else {
                return false;
            };
            let (mut winner, loser) = match first {
                Ok(lease) => (lease, second),
                refused => (second.unwrap(), refused),
            };
            assert_eq!(refusal(loser).holder.epoch, Some(winner.epoch()));
            assert_held(&mut winner);
            assert_eq!(stage.names(), [".authority-lease-job"]);
            true
        });
    }
}

#[test]
fn a_paused_claim_never_lands_with_an_old_epoch_after_the_record_was_deleted() {
    for_each_call(|pause| {
        let stage = Stage::default();
        let (slow, meanwhile) = (stage.contender(), stage.clone());
        let (sender, passed) = channel();
        slow.fs.before_call(pause, move || {
            meanwhile.clock.advance(MILLISECOND);
            let epoch = meanwhile.claim().acquire().ok().map(|lease| lease.epoch());
            if epoch.is_some() {
                fs::remove_file(meanwhile.record_path()).unwrap();
                meanwhile.clock.advance(MILLISECOND);
            }
            sender.send(epoch).unwrap();
        });
        let lease = slow.claim().acquire().unwrap();
        slow.fs.before_each(|_| Ok(()));
        let earlier = passed.try_recv();
        assert!(
            earlier.unwrap_or(None) < Some(lease.epoch()),
            "at call {pause}"
        );
        earlier.is_ok()
    });
}

#[test]
fn a_first_claim_never_clobbers_a_record_that_neo_creates_outside_the_guard() {
    for_each_call(|pause| {
        let stage = Stage::default();
        let (slow, meanwhile) = (stage.contender(), stage.clone());
        let (sender, created) = channel();
        slow.fs.before_call(pause, move || {
            let is_first = !meanwhile.record_path().exists();
            if is_first {
                plant(&meanwhile, neo_record(&meanwhile, 7));
            }
            sender.send(is_first).unwrap();
        });
        let claimed = slow.claim().acquire();
        let neo_holds = created.try_recv() == Ok(true);
        if neo_holds {
            assert_eq!(refusal(claimed).holder.owner, "neo@box");
        }
        neo_holds
    });
}

#[test]
fn a_claim_that_was_replaced_before_it_returned_is_not_handed_out() {
    for_each_call(|pause| {
        let stage = Stage::default();
        let (slow, meanwhile) = (stage.contender(), stage.clone());
        let (sender, successor) = channel();
        slow.fs
            .before_call(pause, move || sender.send(meanwhile.take_over()).unwrap());
        let claimed = slow.claim().acquire();
        slow.fs.before_each(|_| Ok(()));
        let Ok(mut successor) = successor.try_recv() else {
            return false;
        };
        refusal(claimed);
        assert_held(&mut successor);
        true
    });
}
