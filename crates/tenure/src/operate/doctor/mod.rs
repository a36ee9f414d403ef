//! Finds out whether a store is fit for use, and which promises hold on it.

mod advice;
mod finding;
mod trials;
mod visits;

use std::path::Path;

use serde::Serialize;

use crate::error::Error;
use crate::operate::status::{State, Status};
use crate::store::Store;
use crate::sys::text::Printable;
pub use finding::{Finding, Level};

/// What [`Store::doctor`] found. It serializes as `tenure doctor --json` prints it.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// # let store = tenure::Store::directory(&directory)?;
/// let report = serde_json::to_value(store.doctor()?)?;
/// assert_eq!(report["checks"][0]["name"], "file system");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// Whether no check has failed.
    pub fit: bool,
    /// All that was looked at.
    pub checks: Vec<Finding>,
    visits: Option<visits::Visits>,
}

pub(crate) fn doctor(store: &Store) -> Result<Diagnosis, Error> {
    let (mut checks, visits) = match store.path() {
        Some(path) => examine_directory(path),
        None => (examine_server(store)?, None),
    };
    checks.extend(damaged_records(store));
    Ok(Diagnosis {
        fit: checks.iter().all(|it| it.level != Level::Fail),
        checks,
        visits,
    })
}

fn examine_directory(store: &Path) -> (Vec<Finding>, Option<visits::Visits>) {
    let place = advice::Place::of(store);
    let mut findings = advice::on_place(&place);
    let Some(scratch) = note(&mut findings, "writing", trials::scratch(store)) else {
        return (findings, None);
    };
    if let Some(abilities) = note(
        &mut findings,
        "operations",
        trials::abilities(scratch.path(), place.kind),
    ) {
        findings.extend(advice::on_abilities(&place, &abilities));
    }
    let rehearsed = Store::directory(&scratch).and_then(|store| trials::rehearse(&store));
    if note(&mut findings, "protocol", rehearsed).is_some() {
        let works = "claim, refusal, pulse, fenced write and release work";
        findings.push(Level::Ok.on("protocol", works));
    }
    let visits = visits::record(store, scratch.path());
    findings.extend(match &visits {
        Ok(visits) => visits.findings(),
        Err(error) => vec![Level::Warn.on("same store", error)],
    });
    (findings, visits.ok())
}

fn examine_server(store: &Store) -> Result<Vec<Finding>, Error> {
    let fence = trials::rehearse(store)?;
    store.statuses()?;
    let mut findings = vec![
        Level::Ok.on(
            "protocol",
            "claim, refusal, pulse, release and listing work",
        ),
        Level::Ok.on(
            "takeover",
            "as soon as a standby learns of a release, and a TTL after a crash",
        ),
        Level::Ok.on(
            "promises",
            "all but fenced file writes: use `check` and the epoch",
        ),
    ];
    findings.extend(fence);
    Ok(findings)
}

fn damaged_records(store: &Store) -> Vec<Finding> {
    let statuses = store.statuses().unwrap_or_default().into_iter();
    let damaged = statuses.filter(|status| status.state == State::Unjudgeable);
    let describe = |status: Status| {
        let (role, why) = (status.role, Printable(status.why));
        let message = format!("the record of '{role}' is unjudgeable: {why}. See `tenure repair`");
        Level::Warn.on("records", message)
    };
    damaged.map(describe).collect()
}

fn note<T>(findings: &mut Vec<Finding>, name: &'static str, tried: Result<T, Error>) -> Option<T> {
    let fail = |error| findings.push(Level::Fail.on(name, error));
    tried.map_err(fail).ok()
}
