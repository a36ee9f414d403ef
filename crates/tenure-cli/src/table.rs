//! Tables as people read them. The colours come off where stdout is no terminal.

use std::io::Write;
use std::time::SystemTime;

use anstyle::{AnsiColor, Style};
use tabwriter::TabWriter;
use tenure::text::{Printable, Span};
use tenure::{EndCause, Holder, Outcome, Pause, State, Status, Tenure};

type Row = [Option<String>; 8];

/// Rows below an optional head.
pub fn aligned<const N: usize>(
    head: Option<[&str; N]>,
    rows: impl Iterator<Item = [Option<String>; N]>,
) -> String {
    let mut table = TabWriter::new(Vec::new()).ansi(true);
    let bold = Style::new().bold();
    let head = head.map(|it| format!("{bold}{}{bold:#}", it.join("\t")));
    let rows = rows.map(|cells| cells.map(|cell| cell.unwrap_or("-".into())).join("\t"));
    // Writing to memory cannot fail.
    let _ = table.write_all(
        Vec::from_iter(head.into_iter().chain(rows))
            .join("\n")
            .as_bytes(),
    );
    String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).into()
}

pub fn of(statuses: &[Status], has_head: bool) -> String {
    let head = [
        "ROLE",
        "STATE",
        "HOLDER",
        "SINCE",
        "LAST PULSE",
        "FREES IN",
        "LAST ENDED",
        "WHY",
    ];
    let now = SystemTime::now();
    aligned(
        has_head.then_some(head),
        statuses.iter().flat_map(|status| rows(status, now)),
    )
}

/// Such as `failed (max-hold)`.
pub fn outcome(tenure: &Tenure) -> String {
    let Some(outcome) = tenure.outcome else {
        return "running".into();
    };
    let style = if outcome.is_failure() {
        AnsiColor::Red.on_default()
    } else {
        Style::new()
    };
    match (tenure.killed, tenure.cause) {
        (true, _) => format!("{outcome} (killed)"),
        (_, Some(cause)) if outcome != Outcome::Stopped || cause != EndCause::Stop => {
            format!("{style}{outcome}{style:#} ({cause})")
        }
        _ => format!("{style}{outcome}{style:#}"),
    }
}

fn last_ended(last: &Tenure, now: SystemTime) -> String {
    let code = last
        .exit_code
        .filter(|it| *it != 0 && last.cause.is_none())
        .map(|it| format!(" (exit {it})"));
    format!(
        "{}{} {}",
        outcome(last),
        code.unwrap_or_default(),
        ago(last.last_seen(), now)
    )
}

pub fn ago(then: SystemTime, now: SystemTime) -> String {
    match now.duration_since(then) {
        Ok(age) => format!("{} ago", Span(age)),
        Err(ahead) => format!("{} ahead", Span(ahead.duration())),
    }
}

/// The role's own row, and below it one for each further holder, its pause, and each standby.
fn rows(status: &Status, now: SystemTime) -> Vec<Row> {
    let ago = |then| Some(ago(then, now));
    let holder = status.holder.as_ref();
    let released_at = status.released_by.as_ref().map(|last| last.last_pulse);
    let mut rows = vec![[
        Some(status.role.to_string()),
        Some(state(status.state)),
        holder.map(Holder::to_string),
        holder.map(|it| it.started_at).or(released_at).and_then(ago),
        holder.and_then(|holder| ago(holder.last_pulse)),
        status.frees_in.map(|left| Span(left).to_string()),
        status.last.as_ref().map(|it| last_ended(it, now)),
        Some(why(status)),
    ]];
    let below = |state: &str, who: String, since, pulse, why| {
        [
            Some(String::new()),
            Some(state.into()),
            Some(who),
            ago(since),
            pulse,
            None,
            None,
            Some(why),
        ]
    };
    for it in status.holders.iter().skip(1) {
        rows.push(below(
            &state(State::Held),
            it.to_string(),
            it.started_at,
            ago(it.last_pulse),
            slot(it) + &remarks(it),
        ));
    }
    for left in status.holders.iter().filter_map(|it| it.leftovers.as_ref()) {
        let why = "the command has exited, and these alone keep the role";
        rows.push(below(
            "leftovers",
            left.to_string(),
            left.since,
            None,
            why.into(),
        ));
    }
    if let Some(pause) = &status.paused {
        rows.push(below(
            "paused",
            Printable(&pause.owner).to_string(),
            pause.since,
            None,
            about(pause, now),
        ));
    }
    for (index, it) in status.standbys.iter().enumerate() {
        let why = format!(
            "number {} in the queue{}, with priority {}{}",
            index + 1,
            if it.shared { ", to share" } else { "" },
            it.priority,
            reason(it.reason.as_deref())
        );
        rows.push(below("waiting", it.to_string(), it.since, None, why));
    }
    rows
}

pub fn about(pause: &Pause, now: SystemTime) -> String {
    let reason = Printable(pause.reason.as_deref().unwrap_or("no reason given"));
    match pause.until.and_then(|until| until.duration_since(now).ok()) {
        Some(left) => format!("{reason}; it ends in {}", Span(left)),
        None => reason.to_string(),
    }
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
    if let Some(last) = &status.released_by {
        return format!("it was last held by {last}");
    }
    let holder = status.holder.as_ref();
    let among_others = holder.filter(|it| it.slot > 0 || it.shared || status.holders.len() > 1);
    format!(
        "{}{}{}",
        among_others.map(|it| slot(it) + ": ").unwrap_or_default(),
        Printable(&status.why),
        holder.map(remarks).unwrap_or_default()
    )
}

fn slot(holder: &Holder) -> String {
    format!(
        "slot {}{}",
        holder.slot,
        if holder.shared { ", shared" } else { "" }
    )
}

fn remarks(holder: &Holder) -> String {
    let address = holder
        .address
        .as_ref()
        .map(|it| format!("; its address: {}", Printable(it)));
    address.unwrap_or_default() + &reason(holder.reason.as_deref())
}

fn reason(reason: Option<&str>) -> String {
    reason
        .map(|it| format!("; its reason: {}", Printable(it)))
        .unwrap_or_default()
}
