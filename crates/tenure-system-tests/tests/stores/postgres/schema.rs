//! Making the tables, and users who may not.

use std::sync::Barrier;
use std::thread;

use tenure::{Error, Role};
use tenure_system_tests::postgres::{Postgres, Session};
use tenure_testkit::eventually;

use super::{Database, SERVER, arena_at, database, open};
use crate::conformance::library::await_lost;
use crate::fixture::{Fixture, job};

const TABLES: &str = "SELECT count(*) FROM pg_tables WHERE tablename LIKE 'tenure%'";

#[test]
fn twenty_contenders_make_it_at_once_and_one_wins() {
    fn race<const IS_POOLED: bool>(database: Database<IS_POOLED>) {
        let name = &database.name;
        database.sql(&format!(
            "ALTER DATABASE {name} SET default_transaction_isolation = serializable"
        ));
        let barrier = Barrier::new(20);
        let contend = || {
            let store = database.open();
            store.statuses().unwrap();
            barrier.wait();
            store.claim(&job()).acquire()
        };
        let claims = thread::scope(|scope| {
            [(); 20]
                .map(|()| scope.spawn(contend))
                .map(|it| it.join().unwrap())
        });
        let refused = claims.iter().filter(|it| matches!(it, Err(Error::Held(_))));
        assert_eq!(refused.count(), 19, "{claims:?}");
        assert!(claims.iter().any(Result::is_ok));
    }
    race(database());
    race(Database::<true>::new());
}

#[test]
fn looking_makes_nothing() {
    let database = database();
    for command in ["status", "history job", "prune --older-than 1s"] {
        database.arena().expect(0, command);
    }
    assert_eq!(database.sql(TABLES), "0");
}

#[test]
fn a_user_who_may_not_make_it_is_given_sql_that_works() {
    for query in ["", "?schema=Our-Locks"] {
        let name = database().name + "_closed";
        SERVER.sql(
            "postgres",
            &format!("CREATE DATABASE {name} STRATEGY file_copy"),
        );
        SERVER.sql(&name, "REVOKE CREATE ON SCHEMA public FROM PUBLIC");
        let arena = arena_at(&format!("postgres://app@{}/{name}{query}", SERVER.address));
        let said = arena.expect(74, "run job --wait -- touch ran").stderr;
        assert!(!arena.path("ran").exists());
        let sql = &said[said.find("\nBEGIN;").expect(&said)..];
        let answer = Session::new(&SERVER.superuser_url(&name)).ask(sql);
        assert!(!answer.contains("ERROR"), "{answer}");
        arena.expect(0, r#"run job -- "$TENURE" check"#);
    }
}

#[test]
fn a_second_user_shares_the_table_whatever_its_search_path() {
    let database = database();
    let _lease = database.open().claim(&job()).acquire().unwrap();
    database.sql("CREATE USER second; CREATE SCHEMA AUTHORIZATION second");
    let arena = arena_at(
        &SERVER
            .superuser_url(&database.name)
            .replace("postgres@", "second@"),
    );
    let said = arena.expect(74, "run job -- true").stderr;
    database.sql(&said[said.find("GRANT").expect(&said)..]);
    arena.expect(75, "run job -- true");
}

#[test]
fn a_newer_schema_is_refused_and_left_alone() {
    let database = database();
    database.arena().expect(0, "run job -- true");
    database.sql(
        "CREATE OR REPLACE FUNCTION tenure_schema_version() RETURNS int LANGUAGE sql AS 'SELECT 2'",
    );
    let before = database.sql("TABLE tenure_entries");
    let error = database.open().claim(&job()).wait().acquire().unwrap_err();
    assert!(error.to_string().contains("upgrade tenure"), "{error}");
    assert_eq!(database.sql("TABLE tenure_entries"), before);
}

#[test]
fn a_dropped_table_ends_the_tenure_and_is_made_again() {
    let database = database();
    let mut lease = database.open().claim(&job()).acquire().unwrap();
    database.sql("DROP TABLE tenure_entries");
    await_lost(&mut lease);
    database.arena().expect(0, "run job -- true");
}

#[test]
fn pruning_removes_only_the_rows_of_idle_roles() {
    let database = database();
    let store = open(&database.url());
    let _lease = store.claim(&Role::new("job2").unwrap()).acquire().unwrap();
    (0..2).for_each(|_| drop(store.claim(&job()).acquire().unwrap()));
    assert_eq!(
        store.prune(std::time::Duration::ZERO).send().unwrap(),
        [job()]
    );
    assert_eq!(
        database.sql("SELECT key FROM tenure_entries ORDER BY 1"),
        "job2\n~store.floor"
    );
}

#[test]
fn a_schema_is_made_only_for_the_first_store_of_a_database() {
    let database = database();
    let run = |code, query: &str| {
        arena_at(&(database.url() + query))
            .expect(code, "run job --wait -- true")
            .stderr
    };
    run(0, "?schema=locks");
    for slip in ["?schema=lokcs", "?schema=Locks", ""] {
        assert!(run(74, slip).contains("one in the schema locks"));
    }
    run(2, "?schema=locks # prod");
    let schemas = "SELECT DISTINCT schemaname FROM pg_tables WHERE tablename LIKE 'tenure%'";
    assert_eq!(database.sql(schemas), "locks");
    assert_eq!(database.sql("SELECT to_regnamespace('lokcs')"), "");

    let said = run(74, "?schema=second");
    database
        .session()
        .run(&said[said.find("CREATE").expect(&said)..]);
    run(0, "?schema=second");
}

#[test]
fn of_several_spellings_at_once_only_one_makes_a_store() {
    let (database, barrier) = (database(), Barrier::new(8));
    thread::scope(|scope| {
        for number in 0..8 {
            let (store, barrier) = (
                open(&format!("{}?schema=s{number}", database.url())),
                &barrier,
            );
            scope.spawn(move || {
                store.statuses().unwrap();
                barrier.wait();
                drop(store.claim(&job()).acquire());
            });
        }
    });
    assert_eq!(database.sql(TABLES), "3");
}

#[test]
fn no_table_is_made_that_would_stop_a_subscriber_and_the_advice_stops_none() {
    let (publisher, subscriber) = (Postgres::start(&["wal_level=logical"]), database());
    let name = publisher.make_database();
    let url = format!("postgres://app@{}/{name}", publisher.address);
    let both = "CREATE TABLE work (n int PRIMARY KEY)";
    publisher.sql(
        &name,
        &format!("{both}; CREATE PUBLICATION some_schemas FOR TABLES IN SCHEMA public"),
    );
    assert!(
        arena_at(&url)
            .expect(74, "run job -- true")
            .stderr
            .contains("some_schemas")
    );

    publisher.sql(&name, "CREATE PUBLICATION everything FOR ALL TABLES");
    subscriber.sql(both);
    let source = publisher.superuser_url(&name);
    subscriber.sql(&format!(
        "CREATE SUBSCRIPTION copy CONNECTION '{source}' PUBLICATION everything"
    ));
    let arena = arena_at(&format!("{url}?schema=locks"));
    let said = arena.expect(74, "run job --wait -- true").stderr;
    assert!(said.contains("publication everything would"), "{said}");
    assert_eq!(publisher.sql(&name, "SELECT to_regnamespace('locks')"), "");

    let sql = &said[said.find("-- First").expect(&said)..];
    let (first, then) = sql.split_at(sql.find("-- Then").unwrap());
    subscriber.sql(first);
    publisher.sql(&name, then);
    arena.expect(0, "doctor");
    publisher.sql(&name, "INSERT INTO work VALUES (1)");
    eventually("the subscriber has gone on", || {
        subscriber.sql("TABLE work") == "1"
    });
    subscriber.sql("DROP SUBSCRIPTION copy");
}
