//! Periods across changes of zone, on a real directory and at chosen times.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::json;

use crate::record::role::digest;
use crate::record::zone::Zone;
use crate::{Ending, Error, Once, Period, Role, Store};

const DAY: Period = Period::Every(Duration::from_secs(86_400));
const LONDON: Option<&str> = Some("GMT0BST,M3.5.0/1,M10.5.0");
const AS_STORED: Option<&str> = None;

struct Job(tempfile::TempDir);

impl Job {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// As 13975cc leaves it, with a success for each key that began at that time.
    fn from_utc(successes: &[(&str, &str)]) -> Self {
        let job = Self::new();
        let write = |part, text| std::fs::write(job.0.path().join(part), text).unwrap();
        let hashes = Vec::from_iter(successes.iter().map(|it| digest(it.0)));
        let keys = json!({"formatVersion": 1, "succeeded": hashes, "tried": []});
        write(".authority-lease-job.keys", keys.to_string());
        let lines = successes.iter().map(|(key, at)| {
            let tenure = json!({"owner": "old", "startedAt": at, "lastPulse": at, "endedAt": at,
                "ttlMs": 1000, "outcome": "succeeded", "killed": false, "key": key});
            format!("{tenure}\n")
        });
        write(".authority-lease-job.history", lines.collect());
        job
    }

    fn runs(&self, period: Period, at: &str, zone: Option<&str>) -> bool {
        let zone = zone.map(|rule| Zone::of(&TimeZone::posix(rule).unwrap()));
        let once = Once::of_period(period, at.parse().unwrap(), zone);
        let store = Store::directory(&self.0).unwrap();
        match store.claim(&Role::new("job").unwrap()).once(once).acquire() {
            Err(Error::AlreadyDone { .. }) => false,
            lease => lease.unwrap().finish(Ending::Succeeded, None).is_ok(),
        }
    }
}

#[test]
fn no_month_is_skipped_when_the_clocks_go_forward() {
    let (job, month) = (Job::new(), Period::Months(1));
    assert!(job.runs(month, "2127-03-01T00:00:01Z", LONDON));
    assert!(job.runs(month, "2127-03-31T23:00:01Z", AS_STORED));
    assert!(!job.runs(month, "2127-04-01T00:00:01Z", AS_STORED));
    assert!(job.runs(month, "2127-04-30T23:00:01Z", AS_STORED));
}

#[test]
fn a_success_from_utc_counts_for_the_period_in_which_it_began_and_for_no_other() {
    // A job at half past midnight in summer took the key of the day before.
    let job = Job::from_utc(&[("2127-06-01T00:00:00Z/24h", "2127-06-01T23:30:00Z")]);
    assert!(!job.runs(DAY, "2127-06-02T12:00:00Z", LONDON));
    assert!(job.runs(DAY, "2127-06-02T23:30:00Z", AS_STORED));

    // One at noon shares its day in UTC with the first hour of the next.
    let job = Job::from_utc(&[("2127-06-01T00:00:00Z/24h", "2127-06-01T12:00:00Z")]);
    assert!(!job.runs(DAY, "2127-06-01T13:00:00Z", LONDON));
    assert!(job.runs(DAY, "2127-06-01T23:30:00Z", AS_STORED));
}

#[test]
fn a_new_zone_neither_skips_nor_repeats_a_period() {
    let job = Job::new();
    assert!(job.runs(DAY, "2127-06-01T12:00:00Z", LONDON));
    assert!(!job.runs(DAY, "2127-06-01T13:00:00Z", Some("JST-9")));
    assert!(job.runs(DAY, "2127-06-01T15:00:00Z", AS_STORED));
    assert!(!job.runs(DAY, "2127-06-01T23:30:00Z", AS_STORED));

    let first_day = Once::of_period(DAY, "2127-06-01T13:00:00Z".parse().unwrap(), None);
    let store = Store::directory(&job.0).unwrap();
    assert!(
        store
            .forget(&Role::new("job").unwrap(), Some(&first_day))
            .unwrap()
    );
    assert!(job.runs(DAY, "2127-06-01T13:00:00Z", AS_STORED));
}
