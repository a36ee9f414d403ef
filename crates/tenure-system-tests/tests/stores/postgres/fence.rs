//! `tenure_fence`, called from `psql`.

use std::thread;
use std::time::Duration;

use tenure::{Lease, Pulse, Role, Store};
use tenure_system_tests::postgres::{Session, program, psql};
use tenure_system_tests::server::without_settings;
use tenure_testkit::{Run, eventually};

use super::{Database, SERVER, database};
use crate::fixture::{Fixture, endless, job, short};

pub(super) const LEVELS: [&str; 3] = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"];
const REFUSED: &str = "not the current tenure";

/// A row in `gate` holds its transaction inside its commit, after the fence's check, for as long as
/// another session has advisory lock 1.
pub(super) const TABLES: &str = "
    CREATE TABLE work (token text);
    CREATE TABLE gate (round int);
    CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF NEW.round < 5 THEN INSERT INTO gate VALUES (NEW.round + 1);
        ELSE PERFORM pg_advisory_xact_lock_shared(1); END IF;
        RETURN NULL;
    END $$;
    CREATE CONSTRAINT TRIGGER pass AFTER INSERT ON gate INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pass()";

struct Scene<const IS_POOLED: bool = false> {
    database: Database<IS_POOLED>,
    store: Store,
    writer: Session,
}

impl<const IS_POOLED: bool> Scene<IS_POOLED> {
    fn on(database: Database<IS_POOLED>) -> Self {
        let (store, mut writer) = (database.open(), database.session());
        writer.run(TABLES);
        Self {
            database,
            store,
            writer,
        }
    }

    fn hold(&self) -> Lease {
        self.store
            .claim(&job())
            .timing(endless())
            .acquire()
            .unwrap()
    }

    /// A holder that will be replaced unless it pulses.
    fn hold_briefly(&self) -> Lease {
        self.store
            .claim(&job())
            .timing(short())
            .wait()
            .acquire()
            .unwrap()
    }

    fn begin(&mut self, level: &str, lease: &Lease) {
        self.writer.run(&format!(
            "BEGIN ISOLATION LEVEL {level}; {}",
            fenced_work(lease)
        ));
    }

    fn has_work_of(&self, token: &str) -> bool {
        self.database.sql(&format!(
            "SELECT count(*) FROM work WHERE token = '{token}'"
        )) != "0"
    }

    #[track_caller]
    fn assert_commit_fails(&mut self, token: &str) {
        let said = self.writer.ask("COMMIT");
        assert!(
            said.contains(REFUSED) || said.contains("could not serialize"),
            "{said}"
        );
        assert!(!self.has_work_of(token));
    }
}

fn fenced_work(lease: &Lease) -> String {
    let token = lease.token();
    format!("SELECT tenure_fence('job', '{token}'); INSERT INTO work VALUES ('{token}')")
}

#[track_caller]
fn pulse(lease: &mut Lease) {
    assert!(matches!(lease.pulse(), Pulse::Held));
}

#[test]
fn a_current_tenure_commits_across_pulses_and_a_request_to_stop() {
    let mut scene = Scene::on(database());
    for level in LEVELS {
        let mut lease = scene.hold();
        scene.begin(level, &lease);
        pulse(&mut lease);
        let _ = scene.store.stop(&job()).wait_for(Duration::ZERO).send();
        pulse(&mut lease);
        assert!(
            scene
                .database
                .sql("SELECT value FROM tenure_entries WHERE key = 'job'")
                .contains("askedToStop")
        );
        scene.writer.run("COMMIT");
        assert!(scene.has_work_of(lease.token()));
    }
}

#[test]
fn a_writer_paused_before_its_commit_delays_no_takeover_and_fails() {
    fn check<const IS_POOLED: bool>(mut scene: Scene<IS_POOLED>) {
        let mut lease = scene.hold_briefly();
        for level in LEVELS {
            scene.begin(level, &lease);
            let deposed = std::mem::replace(&mut lease, scene.hold_briefly());
            scene.assert_commit_fails(deposed.token());
        }
    }
    check(Scene::on(database()));
    check(Scene::on(Database::<true>::new()));
}

#[test]
fn a_writer_paused_in_its_commit_is_seen_by_the_successor_and_delays_no_pulse() {
    let mut scene = Scene::on(database());
    let (mut gatekeeper, other_role) = (scene.database.session(), Role::new("other").unwrap());
    let mut other = scene
        .store
        .claim(&other_role)
        .timing(endless())
        .acquire()
        .unwrap();
    for level in LEVELS {
        let mut lease = scene.hold_briefly();
        gatekeeper.run("SELECT pg_advisory_lock(1)");
        scene.begin(level, &lease);
        scene.writer.send("INSERT INTO gate VALUES (0); COMMIT");
        let waiting = |query| format!("wait_event_type = 'Lock' AND query LIKE '{query}%'");
        eventually("it is in its commit", || {
            scene.database.sessions(&waiting("COMMIT")) == 1
        });
        crate::conformance::library::await_held(&mut lease);
        let (store, database, token) = (&scene.store, &scene.database, lease.token());
        thread::scope(|scope| {
            let successor = scope.spawn(|| {
                let _lease = store.claim(&job()).wait().acquire().unwrap();
                database.sql(&format!(
                    "SELECT count(*) FROM work WHERE token = '{token}'"
                ))
            });
            eventually("the takeover waits", || {
                successor.is_finished() || database.sessions(&waiting("SET")) == 1
            });
            // On the connection that the takeover uses.
            (0..3).for_each(|_| pulse(&mut other));
            assert_eq!(gatekeeper.ask("SELECT pg_advisory_unlock(1)"), "t");
            assert_eq!(successor.join().unwrap(), "1");
        });
        assert_eq!(scene.writer.answer(), "");
    }
}

#[test]
fn a_writer_paused_after_its_commit_delays_no_takeover_and_commits_no_more() {
    let mut scene = Scene::on(database());
    let mut lease = scene.hold_briefly();
    for level in LEVELS {
        scene.begin(level, &lease);
        scene.writer.run("COMMIT");
        let deposed = std::mem::replace(&mut lease, scene.hold_briefly());
        assert!(scene.has_work_of(deposed.token()));
        scene.writer.run("DELETE FROM work");
        scene.begin(level, &deposed);
        scene.assert_commit_fails(deposed.token());
    }
}

#[test]
fn every_end_of_a_tenure_fails_the_commit() {
    let mut scene = Scene::on(database());
    for level in LEVELS {
        let lease = scene.hold();
        let token = lease.token().to_owned();
        scene.begin(level, &lease);
        lease.release().unwrap();
        scene.assert_commit_fails(&token);

        let lease = scene.hold();
        scene.begin(level, &lease);
        scene.database.delete(&job());
        scene.assert_commit_fails(lease.token());
    }
    let vanished = scene.hold_briefly();
    scene.begin(LEVELS[0], &vanished);
    scene.database.arena().expect(0, "stop job");
    scene.assert_commit_fails(vanished.token());
}

#[test]
fn no_setting_or_savepoint_gets_past_it_or_delays_a_release() {
    let mut scene = Scene::on(database());
    scene.writer = Session::new(&SERVER.superuser_url(&scene.database.name));
    let immediate = "SET CONSTRAINTS ALL IMMEDIATE";
    for (before, after) in [
        (immediate, ""),
        ("", immediate),
        ("", &*format!("{immediate}; {immediate}; {immediate}")),
        (immediate, &*format!("{immediate}; {immediate}")),
        ("", &format!("SAVEPOINT s; {immediate}; ROLLBACK TO s")),
        ("SAVEPOINT s", "RELEASE s"),
        ("SET LOCAL session_replication_role = replica", ""),
        (
            "CREATE TEMP TABLE tenure_fences (a text, b text, c bool) ON COMMIT DROP",
            "SET LOCAL search_path = ''",
        ),
    ] {
        let lease = scene.hold();
        let (token, once) = (lease.token().to_owned(), fenced_work(&lease));
        let work = format!("{once}; {once}");
        scene.writer.run(&format!(
            "BEGIN; {before}; {work}; {after}; COMMIT; DELETE FROM work"
        ));
        scene
            .writer
            .run(&format!("BEGIN; {before}; {work}; {after}"));
        lease.release().unwrap();
        scene.assert_commit_fails(&token);
    }
    assert_eq!(
        scene.database.sql("SELECT count(*) FROM tenure_fences"),
        "0"
    );
}

#[test]
fn a_prepared_transaction_holds_the_takeover_back() {
    let mut scene = Scene::on(database());
    let lease = scene.hold_briefly();
    scene.begin(LEVELS[0], &lease);
    scene.writer.run("PREPARE TRANSACTION 'fenced'");
    let standby = scene.database.arena();
    let run = standby.start("--wait", "work B");
    eventually("it says why it waits", || {
        run.stderr().contains("pg_prepared_xacts")
    });
    scene.writer.run("COMMIT PREPARED 'fenced'");
    standby.await_word("B");
    assert!(scene.has_work_of(lease.token()));
    scene.begin(LEVELS[0], &lease);
    assert!(
        scene
            .writer
            .ask("PREPARE TRANSACTION 'late'")
            .contains(REFUSED)
    );
}

#[test]
fn its_arguments_are_read_as_meant_and_wrong_ones_fail_the_commit() {
    let mut scene = Scene::on(database());
    let lease = scene.hold();
    let token = lease.token();
    scene.writer.run(&format!(
        r"BEGIN; SELECT tenure_fence(E' Job\r\n', E'{token}\n'); COMMIT"
    ));
    for arguments in [
        format!("'other', '{token}'"),
        format!("NULL, '{token}'"),
        format!("'{token}', 'job'"),
        "'job', NULL".into(),
        "'job', ''".into(),
    ] {
        scene
            .writer
            .run(&format!("BEGIN; SELECT tenure_fence({arguments})"));
        assert!(scene.writer.ask("COMMIT").contains(REFUSED), "{arguments}");
    }
    assert_eq!(scene.writer.ask("SELECT :'LAST_ERROR_SQLSTATE'"), "TN001");
    let said = scene.writer.ask(&format!(
        "BEGIN READ ONLY; SELECT tenure_fence('job', '{token}')"
    ));
    assert!(
        said.contains("needs a transaction that may write"),
        "{said}"
    );
}

#[test]
fn it_takes_a_commands_variables_in_any_slot_from_a_user_without_rights() {
    let database = database();
    let arena = database.arena();
    database.sql("CREATE USER fenced_guest");
    let url = SERVER
        .superuser_url(&database.name)
        .replace("postgres@", "fenced_guest@");
    let psql = format!(
        r#"{} -X '{url}' -v ON_ERROR_STOP=1 -v role="$TENURE_ROLE" -v token="$TENURE_TOKEN""#,
        program("psql")
    );
    arena.script(
        "fenced",
        &format!(
            r#"echo $TENURE_SLOT > slot; echo "BEGIN; SELECT tenure_fence(:'role', :'token'); COMMIT" | {psql}"#
        ),
    );
    let role = Role::named(r"Büro's \ A/B").unwrap();
    let _first = database.open().claim(&role).slots(2).acquire().unwrap();
    arena.expect(0, r#"run "Büro's \\ A/B" --slots 2 -- ./fenced"#);
    assert_eq!(arena.read("slot"), "1\n");
    arena.expect_of(3, "TENURE_ROLE=job TENURE_TOKEN=guess ./fenced");
    assert!(
        Session::new(&url)
            .ask("TABLE tenure_entries")
            .contains("permission denied")
    );
}

#[test]
fn serializable_writers_do_not_conflict_through_it() {
    let mut scene = Scene::on(database());
    let (lease, mut other) = (scene.hold(), scene.database.session());
    scene.database.sql("VACUUM ANALYZE tenure_fences");
    scene.begin(LEVELS[2], &lease);
    other.run(&format!(
        "BEGIN ISOLATION LEVEL SERIALIZABLE; {}",
        fenced_work(&lease)
    ));
    scene.writer.run("COMMIT");
    other.run("COMMIT");
}

#[test]
fn a_stream_of_overlapping_commits_keeps_no_release_out() {
    let mut scene = Scene::on(database());
    let (lease, arena) = (scene.hold(), scene.database.arena());
    scene.writer.run(
        &TABLES[TABLES.find("CREATE FUNCTION").unwrap()..TABLES.rfind(';').unwrap()]
            .replace("CREATE", "CREATE OR REPLACE")
            .replace(
                "pg_advisory_xact_lock_shared(1)",
                "pg_sleep(0.1 + random() / 10)",
            ),
    );
    let script = format!(
        "BEGIN; {}; INSERT INTO gate VALUES (0); COMMIT;",
        fenced_work(&lease)
    );
    std::fs::write(arena.path("script"), script.replace("; ", ";\n")).unwrap();
    let mut pgbench = without_settings(&program("pgbench"));
    pgbench.args(["-n", "-c", "16", "-T", "120", &scene.database.url(), "-f"]);
    let _writers = Run::spawn(
        pgbench
            .arg(arena.path("script"))
            .stdout(std::process::Stdio::null()),
    );
    let count = || scene.database.sql("SELECT count(*) FROM work");
    eventually("they are busy", || count().len() > 2);
    lease.release().unwrap();
    let seen_first = count();
    eventually("all have failed", || {
        scene.database.sessions("application_name = 'pgbench'") == 0
    });
    assert_eq!(count(), seen_first);
}

#[test]
fn a_call_that_is_a_transaction_of_its_own_fails_unless_it_writes() {
    let scene = Scene::on(database());
    let (lease, arena) = (scene.hold(), scene.database.arena());
    let (call, url) = (
        format!("tenure_fence('job', '{}')", lease.token()),
        scene.database.url(),
    );
    for (statements, is_fenced) in [
        (format!("SELECT {call}"), false),
        (
            format!("SELECT {call}, 'commit', count(*) FROM work"),
            false,
        ),
        (format!("DO $$ BEGIN PERFORM {call}; END $$"), false),
        (format!("BEGIN;\nSELECT {call};\nCOMMIT"), true),
        (
            format!("WITH fence AS (SELECT {call}) INSERT INTO work SELECT 'x' FROM fence"),
            true,
        ),
        (
            format!(
                "WITH fence AS (SELECT {call}) DELETE FROM gate WHERE (SELECT true FROM fence)"
            ),
            true,
        ),
    ] {
        std::fs::write(arena.path("script"), &statements).unwrap();
        // As one message, and through the extended protocol.
        let (mut whole, mut parsed) = (psql(&url), without_settings(&program("pgbench")));
        whole.args(["-c", &statements]);
        parsed
            .args(["-n", "-t", "2", "-M", "prepared", &url, "-f"])
            .arg(arena.path("script"));
        // pgbench would split a block at its semicolon.
        let clients = if statements.starts_with("DO") { 1 } else { 2 };
        for mut client in [whole, parsed].into_iter().take(clients) {
            let output = client.output().unwrap();
            let said = String::from_utf8_lossy(&output.stderr);
            let outcome = (
                output.status.success(),
                said.contains("between BEGIN and COMMIT"),
            );
            assert_eq!(outcome, (is_fenced, !is_fenced), "{statements}: {said}");
        }
    }
}
