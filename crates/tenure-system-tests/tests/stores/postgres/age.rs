//! How old a record is by the server's clock.

use std::time::Duration;

use tenure::Pulse;

use super::{Database, database, older_database};
use crate::fixture::{Fixture, endless, job};

const HOUR: Duration = Duration::from_secs(3600);
const AN_HOUR_PASSES: &str = "UPDATE tenure_writes SET written = written - interval '1 hour'";
/// A pulse as any release writes it.
const PULSE: &str = "UPDATE tenure_entries SET value = value || ' ' WHERE key = 'job'";

fn age_of_job(database: &Database) -> Option<Duration> {
    let entries = tenure_postgres::entries(&database.url()).unwrap();
    let seen = entries.get("job", HOUR).unwrap().unwrap();
    entries.age("job", &seen).unwrap()
}

#[test]
fn it_counts_from_the_last_write_by_anyone_or_is_unknown() {
    for database in [database(), older_database("app")] {
        let claim = database.open().claim(&job()).timing(endless());
        let mut lease = claim.acquire().unwrap();
        database.sql(AN_HOUR_PASSES);
        assert!((HOUR..2 * HOUR).contains(&age_of_job(&database).unwrap()));

        let entries = tenure_postgres::entries(&database.url()).unwrap();
        let earlier = entries.get("job", HOUR).unwrap().unwrap();
        assert!(matches!(lease.pulse(), Pulse::Held));
        assert!(age_of_job(&database).unwrap() < HOUR);
        assert_eq!(entries.age("job", &earlier).unwrap(), None);

        database.sql(&format!("{AN_HOUR_PASSES}; {PULSE}"));
        assert!(age_of_job(&database).unwrap() < HOUR);

        database.sql("ALTER TABLE tenure_entries DISABLE TRIGGER ALL");
        database.sql(&format!("{AN_HOUR_PASSES}; {PULSE}"));
        assert_eq!(age_of_job(&database), None);

        database.sql("ALTER TABLE tenure_entries ENABLE TRIGGER ALL; DROP TABLE tenure_writes");
        assert!(matches!(lease.pulse(), Pulse::Held));
        assert_eq!(age_of_job(&database), None);
        assert_eq!(database.sql("SELECT tenure_schema_version()"), "1");
    }
}

#[test]
fn a_user_who_may_not_alter_the_schema_cannot_tell_until_its_owner_has_come() {
    let database = older_database("postgres");
    let claim = database.open().claim(&job()).timing(endless());
    let mut lease = claim.acquire().unwrap();
    assert_eq!(age_of_job(&database), None);

    let owner = super::open(&super::SERVER.superuser_url(&database.name));
    let other = tenure::Role::new("other").unwrap();
    drop(owner.claim(&other).acquire().unwrap());
    assert!(matches!(lease.pulse(), Pulse::Held));
    assert!(age_of_job(&database).is_some());
}
