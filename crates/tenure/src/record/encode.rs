//! Writes a record so that it can be changed in place.
//!
//! All that a tenure changes is in a head of constant width within the first disk sector. So a pulse
//! needs no space, and a power cut leaves either the old head or the new one before the same tail.
//!
//! A record that its successor may overwrite is two sectors, and no field crosses from one to the other.
//! So a power cut leaves valid JSON whichever it keeps, and the first has all of one tenure's terms.

use jiff::Timestamp;
use serde::Serialize;

use super::{FORMAT_VERSION, Liveness, ProcessMark, Record, Witness};

pub(crate) const HEAD_BYTES: usize = 256;

/// A cache that remembers the length of the previous record then mostly has the right one.
const LENGTH_STEP: usize = 1024;

const SECTOR_BYTES: usize = 512;

/// What a rival judges by, beside the head.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Terms<'a> {
    pid: u32,
    owner_token: &'a str,
    liveness: &'a str,
    ttl_ms: Option<u128>,
    pulse_ms: Option<u128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    slots: Option<u16>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    shared: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    turn: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    supervised: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    epoch_floor: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    floor_synced: Option<bool>,
}

#[derive(Serialize)]
struct Details<'a> {
    owner: &'a str,
    profile: &'a str,
    host: Option<&'a str>,
    entrypoint: Option<&'a str>,
    hint: Option<&'a str>,
    reason: Option<&'a str>,
    witness: Option<&'a Witness>,
    process: Option<&'a ProcessMark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    within: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ticket: Option<&'a str>,
}

/// Adds the fields of an object, without its braces, and then `end`.
fn add_fields(bytes: &mut Vec<u8>, object: &impl Serialize, end: u8) {
    let object = serde_json::to_vec(object).expect("strings and numbers always serialize");
    bytes.extend_from_slice(&object[1..object.len() - 1]);
    bytes.push(end);
}

fn pad(bytes: &mut Vec<u8>, step: usize) {
    bytes.resize((bytes.len() + 1).next_multiple_of(step) - 1, b' ');
    bytes.push(b'\n');
}

impl Record {
    /// The record as one JSON object, padded with spaces.
    pub fn encode(&self) -> Vec<u8> {
        let (liveness, timing) = match self.liveness {
            Liveness::Pulse(timing) => ("pulse", Some(timing)),
            Liveness::Process => ("process", None),
        };
        let floor = Some(self.epoch_floor).filter(|floor| *floor != 0);
        let terms = Terms {
            pid: self.pid,
            owner_token: &self.token,
            liveness,
            ttl_ms: timing.map(|timing| timing.ttl().as_millis()),
            pulse_ms: timing.map(|timing| timing.pulse().as_millis()),
            slots: self.bound,
            shared: self.shared,
            turn: self.is_turn,
            supervised: self.supervised,
            epoch_floor: self.ceiling.map(|it| it.epoch).or(floor),
            floor_synced: self.ceiling.map(|it| it.is_synced),
        };
        let details = Details {
            owner: &self.owner,
            profile: &self.role,
            host: self.host.as_deref(),
            entrypoint: self.entrypoint.as_deref(),
            hint: self.hint.as_deref(),
            reason: self.reason.as_deref(),
            witness: self.witness.as_ref(),
            process: self.process.as_ref(),
            address: self.address.as_deref(),
            key: self.key.as_deref(),
            within: self.within.as_deref(),
            ticket: self.ticket.as_deref(),
        };
        let mut bytes = self.encode_head();
        add_fields(&mut bytes, &terms, b',');
        if self.ceiling.is_some() {
            pad(&mut bytes, SECTOR_BYTES);
        }
        add_fields(&mut bytes, &details, b'}');
        pad(&mut bytes, LENGTH_STEP);
        bytes
    }

    /// The same for a record with a ceiling, unless it is too long for its two sectors.
    pub(crate) fn encode_in_sectors(&self) -> Option<Vec<u8>> {
        Some(self.encode()).filter(|it| it.len() == 2 * SECTOR_BYTES)
    }

    /// The same object without the padding, for a store that replaces records whole.
    pub fn encode_compactly(&self) -> String {
        let object = serde_json::from_slice::<serde_json::Value>(&self.encode());
        object.expect("a record is JSON").to_string()
    }

    /// The first [`HEAD_BYTES`] of [`Record::encode`].
    pub(crate) fn encode_head(&self) -> Vec<u8> {
        let Self {
            epoch,
            beat,
            started_at,
            released,
            ..
        } = self;
        // Neo.mjs knows no released mark, but takes over from a pulse in 1970.
        let (last_pulse, released_at) = if *released {
            let released_at = format!(r#""releasedAt":"{:.3}","#, self.last_pulse);
            (Timestamp::UNIX_EPOCH, released_at)
        } else {
            (self.last_pulse, String::new())
        };
        // Its drain lock ignores pulses, but gives way if `bootId` is not the name of its host.
        let sign_of_life = match self.liveness {
            Liveness::Process if *released => r#""bootId":"(released)""#.to_owned(),
            _ => format!(r#""lastPulse":"{last_pulse:.3}""#),
        };
        let mut head = format!(
            r#"{{"formatVersion":{FORMAT_VERSION},"epoch":{epoch},"startedAt":"{started_at:.3}",{sign_of_life},"beat":{beat},"released":{released},{released_at}"#
        );
        if let Some(mark) = self.report.mark {
            head += &format!(r#""outcome":{},"#, serde_json::json!(mark));
        }
        if let Some(code) = self.report.exit_code {
            head += &format!(r#""exitCode":{code},"#);
        }
        if let Some(outcome) = self
            .report
            .previous
            .filter(|_| self.is_unused() && self.report.exit_code.is_none())
        {
            head += &format!(r#""after":"{outcome}","#);
        }
        let cause = self.report.cause.map(|it| format!(r#""cause":"{it}","#));
        // Only numbers and dates that no clock gives leave no room for it.
        head.extend(cause.filter(|it| head.len() + it.len() < HEAD_BYTES));
        let mut head = head.into_bytes();
        head.resize(HEAD_BYTES - 1, b' ');
        head.push(b'\n');
        head
    }
}
