//! Endpoints that are not a sound member of etcd, and listings that are large or interrupted.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use serde_json::{Value, json};
use tenure_system_tests::certificates::SERVER_NAME;
use tenure_system_tests::http_server::{HttpServer, Reply};
use tenure_system_tests::proxy::Proxy;
use tenure_system_tests::server::{Server, free_address, without_settings};
use tenure_testkit::Arena;

use crate::etcd::{Prefix, SERVER};
use crate::fixture::Fixture;
use crate::scarcity::{
    assert_a_holder_without_threads_reconnects, assert_refused_under_cap, endless_server,
};

fn arena_at(endpoint: impl std::fmt::Display) -> Arena {
    let mut arena = Arena::new();
    arena.variables = vec![("TENURE_STORE", format!("etcd://{endpoint}").into())];
    arena
}

#[test]
fn the_grpc_proxy_is_named() {
    let (member, address): (SocketAddr, _) = (SERVER.members[0].address, free_address());
    let proxy = Server::start(|directory| {
        let mut etcd = without_settings("etcd");
        etcd.args(["grpc-proxy", "start"]).current_dir(directory);
        etcd.args([
            format!("--endpoints={member}"),
            format!("--listen-addr={address}"),
        ]);
        etcd
    });
    proxy.await_ready(|| std::net::TcpStream::connect(address).is_ok());
    let said = arena_at(address)
        .expect(74, "run job --wait -- true")
        .stderr;
    assert!(
        said.contains("gRPC proxy") && !said.contains("--enable"),
        "{said}"
    );
}

#[test]
fn an_endless_answer_or_listing_is_refused() {
    for status in [200, 500] {
        assert_refused_under_cap(
            &arena_at(endless_server(status)),
            "run job -- true",
            "more than 8 MiB",
        );
    }
    for (step, expected) in [
        (0, "does not answer as etcd"),
        (1, "lists more than 64 MiB"),
    ] {
        let next = AtomicU32::new(0);
        let server = HttpServer::start(move |_| {
            // In base64, digits sort as they do in text.
            let key = format!("{:08}", next.fetch_add(step, SeqCst));
            let page = json!({"header": {}, "more": true, "kvs": [{"key": key}]});
            Reply::new(200, &page.to_string())
        });
        assert_refused_under_cap(&arena_at(server.address()), "status", expected);
    }
}

#[test]
fn a_huge_file_is_refused() {
    for variables in [
        &["ETCDCTL_CACERT"][..],
        &["SSL_CERT_FILE"],
        &["ETCDCTL_CERT", "ETCDCTL_KEY"],
        &["ETCDCTL_PASSWORD_FILE"],
    ] {
        let mut arena = Arena::new();
        arena.variables = Vec::from_iter(variables.iter().map(|it| (*it, "/dev/zero".into())));
        arena.variables.push(("SSL_CERT_DIR", "".into()));
        let status = format!("status --store etcds://{}", free_address());
        assert_refused_under_cap(&arena, &status, "larger than 4 MiB");
    }
}

#[test]
fn a_listing_takes_smaller_pages_for_large_values_and_begins_again_after_a_compaction() {
    let member = SERVER.members[0].address;
    let near = Prefix::new();
    for role in ["first", "second", "third"] {
        drop(near.open().claim(&role.parse().unwrap()).acquire().unwrap());
    }
    let is_compacted = Arc::new(AtomicBool::new(false));
    let was_compacted = is_compacted.clone();
    let front = HttpServer::start(move |request| {
        let asked: Value = serde_json::from_slice(&request.body).unwrap();
        if asked["limit"].as_u64() > Some(2) {
            Reply::new(200, &" ".repeat(9 << 20))
        } else if asked["revision"].is_string() && !is_compacted.swap(true, SeqCst) {
            let why = "etcdserver: mvcc: required revision has been compacted";
            Reply::new(400, &json!({"message": why}).to_string())
        } else {
            request.forward(member)
        }
    });
    let arena = arena_at(format!("{}{}", front.address(), near.prefix));
    let shown = arena.expect(0, "status").stdout;
    assert!(
        shown.contains("first") && shown.contains("third"),
        "{shown}"
    );
    assert!(was_compacted.load(SeqCst));
}

#[test]
fn a_holder_without_threads_reconnects() {
    let proxy = Proxy::to(SERVER.members[0].address);
    let (port, prefix) = (proxy.address().port(), Prefix::new().prefix);
    let arena = arena_at(format!("{SERVER_NAME}:{port}{prefix}"));
    assert_a_holder_without_threads_reconnects(&arena, &proxy);
}
