//! How old a Lease's last pulse is by the API server's clock. No I/O.
//!
//! In `managedFields` the server notes when each writer last changed a Lease. A patch that is only
//! rehearsed gets such a note too, which tells the present time by the same clock. A `Date` header
//! would not do, since a gateway may put in its own.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::object::RECORD;

const CLOCK: &str = "tenure.clock";
/// The writer under whose name the patch is rehearsed, which must be none that pulses.
pub(crate) const MANAGER: &str = "tenure-clock";

/// The patch to rehearse.
pub(crate) fn question() -> Value {
    json!({"metadata": {"annotations": {CLOCK: "now"}}})
}

/// The least age of the record in the Lease that the rehearsal gave.
pub(crate) fn of_record(rehearsed: &Lease) -> Option<Duration> {
    let written = |annotation| {
        let has_it = |note: &&ManagedFieldsEntry| {
            let fields = note.fields_v1.as_ref().map_or(&Value::Null, |it| &it.0);
            fields["f:metadata"]["f:annotations"][format!("f:{annotation}")].is_object()
        };
        let notes = rehearsed.managed_fields().iter().filter(has_it);
        notes
            .map(|it| Some(it.time.as_ref()?.0.as_second()))
            .max()?
    };
    // Both are rounded down to a second.
    let seconds = written(CLOCK)? - written(RECORD)? - 1;
    Some(Duration::from_secs(seconds.try_into().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn age(notes: &[(&str, u8)]) -> Option<u64> {
        let note = |(annotation, second): &(&str, u8)| {
            let fields = json!({"f:metadata": {"f:annotations": {format!("f:{annotation}"): {}}}});
            json!({"fieldsV1": fields, "time": format!("2026-01-05T10:00:{second:02}Z")})
        };
        let lease = json!({"metadata": {"managedFields": Vec::from_iter(notes.iter().map(note))}});
        of_record(&serde_json::from_value(lease).unwrap()).map(|it| it.as_secs())
    }

    #[test]
    fn the_age_errs_towards_young() {
        assert_eq!(age(&[(RECORD, 10), ("team", 29), (CLOCK, 30)]), Some(19));
        assert_eq!(age(&[(RECORD, 20), (RECORD, 10), (CLOCK, 30)]), Some(9));
        assert_eq!(age(&[(RECORD, 31), (CLOCK, 30)]), Some(0));
        assert_eq!(age(&[("team", 10), (CLOCK, 30)]), None);
        assert_eq!(age(&[(RECORD, 10)]), None);
    }
}
