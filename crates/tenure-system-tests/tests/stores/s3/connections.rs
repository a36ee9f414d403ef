//! Names, threads for looking them up, and proxies.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use tenure_system_tests::certificates::{Certificates, SERVER_NAME};
use tenure_system_tests::http_server::{HttpServer, Reply};
use tenure_system_tests::minio::{DOMAIN, Minio};
use tenure_system_tests::need_program;
use tenure_testkit::{LONG, Run, binary, eventually, expect};

use super::addressing::arena_by_name;
use super::proxies::{pass, writes_record};
use super::{Prefix, set};
use crate::fixture::Fixture;
use crate::names::{isolate_names, set_resolves};

#[test]
fn a_holder_outlasts_both_the_limit_on_processes_and_a_failure_of_dns() {
    need_program("prlimit");
    let pulses = Arc::new(AtomicU32::new(0));
    let counter = pulses.clone();
    let (far, _proxy) = Prefix::new().behind(move |request| {
        counter.fetch_add(writes_record(&request).into(), Ordering::SeqCst);
        pass(request)
    });
    let mut arena = arena_by_name(&far, DOMAIN);
    expect(
        0,
        arena
            .shell(r#"cp "$0" tenure; chmod -R a+rwX ."#)
            .arg(binary()),
    );
    arena
        .variables
        .push(("TENURE", arena.path("tenure").into()));
    // The limit does not bind root.
    let user = "setpriv --reuid=64124 --regid=64124 --clear-groups";
    let mut run = arena.command(
        &format!("./resolving {user}"),
        LONG,
        "say A; exec sleep 600",
    );
    let mut holder = Run::spawn(&mut run);
    arena.await_word("A");
    let pid = holder.pid().as_raw_nonzero();
    let limit = |soft| arena.expect_of(0, &format!("{user} prlimit --pid {pid} --nproc={soft}:"));
    // Longer than an address counts as fresh.
    let pulse_on = || {
        let began = Instant::now();
        eventually("time has passed", || began.elapsed().as_secs() >= 2);
        let before = pulses.load(Ordering::SeqCst);
        eventually("it pulses", || pulses.load(Ordering::SeqCst) > before + 2);
    };
    limit(1);
    pulse_on();
    fs::write(arena.path("hosts"), "").unwrap();
    limit(100);
    let before = pulses.load(Ordering::SeqCst);
    eventually("it pulses without DNS", || {
        pulses.load(Ordering::SeqCst) > before + 10
    });
    far.arena().expect(0, "stop job");
    holder.assert_exit(143);
}

#[test]
fn no_proxy_takes_spaces_and_covers_subdomains() {
    let certificates = Certificates::new("/CN=app");
    let (minio, proxy) = (
        Minio::start(Some(&certificates)),
        HttpServer::start(|_| Reply::new(403, "")),
    );
    let mut arena = Prefix::new().arena();
    isolate_names(&arena);
    set_resolves(&arena, true);
    let (url, proxy_url) = (
        format!("https://{SERVER_NAME}:{}", minio.address.port()),
        format!("http://{}", proxy.address()),
    );
    set(&mut arena, &[("AWS_ENDPOINT_URL", &url), ("no_proxy", "")]);
    set(
        &mut arena,
        &["ALL_PROXY", "all_proxy", "HTTPS_PROXY"].map(|name| (name, &*proxy_url)),
    );
    arena
        .variables
        .push(("AWS_CA_BUNDLE", certificates.path("ca.pem").into()));
    let run = |list| format!(r#"NO_PROXY='{list}' exec ./resolving "$TENURE" run job -- true"#);
    arena.expect_of(0, &run("localhost, tenure.test"));
    assert_eq!(proxy.take_requests(), [""; 0]);
    let _run = Run::spawn(&mut arena.shell(&run("localhost, ure.test")));
    eventually("the proxy is asked", || !proxy.take_requests().is_empty());
}
