//! Replies that are lost, repeated, throttled or late.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tenure::{Error, State};
use tenure_system_tests::http_server::{Reply, Request};
use tenure_testkit::{eventually, json};

use super::proxies::{pass, s3_error, strict, writes_record};
use super::{Prefix, SERVER};
use crate::conformance::library::{await_held, state};
use crate::fixture::{Fixture, job};

fn is_release(request: &Request) -> bool {
    writes_record(request) && json(str::from_utf8(&request.body).unwrap())["released"] == true
}

#[test]
fn a_write_that_meets_its_own_first_success_has_won() {
    type Fault = fn(Request) -> Reply;
    let faults: [Fault; 3] = [
        pass,
        |_| s3_error(500, "InternalError"),
        |_| Reply::default(),
    ];
    for (fault, is_strict) in faults.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let (sound, last) = (strict(true), Mutex::new(Vec::new()));
        let (far, _proxy) = Prefix::new().behind(move |request| {
            let is_new = writes_record(&request)
                && std::mem::replace(&mut *last.lock().unwrap(), request.body.clone())
                    != request.body;
            let reply = if is_strict {
                sound(request.clone())
            } else {
                pass(request.clone())
            };
            if is_new { fault(request) } else { reply }
        });
        let store = far.open();
        let mut lease = store.claim(&job()).acquire().unwrap();
        assert!(matches!(lease.pulse(), tenure::Pulse::Held));
        lease.release().unwrap();
        assert_eq!(store.history(&job()).unwrap().len(), 1);
    }
}

#[test]
fn a_release_that_landed_unanswered_and_was_replaced_is_no_loss() {
    let (near, successor) = (Prefix::new(), Arc::new(Mutex::new(None)));
    let (rival, won) = (near.open(), successor.clone());
    let (far, _proxy) = near.behind(move |request| {
        let reply = request.forward(SERVER.address);
        if !is_release(&request) {
            return reply;
        }
        won.lock()
            .unwrap()
            .get_or_insert_with(|| rival.claim(&job()).acquire().unwrap());
        s3_error(500, "InternalError")
    });
    far.arena().expect(0, "run job -- true");
    await_held(&mut successor.lock().unwrap().take().unwrap());
}

#[test]
fn a_conflict_is_a_lost_race() {
    let writes = AtomicU32::new(0);
    let (far, _proxy) = Prefix::new().behind(move |request| {
        match writes_record(&request) && writes.fetch_add(1, Ordering::SeqCst).is_multiple_of(2) {
            true => s3_error(409, "ConditionalRequestConflict"),
            false => pass(request),
        }
    });
    let mut lease = far.open().claim(&job()).acquire().unwrap();
    assert!(matches!(lease.pulse(), tenure::Pulse::Held));
    lease.release().unwrap();
    assert_eq!(state(&far.open()), State::Free);
}

#[test]
fn throttling_and_server_errors_are_outages() {
    let outage = |(status, code): (u16, &'static str)| {
        let is_failing = Arc::new(AtomicBool::new(true));
        let switch = is_failing.clone();
        // Reads work, so the outage meets the proof.
        let (far, _proxy) = Prefix::new().behind(move |request| {
            match request.method == "PUT" && is_failing.load(Ordering::SeqCst) {
                true => s3_error(status, code),
                false => pass(request),
            }
        });
        let arena = far.arena();
        let said = arena.expect(69, "run job -- true").stderr;
        assert!(said.contains(&format!("answered {status}")), "{said}");
        let standby = arena.start("--wait", "work B");
        eventually("it says so", || {
            standby.stderr().contains("waiting for the store")
        });
        switch.store(false, Ordering::SeqCst);
        arena.await_word("B");
    };
    // Side by side, since each is tried until its call's deadline.
    std::thread::scope(|scope| {
        for answer in [
            (503, "SlowDown"),
            (429, ""),
            (500, "InternalError"),
            (502, ""),
        ] {
            scope.spawn(move || outage(answer));
        }
    });
}

#[test]
fn a_limit_of_one_write_a_second_to_each_key_fails_no_run() {
    let written = Mutex::new(HashMap::<String, Instant>::new());
    let (far, _proxy) = Prefix::new().behind(move |request| {
        if request.method != "PUT" {
            return pass(request);
        }
        let mut written = written.lock().unwrap();
        if written
            .get(&request.target)
            .is_some_and(|it| it.elapsed().as_secs() < 1)
        {
            return s3_error(429, "TooManyRequests");
        }
        let reply = request.forward(SERVER.address);
        if reply.0.starts_with(b"HTTP/1.1 200") {
            written.insert(request.target, Instant::now());
        }
        reply
    });
    let arena = far.arena();
    for _ in 0..2 {
        assert_eq!(arena.expect(0, "run job -- true").stderr, "");
    }
}

/// The pause is longer than one call may take.
#[test]
fn retry_after_is_heeded_across_calls() {
    let reads = Arc::new(Mutex::new(Vec::new()));
    let log = reads.clone();
    let (far, _proxy) = Prefix::new().behind(move |request| {
        let mut log = log.lock().unwrap();
        log.extend(request.target.ends_with("/job").then(Instant::now));
        match log.len() {
            1 => s3_error(503, "SlowDown").with("retry-after", "6"),
            _ => pass(request),
        }
    });
    far.arena().expect(0, "run job --wait -- true");
    let reads = reads.lock().unwrap();
    assert!(reads[1] - reads[0] >= Duration::from_secs(6));
}

#[test]
fn an_occasional_error_goes_unnoticed() {
    let requests = AtomicU32::new(0);
    let (far, _proxy) =
        Prefix::new().behind(
            move |request| match requests.fetch_add(1, Ordering::SeqCst) % 5 {
                0 => s3_error(503, "SlowDown"),
                _ => pass(request),
            },
        );
    assert_eq!(far.arena().expect(0, "run job -- true").stderr, "");
}

#[test]
fn a_reply_that_never_ends_is_given_up() {
    let server = std::net::TcpListener::bind(tenure_system_tests::server::free_address()).unwrap();
    let store = Prefix::new().at(server.local_addr().unwrap()).open();
    let reader = std::thread::spawn(move || store.claim(&job()).acquire());
    let (mut client, _) = server.accept().unwrap();
    let mut send = |bytes: &[u8]| drop(std::io::Write::write_all(&mut client, bytes));
    send(b"HTTP/1.1 200 OK\r\netag: \"1\"\r\ncontent-length: 999999\r\n\r\n");
    eventually("the read has ended", || {
        send(b" ");
        std::thread::sleep(Duration::from_millis(50));
        reader.is_finished()
    });
    assert!(matches!(
        reader.join().unwrap(),
        Err(Error::Unverified { .. })
    ));
}

#[test]
fn the_age_of_a_pulse_is_by_the_servers_clock() {
    const YEAR: Duration = Duration::from_secs(365 * 86_400);
    let near = Prefix::new();
    let (later, _proxy) = near.behind(|it| pass(it).with("date", "Fri, 01 Jan 2100 00:00:00 GMT"));
    let mut lease = near.open().claim(&job()).acquire().unwrap();
    let [now, later] = [near, later].map(|it| tenure::internals::handle(&it.open(), &job()));
    let seen = now.read().unwrap();
    assert!(now.age(&seen).unwrap().unwrap() < YEAR);
    assert_eq!(later.read().unwrap(), seen);
    assert!(later.age(&seen).unwrap().unwrap() > YEAR);

    assert_eq!(later.read().unwrap(), seen);
    await_held(&mut lease);
    assert_eq!(later.age(&seen).unwrap(), None);
}

#[test]
fn a_wrong_clock_does_not_spoil_the_signature() {
    tenure_system_tests::need_program("faketime");
    let arena = Prefix::new().arena();
    for skew in ["-1d", "+3h"] {
        let run = format!(r#"DONT_FAKE_MONOTONIC=1 faketime -f {skew} "$TENURE" run job -- true"#);
        arena.expect_of(0, &run);
    }
}
