//! What happens to an etcd over the years: restarts, restores, a full disk and new credentials.

use std::ffi::OsString;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use rustix::process::Signal;
use tenure::{Pulse, State, Store};
use tenure_etcd::Credentials;
use tenure_system_tests::certificates::{Certificates, SERVER_NAME};
use tenure_system_tests::etcd::Etcd;
use tenure_system_tests::proxy::{Link, Proxy};
use tenure_testkit::{Arena, LONG, Run, eventually, expect, json};

use crate::conformance::library::{await_held, state};
use crate::etcd_security::{require_login, secure_etcd};
use crate::fixture::{Deployment, endless, job};
use crate::names::{assert_a_failing_resolver_is_an_outage, isolate_names, set_resolves};

/// Three members, with TLS, client certificates and logins.
pub struct SecureCluster {
    etcd: Etcd,
    certificates: Certificates,
}

impl Deployment for SecureCluster {
    fn start() -> Self {
        let certificates = Certificates::new("/O=app");
        let mut etcd = secure_etcd(3, &certificates);
        require_login(&mut etcd);
        fs::write(certificates.path("password"), "hunter2\n").unwrap();
        Self { etcd, certificates }
    }

    fn variables(&self) -> Vec<(&'static str, OsString)> {
        let file = |name| self.certificates.path(name).into();
        let endpoints = self.etcd.urls().replace("https://", "");
        vec![
            ("TENURE_STORE", format!("etcds://{endpoints}").into()),
            ("ETCDCTL_CACERT", file("ca.pem")),
            ("ETCDCTL_CERT", file("client.pem")),
            ("ETCDCTL_KEY", file("client.key")),
            ("ETCDCTL_USER", "app".into()),
            ("ETCDCTL_PASSWORD_FILE", file("password")),
        ]
    }

    fn restart(&mut self) {
        self.etcd.restart();
    }

    fn signal(&self, signal: Signal) {
        let members = self.etcd.members.iter();
        members.for_each(|member| member.server.signal(signal));
    }

    fn change_leader(&mut self) {
        self.etcd.change_leader();
    }

    /// etcd reads its authority only when it starts.
    fn rotate_credentials(&mut self) {
        let file = self.certificates.path("password");
        fs::write(&file, format!("{:x}\n", fastrand::u64(..))).unwrap();
        let mut change = self
            .etcd
            .etcdctl(&["user", "passwd", "app", "--interactive=false"]);
        expect(0, change.stdin(fs::File::open(file).unwrap()));
        self.certificates.replace_all();
        self.etcd.restart();
    }
}

outage_conformance!(SecureCluster);

/// One member, without security.
struct Single(Etcd);

impl Single {
    fn start() -> (Self, Arena) {
        let (single, mut arena) = (Self(Etcd::single()), Arena::new());
        arena.variables = vec![("TENURE_STORE", single.url().into())];
        (single, arena)
    }

    fn url(&self) -> String {
        format!("etcd://{}", self.0.members[0].address)
    }

    fn open(&self) -> Store {
        tenure_etcd::open(&self.url(), &Credentials::default()).unwrap()
    }

    fn save(&self, arena: &Arena) {
        let file = arena.path("snapshot");
        self.0
            .control(&["snapshot", "save", file.to_str().unwrap()]);
    }

    fn restore(&mut self, arena: &Arena) {
        self.0.restore(&arena.path("snapshot"));
    }

    fn revision(&self) -> u64 {
        let found = json(&self.0.control(&["get", "any", "--write-out=json"]));
        found["header"]["revision"].as_u64().unwrap()
    }
}

#[test]
fn after_a_restore_a_release_does_not_touch_a_successor_at_the_same_revision() {
    let (mut etcd, arena) = Single::start();
    etcd.save(&arena);
    let forgotten = etcd.open().claim(&job()).acquire().unwrap();
    let revision = etcd.revision();
    etcd.restore(&arena);
    let mut successor = etcd.open().claim(&job()).acquire().unwrap();
    assert_eq!(etcd.revision(), revision);

    forgotten.release().unwrap();
    assert_eq!(state(&etcd.open()), State::Held);
    await_held(&mut successor);
}

#[test]
fn after_a_restore_a_lease_that_lives_on_does_not_hide_a_successor() {
    let (mut etcd, arena) = Single::start();
    let first = etcd.open().claim(&job()).acquire().unwrap();
    let claim = etcd.open().claim(&job()).timing(endless()).wait();
    let standby = thread::spawn(move || claim.acquire().unwrap());
    eventually("the standby has its lease ready", || {
        etcd.0
            .control(&["lease", "list"])
            .contains("found 2 leases")
    });
    etcd.save(&arena);
    let token = first.token().to_owned();
    first.release().unwrap();
    let mut forgotten = standby.join().unwrap();
    await_held(&mut forgotten);
    let revision = etcd.revision();

    etcd.restore(&arena);
    while etcd.revision() < revision {
        etcd.0.control(&["put", "filler", "x"]);
    }
    etcd.open().fence(&job(), &token).unwrap();
    assert!(matches!(forgotten.pulse(), Pulse::Lost(_)));
}

#[test]
fn after_a_restore_each_standby_gives_the_forgotten_holder_its_ttl() {
    let (mut etcd, arena) = Single::start();
    etcd.save(&arena);
    let proxy = Proxy::to(etcd.0.members[0].address);
    let far = format!("--store etcd://{} --ttl 12s --pulse 200ms", proxy.address());
    let _holder = arena.holder(&far, "stubborn A; wait");
    let _standbys = [arena.standby(), arena.standby()];
    proxy.set(Link::Down);
    etcd.restore(&arena);
    arena.assert_clean_takeover();
}

#[test]
fn a_full_database_is_an_outage_for_a_standby_and_none_for_a_holder() {
    let (mut etcd, arena) = Single::start();
    let mut holder = etcd
        .open()
        .claim(&job())
        .timing(endless())
        .acquire()
        .unwrap();
    etcd.0.members[0].server.add_flag("--quota-backend-bytes=1");
    etcd.0.restart();
    expect(1, &mut etcd.0.etcdctl(&["put", "filler", "x"]));
    await_held(&mut holder);
    assert!(holder.release().is_err());
    assert_eq!(state(&etcd.open()), State::Stale);

    let said = arena.expect(69, "run job -- true").stderr;
    assert!(said.contains("out of space"), "{said}");
    let standby = arena.start(&format!("{LONG} --wait"), "work B");
    eventually("it says so", || standby.stderr().contains("out of space"));
    etcd.0.members[0].server.add_flag("--quota-backend-bytes=0");
    etcd.0.restart();
    etcd.0.control(&["alarm", "disarm"]);
    arena.await_work("B");
}

#[test]
fn status_shows_no_pulse_that_was_not_made() {
    let (mut etcd, _) = Single::start();
    let store = etcd.open();
    let last_pulse = || store.status(&job()).unwrap().holder.unwrap().last_pulse;
    let mut lease = store.claim(&job()).timing(endless()).acquire().unwrap();
    let claimed = SystemTime::now();
    while claimed.elapsed().unwrap() < Duration::from_millis(1200) {
        assert!(last_pulse() <= claimed);
    }
    // The restarted server gives the lease its whole TTL again.
    etcd.0.restart();
    let restarted = SystemTime::now();
    while restarted.elapsed().unwrap() < Duration::from_millis(1200) {
        assert!(last_pulse() <= claimed);
    }
    eventually("a pulse shows", || {
        await_held(&mut lease);
        last_pulse() > restarted
    });
}

#[test]
fn a_failing_resolver_is_an_outage() {
    let (etcd, mut arena) = Single::start();
    let url = format!("etcd://{SERVER_NAME}:{}", etcd.0.members[0].address.port());
    arena.variables = vec![("TENURE_STORE", url.into())];
    assert_a_failing_resolver_is_an_outage(&arena);
}

#[test]
fn a_holder_reconnects_to_its_last_address_while_the_name_does_not_resolve() {
    let (mut etcd, arena) = Single::start();
    isolate_names(&arena);
    set_resolves(&arena, true);
    let port = etcd.0.members[0].address.port();
    let options = format!("{LONG} --store etcd://{SERVER_NAME}:{port}");
    let mut holder = Run::spawn(&mut arena.command("./resolving", &options, "work A"));
    arena.await_word("A");
    set_resolves(&arena, false);
    etcd.0.restart();
    let _stop = Run::spawn(&mut arena.tenure("stop job"));
    holder.assert_exit(143);
}
