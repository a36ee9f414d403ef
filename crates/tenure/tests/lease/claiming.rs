//! Claims and refusals.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::io::Errno;
use tenure::internals::{Environment, Tokens};
use tenure::{Role, State, Store, Timing};
use tenure_testkit::{LOCAL, SHARED, role};

use super::*;

/// Above the largest pid that Linux hands out.
const INVISIBLE_PID: u32 = 5_000_000;

#[test]
fn a_fresh_claim_writes_a_record_that_neo_can_read() {
    let stage = Stage::default();
    let lease = stage.claim().entrypoint("backup.sh").acquire().unwrap();

    let record = stage.record();
    let host = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    assert_eq!(record["pid"], std::process::id());
    assert!(
        record["owner"]
            .as_str()
            .unwrap()
            .ends_with(&format!("@{host}"))
    );
    assert_eq!(record["ownerToken"], lease.token());
    assert_eq!(record["profile"], "job");
    assert_eq!(record["startedAt"], "2027-01-15T08:00:00.000Z");
    assert_eq!(record["lastPulse"], record["startedAt"]);
    assert_eq!(record["formatVersion"], 1);
    assert_eq!(record["epoch"], 1_800_000_000_000_000_u64);
    assert_eq!(record["epoch"], lease.epoch());
    assert_eq!(
        (&record["ttlMs"], &record["pulseMs"]),
        (&json!(60_000), &json!(3000))
    );
    assert_eq!(record["entrypoint"], "backup.sh");
    assert_eq!(
        stage.record_path().metadata().unwrap().mode() & 0o777,
        0o644
    );
    assert_eq!(stage.names(), [".authority-lease-job"]);
}

#[test]
fn a_live_holder_whose_pid_is_invisible_is_refused() {
    let stage = Stage::default();
    plant(&stage, neo_record(&stage, INVISIBLE_PID));
    assert_eq!(
        refusal(stage.claim().acquire()).holder.pid,
        Some(INVISIBLE_PID)
    );
}

#[test]
fn a_dead_holder_whose_pid_looks_alive_is_reclaimed() {
    let stage = Stage::default();
    plant(&stage, neo_record(&stage, 1));
    stage.clock.advance(TTL);
    let lease = stage.claim().acquire().unwrap();
    assert_eq!(stage.record()["ownerToken"], lease.token());
}

#[test]
fn an_equal_pid_with_another_token_is_a_stranger() {
    let stage = Stage::default();
    let _holder = stage.claim().acquire().unwrap();
    let refusal = refusal(stage.claim().acquire());
    assert_eq!(refusal.holder.pid, Some(refusal.requester.pid));
}

#[test]
fn our_own_token_reclaims() {
    #[derive(Debug)]
    struct FirstIs(&'static str, AtomicBool);
    impl Tokens for FirstIs {
        fn draw(&self) -> String {
            match self.1.swap(true, Ordering::SeqCst) {
                false => self.0.into(),
                true => Environment::default().tokens.draw(),
            }
        }
    }
    let stage = Stage::default();
    plant(&stage, neo_record(&stage, 7));
    let tokens = Arc::new(FirstIs("neo-token", AtomicBool::new(false)));
    let contender = stage.contender_with(|environment| environment.tokens = tokens);

    let (lease, waited) = stage.timed(|| contender.claim().acquire().unwrap());
    assert_eq!((lease.token(), waited), ("neo-token", Duration::ZERO));
}

#[test]
fn roles_coexist() {
    let stage = Stage::default();
    let store = stage.contender().store;
    let claim = |name| store.claim(&Role::new(name).unwrap()).acquire();
    let (mut edge, mut plane) = (claim("edge").unwrap(), claim("plane").unwrap());
    assert_held(&mut edge);
    assert_held(&mut plane);
    refusal(claim("EDGE"));

    plane.release().unwrap();
    let statuses = store.statuses().unwrap();
    let states: Vec<_> = statuses
        .iter()
        .map(|it| (it.role.as_str(), it.state))
        .collect();
    assert_eq!(states, [("edge", State::Held), ("plane", State::Free)]);
}

#[test]
fn a_refusal_leaves_the_directory_untouched() {
    for (mount, patience) in [
        (LOCAL, Duration::ZERO),
        (SHARED, Duration::ZERO),
        (LOCAL, TTL / 2),
        (SHARED, TTL / 2),
    ] {
        let stage = Stage::on(mount);
        let _holder = stage.claim().acquire().unwrap();
        let (rival, before) = (
            stage.contender(),
            tenure_testkit::contents(stage.directory()),
        );
        let calls = rival
            .fs
            .calls_of(|| _ = refusal(rival.claim().wait_for(patience).acquire()));
        assert!(!calls.is_empty());
        // One that waits has a ticket meanwhile.
        assert_eq!(
            calls.iter().any(|call| call.mutates()),
            !patience.is_zero(),
            "{calls:?}"
        );
        assert_eq!(tenure_testkit::contents(stage.directory()), before);
    }
}

#[test]
fn a_refusal_names_both_sides_and_what_to_do() {
    let stage = Stage::default();
    let holding = stage
        .claim()
        .owner("app@box")
        .entrypoint("daemon")
        .hint("ask ops");
    let _holder = holding.reason("reindexing").acquire().unwrap();
    stage.clock.advance(Duration::from_secs(42));

    let asking = stage.claim().owner("ops@laptop").entrypoint("cli");
    let (pid, store) = (
        std::process::id(),
        stage.directory().canonicalize().unwrap(),
    );
    let expected = format!(
        "role 'job' is held by app@box (pid {pid}, daemon)
  since       2027-01-15T08:00:00Z (42s ago)
  last pulse  42s ago
  reason      reindexing
  store       {0}
  asked by    ops@laptop (pid {pid}, cli)
  hint        ask ops
Stand by for it with --wait, or ask it to step down with `tenure stop job --store {0}`.",
        store.display()
    );
    assert_eq!(refusal(asking.acquire()).to_string(), expected);
}

#[test]
fn a_refusal_by_what_may_be_a_crashed_predecessor_says_when_the_role_frees() {
    let stage = Stage::default();
    let crashed = stage.contender();
    crashed.crash(crashed.claim().without_witness().acquire().unwrap());
    stage.clock.advance(Duration::from_secs(20));

    let refusal = refusal(stage.claim().acquire());
    assert_eq!(refusal.frees_in, Some(Duration::from_secs(40)));
    let message = refusal.to_string();
    assert!(message.contains("your own predecessor"), "{message}");
    assert!(message.contains("frees itself in 40s"), "{message}");
}

#[test]
fn epochs_grow_while_the_record_survives_whatever_the_clock_says() {
    let stage = Stage::default();
    let first = stage.claim().acquire().unwrap().epoch();
    let behind = Arc::new(stage.clock.skewed(-86_400));
    let slow = stage.contender_with(|environment| environment.clock = behind);
    assert_eq!(slow.claim().acquire().unwrap().epoch(), first + 1);
}

#[test]
fn epochs_grow_across_the_deletion_of_the_record() {
    let stage = Stage::default();
    let first = stage.claim().acquire().unwrap().epoch();
    fs::remove_file(stage.record_path()).unwrap();
    stage.clock.advance(MILLISECOND);
    assert!(stage.claim().acquire().unwrap().epoch() > first);
}

#[test]
fn the_directory_is_synced_before_the_epoch_is_handed_out() {
    let stage = Stage::default();
    drop(stage.claim().without_witness().acquire().unwrap());
    let (contender, mut lease) = (stage.contender(), None);
    let calls = contender
        .fs
        .calls_of(|| lease = contender.claim().acquire().ok());
    let steps: Vec<_> = calls.iter().map(|call| call.name).collect();
    let steps: Vec<_> = steps
        .into_iter()
        .filter(|name| ["sync", "rename"].contains(name))
        .collect();
    assert_eq!(steps, ["sync", "rename", "rename", "sync"]);
}

#[test]
fn impossible_timings_are_refused_at_construction() {
    let ms = Duration::from_millis;
    let day = Duration::from_secs(86_400);
    for (ttl, pulse) in [
        (ms(99), ms(1)),
        (ms(300), ms(101)),
        (TTL, ms(0)),
        (31 * day, PULSE),
    ] {
        assert!(
            matches!(Timing::new(ttl, pulse), Err(Error::Invalid { .. })),
            "{ttl:?} {pulse:?}"
        );
    }
    assert!(Timing::new(ms(300), ms(100)).is_ok());
    assert_eq!(Timing::from_ttl(day).unwrap().pulse(), PULSE);
}

#[test]
fn overlong_text_is_refused_before_the_store_is_touched() {
    let stage = Stage::default();
    let claimed = stage.claim().hint("x".repeat(1025)).acquire();
    assert!(matches!(claimed, Err(Error::Invalid { .. })), "{claimed:?}");
    assert!(stage.names().is_empty());
}

#[test]
fn the_longest_allowed_record_can_be_read() {
    let stage = Stage::default();
    let text = |bytes| "\u{1}".repeat(bytes);
    let claim = stage.claim().owner(text(256)).entrypoint(text(256));
    let mut lease = claim.hint(text(1024)).reason(text(1024)).acquire().unwrap();
    assert_held(&mut lease);
    assert_eq!(
        refusal(stage.claim().acquire()).holder.hint,
        Some(text(1024))
    );
}

#[test]
fn a_store_that_is_missing_is_not_made() {
    let stage = Stage::default();
    let opened = Store::directory(stage.path("typo"));
    assert!(matches!(opened, Err(Error::Io { path, .. }) if path == stage.path("typo")));
    assert!(stage.names().is_empty());
}

#[test]
fn a_store_that_vanishes_is_an_error_and_not_a_free_role() {
    let stage = Stage::default();
    let store = stage.contender().store;
    fs::remove_dir(stage.directory()).unwrap();
    assert!(matches!(store.status(&role()), Err(Error::Io { .. })));
    assert!(matches!(
        store.claim(&role()).acquire(),
        Err(Error::Io { .. })
    ));
}

#[test]
fn a_read_only_full_or_forbidden_store_has_its_own_error() {
    for errno in [Errno::ROFS, Errno::NOSPC, Errno::ACCESS] {
        let stage = Stage::default();
        let contender = stage.contender();
        contender.fs.before_each(move |call| match call.mutates() {
            true => Err(errno.into()),
            false => Ok(()),
        });
        // A full disk may pass, so a standby gives up on it only at its limit.
        let claim = contender.claim().wait_for(TTL);
        let (claimed, waited) = stage.timed(|| claim.acquire());
        assert_eq!(waited >= TTL, errno == Errno::NOSPC);
        let is_it = |cause: &std::io::Error| Errno::from_io_error(cause) == Some(errno);
        assert!(
            matches!(&claimed, Err(Error::Io { cause, .. }) if is_it(cause)),
            "{claimed:?}"
        );
    }
}

#[test]
fn a_failure_at_any_call_of_a_claim_leaves_the_role_claimable() {
    for mount in [LOCAL, SHARED] {
        for failing in 0.. {
            let stage = Stage::on(mount);
            let contender = stage.contender();
            let (mut calls, reached) = (0.., Arc::new(AtomicBool::new(false)));
            let failed = reached.clone();
            contender
                .fs
                .before_each(move |_| match calls.next() == Some(failing) {
                    true => {
                        failed.store(true, Ordering::SeqCst);
                        Err(Errno::NOSPC.into())
                    }
                    false => Ok(()),
                });
            drop(contender.claim().acquire());

            let mut next = stage.take_over();
            assert_held(&mut next);
            drop(next);
            assert_eq!(
                stage.names(),
                [".authority-lease-job"],
                "call {failing} on {mount}"
            );
            if !reached.load(Ordering::SeqCst) {
                break;
            }
        }
    }
}

#[test]
fn a_store_needs_hard_links_or_a_rename_that_never_replaces() {
    let claim_lacking = |lacking: &'static [&str]| {
        let stage = Stage::default();
        let contender = stage.contender();
        contender
            .fs
            .before_each(|call| match lacking.contains(&call.name) {
                true => Err(Errno::INVAL.into()),
                false => Ok(()),
            });
        (contender.claim().acquire().map(drop), stage.names().len())
    };
    assert!(matches!(claim_lacking(&["rename_new"]), (Ok(()), 1)));
    let (neither, left) = claim_lacking(&["rename_new", "link"]);
    assert!(
        matches!(neither, Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::Unsupported)
    );
    assert_eq!(left, 0);
}
