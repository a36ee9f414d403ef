//! PostgreSQL on loopback: beside its own advisory locks, and through PgBouncer.

use std::thread::sleep;
use std::time::Duration;

use tenure_system_tests::postgres::{PgBouncer, Postgres, program};

use crate::commands::{Tool, await_running, end, takeovers, whole_runs};
use crate::crowd;
use crate::report::compare;
use crate::resting::private_kib;
use crate::servers::hold_many;

/// `psql` starts a shell of its own, so it is given only the script of an `sh -c`.
const UNDER_ADVISORY_LOCK: &str = r#"psql=$0 url=$1; shift; exec "$psql" -Xq "$url" -o /dev/null \
    -c 'SELECT pg_advisory_lock(1)' -c "\\! ${3:-$1}" -c 'SELECT pg_advisory_unlock(1)'"#;

pub fn measure() {
    let server = Postgres::start(&["fsync=on"]);
    let database = server.make_database();
    let url_at = |address| format!("postgres://app@{address}/{database}?sslmode=disable");
    let (url, psql) = (url_at(server.address), program("psql"));
    let advisory = || {
        Tool::new(
            "psql with an advisory lock",
            100,
            &[&"sh", &"-c", &UNDER_ADVISORY_LOCK, &psql, &url],
        )
    };
    crowd::beside(advisory(), &url, 50, "PostgreSQL");
    let tools = [advisory(), Tool::tenure(&url)];
    compare(
        "PostgreSQL: command exits, to the standby's command",
        takeovers(&tools, 101, end),
    );
    compare("PostgreSQL: run ROLE -- true", whole_runs(&tools));

    let mut holder = tools[1].start();
    await_running(&mut holder);
    sleep(Duration::from_secs(30));
    println!("PostgreSQL: a holder at rest, {} KiB", private_kib(&holder));
    holder.wait().unwrap();

    let pooler = PgBouncer::before(&server, 20);
    hold_many("PostgreSQL through PgBouncer", |number| {
        // Stores with the same settings would share one connection.
        let variables = [("PGPASSWORD", format!("unused{number}"))];
        tenure_postgres::open_with_variables(&url_at(pooler.address), variables).unwrap()
    });
}
