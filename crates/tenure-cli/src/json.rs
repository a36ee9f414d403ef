//! The JSON forms that several commands share. Fields may be added, and never renamed.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde_json::{Value, json};
use tenure::{Holder, Requester, Status};

/// One line. JSON lets DEL and the C1 controls through, and terminals act on those too.
pub fn line(value: &Value) -> String {
    let escaped = |character: char| match character.is_control() {
        true => format!("\\u{:04x}", u32::from(character)),
        false => character.into(),
    };
    value.to_string().chars().map(escaped).collect()
}

pub fn time(time: SystemTime) -> String {
    format!("{:.3}", Timestamp::try_from(time).unwrap_or_default())
}

pub fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

pub fn holder(holder: &Holder) -> Value {
    json!({
        "owner": holder.owner,
        "pid": holder.pid,
        "host": holder.host,
        "entrypoint": holder.entrypoint,
        "epoch": holder.epoch,
        "startedAt": time(holder.started_at),
        "lastPulse": time(holder.last_pulse),
        "ttlMs": holder.ttl.map(millis),
        "reason": holder.reason,
        "hint": holder.hint,
    })
}

pub fn requester(requester: &Requester) -> Value {
    json!({"owner": requester.owner, "pid": requester.pid, "entrypoint": requester.entrypoint})
}

pub fn status(status: &Status) -> Value {
    json!({
        "role": status.role.as_str(),
        "state": status.state.to_string(),
        "holder": status.holder.as_ref().map(holder),
        "releasedBy": status.released_by.as_ref().map(holder),
        "freesInMs": status.frees_in.map(millis),
        "why": status.why,
    })
}
