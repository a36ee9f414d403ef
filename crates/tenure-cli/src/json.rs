//! JSON as the command prints it. The library gives the shapes: fields may be added, and never renamed.

use std::time::SystemTime;

use jiff::Timestamp;
use serde::Serialize;

/// One line. JSON lets DEL and the C1 controls through, and terminals act on those too.
pub fn line(value: &impl Serialize) -> String {
    let escaped = |character: char| match character.is_control() {
        true => format!("\\u{:04x}", u32::from(character)),
        false => character.into(),
    };
    serde_json::to_string(value)
        .unwrap_or_default()
        .chars()
        .map(escaped)
        .collect()
}

pub fn time(time: SystemTime) -> String {
    format!("{:.3}", Timestamp::try_from(time).unwrap_or_default())
}
