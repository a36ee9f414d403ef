//! `--on-commit` and `tenure_succeed`.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use tenure::{Error, Lease, Once, Role};
use tenure_system_tests::postgres::{Postgres, Session, program};
use tenure_testkit::{Arena, Run, eventually};

use super::fence::{LEVELS, TABLES};
use super::{Database, SERVER, arena_at, database, older_database};
use crate::fixture::{Fixture, endless, job};

/// Gives the arena the script `work LEVEL STEP`, which does its key's work. It says `STEP` and waits
/// there, if that is `before`, `in` or `after` its commit.
fn add_work(arena: &Arena) {
    arena.script(
        "work",
        &format!(
            r#"
        halt() {{ [ "$step" != $1 ] || {{ say $1; await never; }}; }}
        step=$2
        {{
            echo "BEGIN ISOLATION LEVEL $1; INSERT INTO work VALUES ('$TENURE_KEY');"
            echo "SELECT tenure_succeed('$TENURE_ROLE', '$TENURE_TOKEN', '$TENURE_KEY');"
            [ "$step" != in ] || echo "INSERT INTO gate VALUES (0);"
            halt before
            [ "$step" = rollback ] && echo "ROLLBACK;" || echo "COMMIT;"
        }} | {} -XAtq -v ON_ERROR_STOP=1 "$TENURE_STORE" > /dev/null || exit
        halt after"#,
            program("psql")
        ),
    );
}

fn run(arena: &Arena, key: &str, level: &str, step: &str) -> Run {
    let options = format!("--wait --ttl 2s --once {key} --on-commit");
    arena.start(&options, &format!("exec ./work '{level}' {step}"))
}

fn each_key_is_done_once_wherever_its_holder_ends<const IS_POOLED: bool>(level: &str) {
    let database = Database::<IS_POOLED>::new();
    let (arena, mut gatekeeper) = (
        database.arena(),
        Session::new(&SERVER.superuser_url(&database.name)),
    );
    database.session().run(TABLES);
    add_work(&arena);
    let rows =
        |key: &str| database.sql(&format!("SELECT count(*) FROM work WHERE token = '{key}'"));
    run(&arena, "undone", level, "rollback").assert_exit(1);
    assert_eq!(arena.status()["last"]["outcome"], "failed");
    run(&arena, "undone", level, "none").assert_exit(0);
    assert_eq!(
        (rows("undone"), &arena.status()["last"]["outcome"]),
        ("1".into(), &"succeeded".into())
    );

    for (round, signal) in [Signal::KILL, Signal::STOP].into_iter().enumerate() {
        for step in ["before", "in", "after"] {
            let key = format!("{step}-{round}");
            gatekeeper.run("SELECT pg_advisory_lock(1)");
            let holder = run(&arena, &key, level, step);
            eventually(step, || match step {
                "in" => database.sessions("wait_event = 'advisory' AND query = 'COMMIT;'") == 1,
                "before"
                    if database.sessions(
                        "state = 'idle in transaction' AND query LIKE '%tenure_succeed%'",
                    ) == 0 =>
                {
                    false
                }
                _ => arena.count(step) > round,
            });
            holder.signal(signal);
            let mut successor = run(&arena, &key, level, "none");
            if step == "in" {
                eventually("the takeover waits for the commit", || {
                    database.sessions("wait_event = 'advisory'") == 2
                });
            }
            gatekeeper.run("SELECT pg_advisory_unlock_all()");
            successor.assert_exit(0);
            drop(holder);
            run(&arena, &key, level, "none").assert_exit(0);
            assert_eq!(rows(&key), "1", "{key}");
        }
    }
}

#[test]
fn a_key_is_done_once_if_its_holder_is_killed_or_frozen_before_in_or_after_the_commit() {
    thread::scope(|threads| {
        for level in LEVELS {
            threads.spawn(|| each_key_is_done_once_wherever_its_holder_ends::<false>(level));
        }
    });
}

#[test]
fn the_same_holds_through_pgbouncer() {
    thread::scope(|threads| {
        for level in LEVELS {
            threads.spawn(|| each_key_is_done_once_wherever_its_holder_ends::<true>(level));
        }
    });
}

fn succeed(lease: &Lease, key: &str) -> String {
    format!(
        "SELECT tenure_succeed('{}', '{}', '{key}')",
        lease.role(),
        lease.token()
    )
}

#[test]
fn a_commit_fails_for_a_key_that_is_done_or_was_never_begun_and_forget_and_prune_reach_it() {
    let database = older_database("app");
    let (store, mut session) = (database.open(), database.session());
    let once = |key| Once::key(key).unwrap().on_commit();
    let claim = |key| {
        store
            .claim(&job())
            .timing(endless())
            .once(once(key))
            .acquire()
    };
    drop(claim("earlier").unwrap());
    let mut lease = claim("März").unwrap();
    assert_eq!(
        lease.fence().success_sql().unwrap(),
        (
            r#"SELECT "public".tenure_succeed($1, $2, $3)"#.into(),
            ["job", lease.token(), "März"].map(String::from)
        )
    );
    let own = succeed(&lease, "März");
    for (sql, refusal) in [
        (own.clone(), "transaction of its own"),
        (
            format!("BEGIN; {}; COMMIT", succeed(&lease, "April")),
            "never begun",
        ),
        (
            format!("BEGIN; {}; COMMIT", own.replace("'März'", "NULL")),
            "never begun",
        ),
        (
            format!("BEGIN; {}; COMMIT", own.replace(lease.token(), "wrong")),
            "not the current tenure",
        ),
    ] {
        let said = session.ask(&sql);
        assert!(said.contains(refusal), "{sql}: {said}");
        assert!(matches!(lease.succeeded(), Err(Error::Uncommitted { .. })));
    }
    session.run(&format!("BEGIN; {own}; SET CONSTRAINTS ALL IMMEDIATE"));
    // The open transaction has no lock on the list of keys.
    assert!(store.forget(&job(), Some(&once("earlier"))).unwrap());
    session.run("COMMIT");
    assert!(
        session
            .ask(&format!("BEGIN; {own}; COMMIT"))
            .contains("done already")
    );
    lease.succeeded().unwrap();
    drop(lease);
    assert!(matches!(claim("März"), Err(Error::AlreadyDone { .. })));

    assert!(store.forget(&job(), Some(&once("März"))).unwrap());
    let lease = claim("März").unwrap();
    session.run(&format!("BEGIN; {}; COMMIT", succeed(&lease, "März")));
    drop(lease);
    assert_eq!(store.prune(Duration::ZERO).send().unwrap(), []);
    assert_eq!(
        store
            .prune(Duration::ZERO)
            .forget_keys(true)
            .send()
            .unwrap(),
        [job()]
    );
    assert_eq!(
        database.sql("SELECT key FROM tenure_entries WHERE key LIKE 'job%'"),
        ""
    );
}

#[test]
fn a_commit_keeps_what_is_noted_of_each_key_in_any_encoding() {
    let mut database = database();
    database.name += "_latin";
    SERVER.sql(
        "postgres",
        &format!(
            "CREATE DATABASE {} OWNER app ENCODING LATIN1 LOCALE 'C' TEMPLATE template0",
            database.name
        ),
    );
    let (store, mut session) = (database.open(), database.session());
    let claim = |name: u64, entrypoint: &str| {
        let once = Once::per(Duration::from_secs(name * 365 * 86_400), Some("UTC")).unwrap();
        store
            .claim(&Role::new("job").unwrap())
            .entrypoint(entrypoint)
            .once(once)
            .acquire()
    };
    let names = [r"東京\u", "b", r"\\uc"];
    claim(100, names[0]).unwrap().succeeded().unwrap();
    drop(claim(101, names[1]).unwrap());
    let lease = claim(102, names[2]).unwrap();
    session.run(&format!(
        "BEGIN; {}; COMMIT",
        succeed(&lease, lease.key().unwrap())
    ));
    drop(lease);
    for (years, name) in [(100, names[0]), (102, names[2])] {
        assert!(matches!(claim(years, name), Err(Error::AlreadyDone { .. })));
        assert!(
            claim(years, "other")
                .unwrap_err()
                .to_string()
                .contains(name)
        );
    }
    drop(claim(101, "other").unwrap());
}

#[test]
fn each_of_many_keys_leaves_one_row_under_kills_and_restarts() {
    const WORKERS: u32 = 8;
    let keys = std::env::var("TENURE_SOAK_KEYS").map_or(160, |it| it.parse().unwrap());
    let mut server = Postgres::start(&[]);
    let name = server.make_database();
    let url = format!("postgres://app@{}/{name}", server.address);
    Session::new(&url).run(TABLES);
    let (arena, next, kills) = (arena_at(&url), AtomicU32::new(0), AtomicU32::new(0));
    add_work(&arena);
    let work_off = || {
        let mut random = fastrand::Rng::new();
        while let key = next.fetch_add(1, SeqCst)
            && key < keys
        {
            let level = LEVELS[random.usize(..3)];
            let words = format!(
                "run job-{} --wait --ttl 1s --once {key} --on-commit -- ./work '{level}' none 2> /dev/null",
                key % WORKERS
            );
            loop {
                let mut holder = Run::spawn(&mut arena.tenure(&words));
                if random.u8(..3) == 0 {
                    thread::sleep(Duration::from_millis(random.u64(..150)));
                    kills.fetch_add(1, SeqCst);
                } else if holder.child.wait().unwrap().success() {
                    break;
                }
            }
        }
    };
    thread::scope(|threads| {
        (0..WORKERS).for_each(|_| _ = threads.spawn(work_off));
        for due in (25..keys).step_by(50) {
            while next.load(SeqCst) < due {
                thread::sleep(Duration::from_millis(20));
            }
            server.restart();
        }
    });
    assert!(kills.into_inner() > 0);
    assert_eq!(
        server.sql(&name, "SELECT count(*), count(DISTINCT token) FROM work"),
        format!("{keys}|{keys}")
    );
}
