//! How a record and a Lease stand for each other. No I/O.
//!
//! The Lease's spec says who holds it, as client-go expects. The whole record is in an annotation,
//! which counts only while the spec names its token: client-go leaves annotations as they are.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::ResourceExt;
use serde_json::{Value, json};
use tenure::conditional::Entry;
use tenure::internals::{Liveness, Record, asks_to_stop, encode_value};
use tenure::{Error, Timing};

use crate::version::Version;

pub(crate) const RECORD: &str = "tenure.record";
/// Holds the token of a tenure that should step down.
const STOP: &str = "tenure.stop";
/// Holds the last damaged record that was replaced.
const DAMAGED: &str = "tenure.damaged";
/// All that tenure writes beside the spec.
pub(crate) const ANNOTATIONS: &[&str] = &[RECORD, STOP, DAMAGED];

const FOREIGN_HINT: &str = "this is another program's leader election, which tenure cannot ask to \
     step down: end that program, or wait for it";

/// Labels and other annotations are no part of the value, so editing them is no pulse.
pub(crate) fn entry(lease: &Lease) -> Entry {
    let (spec, text) = (
        lease.spec.clone().unwrap_or_default(),
        lease.annotations().get(RECORD),
    );
    let (value, is_all_ours) = match text.map(|text| (text, Record::decode(text.as_bytes()))) {
        Some((damaged, Err(_))) => (damaged.clone(), true),
        Some((_, Ok(record))) if identity(&record) == holder(lease) => {
            let is_asked = lease.annotations().get(STOP) == Some(&record.token);
            // Another program may have taken it and given it up since tenure did.
            let renewed = time(&spec.renew_time).map(Timestamp::as_millisecond);
            let is_untouched = renewed == Some(record.last_pulse.as_millisecond());
            (encode_value(&record, is_asked), is_untouched)
        }
        last => {
            let last = last.and_then(|(_, record)| record.ok());
            (encode_value(&foreign(&spec, last.as_ref()), false), false)
        }
    };
    Version::at(lease, is_all_ours).entry(value)
}

/// Whether it is another program's Lease that nobody holds, with no record of tenure's in it.
pub(crate) fn is_idle(lease: &Lease) -> bool {
    holder(lease).is_empty() && !lease.annotations().contains_key(RECORD)
}

/// Whether the Lease's holder is the one of its record, and not another program.
pub(crate) fn is_as_recorded(lease: &Lease) -> bool {
    let text = lease.annotations().get(RECORD);
    let record = text.and_then(|text| Record::decode(text.as_bytes()).ok());
    record.is_some_and(|it| identity(&it) == holder(lease))
}

/// What stays the same from one pulse to the next, and changes with anything that a watcher awaits.
pub(crate) fn gist(lease: &Lease) -> String {
    let text = lease.annotations().get(RECORD);
    let epoch = text.map(|text| Record::decode(text.as_bytes()).ok().map(|it| it.epoch));
    json!([holder(lease), lease.annotations().get(STOP), epoch]).to_string()
}

pub(crate) fn holder(lease: &Lease) -> &str {
    let identity = lease.spec.as_ref().map(|it| it.holder_identity.as_deref());
    identity.flatten().unwrap_or_default()
}

/// As client-go's are: a name for people, and something unique.
fn identity(record: &Record) -> String {
    match record.released {
        true => String::new(),
        false => format!("{}_{}", record.owner, record.token),
    }
}

pub(crate) fn time(time: &Option<MicroTime>) -> Option<Timestamp> {
    Timestamp::from_microsecond(time.as_ref()?.0.as_microsecond()).ok()
}

/// Another program's tenure, after tenure's `last`. How often it renews is unknown, so the longest
/// possible is assumed.
pub(crate) fn foreign(spec: &LeaseSpec, last: Option<&Record>) -> Record {
    let renewed = time(&spec.renew_time).unwrap_or_default();
    let holder = spec.holder_identity.clone().unwrap_or_default();
    let seconds = spec.lease_duration_seconds.map(i32::unsigned_abs);
    let ttl = seconds.map_or(Timing::default().ttl(), |it| Duration::from_secs(it.into()));
    let timing = Timing::new(ttl, Duration::from_millis(ttl.as_secs() * 333));
    Record {
        released: holder.is_empty(),
        owner: holder.clone(),
        hint: Some(FOREIGN_HINT.into()),
        epoch_floor: last.map_or(0, |it| it.epoch.max(it.epoch_floor)),
        started_at: time(&spec.acquire_time).unwrap_or(renewed),
        // A TTL that is too long for a record is waited out by nobody.
        liveness: timing.map_or(Liveness::Process, Liveness::Pulse),
        ..Record::blank(format!("foreign {holder}"), renewed)
    }
}

/// The changes that give a record's Lease this value. A request to stop leaves the spec alone.
pub(crate) fn writing(value: &[u8], replaces: Option<&Entry>) -> Result<Value, Error> {
    let record = Record::decode(value).map_err(|damage| Error::invalid(damage.why))?;
    let Some(replaced) = replaces else {
        return Ok(stating(&record));
    };
    let (before, version) = (Record::decode(&replaced.value), Version::of(replaced));
    if asks_to_stop(value) && before.as_ref() == Ok(&record) {
        return Ok(json!({"metadata": {"annotations": {STOP: record.token}}}));
    }
    let mut changes = stating(&record);
    let is_same = |it: &Record| (&it.token, it.epoch) == (&record.token, record.epoch);
    if !before.as_ref().is_ok_and(is_same) {
        changes["spec"]["leaseTransitions"] = version.transitions.saturating_add(1).into();
        changes["metadata"]["annotations"][STOP] = Value::Null;
    }
    if before.is_err() {
        let damaged = String::from_utf8_lossy(&replaced.value);
        changes["metadata"]["annotations"][DAMAGED] = damaged.into();
    }
    Ok(changes)
}

/// The changes that make a Lease say what the record does. A release is written as client-go's is.
fn stating(record: &Record) -> Value {
    let time = |time: Timestamp| format!("{time:.6}");
    // client-go compares times in whole seconds, so it may count from a second before the last pulse.
    let ttl = record.liveness.pace().ttl().as_millis();
    let ttl = ttl.max(ttl - ttl / 10 + 1000).div_ceil(1000);
    json!({
        "metadata": {"annotations": {RECORD: record.encode_compactly()}},
        "spec": {
            "holderIdentity": identity(record),
            "leaseDurationSeconds": if record.released { 1 } else { ttl as u32 },
            "acquireTime": time(record.started_at),
            "renewTime": time(record.last_pulse),
        },
    })
}
