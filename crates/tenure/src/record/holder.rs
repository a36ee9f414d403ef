use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::key::split_token;
use super::leftovers::Leftovers;
use super::{Liveness, ProcessMark, Record, json};
use crate::sys::clock::system_time;
use crate::sys::text::Printable;

/// What a record says of the process that holds a role, or held it last.
///
/// The text is as its writer left it: escape it before you show it on a terminal. The times are by
/// the holder's clock. A record from another program lacks the optional fields.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Holder {
    /// Who it is: `user@host`, unless it chose a name.
    pub owner: String,
    /// Its pid, which means nothing outside its own container. It is only for showing.
    pub pid: Option<u32>,
    /// Its host name.
    pub host: Option<String>,
    /// Its program's name.
    pub entrypoint: Option<String>,
    /// Its [epoch](crate::Lease::epoch).
    pub epoch: Option<u64>,
    /// When it acquired the role.
    #[serde(with = "json::time")]
    pub started_at: SystemTime,
    /// When it last pulsed, or released the role.
    #[serde(with = "json::time")]
    pub last_pulse: SystemTime,
    /// How long it keeps the role without pulsing. `None` if for as long as its process lives.
    #[serde(rename = "ttlMs", with = "json::optional_millis")]
    pub ttl: Option<Duration>,
    /// Why it holds the role.
    pub reason: Option<String>,
    /// Its advice to whoever is refused.
    pub hint: Option<String>,
    /// Where it can be [reached](crate::Claim::address).
    #[serde(default)]
    pub address: Option<String>,
    /// Its [slot](crate::Claim::slots), from 0.
    #[serde(default)]
    pub slot: u16,
    /// How many holders it admits, itself included.
    #[serde(default)]
    pub slots: Option<u16>,
    /// Whether it [shares](crate::Claim::shared) the role.
    #[serde(default)]
    pub shared: bool,
    /// What alone keeps its role, once its command has exited.
    #[serde(default)]
    pub leftovers: Option<Leftovers>,
    #[serde(skip)]
    pub(crate) is_turn: bool,
    #[serde(skip)]
    pub(crate) process: Option<ProcessMark>,
}

impl Holder {
    pub(crate) fn of(record: &Record) -> Self {
        Self {
            owner: record.owner.clone(),
            pid: Some(record.pid).filter(|&pid| pid != 0),
            host: record.host.clone(),
            entrypoint: record.entrypoint.clone(),
            epoch: Some(record.epoch).filter(|&epoch| epoch != 0),
            started_at: system_time(record.started_at),
            last_pulse: system_time(record.last_pulse),
            ttl: match record.liveness {
                Liveness::Pulse(timing) => Some(timing.ttl()),
                Liveness::Process => None,
            },
            reason: record.reason.clone(),
            hint: record.hint.clone(),
            address: record.address.clone(),
            slot: split_token(&record.token).0,
            slots: record.bound,
            shared: record.shared,
            is_turn: record.is_turn,
            leftovers: None,
            process: record.process.clone(),
        }
    }

    /// Somebody who is in a claim's way without holding the role.
    pub(crate) fn only(owner: String, pid: Option<u32>, since: SystemTime) -> Self {
        Self {
            owner,
            pid,
            host: None,
            entrypoint: None,
            epoch: None,
            started_at: since,
            last_pulse: since,
            ttl: None,
            reason: None,
            hint: None,
            address: None,
            slot: 0,
            slots: None,
            shared: false,
            is_turn: false,
            leftovers: None,
            process: None,
        }
    }
}

/// As `owner (pid 7, entrypoint)`, with control characters escaped.
impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let who = process(&self.owner, self.pid, self.entrypoint.as_deref());
        Printable(who).fmt(f)
    }
}

pub(crate) fn process(owner: &str, pid: Option<u32>, entrypoint: Option<&str>) -> String {
    match (pid, entrypoint) {
        (Some(pid), Some(entrypoint)) => format!("{owner} (pid {pid}, {entrypoint})"),
        (Some(pid), None) => format!("{owner} (pid {pid})"),
        (None, _) => owner.to_owned(),
    }
}
