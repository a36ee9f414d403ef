//! An etcd lease whose renewal cannot be believed, or that ends before its time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use serde_json::json;
use tenure::{Pulse, Store};
use tenure_etcd::Credentials;
use tenure_system_tests::etcd::Etcd;
use tenure_system_tests::http_server::{HttpServer, Reply};
use tenure_system_tests::need_program;
use tenure_system_tests::proxy::{Link, Proxy};
use tenure_testkit::{Arena, Run, eventually};

use crate::conformance::library::await_held;
use crate::etcd::{Prefix, SERVER};
use crate::fixture::{Fixture, endless, job};

fn open(url: &str) -> Store {
    tenure_etcd::open(&format!("etcd://{url}"), &Credentials::default()).unwrap()
}

#[test]
fn a_leader_whose_disk_has_stalled_confirms_no_pulse() {
    need_program("strace");
    let (cluster, arena) = (Etcd::start(3, &[]), Arena::new());
    let leader = &cluster.members[cluster.leader()];
    let claim = open(&leader.address.to_string()).claim(&job());
    let mut lease = claim.timing(endless()).acquire().unwrap();
    await_held(&mut lease);

    let pid = leader.server.pid().unwrap().as_raw_nonzero();
    let strace = "exec strace -f -e trace=fdatasync -e inject=fdatasync:delay_enter=200s";
    let tracer = Run::spawn(&mut arena.shell(&format!("{strace} -p {pid}")));
    eventually("it is traced", || tracer.stderr().contains("attached"));
    let write = format!(
        "etcdctl --endpoints={} --command-timeout=1s put a b",
        leader.address
    );
    arena.expect_of(1, &write);
    assert!(!matches!(lease.pulse(), Pulse::Held));
}

/// A way to the server, on which keep-alives are answered from an earlier term while the flag is set.
fn behind_deposed_leader(prefix: &Prefix) -> (Store, Arc<AtomicBool>, HttpServer) {
    let is_deposed = Arc::new(AtomicBool::new(true));
    let flag = is_deposed.clone();
    let front = HttpServer::start(move |request| {
        if !request.target.ends_with("keepalive") || !flag.load(SeqCst) {
            return request.forward(SERVER.members[0].address);
        }
        let kept = json!({"result": {"header": {"raft_term": "1"}, "TTL": "900"}});
        Reply::new(200, &kept.to_string())
    });
    let store = open(&format!("{}{}", front.address(), prefix.prefix));
    (store, is_deposed, front)
}

#[test]
fn a_keep_alive_from_an_earlier_term_is_no_pulse() {
    let (store, is_deposed, _front) = behind_deposed_leader(&Prefix::new());
    let mut lease = store.claim(&job()).timing(endless()).acquire().unwrap();
    assert!(matches!(lease.pulse(), Pulse::Contended(_)));
    is_deposed.store(false, SeqCst);
    await_held(&mut lease);
}

#[test]
fn a_standby_does_not_begin_on_a_keep_alive_from_an_earlier_term() {
    let near = Prefix::new();
    let (store, is_deposed, front) = behind_deposed_leader(&near);
    let holder = near.open().claim(&job()).acquire().unwrap();
    let timing = tenure::Timing::new(endless().ttl(), std::time::Duration::from_millis(200));
    let claim = store.claim(&job()).timing(timing.unwrap()).wait();
    let standby = thread::spawn(|| claim.acquire().unwrap());
    let await_keep_alives = |count| {
        let mut seen = 0;
        eventually("it keeps its lease alive", || {
            seen += front
                .take_requests()
                .iter()
                .filter(|it| it.ends_with("keepalive"))
                .count();
            seen >= count || standby.is_finished()
        });
    };
    await_keep_alives(1);
    holder.release().unwrap();
    await_keep_alives(8);
    assert!(!standby.is_finished());
    is_deposed.store(false, SeqCst);
    await_held(&mut standby.join().unwrap());
}

#[test]
fn a_standby_gives_a_holder_whose_lease_is_revoked_its_ttl() {
    let (etcd, mut arena) = (Etcd::single(), Arena::new());
    let (address, proxy) = (etcd.members[0].address, Proxy::to(etcd.members[0].address));
    arena.variables = vec![("TENURE_STORE", format!("etcd://{address}").into())];
    let far = format!("--store etcd://{} --ttl 10s --pulse 200ms", proxy.address());
    let _holder = arena.holder(&far, "stubborn A; wait");
    let listed = etcd.control(&["lease", "list"]);
    let _standby = arena.standby();
    proxy.set(Link::Down);
    etcd.control(&["lease", "revoke", listed.lines().last().unwrap()]);
    arena.assert_clean_takeover();
}
