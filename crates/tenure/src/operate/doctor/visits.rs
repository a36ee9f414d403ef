//! The note that each visit leaves, from which the other side of a mount learns that it sees the
//! same store, and how their clocks differ.
//!
//! Each side measures its clock against the time that the file system gives a new file. So the two
//! need not run at the same moment.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::finding::{Finding, Level};
use crate::error::Error;
use crate::record::MAX_RECORD_BYTES;
use crate::sys::environment::Environment;
use crate::sys::fs::{Open, read_beyond};
use crate::sys::text::{Printable, Span};
use crate::sys::user_files::let_all_read;

const NAME: &str = ".tenure-doctor";
const MOST_VISITS: usize = 8;
/// A tenth of the default TTL, the margin that a holder keeps.
const TOLERABLE_SKEW_MS: u64 = 6000;

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Visits {
    store_id: String,
    /// The latest first.
    sides: Vec<Side>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Side {
    host: String,
    path: String,
    at: Timestamp,
    /// How far its clock was ahead of the file system's.
    clock_ahead_ms: i64,
}

pub fn record(store: &Path, scratch: &Path) -> Result<Visits, Error> {
    let path = store.join(NAME);
    let paid = add_ours(&path, &scratch.join(NAME), store);
    paid.map_err(|cause| Error::io("leave a note in", &path, cause))
}

fn add_ours(path: &Path, draft: &Path, store: &Path) -> io::Result<Visits> {
    let machine = Environment::default();
    let mut visits = read(&machine, path).unwrap_or_else(|| Visits {
        store_id: machine.tokens.draw(),
        sides: Vec::new(),
    });
    let file = File::create_new(draft)?;
    let (at, stamped) = (machine.clock.wall(), file.metadata()?.modified()?);
    let stamped = Timestamp::try_from(stamped).map_err(io::Error::other)?;
    let ours = Side {
        host: machine.processes.identity().host,
        path: store.display().to_string(),
        at,
        clock_ahead_ms: at.as_millisecond() - stamped.as_millisecond(),
    };
    visits.sides.insert(0, ours);
    visits.sides.dedup_by(|it, next| it.is_like(next));
    visits.sides.truncate(MOST_VISITS);
    serde_json::to_writer(&file, &visits)?;
    let _ = let_all_read(&file);
    // A share may not have the content until the file is closed.
    drop(file);
    fs::rename(draft, path)?;
    Ok(visits)
}

fn read(machine: &Environment, path: &Path) -> Option<Visits> {
    let file = machine.fs.open(path, Open::ReadFresh).ok()?;
    serde_json::from_slice(&read_beyond(&*file, MAX_RECORD_BYTES).ok()?).ok()
}

impl Side {
    fn is_like(&self, other: &Self) -> bool {
        (&self.host, &self.path) == (&other.host, &other.path)
            && self.clock_ahead_ms.abs_diff(other.clock_ahead_ms) < 1000
    }
}

impl Visits {
    pub(super) fn findings(&self) -> Vec<Finding> {
        let id = Printable(&self.store_id);
        let message =
            format!("its id is {id}; `tenure doctor` on the other side must show the same");
        let mut findings = vec![Level::Ok.on("same store", message)];
        if let [ours, others @ ..] = self.sides.as_slice() {
            let others = others.iter().filter(|other| !other.is_like(ours));
            findings.extend(others.map(|other| compare(ours, other)));
        }
        findings
    }
}

fn compare(ours: &Side, other: &Side) -> Finding {
    let lead = other.clock_ahead_ms.saturating_sub(ours.clock_ahead_ms);
    let amount = Span(SignedDuration::from_millis(lead).unsigned_abs());
    let direction = if lead < 0 { "behind" } else { "ahead of" };
    let (host, path, at) = (Printable(&other.host), Printable(&other.path), other.at);
    let seen = format!(
        "{host} saw this store as {path} at {at:.0}, with its clock {amount} {direction} this one"
    );
    match lead.unsigned_abs() {
        ..TOLERABLE_SKEW_MS => Level::Ok.on("other side", seen),
        _ => Level::Warn.on(
            "other side",
            seen + ". Set the clocks, since periods and timed pauses follow them",
        ),
    }
}
