//! Answers and files without end, under a cap on memory.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::sync::atomic::{AtomicU32, Ordering};

use tenure_system_tests::http_server::{HttpServer, Reply};
use tenure_system_tests::server::free_address;
use tenure_testkit::Arena;

use super::credentials::{ROLE, arena_without_keys};
use super::{Prefix, set};
use crate::fixture::Fixture;

#[track_caller]
fn assert_refused(arena: &Arena, words: &str, limit: &str) {
    let capped = format!(r#"ulimit -d 150000; exec "$TENURE" {words}"#);
    let said = arena.expect_of(74, &capped).stderr;
    assert!(said.contains(limit), "{said}");
}

#[test]
fn a_listing_without_end_is_refused() {
    let pages = AtomicU32::new(0);
    let (far, _server) = Prefix::new().behind(move |_| {
        let next = pages.fetch_add(1, Ordering::SeqCst);
        let page = format!(
            "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>{next}</NextContinuationToken>\
             <Contents><Key>role-{next}</Key><Size>1</Size></Contents></ListBucketResult>"
        );
        Reply::new(200, &page)
    });
    assert_refused(&far.arena(), "status", "1,000 pages");
}

#[test]
fn an_answer_without_end_is_refused() {
    for (beginning, limit) in [("etag: \"1\"\r\n\r\n", "4 MiB"), ("etag: ", "headers")] {
        let server = TcpListener::bind(free_address()).unwrap();
        let arena = Prefix::new().at(server.local_addr().unwrap()).arena();
        std::thread::spawn(move || {
            let (mut client, _) = server.accept().unwrap();
            write!(client, "HTTP/1.1 200 OK\r\n{beginning}").unwrap();
            while client.write_all(&[b'a'; 1 << 16]).is_ok() {}
        });
        assert_refused(&arena, "run job --wait -- true", limit);
    }
}

#[test]
fn a_file_or_a_program_without_end_is_refused() {
    let issuer = HttpServer::start(|_| Reply::new(404, ""));
    let url = format!("http://{}", issuer.address());
    let profile = ("AWS_CONFIG_FILE", "config");
    for (variables, limit) in [
        (&[("AWS_CONFIG_FILE", "/dev/zero")][..], "4 MiB"),
        (&[("AWS_SHARED_CREDENTIALS_FILE", "/dev/zero")], "4 MiB"),
        (
            &[
                ("AWS_WEB_IDENTITY_TOKEN_FILE", "/dev/zero"),
                ("AWS_ROLE_ARN", ROLE),
            ],
            "4 MiB",
        ),
        (
            &[
                ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "/dev/zero"),
                ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &url),
            ],
            "4 MiB",
        ),
        (&[profile, ("AWS_CA_BUNDLE", "/dev/zero")], "4 MiB"),
        (&[profile], "1 MiB"),
    ] {
        let mut arena = arena_without_keys(&issuer, "AWS_ENDPOINT_URL_STS");
        fs::write(
            arena.path("config"),
            "[default]\ncredential_process = yes\n",
        )
        .unwrap();
        set(&mut arena, variables);
        assert_refused(&arena, "run job --wait -- true", limit);
    }
    let mut arena = Prefix::new().arena();
    set(
        &mut arena,
        &[("AWS_ENDPOINT_URL", &url.replace("http", "https"))],
    );
    set(
        &mut arena,
        &[("SSL_CERT_FILE", "/dev/zero"), ("SSL_CERT_DIR", "")],
    );
    assert_refused(&arena, "run job --wait -- true", "4 MiB");
}
