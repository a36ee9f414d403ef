//! A record that is taken away from under a live holder.

use std::fs;

use tenure::internals::Record;
use tenure::{Claim, OnCorrupt, Timing};
use tenure_testkit::{LOCAL, NFS, SHARED, SMB, role};

use super::*;

const HARMS: [fn(&Stage); 5] = [
    delete,
    |stage| fs::rename(stage.record_path(), stage.path("moved")).unwrap(),
    |stage| plant(stage, "{"),
    |stage| {
        delete(stage);
        plant(stage, "{");
    },
    |stage| {
        for name in stage.names().iter().map(|name| stage.path(name)) {
            let _ = fs::remove_file(&name).or_else(|_| fs::remove_dir_all(&name));
        }
    },
];

fn delete(stage: &Stage) {
    fs::remove_file(stage.record_path()).unwrap();
}

fn claim_with_ttl(stage: &Stage, ttl: Duration) -> Claim {
    let claim = stage.claim().timing(Timing::from_ttl(ttl).unwrap());
    claim.on_corrupt(OnCorrupt::Reclaim)
}

#[track_caller]
fn assert_wins_at(stage: &Stage, claim: Claim, time: Duration) {
    drop(claim.acquire().unwrap());
    let now = stage.clock.awake();
    assert!((time..time + 2 * PULSE).contains(&now), "{now:?}");
}

#[test]
fn a_newcomer_gives_a_frozen_holder_a_minute_or_its_own_longer_ttl() {
    for harm in HARMS {
        for (own, waited) in [(PULSE, TTL), (2 * TTL, 2 * TTL)] {
            let stage = Stage::default();
            let _frozen = stage.claim().acquire().unwrap();
            harm(&stage);
            assert_wins_at(&stage, claim_with_ttl(&stage, own), waited);
        }
    }
}

#[test]
fn a_rival_follows_as_soon_as_the_holder_has_stopped() {
    for (has_seen_it, crashes) in [(false, false), (false, true), (true, false), (true, true)] {
        let stage = Stage::default();
        let holder = stage.contender();
        let (mut lease, later) = (Some(holder.claim().acquire().unwrap()), stage.clone());
        if !has_seen_it {
            delete(&stage);
        }
        stage.clock.on_wait(move || {
            let _ = lease.as_ref().map(|_| fs::remove_file(later.record_path()));
            match lease.take_if(|_| later.clock.awake() >= TTL / 4) {
                Some(lease) if crashes => holder.crash(lease),
                ended => drop(ended),
            }
        });
        assert_wins_at(&stage, stage.claim().wait(), TTL / 4);
        stage.clock.on_wait(|| {});
    }
}

#[test]
fn a_standby_that_saw_the_holder_waits_out_that_holders_ttl() {
    for mount in [LOCAL, SHARED, NFS, SMB] {
        for harm in HARMS {
            let stage = Stage::on(mount);
            let _frozen = claim_with_ttl(&stage, 2 * TTL).acquire().unwrap();
            let mut later = Some(stage.clone());
            stage
                .clock
                .on_wait(move || later.take().iter().for_each(harm));
            assert_wins_at(&stage, claim_with_ttl(&stage, TTL / 2).wait(), 2 * TTL);
        }
    }
}

#[test]
fn a_claim_that_was_replaced_waits_for_a_successor_whose_record_is_deleted() {
    let mut times_replaced = 0;
    for index in 0.. {
        let stage = Stage::on(SHARED);
        let (slow, others) = (stage.contender(), stage.clone());
        let (sender, successor) = std::sync::mpsc::channel();
        slow.fs.before_call(index, move || {
            let record = fs::read(others.record_path()).unwrap_or_default();
            let was_claimed = Record::decode(&record).is_ok_and(|it| it.epoch > 0);
            let successor = was_claimed.then(|| others.take_over());
            if was_claimed {
                fs::remove_file(others.record_path()).unwrap();
            }
            sender.send(successor).unwrap();
        });
        let first = slow.claim().acquire();
        slow.fs.before_each(|_| Ok(()));
        let Ok(successor) = successor.try_recv() else {
            break;
        };
        if let Some(successor) = successor {
            times_replaced += 1;
            let both = [first.ok(), Some(successor)].into_iter().flatten();
            let acting = both.filter(|it| !it.remaining().is_zero());
            assert!(acting.count() < 2, "at call {index}");
        }
    }
    assert!(times_replaced > 0);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Slow {
    Plain,
    FailsToSync,
    /// It takes the second slot, and then has to replace the record of the first.
    Reader,
}

/// A rival wins before the slow claim's call with this index, and loses its record once that claim has read it.
/// Says how many may act in the end.
fn claim_beside_a_glimpsed_rival(mount: &'static str, kind: Slow, index: usize) -> Option<usize> {
    let stage = Stage::on(mount);
    drop(stage.claim().acquire().unwrap());
    let (slow, others) = (stage.contender(), stage.clone());
    let mut claim = slow.claim();
    if kind == Slow::Reader {
        let queue = stage.path(".authority-lease-job.queue");
        fs::create_dir(&queue).unwrap();
        fs::write(queue.join("2147483648-000000000001-other-1000-1"), "").unwrap();
        claim = claim.shared();
    }
    let (sender, rival) = std::sync::mpsc::channel();
    let (mut calls, mut awaited) = (0.., None);
    slow.fs.before_each(move |call| {
        if calls.next() == Some(index) {
            sender.send(others.take_over()).unwrap();
            awaited = Some(vec!["read_at", "open"]);
        }
        let Some(left) = &mut awaited else {
            return Ok(());
        };
        if kind == Slow::FailsToSync && call.name == "sync" && call.path == others.directory() {
            return Err(rustix::io::Errno::STALE.into());
        }
        left.pop_if(|name| *name == call.name && call.path == others.record_path());
        if awaited.take_if(|left| left.is_empty()).is_some() {
            delete(&others);
        }
        Ok(())
    });
    let first = claim.acquire();
    slow.fs.before_each(|_| Ok(()));
    let both = [first.ok(), Some(rival.try_recv().ok()?)];
    let acting = both.iter().flatten().filter(|it| !it.remaining().is_zero());
    Some(acting.count())
}

#[test]
fn a_claim_waits_for_a_rival_that_it_has_read_at_any_point_although_the_record_is_deleted() {
    let mut faults = Vec::new();
    for (mount, kind) in [
        (SHARED, Slow::Plain),
        (SHARED, Slow::FailsToSync),
        (SHARED, Slow::Reader),
        (NFS, Slow::Plain),
        (SMB, Slow::Plain),
    ] {
        let acting = (0..).map_while(|index| claim_beside_a_glimpsed_rival(mount, kind, index));
        let acting = Vec::from_iter(acting);
        assert!(acting.len() > 30);
        faults.extend(
            acting
                .iter()
                .position(|it| *it > 1)
                .map(|index| (mount, kind, index)),
        );
    }
    assert_eq!(faults, []);
}

#[test]
fn wherever_a_deletion_meets_a_claim_only_one_may_act() {
    for index in 0.. {
        let stage = Stage::default();
        let (first, others) = (stage.contender(), stage.clone());
        let (sender, second) = std::sync::mpsc::channel();
        first.fs.before_call(index, move || {
            let _ = fs::remove_file(others.record_path());
            sender.send(others.claim().acquire().unwrap()).unwrap();
        });
        let first = first.claim().acquire();
        let Ok(_second) = second.try_recv() else {
            break;
        };
        let may_act = first.is_ok_and(|lease| !lease.remaining().is_zero());
        assert!(!may_act, "at call {index}");
    }
}

#[test]
fn other_roles_do_not_wait_and_other_slots_do() {
    let stage = Stage::default();
    let _frozen = stage.claim().acquire().unwrap();
    delete(&stage);
    let other = stage
        .contender()
        .store
        .claim(&tenure::Role::new("other").unwrap());
    assert_wins_at(&stage, other, Duration::ZERO);
    // Nothing says any more that the holder admits others.
    assert_wins_at(&stage, stage.claim().slots(2), Duration::from_secs(60));
}

#[test]
fn a_replaced_holder_that_is_still_frozen_delays_no_claim_after_a_pruning() {
    let stage = Stage::default();
    let frozen = stage.claim().acquire().unwrap();
    stage.take_over().release().unwrap();
    let prune = || {
        stage
            .contender()
            .store
            .prune(Duration::ZERO)
            .send()
            .unwrap()
    };
    assert_eq!(prune(), []);
    assert_wins_at(&stage, stage.claim(), TTL);
    drop(frozen);
    assert_eq!(prune(), [role()]);
    assert_wins_at(&stage, stage.claim(), TTL);
}

#[test]
fn a_standby_follows_at_once_when_neo_releases_by_deleting() {
    let stage = Stage::default();
    plant(&stage, neo_record(&stage, 7));
    let mut later = Some(stage.clone());
    stage
        .clock
        .on_wait(move || later.take().iter().for_each(delete));
    assert_wins_at(&stage, stage.claim().wait(), Duration::ZERO);
}
