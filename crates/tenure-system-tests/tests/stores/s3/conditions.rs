//! Servers that honour all, some or none of the conditions.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tenure::{Error, Pulse, State};
use tenure_system_tests::http_server::{Reply, Request};
use tenure_testkit::{LONG, json};

use super::proxies::{pass, s3_error, strict, stripping, writes_record};
use super::{Prefix, SERVER};
use crate::conformance::library::{await_held, await_lost, state};
use crate::fixture::{Fixture, job, short};

#[test]
fn a_server_that_ignores_a_condition_is_refused_and_nothing_runs() {
    for header in ["if-none-match", "if-match"] {
        let (far, _proxy) = Prefix::new().behind(stripping(header));
        let arena = far.arena();
        for options in ["", "--wait"] {
            let refused = arena.expect(74, &format!("run job {options} --json -- touch ran"));
            assert_eq!(json(&refused.stderr)["error"], "denied");
            let said = refused.stderr.to_lowercase();
            assert!(
                said.contains(&format!("ignores the condition {header} ")),
                "{said}"
            );
        }
        assert!(!arena.path("ran").exists());
        assert_eq!(far.keys_of(&job()), [""; 0]);
    }
}

#[test]
fn a_standby_behind_a_holder_does_not_wait_on_such_a_server() {
    let near = Prefix::new();
    let mut lease = near.open().claim(&job()).acquire().unwrap();
    let (far, _proxy) = near.behind(stripping("if-match"));
    let arena = far.arena();
    let mut standby = arena.start(&format!("{LONG} --wait"), "work B");
    assert!(!standby.status().success());
    assert!(
        standby.stderr().contains("ignores the condition"),
        "{}",
        standby.stderr()
    );
    await_held(&mut lease);
}

#[test]
fn a_server_without_conditional_writes_is_refused() {
    let (far, _proxy) = Prefix::new().behind(|request| match request.header("if-none-match") {
        Some(_) => s3_error(501, "NotImplemented"),
        None => pass(request),
    });
    let refused = far.open().claim(&job()).wait().acquire();
    assert!(matches!(refused, Err(Error::Denied { why, .. }) if why.contains("conditional write")));
}

#[test]
fn a_server_that_fails_every_if_match_is_named() {
    let near = Prefix::new();
    let (far, _proxy) = near.behind(|request| match request.header("if-match") {
        Some(_) => s3_error(412, "PreconditionFailed"),
        None => pass(request),
    });
    for has_record in [false, true] {
        let refused = far.open().claim(&job()).acquire();
        assert!(
            matches!(&refused, Err(Error::Denied { why, .. }) if why.contains("refuses If-Match")),
            "{refused:?}"
        );
        assert_eq!(near.keys_of(&job()).is_empty(), !has_record);
        drop(near.open().claim(&job()).acquire().unwrap());
    }
}

fn is_quoted(request: &Request) -> bool {
    request
        .header("if-match")
        .is_some_and(|it| it.contains('"'))
}

#[test]
fn a_server_that_wants_bare_etags_works_and_may_come_to_want_them() {
    let (sound, wants_bare) = (strict(true), Arc::new(AtomicBool::new(true)));
    let switch = wants_bare.clone();
    let (far, _proxy) = Prefix::new().behind(move |request| {
        match is_quoted(&request) && wants_bare.load(Ordering::SeqCst) {
            true => s3_error(412, "PreconditionFailed"),
            false => sound(request),
        }
    });
    // A new role, one that has a record, and a holder under which the server is upgraded.
    for at_first in [true, true, false] {
        switch.store(at_first, Ordering::SeqCst);
        let mut lease = far.open().claim(&job()).acquire().unwrap();
        switch.store(true, Ordering::SeqCst);
        await_held(&mut lease);
        lease.release().unwrap();
    }
    assert_eq!(far.open().prune(Duration::ZERO).send().unwrap(), [job()]);
    assert_eq!(far.keys_of(&job()), [""; 0]);
}

#[test]
fn a_server_that_refuses_quoted_etags_and_ignores_bare_ones_is_refused() {
    let (far, _proxy) = Prefix::new().behind(|request| match request.header("if-match") {
        Some(_) if is_quoted(&request) => s3_error(412, "PreconditionFailed"),
        Some(_) => Reply::new(200, "").with("etag", "\"1\""),
        None => pass(request),
    });
    let said = far.arena().expect(74, "run job -- true").stderr;
    assert!(said.contains("ignores the condition If-Match"), "{said}");
    assert_eq!(far.keys_of(&job()), [""; 0]);
}

#[test]
fn a_proxy_that_begins_to_strip_later_cannot_let_a_deposed_holder_write() {
    let (near, strips) = (Prefix::new(), Arc::new(AtomicBool::new(false)));
    let (switch, sound) = (strips.clone(), strict(true));
    let (far, _proxy) = near.behind(move |request| match strips.load(Ordering::SeqCst) {
        true => pass(request.without("if-match")),
        false => sound(request),
    });
    let mut deposed = far.open().claim(&job()).timing(short()).acquire().unwrap();
    let mut successor = near.open().claim(&job()).wait().acquire().unwrap();
    switch.store(true, Ordering::SeqCst);
    assert!(!matches!(deposed.pulse(), Pulse::Held));
    await_held(&mut successor);
}

#[test]
fn reading_and_being_refused_write_nothing() {
    let near = Prefix::new();
    let (far, proxy) = near.behind(pass);
    let arena = far.arena();
    arena.expect(0, "status");
    let _lease = near.open().claim(&job()).acquire().unwrap();
    arena.expect(75, "run job -- true");
    for words in [
        "status",
        "status job",
        "history job",
        "prune --older-than 1s --dry-run",
    ] {
        arena.expect(0, words);
    }
    let requests = proxy.take_requests();
    assert!(
        requests.iter().all(|it| it.starts_with("GET ")),
        "{requests:?}"
    );
}

#[test]
fn the_proof_changes_nothing_for_a_role_that_has_a_record() {
    let fixture = Prefix::new();
    let probes_after_a_run = || {
        drop(fixture.open().claim(&job()).acquire().unwrap());
        Vec::from_iter(
            fixture
                .objects()
                .into_iter()
                .filter(|it| it.0.contains("probe")),
        )
    };
    let first = probes_after_a_run();
    assert_eq!(first.len(), 2);
    assert_eq!(probes_after_a_run(), first);
}

/// The pulse is held up on its way, past any read that its holder made before it.
#[test]
fn a_late_pulse_does_not_bring_back_a_pruned_record() {
    let (near, delayed) = (Prefix::new(), Arc::new(Mutex::new(None::<Request>)));
    let (place, is_cut_off) = (delayed.clone(), Arc::new(AtomicBool::new(false)));
    let switch = is_cut_off.clone();
    let (far, _proxy) = near.behind(move |request| {
        if writes_record(&request) && is_cut_off.load(Ordering::SeqCst) {
            *place.lock().unwrap() = Some(request);
            return s3_error(504, "GatewayTimeout");
        }
        pass(request)
    });
    let mut deposed = far.open().claim(&job()).timing(short()).acquire().unwrap();
    switch.store(true, Ordering::SeqCst);
    while delayed.lock().unwrap().is_none() {
        assert!(matches!(deposed.pulse(), Pulse::Contended(_)));
    }
    let store = near.open();
    store
        .claim(&job())
        .wait()
        .acquire()
        .unwrap()
        .release()
        .unwrap();
    assert_eq!(store.prune(Duration::ZERO).send().unwrap(), [job()]);

    let late = delayed.lock().unwrap().take().unwrap();
    assert!(late.forward(SERVER.address).0.starts_with(b"HTTP/1.1 412"));
    assert_eq!(store.statuses().unwrap(), []);
    await_lost(&mut deposed);
}

#[test]
fn prune_deletes_only_where_that_is_safe_and_a_role_can_return() {
    let forbids_deletion = {
        let sound = strict(true);
        move |request: Request| match &*request.method {
            "DELETE" => s3_error(403, "AccessDenied"),
            _ => sound(request),
        }
    };
    for ((far, _proxy), deletes) in [
        (Prefix::new().behind(strict(true)), true),
        (Prefix::new().behind(strict(false)), false),
        (Prefix::new().behind(forbids_deletion), false),
        (Prefix::new().behind(pass), false),
    ] {
        let (store, mut epoch) = (far.open(), 0);
        for _ in 0..2 {
            let lease = store.claim(&job()).acquire().unwrap();
            assert!(std::mem::replace(&mut epoch, lease.epoch()) < lease.epoch());
            assert_eq!(store.prune(Duration::ZERO).send().unwrap(), []);
            lease.release().unwrap();
            assert_eq!(store.prune(Duration::ZERO).send().unwrap(), [job()]);
            assert_eq!(store.statuses().unwrap(), []);
            assert_eq!(far.keys_of(&job()).is_empty(), deletes);
        }
    }
}

#[test]
fn prune_spares_a_role_that_is_claimed_at_the_last_moment() {
    for guards_deletion in [true, false] {
        let (inner, _server) = Prefix::new().behind(strict(guards_deletion));
        let (rival, endpoint, lease) = (inner.open(), inner.endpoint, Arc::new(Mutex::new(None)));
        drop(rival.claim(&job()).acquire().unwrap());
        let won = lease.clone();
        let (far, _proxy) = inner.behind(move |request| {
            if request.method != "GET" && request.target.ends_with("/job") {
                *won.lock().unwrap() = Some(rival.claim(&job()).acquire().unwrap());
            }
            request.forward(endpoint)
        });
        assert_eq!(far.open().prune(Duration::ZERO).send().unwrap(), []);
        await_held(&mut lease.lock().unwrap().take().unwrap());
    }
}

#[test]
fn an_object_of_a_tombstones_size_is_damage() {
    let fixture = Prefix::new();
    SERVER.request("PUT", &fixture.target("job"), Some("seventeen letters"));
    assert_eq!(state(&fixture.open()), State::Unjudgeable);
    assert_eq!(fixture.open().statuses().unwrap().len(), 1);
}

#[test]
fn a_pulse_on_a_record_that_was_really_deleted_is_a_loss() {
    let (far, _proxy) = Prefix::new().behind(strict(true));
    let store = far.open();
    let mut deposed = store.claim(&job()).timing(short()).acquire().unwrap();
    drop(store.claim(&job()).wait().acquire().unwrap());
    assert_eq!(store.prune(Duration::ZERO).send().unwrap(), [job()]);
    await_lost(&mut deposed);
    assert_eq!(far.keys_of(&job()), [""; 0]);
}
