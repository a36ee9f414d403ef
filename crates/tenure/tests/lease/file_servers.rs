//! The protocol for NFS and SMB, with their errors injected. The system suite has the real ones.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::channel;

use rustix::io::Errno;
use tenure_testkit::{Contender, NFS, SMB, role};

use super::*;

/// Fails the call with this index, and says afterwards whether there was one.
fn fail_call(contender: &Contender, index: usize, errno: Errno) -> impl FnOnce() -> bool + use<> {
    let (mut calls, (sender, failed)) = (0.., channel());
    contender.fs.before_each(move |_| {
        if calls.next() != Some(index) {
            return Ok(());
        }
        let _ = sender.send(());
        Err(errno.into())
    });
    move || failed.try_recv().is_ok()
}

#[test]
fn a_stale_handle_at_any_call_fails_no_claim_status_or_check() {
    for mount in [NFS, SMB] {
        for index in 0.. {
            let stage = Stage::on(mount);
            let contender = stage.contender();
            let has_failed = fail_call(&contender, index, Errno::STALE);
            let at = |error| panic!("on {mount}, at call {index}: {error}");
            let lease = contender.claim().acquire().unwrap_or_else(at);
            contender.store.status(&role()).unwrap();
            lease.fence().check().unwrap();
            if !has_failed() {
                assert!(index > 50);
                break;
            }
        }
    }
}

#[test]
fn a_stale_handle_fails_no_write_once_its_content_is_staged() {
    let stage = Stage::on(NFS);
    let (contender, target) = (stage.contender(), stage.path("state"));
    let lease = contender.claim().acquire().unwrap();
    let write = || lease.fence().write(&target, &b"new"[..]);
    write().unwrap();
    let calls = contender.fs.calls_of(|| write().unwrap());
    let staged = calls.iter().position(|it| it.name == "sync").unwrap();
    for index in staged + 1..calls.len() {
        std::fs::write(&target, "old").unwrap();
        let _has_failed = fail_call(&contender, index, Errno::STALE);
        write().unwrap_or_else(|error| panic!("at call {index}: {error}"));
        assert_eq!(std::fs::read(&target).unwrap(), b"new");
    }
}

#[test]
fn nothing_is_locked_and_a_descriptor_that_the_server_forgot_costs_no_pulse() {
    for (mount, failing) in [
        (NFS, "write_at"),
        (NFS, "sync"),
        (NFS, "read_at"),
        (SMB, "write_at"),
    ] {
        let stage = Stage::on(mount);
        let contender = stage.contender();
        let calls = contender
            .fs
            .calls_of(|| assert_held(&mut contender.claim().acquire().unwrap()));
        assert!(calls.iter().all(|call| call.name != "try_lock"));

        let mut lease = contender.claim().acquire().unwrap();
        assert_held(&mut lease);
        let mut lost = Some(Errno::IO);
        contender.fs.before_each(move |call| {
            lost.take_if(|_| call.name == failing)
                .map_or(Ok(()), |errno| Err(errno.into()))
        });
        assert_held(&mut lease);
    }
}

#[test]
fn a_record_that_smb_refuses_to_open_for_a_while_fails_no_claim_or_pulse() {
    let stage = Stage::on(SMB);
    let (contender, record) = (stage.contender(), stage.record_path());
    let refuse = |count: usize| {
        let (record, mut refusals) = (record.clone(), 0..count);
        contender.fs.before_each(move |call| {
            match call.name == "open" && call.path == record && refusals.next().is_some() {
                true => Err(Errno::INVAL.into()),
                false => Ok(()),
            }
        });
    };
    refuse(usize::MAX);
    assert!(matches!(contender.claim().acquire(), Err(Error::Io { .. })));
    refuse(15);
    let mut lease = contender.claim().acquire().unwrap();
    refuse(15);
    assert_held(&mut lease);
}

#[test]
fn epochs_grow_wherever_a_claimant_dies_and_whatever_the_next_clock_says() {
    for mount in [NFS, SMB] {
        let mut vacancies = 0;
        for index in 0.. {
            let stage = Stage::on(mount);
            let epoch = stage.claim().acquire().unwrap().epoch();
            let (dying, mut calls) = (stage.contender(), 0..);
            dying
                .fs
                .before_each(move |_| match calls.next() < Some(index) {
                    true => Ok(()),
                    false => Err(io::Error::other("this process has crashed")),
                });
            let brief = tenure::Timing::new(300 * MILLISECOND, 100 * MILLISECOND).unwrap();
            if dying.claim().timing(brief).acquire().is_ok() {
                break;
            }
            vacancies += usize::from(!stage.record_path().exists());

            let behind = Arc::new(stage.clock.skewed(-3600));
            let next = stage.contender_with(|environment| environment.clock = behind);
            let lease = next.claim().wait().acquire().unwrap();
            assert!(lease.epoch() > epoch, "on {mount}, at call {index}");
            lease.release().unwrap();
            assert_eq!(
                stage.names(),
                [".authority-lease-job"],
                "on {mount}, at call {index}"
            );
        }
        assert!(vacancies > 0);
    }
}

#[test]
fn a_release_spares_the_claim_that_its_successor_is_staging() {
    for mount in [NFS, SMB] {
        let stage = Stage::on(mount);
        let contender = stage.contender();
        let lease = contender.claim().acquire().unwrap();
        let record = stage.record_path();
        let claim = stage.path(".authority-lease-job.staging/claim-unlocked-1");
        let mut unstaged = Some(claim.clone());
        contender.fs.before_each(move |_| {
            let is_released = std::fs::read_to_string(&record)
                .is_ok_and(|it| tenure_testkit::json(&it)["released"] == true);
            let staged = unstaged.take_if(|_| is_released);
            staged.map_or(Ok(()), std::fs::create_dir_all)
        });
        lease.release().unwrap();
        assert!(claim.exists(), "on {mount}");
    }
}

#[test]
fn a_writers_ticket_keeps_readers_out_although_it_cannot_be_read_but_not_once_it_is_removed() {
    for (errno, gets_in) in [(Errno::IO, false), (Errno::NOENT, true)] {
        let stage = Stage::on(SMB);
        let _reader = stage.claim().shared().acquire().unwrap();
        let queue = stage.path(".authority-lease-job.queue");
        let ticket = queue.join("2147483648-000000000001-other-1-1");
        std::fs::create_dir(&queue).unwrap();
        std::fs::write(&ticket, "").unwrap();
        let second = stage.contender();
        second
            .fs
            .before_each(move |call| match call.path == ticket {
                true => Err(errno.into()),
                false => Ok(()),
            });
        assert_eq!(second.claim().shared().acquire().is_ok(), gets_in);
    }
}
