//! Tables that an earlier release made, or that have lost a part.

use tenure_system_tests::postgres::Session;

use super::{Database, SERVER, database, older_database};
use crate::fixture::{Fixture, endless, job};

/// Runs the SQL in a message, as an administrator.
#[track_caller]
fn follow(database: &Database, said: &str) {
    let sql = &said[said.find("\nBEGIN;").expect(said)..];
    let answer = Session::new(&SERVER.superuser_url(&database.name)).ask(sql);
    assert!(!answer.contains("ERROR"), "{answer}");
}

#[track_caller]
fn assert_doctor_finds_and_mends(database: &Database, fault: &str) {
    let said = database.arena().expect(74, "doctor").stdout;
    assert!(said.contains(fault), "{said}");
    follow(database, &said);
    let said = database.arena().expect(0, "doctor").stdout;
    assert!(said.contains("ok   fence"), "{said}");
}

#[test]
fn a_fence_that_has_lost_a_part_lets_nothing_through_and_the_doctor_mends_it() {
    let database = database();
    database.arena().expect(0, "doctor");
    database.sql("CREATE TABLE work (n int); GRANT ALL ON work TO app");
    for damage in [
        "ALTER TABLE tenure_fences DISABLE TRIGGER ALL",
        "ALTER TABLE tenure_fences ENABLE REPLICA TRIGGER tenure_fence",
        "DROP TRIGGER tenure_fence ON tenure_fences",
        "ALTER TABLE tenure_entries DROP CONSTRAINT tenure_entries_token_key_key",
    ] {
        let lease = database.open().claim(&job()).acquire().unwrap();
        let (token, mut earlier) = (lease.token().to_owned(), database.session());
        earlier.run("BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO work VALUES (1)");
        lease.release().unwrap();
        database.sql(damage);
        let work =
            format!("SELECT tenure_fence('job', '{token}'); INSERT INTO work VALUES (1); COMMIT");
        let said = database.session().ask(&format!("BEGIN; {work}"));
        assert!(said.contains("cannot fence anything"), "{damage}: {said}");
        // Its snapshot still shows the tenure, and the tables as they were.
        let said = earlier.ask(&work);
        assert_eq!(database.sql("TABLE work"), "", "{damage}: {said}");
        assert_doctor_finds_and_mends(&database, "cannot fence anything");
    }
}

#[test]
fn a_trigger_that_was_turned_off_and_on_again_still_fences() {
    let database = database();
    let lease = database
        .open()
        .claim(&job())
        .timing(endless())
        .acquire()
        .unwrap();
    database.sql("ALTER TABLE tenure_fences DISABLE TRIGGER ALL, ENABLE TRIGGER ALL");
    let mut writer = Session::new(&SERVER.superuser_url(&database.name));
    writer.run(&format!(
        "BEGIN; SELECT tenure_fence('job', '{}'); COMMIT",
        lease.token()
    ));
    let (call, replica) = (
        "SELECT tenure_fence('job', 'old')",
        "SET LOCAL session_replication_role = replica",
    );
    for work in [
        call.into(),
        format!("{replica}; {call}"),
        format!("{call}; {replica}"),
    ] {
        let said = writer.ask(&format!("BEGIN; {work}; COMMIT"));
        assert!(said.contains("ERROR:  tenure_fence"), "{work}: {said}");
    }
}

#[test]
fn older_functions_are_replaced_in_their_owners_name_beside_an_open_transaction() {
    let database = older_database("app");
    let mut writer = database.session();
    writer.run("BEGIN; SELECT tenure_fence('job', 'old')");
    database.arena().expect(0, "status");
    assert_eq!(database.sql("SELECT to_regproc('tenure_age')"), "");
    let as_administrator = super::arena_at(&SERVER.superuser_url(&database.name));
    as_administrator.expect(0, "run job -- true");
    let owners =
        "SELECT proowner::regrole, count(*) FROM pg_proc WHERE proname LIKE 'tenure%' GROUP BY 1";
    assert_eq!(database.sql(owners), "app|7");
    assert!(writer.ask("COMMIT").contains("not the current tenure"));
    database.arena().expect(0, "doctor");
}

#[test]
fn a_user_who_may_not_replace_them_works_on_and_is_told_by_the_doctor() {
    let database = older_database("postgres");
    assert_eq!(database.arena().expect(0, "run job -- true").stderr, "");
    assert_doctor_finds_and_mends(&database, "accepts a call under autocommit");
}

#[test]
fn tables_without_their_functions_or_keys_are_mended_or_get_advice() {
    let functions = "DROP FUNCTION tenure_schema_version, tenure_fence, tenure_fence_check CASCADE";
    let owned = older_database("app");
    owned.sql(functions);
    owned.arena().expect(0, "status");
    owned.arena().expect(0, "doctor");

    let keys = "ALTER TABLE tenure_entries DROP CONSTRAINT tenure_entries_pkey";
    for (damage, fault) in [
        (functions, "lack their functions"),
        (keys, "lack their keys"),
    ] {
        let database = older_database("postgres");
        database.sql(damage);
        let said = database.arena().expect(74, "run job --wait -- true").stderr;
        assert!(said.contains(fault), "{said}");
        follow(&database, &said);
        database.arena().expect(0, "doctor");
    }
}

#[test]
fn the_tables_are_closed_to_a_public_api_and_to_nobody_else() {
    let (new, older) = (database(), older_database("app"));
    new.sql(
        "CREATE ROLE api; CREATE ROLE anon; CREATE ROLE authenticated IN ROLE api; CREATE ROLE backup;
         ALTER DEFAULT PRIVILEGES FOR ROLE app GRANT ALL ON TABLES TO anon, api, backup, PUBLIC",
    );
    older.sql("GRANT ALL ON tenure_entries, tenure_fences TO anon, authenticated, backup");
    for database in [new, older] {
        database.arena().expect(0, "run job -- true");
        let readers = "SELECT DISTINCT rolname FROM pg_roles, pg_tables
            WHERE rolname IN ('anon', 'authenticated', 'backup') AND tablename LIKE 'tenure%'
            AND has_table_privilege(rolname, tablename::text, 'SELECT, INSERT, UPDATE, DELETE, TRIGGER')";
        assert_eq!(database.sql(readers), "backup");
        database.sql("GRANT SELECT ON tenure_entries TO anon");
        assert_doctor_finds_and_mends(&database, "opens tenure_entries to a public API");
    }
}
