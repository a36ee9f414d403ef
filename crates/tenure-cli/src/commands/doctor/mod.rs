//! `tenure doctor`

mod advice;
mod trials;
mod visits;

use std::path::Path;

use anstyle::AnsiColor;
use serde::Serialize;
use serde_json::json;
use tenure::internals::Printable;
use tenure::{Error, State, Store};

use crate::exit::{self, Outcome};
use crate::options::store::StoreOption;
use crate::report::Reporter;

pub const EXAMPLES: &str = "\
It leaves a note of its visit in a directory store, which a visit from the other side then shows.

Example:
  tenure doctor --store /srv/data
  docker exec app tenure doctor --store /data";

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    store: StoreOption,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warn,
    Fail,
}

#[derive(Debug, Serialize)]
struct Finding {
    name: &'static str,
    level: Level,
    /// Outside text in it is escaped.
    message: String,
}

impl Level {
    fn on(self, name: &'static str, message: impl ToString) -> Finding {
        Finding {
            name,
            level: self,
            message: message.to_string(),
        }
    }
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    let store = args.store.open(reporter)?;
    let (mut findings, visits) = match store.path() {
        Some(path) => examine_directory(path),
        None => (examine_server(&store)?, None),
    };
    findings.extend(damaged_records(&store));
    let is_fit = findings.iter().all(|it| it.level != Level::Fail);

    let head = format!("store {}", Printable(store.location().display()));
    let lines = Vec::from_iter([head].into_iter().chain(findings.iter().map(line)));
    let fields = json!({"fit": is_fit, "checks": findings, "visits": visits});
    reporter.result(fields, lines.join("\n"))?;
    Ok(if is_fit { 0 } else { exit::IO })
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
        trials::abilities(scratch.path()),
    ) {
        findings.extend(advice::on_abilities(&place, &abilities));
    }
    let rehearsed = Store::directory(&scratch).and_then(|store| trials::rehearse(&store));
    if note(&mut findings, "protocol", rehearsed).is_some() {
        let works = "claim, refusal, pulse, fenced write and release work";
        findings.push(Level::Ok.on("protocol", works));
    }
    let visits = visits::pay(store, scratch.path());
    findings.extend(match &visits {
        Ok(visits) => visits.findings(),
        Err(error) => vec![Level::Warn.on("same store", error)],
    });
    (findings, visits.ok())
}

fn examine_server(store: &Store) -> Result<Vec<Finding>, Error> {
    trials::rehearse(store)?;
    store.statuses()?;
    Ok(vec![
        Level::Ok.on(
            "protocol",
            "claim, refusal, pulse, release and listing work",
        ),
        Level::Ok.on(
            "takeover",
            "at once after a release, and a TTL after a crash",
        ),
        Level::Ok.on(
            "promises",
            "all but fenced file writes: use `check` and the epoch",
        ),
    ])
}

fn damaged_records(store: &Store) -> Vec<Finding> {
    let statuses = store.statuses().unwrap_or_default().into_iter();
    let damaged = statuses.filter(|status| status.state == State::Unjudgeable);
    let describe = |status: tenure::Status| {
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

fn line(finding: &Finding) -> String {
    let (word, colour) = match finding.level {
        Level::Ok => ("ok", AnsiColor::Green),
        Level::Warn => ("warn", AnsiColor::Yellow),
        Level::Fail => ("FAIL", AnsiColor::Red),
    };
    let (style, Finding { name, message, .. }) = (colour.on_default(), finding);
    format!("{style}{word:<5}{style:#}{name:<13}{message}")
}
