//! The etcd store.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use tenure::{OnCorrupt, Pulse, Role, State, Store, Timing};
use tenure_etcd::Credentials;
use tenure_system_tests::etcd::Etcd;
use tenure_system_tests::http_server::HttpServer;
use tenure_system_tests::proxy::{Link, Proxy};
use tenure_system_tests::server::free_address;
use tenure_testkit::{Arena, Run, eventually, project};

use crate::conformance::library::{await_held, await_lost};
use crate::fixture::{Fixture, Remote, endless, job, short};

pub static SERVER: LazyLock<Etcd> = LazyLock::new(Etcd::single);

pub struct Prefix {
    endpoints: String,
    pub prefix: String,
}

impl Prefix {
    fn key(&self, role: &Role, suffix: &str) -> String {
        format!("{}/{role}.{suffix}", self.prefix)
    }
}

impl Fixture for Prefix {
    fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self {
            endpoints: SERVER.members[0].address.to_string(),
            prefix: format!("/test/{}", NEXT.fetch_add(1, Ordering::Relaxed)),
        }
    }

    fn open(&self) -> Store {
        let url = format!("etcd://{}{}", self.endpoints, self.prefix);
        tenure_etcd::open(&url, &Credentials::default()).unwrap()
    }

    fn delete(&self, role: &Role) {
        SERVER.control(&["del", "--prefix", &self.key(role, "")]);
    }

    fn damage(&self, role: &Role) {
        SERVER.control(&["put", &self.key(role, "record"), "not a record"]);
    }

    fn copy_at(&self, place: &str) -> String {
        let key = place.strip_prefix("the key ").unwrap();
        SERVER.control(&["get", "--print-value-only", key])
    }
}

impl Remote for Prefix {
    fn behind_proxy(&self) -> (Self, Proxy) {
        let proxy = Proxy::to(SERVER.members[0].address);
        let (endpoints, prefix) = (proxy.address().to_string(), self.prefix.clone());
        (Self { endpoints, prefix }, proxy)
    }
}

conformance!(Prefix);
remote_conformance!(Prefix);

#[test]
fn all_that_the_first_release_stored_opens() {
    crate::conformance::releases::all_that_the_first_release_stored_opens::<Prefix>();
}

/// Only in the read with which a new watch catches up, if the server has been written to since the last look.
const CATCH_UP: &str = r#""revision":"0""#;

fn keep_changing_other_keys(proxy: &Proxy) {
    let busy = Prefix::new().open();
    proxy.before_each_reply(move || drop(busy.claim(&job()).acquire().unwrap()));
}

#[test]
fn a_pulse_is_two_requests_also_while_other_keys_change() {
    let (far, proxy) = Prefix::new().behind_proxy();
    keep_changing_other_keys(&proxy);
    let mut lease = far.open().claim(&job()).acquire().unwrap();
    let mut pulse = || assert!(matches!(lease.pulse(), Pulse::Held));
    let before = proxy.count("POST /");
    (0..20).for_each(|_| pulse());
    assert_eq!(proxy.count("POST /") - before, 40);

    far.delete(&job());
    await_lost(&mut lease);
}

#[test]
fn the_holder_keeps_its_role_when_the_leader_is_killed() {
    let mut cluster = Etcd::start(3, &[]);
    let leader = cluster.leader();
    let from_leader = (0..3).map(|it| cluster.members[(leader + it) % 3].address.to_string());
    let store = format!("--store etcd://{}", Vec::from_iter(from_leader).join(","));
    let arena = Arena::new();
    let holder = arena.holder(&format!("{store} --ttl 15s --pulse 200ms"), "work A");
    let _standby = arena.start(&format!("{store} --wait"), "work B");
    arena.await_work("A");

    cluster.members[leader].server.kill();
    // A second tenure, begun after the kill, measures out a TTL.
    let timer = format!("run timer {store} --wait --ttl 15s --");
    arena
        .tenure(&format!(
            "{timer} sh -c 'kill -9 $(cut -d \" \" -f 4 /proc/$PPID/stat)'"
        ))
        .status()
        .unwrap();
    arena.expect(0, &format!("{timer} true"));
    arena.await_work("A");
    assert_eq!((arena.count("B"), holder.stderr()), (0, String::new()));

    arena.expect(0, &format!("stop job {store}"));
    arena.assert_clean_takeover();
}

#[test]
fn endpoints_that_are_down_or_silent_are_passed_over() {
    let near = Prefix::new();
    let (_, silent) = near.behind_proxy();
    silent.set(Link::Silent);
    let endpoints = format!("{},{},{}", free_address(), silent.address(), near.endpoints);
    let store = Prefix { endpoints, ..near }.open();
    await_held(&mut store.claim(&job()).acquire().unwrap());
}

#[test]
fn a_slow_server_costs_no_pulse_and_is_asked_once_for_each() {
    let (far, proxy) = Prefix::new().behind_proxy();
    let timing = Timing::from_ttl(Duration::from_secs(7)).unwrap();
    let mut lease = far.open().claim(&job()).timing(timing).acquire().unwrap();
    // More than a quarter of the TTL, after which a silent endpoint is passed over.
    proxy.set(Link::Slow(Duration::from_secs(2)));
    let mut pulse = || assert!(matches!(lease.pulse(), Pulse::Held));
    pulse();
    let before = proxy.count("POST /v3/lease/keepalive");
    (0..4).for_each(|_| pulse());
    // An answer that takes half as long again as the last is rightly asked for twice.
    let asked = proxy.count("POST /v3/lease/keepalive") - before;
    assert!((4..=6).contains(&asked), "{asked}");
}

#[test]
fn a_command_starts_and_runs_undisturbed_on_a_slow_server() {
    let (far, proxy) = Prefix::new().behind_proxy();
    proxy.set(Link::Slow(Duration::from_millis(1800)));
    let ran = far.arena().expect(0, "run job --ttl 9s -- sleep 10");
    assert!(!ran.stderr.contains("suspended"), "{ran:?}");
}

#[test]
fn status_shows_the_ttl_that_etcd_granted() {
    let store = Prefix::new().open();
    let timing = Timing::from_ttl(Duration::from_millis(900)).unwrap();
    let mut lease = store.claim(&job()).timing(timing).acquire().unwrap();
    eventually("it frees later than the TTL that was asked for", || {
        await_held(&mut lease);
        let status = store.status(&job()).unwrap();
        status.frees_in > Some(timing.ttl())
            && status.holder.unwrap().ttl == Some(Duration::from_secs(2))
    });
}

#[test]
fn a_request_to_stop_does_not_wait_for_a_pulse() {
    let arena = Prefix::new().arena();
    let mut holder = arena.holder("--ttl 15m --pulse 5m", "work A");
    let _stop = Run::spawn(&mut arena.tenure("stop job"));
    holder.assert_exit(143);
}

#[test]
fn a_gateway_that_is_off_is_named() {
    let (etcd, arena) = (
        Etcd::start(1, &["--enable-grpc-gateway=false"]),
        Arena::new(),
    );
    let run = format!(
        "run job --wait --store etcd://{} -- true",
        etcd.members[0].address
    );
    assert!(arena.expect(74, &run).stderr.contains("gateway off"));
}

#[test]
fn format_1_keys_are_read_and_their_epoch_is_followed() {
    let fixture = Prefix::new();
    let stored = project("crates/tenure-etcd/fixtures/format-1-record.json");
    let stored = std::fs::read_to_string(stored).unwrap();
    SERVER.control(&["put", &fixture.key(&job(), "record"), &stored]);
    let status = fixture.open().status(&job()).unwrap();
    assert_eq!(status.state, State::Stale);
    let epoch = status.holder.unwrap().epoch.unwrap();
    assert_eq!(
        fixture.open().claim(&job()).acquire().unwrap().epoch(),
        epoch + 1
    );
}

#[test]
fn a_pulse_finds_a_deletion_past_an_endpoint_that_has_gone_silent() {
    let near = Prefix::new();
    let (_, proxy) = near.behind_proxy();
    let endpoints = format!("{},{}", proxy.address(), near.endpoints);
    let both = Prefix {
        endpoints,
        prefix: near.prefix.clone(),
    };
    let mut lease = both.open().claim(&job()).acquire().unwrap();
    await_held(&mut lease);

    proxy.set(Link::Silent);
    near.delete(&job());
    assert!(matches!(lease.pulse(), Pulse::Lost(_)));
}

#[test]
fn nobody_claims_while_the_server_vouches_for_a_holder_whose_record_is_gone_or_damaged() {
    let fixture = Prefix::new();
    let lease = fixture.open().claim(&job()).acquire().unwrap();
    let rival = fixture.open().claim(&job()).timing(short());
    let rival = rival.on_corrupt(OnCorrupt::Reclaim);
    fixture.damage(&job());
    assert!(rival.clone().acquire().is_err());
    SERVER.control(&["del", &fixture.key(&job(), "record")]);
    assert!(rival.clone().acquire().is_err());
    lease.release().unwrap();
    await_held(&mut rival.acquire().unwrap());
}

#[test]
fn the_history_stays_bounded_and_keeps_the_newest_tenures() {
    let fixture = Prefix::new();
    let claim = fixture.open().claim(&job()).reason("long ".repeat(200));
    let epochs = Vec::from_iter((0..120).map(|_| claim.clone().acquire().unwrap().epoch()));
    let history = fixture.open().history(&job()).unwrap();
    let told = history.iter().map(|it| it.holder.epoch.unwrap());
    assert!(history.len() >= 20 && told.eq(epochs.into_iter().rev().take(history.len())));
    let prefix = format!("{}/+job/history/", fixture.prefix);
    let keys = SERVER.control(&["get", "--prefix", "--keys-only", &prefix]);
    assert!(keys.split_whitespace().count() < 60, "{keys}");
}

#[test]
fn the_first_standby_takes_over_with_one_request() {
    let near = Prefix::new();
    let (far, proxy) = near.behind_proxy();
    keep_changing_other_keys(&proxy);
    let holder = near.open().claim(&job()).acquire().unwrap();
    let standby = far.open().claim(&job()).timing(endless()).wait();
    let standby = std::thread::spawn(|| standby.acquire().unwrap());
    eventually("it is ready", || {
        proxy.count(CATCH_UP) == 1 && proxy.count("POST /v3/lease/grant") == 1
    });
    let before = proxy.count("POST /");
    holder.release().unwrap();
    let _successor = standby.join().unwrap();
    assert_eq!(proxy.count("POST /") - before, 1);
    assert!(near.open().status(&job()).unwrap().standbys.is_empty());
}

#[test]
fn a_release_between_the_read_of_a_standby_and_its_watch_is_not_missed() {
    let near = Prefix::new();
    let (far, proxy) = near.behind_proxy();
    let holder = near.open().claim(&job()).timing(endless()).acquire();
    let holder = Mutex::new(Some(holder.unwrap()));
    // The reply to the first read is on its way, and says that the role is held.
    proxy.before_each_reply(move || drop(holder.lock().unwrap().take()));
    let standby = far.open().claim(&job()).timing(endless()).wait();
    let standby = std::thread::spawn(|| standby.acquire().unwrap());
    eventually("it takes over", || standby.is_finished());
    let _successor = standby.join().unwrap();
    assert!(proxy.count("POST /v3/watch") > 0);
}

#[test]
fn a_role_is_read_without_those_whose_names_begin_alike() {
    let near = Prefix::new();
    for other in ["job-1", "job_1", "jobs", "job.1"] {
        let role = Role::named(other).unwrap();
        drop(near.open().claim(&role).owner("other").acquire().unwrap());
    }
    let (server, sent) = (
        SERVER.members[0].address,
        std::sync::Arc::new(Mutex::new(String::new())),
    );
    let noted = sent.clone();
    let front = HttpServer::start(move |request| {
        let reply = request.forward(server);
        *noted.lock().unwrap() += &String::from_utf8_lossy(&reply.0);
        reply
    });
    let endpoints = front.address().to_string();
    let store = Prefix { endpoints, ..near }.open();
    store.status(&job()).unwrap();
    store.history(&job()).unwrap();
    assert!(!sent.lock().unwrap().contains("kvs"));
    store.statuses().unwrap();
    assert!(sent.lock().unwrap().contains("kvs"));
}

#[test]
fn a_claim_and_a_release_are_one_request_each() {
    crate::conformance::network::a_claim_and_a_release_are_one_request_each_and_still_meet_a_pause_or_a_rival::<Prefix>("POST /v3/");
}
