//! Statuses in the text format of Prometheus. Alert rules depend on these names.

use std::time::SystemTime;

use tenure::{State, Status};

type Measure = fn(&Status, Option<SystemTime>) -> Option<f64>;

const METRICS: [(&str, &str, Measure); 6] = [
    ("held", "Whether the role is held.", |it, _| {
        Some((it.state == State::Held).into())
    }),
    ("holders", "How many hold the role.", |it, _| {
        Some(it.holders.len() as f64)
    }),
    ("standbys", "How many wait for the role.", |it, _| {
        Some(it.standbys.len() as f64)
    }),
    ("paused", "Whether the role is paused.", |it, _| {
        Some(it.paused.is_some().into())
    }),
    (
        "last_pulse_timestamp_seconds",
        "When a holder last pulsed, or released the role.",
        |it, _| {
            let holders = it.holders.iter().chain(&it.holder).chain(&it.released_by);
            holders.map(|holder| holder.last_pulse).max().map(seconds)
        },
    ),
    (
        "last_success_timestamp_seconds",
        "When a tenure last succeeded, or 0 if none has.",
        |_, success| Some(success.map_or(0.0, seconds)),
    ),
];

fn seconds(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs_f64()
}

/// `successes` has the time of each status's last.
pub fn of(statuses: &[Status], successes: &[Option<SystemTime>]) -> String {
    let mut lines = Vec::new();
    for (name, help, measure) in METRICS {
        lines.push(format!(
            "# HELP tenure_{name} {help}\n# TYPE tenure_{name} gauge"
        ));
        for (status, success) in statuses.iter().zip(successes) {
            let role = status
                .role
                .as_str()
                .replace('\\', r"\\")
                .replace('"', r#"\""#);
            lines.extend(
                measure(status, *success)
                    .map(|value| format!("tenure_{name}{{role=\"{role}\"}} {value}")),
            );
        }
    }
    lines.join("\n")
}
