//! Standbys. Those that the kernel must wake run on the real clock, with a pulse too slow to help.

use std::sync::mpsc::channel;
use std::thread::{self, JoinHandle};

use tenure::{Claim, Stop, Store, Timing};
use tenure_testkit::{eventually, role};

use super::*;

fn unhurried(stage: &Stage) -> Claim {
    let hour = Duration::from_secs(3600);
    let store = Store::directory(stage.directory()).unwrap();
    store
        .claim(&role())
        .timing(Timing::new(24 * hour, hour).unwrap())
}

/// Returns once the claim is waiting.
fn stand_by(claim: Claim) -> JoinHandle<Result<Lease, Error>> {
    let (sender, waits) = channel();
    let claim = claim.on_wait(move |_| _ = sender.send(()));
    let standby = thread::spawn(|| claim.acquire());
    waits.recv().unwrap();
    standby
}

fn await_staged_record(stage: &Stage) {
    let staging = stage.path(".authority-lease-job.staging");
    let is_staged = || staging.read_dir().is_ok_and(|entries| entries.count() > 0);
    eventually("the standby has staged its record", is_staged);
}

#[test]
fn the_kernel_wakes_a_standby_on_release() {
    let stage = Stage::default();
    for standby in [
        unhurried(&stage).wait(),
        unhurried(&stage).wait_for(100 * TTL),
    ] {
        let holder = unhurried(&stage).acquire().unwrap();
        let (epoch, standby) = (holder.epoch(), stand_by(standby));
        holder.release().unwrap();
        eventually("the standby wins", || standby.is_finished());
        assert!(standby.join().unwrap().unwrap().epoch() > epoch);
    }
}

#[test]
fn a_record_that_was_staged_early_is_dated_when_it_is_published() {
    let stage = Stage::default();
    let holder = unhurried(&stage).without_witness().acquire().unwrap();
    let standby = stand_by(unhurried(&stage).wait());
    await_staged_record(&stage);
    thread::sleep(5 * MILLISECOND);

    let released = std::time::SystemTime::now() - MILLISECOND;
    holder.release().unwrap();
    let _lease = standby.join().unwrap().unwrap();
    assert!(refusal(unhurried(&stage).acquire()).holder.started_at >= released);
}

#[test]
fn every_standby_in_a_line_gets_its_turn_and_nothing_is_left_behind() {
    let stage = Stage::default();
    let holder = unhurried(&stage).acquire().unwrap();
    let mut standbys: Vec<_> = (0..20)
        .map(|_| stand_by(unhurried(&stage).wait()))
        .collect();
    let mut epochs = vec![holder.epoch()];
    drop(holder);
    while !standbys.is_empty() {
        eventually("a standby wins", || {
            standbys.iter().any(JoinHandle::is_finished)
        });
        let mut winners: Vec<_> = standbys.extract_if(.., |it| it.is_finished()).collect();
        assert_eq!(winners.len(), 1);
        epochs.push(winners.remove(0).join().unwrap().unwrap().epoch());
    }
    assert!(epochs.is_sorted_by(|earlier, later| earlier < later));
    assert_eq!(stage.names(), [".authority-lease-job"]);
}

#[test]
fn a_standby_that_is_stopped_cleans_up_and_makes_way_for_the_next() {
    let stage = Stage::default();
    let holder = unhurried(&stage).without_witness().acquire().unwrap();
    let stop = Stop::new();
    let first = stand_by(unhurried(&stage).wait().stop_on(&stop));
    await_staged_record(&stage);
    let second = stand_by(unhurried(&stage).wait());

    stop.request();
    assert!(matches!(first.join().unwrap(), Err(Error::Stopped)));
    drop(holder);
    eventually("the second standby wins", || second.is_finished());
    drop(second.join().unwrap().unwrap());
    assert_eq!(stage.names(), [".authority-lease-job"]);
}

#[test]
fn a_wait_that_times_out_is_a_refusal_and_was_announced_once() {
    let stage = Stage::default();
    let mut holder = stage.claim().owner("busy").acquire().unwrap();
    stage.clock.on_wait(move || assert_held(&mut holder));
    let (sender, announcements) = channel();
    let claim = stage.claim().wait_for(2 * TTL);
    let claim = claim.on_wait(move |why| sender.send(why.to_string()).unwrap());

    let (refusal, waited) = stage.timed(|| refusal(claim.acquire()));
    assert_eq!((refusal.holder.owner.as_str(), waited), ("busy", 2 * TTL));
    let announcements: Vec<_> = announcements.iter().collect();
    assert!(matches!(&announcements[..], [only] if only.contains("held by busy")));
}

#[test]
fn a_standby_behind_another_puts_its_ticket_back_when_a_stranger_gets_the_role() {
    let stage = Stage::on(tenure_testkit::SHARED);
    let mut holder = Some(stage.claim().acquire().unwrap());
    let queue = stage.path(".authority-lease-job.queue");
    std::fs::create_dir(&queue).unwrap();
    std::fs::write(queue.join("2147483648-000000000001-first-1-1"), "").unwrap();

    let (sender, tickets) = channel();
    let (others, mut waits) = (stage.clone(), 0);
    stage.clock.on_wait(move || {
        waits += 1;
        if waits == 3 {
            std::fs::remove_dir_all(&queue).unwrap();
            holder.take().unwrap().release().unwrap();
            holder = Some(others.claim().acquire().unwrap());
        }
        _ = sender.send(queue.read_dir().map_or(0, Iterator::count));
    });
    // It gives up long before its ticket is due for renewal.
    refusal(stage.claim().wait_for(Duration::from_secs(2)).acquire());
    assert_eq!(Vec::from_iter(tickets.try_iter().take(4)), [2, 2, 0, 1]);
}

#[test]
fn a_standby_that_renews_its_ticket_amid_a_status_is_listed() {
    let stage = Stage::on(tenure_testkit::SHARED);
    let _holder = stage.claim().acquire().unwrap();
    let (queue, (sender, tickets)) = (stage.path(".authority-lease-job.queue"), channel());
    let listed = queue.clone();
    stage.clock.on_wait(move || {
        for ticket in listed.read_dir().into_iter().flatten().flatten() {
            _ = sender.send(std::fs::read(ticket.path()).unwrap());
        }
    });
    refusal(stage.claim().wait_for(Duration::from_secs(1)).acquire());

    let [old, new] = [1, 2].map(|it| queue.join(format!("2147483648-000000000001-other-1-{it}")));
    std::fs::create_dir(&queue).unwrap();
    std::fs::write(&old, tickets.try_recv().unwrap()).unwrap();
    let (operator, renewed) = (stage.contender(), new.clone());
    operator.fs.before_each(move |call| match call.path == old {
        true => std::fs::rename(&old, &renewed),
        false => Ok(()),
    });
    let status = operator.store.status(&tenure_testkit::role()).unwrap();
    assert!(new.exists());
    assert_eq!(status.standbys.len(), 1);
}
