//! How a record and a Lease stand for each other. No I/O.
//!
//! The Lease's spec says who holds it, as client-go expects. The whole record is in an annotation,
//! which counts only while the spec names its token: client-go leaves annotations as they are.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenure::conditional::Entry;
use tenure::internals::{Liveness, Record, asks_to_stop, encode_value};
use tenure::{Error, Timing};

pub(crate) const RECORD: &str = "tenure.record";
/// Holds the token of a tenure that should step down.
const STOP: &str = "tenure.stop";
/// Holds the last damaged record that was replaced.
const DAMAGED: &str = "tenure.damaged";

/// An entry's version, with what a claim carries over from the Lease.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Version {
    pub(crate) resource: String,
    transitions: i32,
    /// The record of tenure's last holder, if another program has held the Lease since.
    superseded: Option<String>,
}

impl Version {
    pub(crate) fn at(lease: &Lease) -> Self {
        let transitions = lease.spec.as_ref().and_then(|it| it.lease_transitions);
        Self {
            resource: lease.resource_version().unwrap_or_default(),
            transitions: transitions.unwrap_or(0),
            superseded: None,
        }
    }

    pub(crate) fn of(entry: &Entry) -> Self {
        serde_json::from_str(&entry.version).unwrap_or_default()
    }

    pub(crate) fn entry(&self, value: String) -> Entry {
        Entry::new(value, json!(self).to_string())
    }
}

/// Labels and other annotations are no part of the value, so editing them is no pulse.
pub(crate) fn entry(lease: &Lease) -> Entry {
    let (mut version, text) = (Version::at(lease), lease.annotations().get(RECORD));
    let value = match text.map(|text| (text, Record::decode(text.as_bytes()))) {
        Some((damaged, Err(_))) => damaged.clone(),
        Some((_, Ok(record))) if identity(&record) == holder(lease) => encode_value(
            &record,
            lease.annotations().get(STOP) == Some(&record.token),
        ),
        _ => {
            version.superseded = text.cloned();
            encode_value(&foreign(&lease.spec.clone().unwrap_or_default()), false)
        }
    };
    version.entry(value)
}

/// Whether the Lease is as tenure's last write left it, and no other program has held it since.
pub(crate) fn is_ours(lease: &Lease) -> bool {
    lease.annotations().contains_key(RECORD) && Version::of(&entry(lease)).superseded.is_none()
}

/// What stays the same from one pulse to the next, and changes with anything that a watcher awaits.
pub(crate) fn gist(lease: &Lease) -> String {
    let text = lease.annotations().get(RECORD);
    let epoch = text.map(|text| Record::decode(text.as_bytes()).ok().map(|it| it.epoch));
    json!([holder(lease), lease.annotations().get(STOP), epoch]).to_string()
}

fn holder(lease: &Lease) -> &str {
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

/// Another program's tenure. How often it renews is unknown, so the longest possible is assumed.
fn foreign(spec: &LeaseSpec) -> Record {
    let time = |time: &Option<MicroTime>| {
        Timestamp::from_microsecond(time.as_ref()?.0.as_microsecond()).ok()
    };
    let renewed = time(&spec.renew_time).unwrap_or_default();
    let holder = spec.holder_identity.clone().unwrap_or_default();
    let seconds = spec.lease_duration_seconds.map(i32::unsigned_abs);
    let ttl = seconds.map_or(Timing::default().ttl(), |it| Duration::from_secs(it.into()));
    let timing = Timing::new(ttl, Duration::from_millis(ttl.as_secs() * 333));
    Record {
        released: holder.is_empty(),
        owner: holder.clone(),
        started_at: time(&spec.acquire_time).unwrap_or(renewed),
        // A TTL that is too long for a record is waited out by nobody.
        liveness: timing.map_or(Liveness::Process, Liveness::Pulse),
        ..Record::blank(format!("foreign {holder}"), renewed)
    }
}

/// The changes that give a record's Lease this value, and `true`.
///
/// A claim cannot see the epoch from before another program's tenure. If its own is not above that,
/// the changes only bring that record back, as released, and `false` has the claimant read again.
pub(crate) fn writing(value: &[u8], replaces: Option<&Entry>) -> Result<(Value, bool), Error> {
    let record = Record::decode(value).map_err(|damage| Error::invalid(damage.why))?;
    let Some(replaced) = replaces else {
        return Ok((stating(&record), true));
    };
    let (before, version) = (Record::decode(&replaced.value), Version::of(replaced));
    if asks_to_stop(value) && before.as_ref() == Ok(&record) {
        return Ok((
            json!({"metadata": {"annotations": {STOP: record.token}}}),
            true,
        ));
    }
    let superseded = version
        .superseded
        .map(|text| Record::decode(text.as_bytes()));
    if let Some(Ok(mut last)) = superseded
        && last.epoch >= record.epoch
    {
        last.released = true;
        return Ok((stating(&last), false));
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
    Ok((changes, true))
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
