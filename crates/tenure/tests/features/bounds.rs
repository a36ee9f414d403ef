//! Holders of different slots, who have no record in common.

use std::fs;
use std::io;

use super::*;

fn readers(stage: &Stage, count: usize) -> Vec<Lease> {
    Vec::from_iter((0..count).map(|_| stage.claim().shared().acquire().unwrap()))
}

/// A reader that holds the second slot beside a free first one, unless it is refused.
fn reader_in_second_slot(stage: &Stage) -> Option<Lease> {
    let _first = stage.claim().shared().acquire().ok()?;
    stage.claim().shared().acquire().ok()
}

fn is_at_work(lease: &Option<Lease>) -> bool {
    lease.as_ref().is_some_and(|it| it.fence().check().is_ok())
}

#[test]
fn a_writer_and_a_reader_never_both_begin_wherever_one_is_paused() {
    // The role is new, or was last held by a writer, or by so many readers that its extent is lowered.
    for earlier_readers in [None, Some(0), Some(5)] {
        let prepare = |stage: &Stage| match earlier_readers {
            Some(0) => drop(stage.claim().acquire().unwrap()),
            count => drop(readers(stage, count.unwrap_or(0))),
        };
        for_each_call(|stage, index| {
            prepare(&stage);
            let (writer, others) = (stage.contender(), stage.clone());
            let claim = || writer.claim().acquire().ok();
            let (writer, reader) = interrupted((&writer, index), claim, move || {
                reader_in_second_slot(&others)
            })?;
            assert!(
                is_at_work(&writer) != is_at_work(&reader),
                "{earlier_readers:?}, call {index}"
            );
            Some(())
        });
    }
    for_each_call(|stage, index| {
        let (first, reader, others) = (readers(&stage, 1), stage.contender(), stage.clone());
        let write = move || {
            drop(first);
            others.claim().acquire().ok()
        };
        let (reader, writer) = interrupted(
            (&reader, index),
            || reader.claim().shared().acquire().ok(),
            write,
        )?;
        assert!(is_at_work(&writer) != is_at_work(&reader), "call {index}");
        Some(())
    });
}

#[test]
fn neither_lowering_the_extent_nor_pruning_hides_a_reader_that_comes_meanwhile() {
    for prunes in [false, true] {
        for_each_call(|stage, index| {
            drop(readers(&stage, if prunes { 2 } else { 5 }));
            let (contender, others) = (stage.contender(), stage.clone());
            let tidy = || match prunes {
                true => drop(contender.store.prune(Duration::ZERO).send()),
                false => drop(contender.claim().shared().acquire()),
            };
            let ((), reader) =
                interrupted((&contender, index), tidy, move || readers(&others, 2).pop())?;
            assert!(is_at_work(&reader));
            assert!(
                matches!(stage.claim().acquire(), Err(Error::Held(_))),
                "call {index}"
            );
            Some(())
        });
    }
}

#[test]
fn no_write_lands_of_a_reader_that_died_between_marking_its_release_and_evicting_its_writers() {
    for_each_call(|stage, index| {
        let (first, holder, child) = (readers(&stage, 1), stage.contender(), stage.contender());
        let (reader, target) = (
            holder.claim().shared().acquire().unwrap(),
            stage.path("state"),
        );
        let fence = child.store.fence(&role(), reader.token()).unwrap();
        drop(first);
        let (others, path) = (stage.clone(), target.clone());
        let take_over = move || {
            holder
                .fs
                .before_each(|call| match call.path.to_string_lossy().contains("guard") {
                    true => Err(io::Error::other("this process has crashed")),
                    false => Ok(()),
                });
            drop(reader);
            (others.claim().acquire().unwrap(), fs::exists(path).unwrap())
        };
        let (_, (_writer, had_landed)) = interrupted(
            (&child, index),
            || fence.write(&target, &b"late"[..]),
            take_over,
        )?;
        assert_eq!(fs::exists(target).unwrap(), had_landed, "call {index}");
        Some(())
    });
}

#[test]
fn the_cost_of_a_claim_follows_the_number_of_holders() {
    let (stage, touches) = (Stage::default(), |stage: &Stage, is_shared: bool| {
        let contender = stage.contender();
        let claim = if is_shared {
            contender.claim().shared()
        } else {
            contender.claim()
        };
        let calls = contender.fs.calls_of(|| drop(claim.acquire().unwrap()));
        calls
            .iter()
            .filter(|it| it.name == "open" && it.path.to_string_lossy().contains(".slot"))
            .count()
    });
    touches(&stage, false);
    assert_eq!(touches(&stage, false), 0, "the role was never shared");
    touches(&stage, true);
    let alone = touches(&stage, true);
    assert!(alone <= 4, "{alone}");

    drop(readers(&stage, 40));
    assert!(touches(&stage, true) > 40);
    assert!(touches(&stage, true) <= alone);
}

#[test]
fn dead_readers_delay_a_writer_no_longer_than_a_dead_holder() {
    let delay = |count| {
        let stage = Stage::on(SHARED);
        let _silent = readers(&stage, count);
        stage
            .timed(|| stage.claim().ignore_clock(true).wait().acquire().unwrap())
            .1
    };
    assert!(delay(5) <= delay(1) + Duration::from_secs(1));
}

#[test]
fn a_record_that_does_not_say_keeps_out_plain_and_shared_claims_and_no_claim_for_slots() {
    let stage = Stage::default();
    let mut leases = [(); 2].map(|()| Some(stage.claim().slots(2).acquire().unwrap()));
    leases[0] = None;
    // As the release before this one leaves them.
    fs::remove_file(stage.path(".authority-lease-job.slots")).unwrap();
    for record in [".authority-lease-job", ".authority-lease-job.slot-1"].map(|it| stage.path(it)) {
        fs::write(
            &record,
            fs::read_to_string(&record)
                .unwrap()
                .replace("\"slots\"", "\"other\""),
        )
        .unwrap();
    }
    for _ in 0..2 {
        assert!(matches!(stage.claim().acquire(), Err(Error::Held(_))));
        assert!(matches!(
            stage.claim().shared().acquire(),
            Err(Error::Held(_))
        ));
        let wide = [(); 2].map(|()| stage.claim().slots(3).acquire().unwrap());
        assert_eq!(wide.each_ref().map(Lease::slot), [0, 2]);
    }
}
