//! Servers that restart, fill up, turn read-only and fail over.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use tempfile::TempDir;
use tenure::Error;
use tenure_system_tests::postgres::{Postgres, Session};
use tenure_system_tests::proxy::{Link, Proxy};
use tenure_testkit::eventually;

use super::{SERVER, arena_at, database, open};
use crate::conformance::library::await_lost;
use crate::conformance::outages::Pair;
use crate::fixture::{Deployment, endless, job};

const END_SESSIONS: &str =
    "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 'app'";

/// A server whose user has its password in a file.
pub struct Guarded {
    server: Postgres,
    database: String,
    home: TempDir,
}

impl Deployment for Guarded {
    fn start() -> Self {
        let server = Postgres::start(&["password_encryption=md5"]);
        server.sql("postgres", "CREATE USER by_md5 IN ROLE app");
        let (database, home) = (server.make_database(), TempDir::new().unwrap());
        let mut guarded = Self {
            server,
            database,
            home,
        };
        guarded.rotate_credentials();
        guarded
    }

    fn variables(&self) -> Vec<(&'static str, OsString)> {
        let url = format!(
            "postgres://by_md5@{}/{}",
            self.server.address, self.database
        );
        vec![
            ("TENURE_STORE", url.into()),
            ("HOME", self.home.path().into()),
        ]
    }

    fn restart(&mut self) {
        self.server.restart();
    }

    fn signal(&self, signal: Signal) {
        self.server.signal(signal);
    }

    fn rotate_credentials(&mut self) {
        let (password, new) = (fastrand::u64(..), self.home.path().join("new"));
        fs::write(&new, format!("*:*:*:by_md5:{password}\n")).unwrap();
        fs::set_permissions(&new, PermissionsExt::from_mode(0o600)).unwrap();
        self.server.sql(
            "postgres",
            &format!("ALTER USER by_md5 PASSWORD '{password}'"),
        );
        fs::rename(new, self.home.path().join(".pgpass")).unwrap();
    }
}

outage_conformance!(Guarded);

#[test]
fn too_many_clients_and_a_read_only_server_are_waited_through() {
    let server = Postgres::start(&["max_connections=12"]);
    let url = format!(
        "postgres://app@{}/{}",
        server.address,
        server.make_database()
    );
    let arena = arena_at(&url);

    let mut crowd = Vec::new();
    eventually("the server is full", || {
        crowd.push(Session::new(&url));
        crowd.last_mut().unwrap().ask("SELECT 1") != "1" || crowd.len() == 9
    });
    arena.expect(69, "run job -- true");
    let mut first = arena.start("--wait", "true");
    eventually("it says why it waits", || {
        first.stderr().contains("connection slots")
    });
    drop(crowd);
    first.assert_exit(0);

    let mut pair = Pair::lasting(&arena);
    pair.fill_up();
    server.set("default_transaction_read_only", "on");
    let mut second = arena.start("--wait", "true");
    eventually("it says why it waits", || {
        second.stderr().contains("read-only")
    });
    server.sql("postgres", END_SESSIONS);
    arena.expect(0, "status");
    server.set("default_transaction_read_only", "off");
    second.assert_exit(0);
    pair.hand_over();
    pair.assert_never_two();
}

#[test]
fn the_primary_is_found_among_the_hosts_also_after_a_failover() {
    let mut primary = Postgres::start(&[]);
    let (name, replica) = (primary.make_database(), primary.replica());
    let arena = arena_at(&format!(
        "postgres://app@{},{}/{name}",
        replica.address, primary.address
    ));
    let mut pair = Pair::lasting(&arena);
    pair.fill_up();
    let written = primary.sql(&name, "SELECT pg_current_wal_insert_lsn()");
    let has_all = format!("SELECT pg_last_wal_replay_lsn() >= '{written}'");
    eventually("the replica has caught up", || {
        replica.sql(&name, &has_all) == "t"
    });

    // It may be behind, so it answers no question.
    let stale = open(&format!("postgres://app@{}/{name}", replica.address)).statuses();
    assert!(matches!(stale, Err(Error::Unverified { .. })), "{stale:?}");

    primary.crash();
    pair.await_complaint("read-only");
    replica.sql(&name, "SELECT pg_promote()");
    pair.hand_over();
    pair.assert_never_two();
}

#[test]
fn a_claim_that_a_failover_forgot_is_lost_at_its_next_pulse_and_fences_nothing() {
    let mut primary = Postgres::start(&[]);
    let name = primary.make_database();
    arena_at(&format!("postgres://app@{}/{name}", primary.address)).expect(0, "run job -- true");
    let replica = primary.replica();
    replica.set("primary_conninfo", "");
    eventually("it hears no more", || {
        replica.sql(&name, "TABLE pg_stat_wal_receiver").is_empty()
    });
    let store = open(&format!(
        "postgres://app@{},{}/{name}",
        primary.address, replica.address
    ));
    let mut forgotten = store.claim(&job()).timing(endless()).acquire().unwrap();

    primary.crash();
    replica.sql(&name, "SELECT pg_promote()");
    let _successor = store.claim(&job()).acquire().unwrap();
    let fence = format!("SELECT tenure_fence('job', '{}')", forgotten.token());
    assert!(
        Session::new(&replica.superuser_url(&name))
            .ask(&fence)
            .contains("not the current")
    );
    await_lost(&mut forgotten);
}

#[test]
fn a_silent_host_leaves_time_for_the_next() {
    let silent = Proxy::to(SERVER.address);
    silent.set(Link::Silent);
    let url = database()
        .url()
        .replace('@', &format!("@{},", silent.address()));
    arena_at(&url).expect(0, "run job -- true");
}
