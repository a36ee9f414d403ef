//! Statuses as people read them. The colours come off where stdout is no terminal.

use std::io::Write;
use std::time::SystemTime;

use anstyle::{AnsiColor, Style};
use tabwriter::TabWriter;
use tenure::internals::{Clock, Printable, Span, SystemClock};
use tenure::{Holder, State, Status};

pub fn of(statuses: &[Status]) -> String {
    let now = SystemClock.wall().try_into();
    let now = now.unwrap_or(SystemTime::UNIX_EPOCH);
    let mut table = TabWriter::new(Vec::new()).ansi(true);
    let bold = Style::new().bold();
    let head = format!("{bold}ROLE\tSTATE\tHOLDER\tSINCE\tLAST PULSE\tFREES IN\tWHY{bold:#}");
    let rows = Vec::from_iter(statuses.iter().map(|status| row(status, now)));
    // Writing to memory cannot fail.
    let _ = table.write_all([vec![head], rows].concat().join("\n").as_bytes());
    String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).into()
}

fn row(status: &Status, now: SystemTime) -> String {
    let ago = |then| match now.duration_since(then) {
        Ok(age) => format!("{} ago", Span(age)),
        Err(ahead) => format!("{} ahead", Span(ahead.duration())),
    };
    let holder = status.holder.as_ref();
    let released_at = status.released_by.as_ref().map(|last| last.last_pulse);
    let cells = [
        Some(status.role.to_string()),
        Some(state(status.state)),
        holder.map(Holder::to_string),
        holder.map(|it| it.started_at).or(released_at).map(ago),
        holder.map(|holder| ago(holder.last_pulse)),
        status.frees_in.map(|left| Span(left).to_string()),
        Some(why(status)),
    ];
    cells.map(|cell| cell.unwrap_or("-".into())).join("\t")
}

pub fn state(state: State) -> String {
    let style = match state {
        State::Held => AnsiColor::Green.on_default(),
        State::Stale => AnsiColor::Yellow.on_default(),
        State::Unjudgeable => AnsiColor::Red.on_default(),
        _ => Style::new(),
    };
    format!("{style}{state}{style:#}")
}

pub fn why(status: &Status) -> String {
    let reason = status.holder.as_ref().and_then(|it| it.reason.as_ref());
    let why = Printable(&status.why);
    match (&status.released_by, reason) {
        (Some(last), _) => format!("{last} released it"),
        (None, Some(reason)) => format!("{why}; its reason: {}", Printable(reason)),
        (None, None) => why.to_string(),
    }
}
