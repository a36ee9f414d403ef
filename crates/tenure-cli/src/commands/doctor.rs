//! `tenure doctor`

use anstyle::AnsiColor;
use serde_json::json;
use tenure::doctor::{Finding, Level};
use tenure::text::Printable;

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

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    let store = args.store.open(reporter)?;
    let diagnosis = store.doctor()?;
    let head = format!("store {}", Printable(store.location().display()));
    let lines = Vec::from_iter([head].into_iter().chain(diagnosis.checks.iter().map(line)));
    reporter.result(json!(diagnosis), lines.join("\n"))?;
    Ok(if diagnosis.fit { 0 } else { exit::IO })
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
