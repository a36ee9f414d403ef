//! How many connections there are, what they carry, and what becomes of idle ones.

use std::thread;
use std::time::Duration;

use tenure::{Pulse, Role, Timing};
use tenure_system_tests::postgres::Postgres;
use tenure_system_tests::proxy::Link;
use tenure_testkit::eventually;

use super::{Database, arena_at, database, open};
use crate::fixture::{Fixture, Remote, endless, job};

#[test]
fn many_roles_and_standbys_share_one_connection() {
    let database = database();
    let roles = Vec::from_iter((0..20).map(|number| Role::new(&format!("r{number}")).unwrap()));
    let claim = |role| open(&database.url()).claim(role).timing(endless());
    let leases = Vec::from_iter(roles.iter().map(|role| claim(role).acquire().unwrap()));
    thread::scope(|scope| {
        for role in &roles {
            scope.spawn(|| claim(role).wait().acquire().unwrap());
        }
        eventually("all stand by", || {
            let tickets =
                database.sql("SELECT count(*) FROM tenure_entries WHERE key LIKE '%.queue'");
            tickets == "20"
        });
        let count = database.sessions("true");
        drop(leases);
        assert_eq!(count, 1);
    });
}

#[test]
fn a_request_to_stop_is_heard_without_a_pulse_also_after_the_connections_were_closed() {
    let database = database();
    let (far, proxy) = database.behind_proxy();
    let arena = far.arena();
    let mut holder = arena.holder("--ttl 15m --pulse 5m", "work A");
    eventually("it listens", || proxy.count("LISTEN") == 1);
    database.sql("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND usename = 'app'");
    arena.expect(0, "stop job");
    holder.assert_exit(143);
}

#[test]
fn a_pulse_is_one_request_that_notifies_nobody() {
    let (far, proxy) = database().behind_proxy();
    let mut listener = far.session();
    let mut lease = far
        .open()
        .claim(&job())
        .timing(endless())
        .acquire()
        .unwrap();
    listener.run("LISTEN tenure");
    let before = proxy.count("SET TRANSACTION");
    (0..5).for_each(|_| assert!(matches!(lease.pulse(), Pulse::Held)));
    assert_eq!(proxy.count("SET TRANSACTION"), before + 5);
    listener.run("SELECT ''");
    lease.release().unwrap();
    eventually("it hears of the release", || {
        listener.ask("SELECT ''").contains("public job")
    });
}

#[test]
fn a_connection_that_was_closed_while_idle_costs_no_error() {
    let database = database();
    let name = &database.name;
    database.sql(&format!(
        "ALTER USER app IN DATABASE {name} SET idle_session_timeout = '1s'"
    ));
    let mut lease = database
        .open()
        .claim(&job())
        .timing(endless())
        .acquire()
        .unwrap();
    eventually("it is closed", || database.sessions("true") == 0);
    assert!(matches!(lease.pulse(), Pulse::Held));
}

#[test]
fn a_pulse_waits_for_another_threads_call_no_longer_than_its_limit() {
    let (far, proxy) = database().behind_proxy();
    let (store, timing) = (
        far.open(),
        Timing::from_ttl(Duration::from_secs(4)).unwrap(),
    );
    let mut lease = store.claim(&job()).timing(timing).acquire().unwrap();
    proxy.set(Link::Deaf);
    let before = proxy.count("SET TRANSACTION");
    thread::scope(|scope| {
        let listing = scope.spawn(|| store.statuses());
        eventually("the listing is under way", || {
            proxy.count("SET TRANSACTION") > before
        });
        assert!(matches!(lease.pulse(), Pulse::Contended(_)));
        assert!(!listing.is_finished());
        proxy.set(Link::Down);
    });
}

#[test]
fn records_are_committed_synchronously_whatever_the_default() {
    let database = database();
    database.arena().expect(0, "run first -- true");
    database.sql(&format!(
        "ALTER DATABASE {} SET synchronous_commit = off;
         CREATE TABLE seen (setting text);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
             INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL;
         END $$;
         CREATE TRIGGER note AFTER INSERT OR UPDATE ON tenure_entries FOR EACH ROW
             WHEN (NEW.key = 'job') EXECUTE FUNCTION note()",
        database.name
    ));
    let mut lease = database.open().claim(&job()).acquire().unwrap();
    assert!(matches!(lease.pulse(), Pulse::Held));
    lease.release().unwrap();
    assert_eq!(database.sql("TABLE seen"), "on\non\non");
}

#[test]
fn a_pooler_is_left_with_no_session_state() {
    let database = Database::<true>::new();
    let arena = database.arena();
    let (holder, _standby) = (arena.holder("", "work A"), arena.standby());
    holder.signal(rustix::process::Signal::TERM);
    arena.assert_clean_takeover();
    let mut session = database.session();
    for _ in 0..6 {
        session.run("SELECT pg_listening_channels(); SELECT name FROM pg_prepared_statements");
        assert_eq!(session.ask("SHOW lock_timeout"), "0");
    }
}

#[test]
fn standbys_far_back_leave_a_full_server_its_connections_and_all_are_served_in_order() {
    let server = Postgres::start(&["max_connections=32"]);
    let name = server.make_database();
    let arena = arena_at(&format!("postgres://app@{}/{name}", server.address));
    let holder = arena.holder("", "say A; await go");
    let stand_by = |number: u32| {
        let standby = arena.start("--wait", &format!("say {number}"));
        standby.await_standing_by();
        standby
    };
    let standbys = Vec::from_iter((0..40).map(stand_by));
    eventually("there is room", || {
        server.sql(
            &name,
            "SELECT count(*) <= 24 FROM pg_stat_activity WHERE usename = 'app'",
        ) == "t"
    });
    arena.touch("go");
    [holder]
        .into_iter()
        .chain(standbys)
        .for_each(|mut it| it.assert_exit(0));
    assert_eq!(
        arena.log()[1..],
        Vec::from_iter((0..40).map(|it| it.to_string()))
    );
}

#[test]
fn a_handover_makes_no_standby_but_the_next_read_the_queue() {
    let (far, proxy) = database().behind_proxy();
    let holder = far.open().claim(&job()).acquire().unwrap();
    let standbys = Vec::from_iter((1..=20).map(|count| {
        let claim = far.open().claim(&job()).wait();
        let standby = thread::spawn(|| drop(claim.acquire().unwrap()));
        let store = far.open();
        eventually("it stands by", || {
            store.status(&job()).unwrap().standbys.len() == count
        });
        standby
    }));
    let reads = || proxy.count("WHERE key = 'job.queue')");
    let before = reads();
    drop(holder);
    standbys.into_iter().for_each(|it| it.join().unwrap());
    // If each change made all read, there would be over 200.
    assert!(reads() - before <= 100, "{}", reads() - before);
}

#[test]
fn requests_that_are_ready_together_share_a_round_trip() {
    let (far, proxy) = database().behind_proxy();
    let store = far.open();
    let claim = |number| {
        store
            .claim(&Role::new(&format!("r{number}")).unwrap())
            .timing(endless())
    };
    let mut leases = Vec::from_iter((0..12).map(|it| claim(it).acquire().unwrap()));
    proxy.set(Link::Slow(Duration::from_millis(500)));
    let before = proxy.count("SET TRANSACTION");
    thread::scope(|scope| {
        for lease in &mut leases {
            scope.spawn(|| assert!(matches!(lease.pulse(), Pulse::Held)));
        }
    });
    assert!(proxy.count("SET TRANSACTION") - before <= 4);
    proxy.set(Link::Up);
}

#[test]
fn a_claim_and_a_release_are_one_request_each() {
    // The letter that begins a query, and the first byte of its length.
    crate::conformance::network::a_claim_and_a_release_are_one_request_each_and_still_meet_a_pause_or_a_rival::<super::Database>("Q\0\0");
}
