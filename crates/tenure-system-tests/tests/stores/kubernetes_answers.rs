//! API servers that are busy, forgetful or endless. These are stand-ins without TLS.

use std::fs;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tenure_system_tests::http_server::{HttpServer, Reply};
use tenure_system_tests::server::free_address;
use tenure_testkit::Arena;

use crate::scarcity::{assert_refused_under_cap, endless_server};

fn arena_with(cluster: Value, user: Value) -> Arena {
    let mut arena = Arena::new();
    let kubeconfig = json!({
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
    });
    fs::write(arena.path("kubeconfig"), kubeconfig.to_string()).unwrap();
    arena.variables = vec![
        ("KUBECONFIG", "kubeconfig".into()),
        ("TENURE_STORE", "k8s://".into()),
    ];
    arena
}

fn arena_at(address: SocketAddr) -> Arena {
    arena_with(json!({"server": format!("http://{address}")}), json!({}))
}

/// A page with one Lease that another program holds.
fn page(name: &str, next: &str) -> Reply {
    let lease = json!({"metadata": {"name": name}, "spec": {"holderIdentity": "other"}});
    Reply::new(
        200,
        &json!({"metadata": {"continue": next}, "items": [lease]}).to_string(),
    )
}

fn throttled(header: &str) -> Reply {
    Reply(
        format!("HTTP/1.1 429 -\r\n{header}connection: close\r\ncontent-length: 0\r\n\r\n").into(),
    )
}

#[test]
fn a_busy_server_is_asked_again_but_not_before_it_wants() {
    let (asked, not_before) = (AtomicU32::new(0), Mutex::new(Instant::now()));
    let server = HttpServer::start(move |_| {
        let mut not_before = not_before.lock().unwrap();
        match asked.fetch_add(1, SeqCst) {
            _ if Instant::now() < *not_before => Reply::new(400, "too soon"),
            0 => {
                *not_before = Instant::now() + Duration::from_secs(1);
                throttled("retry-after: 1\r\n")
            }
            1 | 2 => throttled(""),
            _ => page("job", ""),
        }
    });
    assert!(
        arena_at(server.address())
            .expect(0, "status")
            .stdout
            .contains("job")
    );

    let server = HttpServer::start(|_| throttled("retry-after: 3600\r\n"));
    let said = arena_at(server.address()).expect(69, "status").stderr;
    assert!(said.contains("too many requests"), "{said}");
    assert_eq!(server.take_requests().len(), 1);
}

#[test]
fn a_listing_that_the_server_has_forgotten_begins_again() {
    let asked = AtomicU32::new(0);
    let server = HttpServer::start(move |request| {
        match (
            asked.fetch_add(1, SeqCst),
            request.target.contains("continue="),
        ) {
            (0, _) => page("deleted", "old"),
            (1, _) => Reply::new(410, r#"{"code": 410, "reason": "Expired"}"#),
            (_, false) => page("first", "new"),
            (_, true) => page("second", ""),
        }
    });
    let shown = arena_at(server.address()).expect(0, "status").stdout;
    assert!(
        shown.contains("first") && shown.contains("second") && !shown.contains("deleted"),
        "{shown}"
    );
}

#[test]
fn one_roles_status_asks_only_for_its_own_leases() {
    let server = HttpServer::start(|request| match request.target.contains("labelSelector") {
        true => Reply::new(200, r#"{"metadata": {}, "items": []}"#),
        false => Reply::new(404, r#"{"code": 404, "details": {"kind": "leases"}}"#),
    });
    arena_at(server.address()).expect(3, "status build");
    for request in server.take_requests() {
        let is_own = request.contains("/leases/build") || request.contains("tenure.role%3Dbuild&");
        assert!(is_own, "{request}");
    }
}

#[test]
fn an_endless_answer_or_listing_is_refused() {
    for (status, words) in [
        (200, "run job -- true"),
        (500, "run job -- true"),
        (200, "status"),
    ] {
        assert_refused_under_cap(&arena_at(endless_server(status)), words, "more than 8 MiB");
    }
    for (step, expected) in [(0, "one page for ever"), (1, "lists more than 64 MiB")] {
        let next = AtomicU32::new(0);
        let server =
            HttpServer::start(move |_| page("job", &next.fetch_add(step, SeqCst).to_string()));
        assert_refused_under_cap(&arena_at(server.address()), "status", expected);
    }
}

#[test]
fn a_huge_file_or_answer_of_a_plugin_is_refused() {
    let server = format!("https://{}", free_address());
    for (authority, user) in [
        ("/dev/zero", json!({})),
        ("", json!({"tokenFile": "/dev/zero"})),
        ("", json!({"client-certificate": "/dev/zero"})),
        (
            "",
            json!({"client-certificate": "log", "client-key": "/dev/zero"}),
        ),
        ("", json!({"exec": {"command": "yes"}})),
    ] {
        let arena = arena_with(
            json!({"server": server, "certificate-authority": authority}),
            user,
        );
        assert_refused_under_cap(&arena, "status", "larger than 4 MiB");
    }
    let mut arena = arena_at(free_address());
    arena.variables.push(("KUBECONFIG", "/dev/zero".into()));
    assert_refused_under_cap(&arena, "status", "larger than 4 MiB");
}
