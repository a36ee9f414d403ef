//! A record as the value of a key. There is no I/O here.
//!
//! A request to stop is a field of that same value. So a pulse is one put, and the request shows as a conflict.

use serde_json::Value;

use super::interface::Entry;
use crate::record::Record;
use crate::store::interface::{Content, Evidence, Reading};

const ASKED_TO_STOP: &str = "askedToStop";

/// The value of a record's key.
pub fn encode_value(record: &Record, asked_to_stop: bool) -> String {
    let mut fields: Value = serde_json::from_slice(&record.encode()).unwrap_or_default();
    if asked_to_stop {
        fields[ASKED_TO_STOP] = true.into();
    }
    fields.to_string()
}

/// Whether the value of a record's key asks its holder to stop.
pub fn asks_to_stop(value: &[u8]) -> bool {
    serde_json::from_slice::<Value>(value).is_ok_and(|fields| fields[ASKED_TO_STOP] == true)
}

/// Its version is what the holder wrote, and not the entry's: another's edit is no pulse.
pub(super) fn reading(entry: Option<&Entry>) -> Reading {
    let Some(entry) = entry else {
        return Reading::absent();
    };
    let content = Content::from(Record::decode(&entry.value));
    Reading {
        version: match &content {
            Content::Record(record) => record.encode(),
            _ => entry.value.clone(),
        },
        content,
        evidence: Evidence::Unknown,
    }
}
