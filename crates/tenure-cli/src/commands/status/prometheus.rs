//! Statuses in the text format of Prometheus. Alert rules depend on these names.

use std::time::SystemTime;

use tenure::internals::Tally;
use tenure::{Outcome, State, Status};

use crate::exit::Failure;
use crate::report::print;

type Measure = fn(&Status, &Tally) -> Option<f64>;

const GAUGES: [(&str, &str, Measure); 8] = [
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
        |_, tally| Some(tally.last_success.map_or(0.0, seconds)),
    ),
    (
        "last_failed",
        "Whether the last tenure that ended has failed, was lost or vanished.",
        |it, _| Some(it.last.as_ref()?.outcome?.is_failure().into()),
    ),
    (
        "last_duration_seconds",
        "How long the last tenure that ended has lasted.",
        |it, _| {
            let last = it.last.as_ref()?;
            Some(
                last.last_seen()
                    .duration_since(last.holder.started_at)
                    .unwrap_or_default()
                    .as_secs_f64(),
            )
        },
    ),
];

const ROLES_PER_WRITE: usize = 1000;

fn seconds(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs_f64()
}

/// The format has each metric of all roles together, so it keeps just the numbers until then.
#[derive(Default)]
pub struct Metrics(Vec<Numbers>);

struct Numbers {
    label: Box<str>,
    /// NaN where there is none.
    gauges: [f64; GAUGES.len()],
    ended: [u64; Outcome::ALL.len()],
}

impl Metrics {
    pub fn add(&mut self, status: &Status, tally: &Tally) {
        self.0.push(Numbers {
            label: status
                .role
                .as_str()
                .replace('\\', r"\\")
                .replace('"', r#"\""#)
                .into(),
            gauges: GAUGES.map(|(.., measure)| measure(status, tally).unwrap_or(f64::NAN)),
            ended: tally.ended,
        });
    }

    pub fn print(&self) -> Result<(), Failure> {
        for (index, (name, help, _)) in GAUGES.into_iter().enumerate() {
            self.print_metric((name, help, "gauge"), |it| {
                let value = Some(it.gauges[index]).filter(|it| !it.is_nan());
                Vec::from_iter(
                    value.map(|value| format!("tenure_{name}{{role=\"{}\"}} {value}", it.label)),
                )
            })?;
        }
        self.print_metric(
            (
                "ended_total",
                "How many tenures have ended in each way.",
                "counter",
            ),
            |it| {
                let counts = Outcome::ALL.iter().zip(it.ended);
                counts
                    .map(|(outcome, count)| {
                        format!(
                            "tenure_ended_total{{role=\"{}\",outcome=\"{outcome}\"}} {count}",
                            it.label
                        )
                    })
                    .collect()
            },
        )?;
        let name = "status_timestamp_seconds";
        self.print_metric((name, "When the store was last read.", "gauge"), |_| {
            Vec::new()
        })?;
        print(format!("tenure_{name} {}", seconds(SystemTime::now())))
    }

    fn print_metric(
        &self,
        (name, help, kind): (&str, &str, &str),
        lines: impl Fn(&Numbers) -> Vec<String>,
    ) -> Result<(), Failure> {
        print(format!(
            "# HELP tenure_{name} {help}\n# TYPE tenure_{name} {kind}"
        ))?;
        let parts = self
            .0
            .chunks(ROLES_PER_WRITE)
            .map(|roles| Vec::from_iter(roles.iter().flat_map(&lines)));
        parts
            .filter(|it| !it.is_empty())
            .try_for_each(|it| print(it.join("\n")))
    }
}
