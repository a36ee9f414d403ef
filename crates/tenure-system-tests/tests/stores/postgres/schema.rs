//! Making the tables, and users who may not.

use std::sync::Barrier;
use std::thread;

use tenure::{Error, Role};
use tenure_system_tests::postgres::Session;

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
        let sql = &said[said.find("BEGIN;").expect(&said)..];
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
