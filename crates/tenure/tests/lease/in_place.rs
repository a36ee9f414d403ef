//! A claim that overwrites its predecessor's record.

use std::sync::Arc;
use std::sync::mpsc::channel;
use std::{fs, io, thread};

use tenure::internals::Record;
use tenure::{Claim, Once};
use tenure_testkit::{Contender, role};

use super::races::for_each_call;
use super::*;

/// The lease, and the renames and syncs that it took.
fn costs(stage: &Stage, adjust: impl FnOnce(Claim) -> Claim) -> (Lease, Vec<&'static str>) {
    let (contender, mut lease) = (stage.contender(), None);
    let calls = contender
        .fs
        .calls_of(|| lease = Some(adjust(contender.claim()).acquire().unwrap()));
    let calls = calls
        .iter()
        .take_while(|it| !it.path.to_string_lossy().contains(".history"));
    (
        lease.unwrap(),
        calls
            .map(|it| it.name)
            .filter(|it| ["sync", "rename"].contains(it))
            .collect(),
    )
}

fn used_before() -> Stage {
    let stage = Stage::default();
    drop(stage.claim().acquire().unwrap());
    stage
}

#[test]
fn a_free_role_and_a_dead_holders_take_no_rename_and_one_sync_a_minute() {
    let stage = used_before();
    for (later, syncs) in [(1, 0), (58, 0), (2, 1), (59, 0), (3600, 1)] {
        let holder = stage.contender();
        holder.crash(holder.claim().acquire().unwrap());
        stage.clock.advance(Duration::from_secs(later));
        let (lease, calls) = costs(&stage, |it| it);
        assert_eq!(calls, vec!["sync"; syncs], "after {later} s");
        assert_eq!(lease.epoch(), stage.clock.wall().as_microsecond() as u64);
        assert_eq!(lease.fence().previous(), Some(tenure::Outcome::Vanished));
    }
}

#[test]
fn what_must_survive_a_power_cut_or_does_not_fit_is_renamed() {
    let cases: [fn(Claim) -> Claim; 4] = [
        |it| it.once(Once::key("a").unwrap()),
        |it| it.reason("why ".repeat(100)),
        |it| it.slots(2),
        Claim::without_witness,
    ];
    for adjust in cases {
        let stage = used_before();
        assert!(
            costs(&stage, adjust)
                .1
                .starts_with(&["sync", "rename", "rename", "sync"])
        );
        assert!(costs(&stage, |it| it).1.contains(&"rename"));
        assert_eq!(costs(&stage, |it| it).1, [""; 0]);
    }
}

#[test]
fn whichever_sectors_a_power_cut_keeps_the_next_epoch_is_above_all_that_were_handed_out() {
    for (first, second) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let stage = used_before();
        let synced = fs::read(stage.record_path()).unwrap();
        stage.clock.advance(TTL / 2);
        let highest = stage
            .claim()
            .owner("another and longer name")
            .acquire()
            .unwrap()
            .epoch();
        let versions = [synced, fs::read(stage.record_path()).unwrap()];
        let left = String::from_utf8([&versions[first][..512], &versions[second][512..]].concat())
            .unwrap();
        let boot = Record::decode(left.as_bytes())
            .unwrap()
            .witness
            .unwrap()
            .boot_id
            .unwrap();
        plant(&stage, left.replace(&boot, "an earlier boot"));
        let behind = stage.contender_with(|it| it.clock = Arc::new(stage.clock.skewed(-3600)));
        assert!(behind.claim().acquire().unwrap().epoch() > highest);
    }
}

/// `first` stops before one of its calls, `second` runs up to one of its own, and then they end in that order.
fn race(
    first: (Contender, Claim),
    second: (Contender, Claim),
    pauses: [usize; 2],
) -> Option<([Option<Lease>; 2], bool)> {
    let ((go, gone), (stopped, has_stopped), (ended, has_ended)) =
        (channel(), channel(), channel::<()>());
    let paused = stopped.clone();
    second
        .0
        .fs
        .before_call(pauses[1], move || _ = (paused.send(true), has_ended.recv()));
    let rival = thread::spawn(move || {
        let lease = gone.recv().ok().and_then(|()| second.1.acquire().ok());
        second.0.fs.before_each(|_| Ok(()));
        let _ = stopped.send(false);
        lease
    });
    let (report, reported) = channel();
    first.0.fs.before_call(pauses[0], move || {
        _ = (go.send(()), report.send(has_stopped.recv().unwrap()))
    });
    let lease = first.1.acquire().ok();
    first.0.fs.before_each(|_| Ok(()));
    drop(ended);
    Some(([lease, rival.join().unwrap()], reported.recv().ok()?))
}

#[test]
fn it_and_a_claim_that_renames_leave_one_holder_wherever_both_are_paused() {
    let mut winners = [0, 0];
    for_each_call(|own_pause| {
        for rival_pause in (0..).step_by(2).map(|it| it + own_pause % 2) {
            let stage = used_before();
            let [own, rival] = [stage.contender(), stage.contender()];
            let claims = (own.claim(), rival.claim().without_witness());
            let Some((mut leases, was_paused)) =
                race((own, claims.0), (rival, claims.1), [own_pause, rival_pause])
            else {
                return false;
            };
            // One that was paused for a TTL knows that it must not act.
            leases
                .iter_mut()
                .for_each(|it| drop(it.take_if(|it| it.remaining().is_zero())));
            assert_eq!(
                leases.iter().flatten().count(),
                1,
                "at calls {own_pause} and {rival_pause}"
            );
            leases.iter_mut().flatten().for_each(assert_held);
            winners[usize::from(leases[1].is_some())] += 1;
            if !was_paused {
                break;
            }
        }
        true
    });
    assert!(winners.iter().all(|it| *it > 0), "{winners:?}");
}

#[test]
fn a_dead_holders_writer_lands_nothing_once_the_role_is_claimed() {
    for_each_call(|pause| {
        let (stage, (sender, at_the_claim)) = (used_before(), channel());
        let (holder, writer, target) = (stage.contender(), stage.contender(), stage.path("state"));
        let lease = holder.claim().acquire().unwrap();
        let (fence, others) = (
            writer.store.fence(&role(), lease.token()).unwrap(),
            stage.clone(),
        );
        writer.fs.before_call(pause, move || {
            holder.crash(lease);
            sender
                .send((others.take_over(), others.path("state").exists()))
                .unwrap();
        });
        let _ = fence.write(&target, &b"new"[..]);
        at_the_claim
            .try_recv()
            .is_ok_and(|(_successor, had_landed)| {
                assert_eq!(target.exists(), had_landed, "before call {pause}");
                true
            })
    });
}

#[test]
fn a_request_to_stop_that_marks_the_records_file_never_reaches_a_successor() {
    for_each_call(|pause| {
        let (stage, (sender, successors)) = (used_before(), channel());
        let (operator, others) = (stage.contender(), stage.clone());
        let (mut holder, mut calls) = (Some(stage.claim().acquire().unwrap()), None);
        operator.fs.before_each(move |call| {
            // It counts from where the disk turns out to be full.
            if call.name == "make_dir" {
                calls.get_or_insert(0..);
                return Err(io::ErrorKind::StorageFull.into());
            }
            if calls.as_mut().and_then(Iterator::next) == Some(pause) {
                drop(holder.take());
                sender.send(others.take_over()).unwrap();
            }
            Ok(())
        });
        let _ = operator.store.stop(&role()).wait_for(Duration::ZERO).send();
        successors.try_recv().is_ok_and(|mut successor| {
            assert_held(&mut successor);
            assert!(!successor.asked_to_stop(), "before call {pause}");
            true
        })
    });
}
