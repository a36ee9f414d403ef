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
use tenure::Timing;
use tenure::internals::{Damage, Evidence, Liveness, Reading, Record};

const RECORD: &str = "tenure.record";
/// Holds the token of a tenure that should step down.
const STOP: &str = "tenure.stop";
/// Holds the last damaged record that was replaced.
pub(crate) const DAMAGED: &str = "tenure.damaged";

/// A reading's version, with what a claim carries over from the Lease.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Version {
    pub(crate) resource: String,
    /// That of tenure's last holder, also when another program has held the Lease since.
    pub(crate) epoch: u64,
    transitions: i32,
    damaged: Option<String>,
}

impl Version {
    pub(crate) fn of(reading: &Reading) -> Self {
        serde_json::from_slice(&reading.version).unwrap_or_default()
    }
}

pub(crate) fn reading(lease: Option<&Lease>) -> Reading {
    let Some(lease) = lease else {
        return Reading::absent();
    };
    let (spec, text) = (lease.spec.clone(), lease.annotations().get(RECORD));
    let spec = spec.unwrap_or_default();
    let ours = text.map(|text| Record::decode(text.as_bytes())).transpose();
    let version = Version {
        resource: lease.resource_version().unwrap_or_default(),
        epoch: ours.iter().flatten().next().map_or(0, |it| it.epoch),
        transitions: spec.lease_transitions.unwrap_or(0),
        damaged: text.filter(|_| ours.is_err()).cloned(),
    };
    let content = ours.and_then(|ours| match ours {
        Some(record) if identity(&record) == holder(lease) => Ok(record),
        _ => foreign(&spec),
    });
    Reading {
        content: content.into(),
        version: serde_json::to_vec(&version).unwrap_or_default(),
        evidence: Evidence::Unknown,
    }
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
fn foreign(spec: &LeaseSpec) -> Result<Record, Damage> {
    let time = |time: &Option<MicroTime>| {
        Timestamp::from_microsecond(time.as_ref()?.0.as_microsecond()).ok()
    };
    let renewed = time(&spec.renew_time).unwrap_or_default();
    let holder = spec.holder_identity.clone().unwrap_or_default();
    let seconds = spec.lease_duration_seconds.map(i32::unsigned_abs);
    let ttl = seconds.map_or(Timing::default().ttl(), |it| Duration::from_secs(it.into()));
    let timing = Timing::new(ttl, Duration::from_millis(ttl.as_secs() * 333));
    Ok(Record {
        released: holder.is_empty(),
        owner: holder.clone(),
        started_at: time(&spec.acquire_time).unwrap_or(renewed),
        liveness: Liveness::Pulse(match timing {
            Err(why) if !holder.is_empty() => return Err(Damage::untouchable(why.to_string())),
            timing => timing.unwrap_or_default(),
        }),
        ..Record::blank(format!("foreign {holder}"), renewed)
    })
}

/// The changes that make a Lease say what the record does. A release is written as client-go's is.
pub(crate) fn stating(record: &Record) -> Value {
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

/// The changes that replace the tenure in a Lease of this version.
pub(crate) fn succeeding(version: &Version, record: &Record) -> Value {
    let mut changes = stating(record);
    changes["spec"]["leaseTransitions"] = version.transitions.saturating_add(1).into();
    changes["metadata"]["annotations"][STOP] = Value::Null;
    if let Some(damaged) = &version.damaged {
        changes["metadata"]["annotations"][DAMAGED] = damaged.as_str().into();
    }
    changes
}

pub(crate) fn asking_to_stop(token: &str) -> Value {
    json!({"metadata": {"annotations": {STOP: token}}})
}

pub(crate) fn asks_to_stop(lease: &Lease, token: &str) -> bool {
    lease.annotations().get(STOP).is_some_and(|it| it == token)
}
