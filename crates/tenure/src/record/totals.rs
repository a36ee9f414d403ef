//! How many tenures have ever ended in each way. There is no I/O here.
//!
//! The first line of a history that was cut back sums up what has gone. So counting costs no write.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::json;

/// By the names of the outcomes.
type Counts = BTreeMap<String, i64>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Line<'a> {
    earlier: Counts,
    epoch: Option<u64>,
    started_at: &'a str,
    slot: u16,
    outcome: Option<&'a str>,
}

pub(super) fn is_summary(line: &[u8]) -> bool {
    line.starts_with(br#"{"earlier":"#)
}

/// A tenure can have two lines, such as `vanished` and then `lost`. The first counts, so no count ever falls.
pub(crate) fn of(history: &[u8]) -> Counts {
    let (mut counts, mut counted) = (Counts::new(), HashSet::new());
    let lines = history
        .split(|byte| *byte == b'\n')
        .filter(|it| !it.is_empty());
    for line in lines.filter_map(|it| serde_json::from_slice::<Line>(it).ok()) {
        let own = line
            .outcome
            .filter(|_| counted.insert((line.epoch, line.started_at, line.slot)));
        add(
            &mut counts,
            line.earlier.into_iter().chain(own.map(|it| (it.into(), 1))),
        );
    }
    counts
}

fn add(counts: &mut Counts, more: impl Iterator<Item = (String, i64)>) {
    for (outcome, count) in more {
        let sum = counts.entry(outcome).or_default();
        *sum = sum.saturating_add(count);
    }
}

/// The lines that are `kept`, after one that makes their counts those of the `whole`.
pub(super) fn carried_over(whole: &[u8], kept: Vec<u8>) -> Vec<u8> {
    let mut earlier = of(whole);
    add(
        &mut earlier,
        of(&kept)
            .into_iter()
            .map(|(outcome, count)| (outcome, -count)),
    );
    earlier.retain(|_, count| *count != 0);
    match earlier.is_empty() {
        true => kept,
        false => [
            format!("{}\n", json!({"earlier": earlier})).into_bytes(),
            kept,
        ]
        .concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::history::extended;

    #[test]
    fn counts_outlast_the_lines_and_a_tenure_with_two_lines_counts_once() {
        let mut history = Vec::new();
        for epoch in 1..=200 {
            for outcome in ["vanished", "lost"] {
                history = extended(
                    &history,
                    format!("\n{}", json!({"epoch": epoch, "outcome": outcome})).as_bytes(),
                );
                history = extended(&history, b"\nhalf a li");
                let counts = of(&history);
                assert_eq!((counts["vanished"], counts.values().sum()), (epoch, epoch));
            }
        }
        assert!(history.split(|it| *it == b'\n').count() <= 51);
    }
}
