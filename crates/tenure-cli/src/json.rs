//! JSON as the command prints it. The library gives the shapes: fields may be added, and never renamed.

use std::time::SystemTime;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use tenure::{Fence, Store};

use crate::options::store::StoreOption;

/// One line. JSON lets through DEL, the C1 controls and those that reorder text or break a line, and
/// terminals act on those too.
pub fn line(value: &impl Serialize) -> String {
    let is_layout = |it| matches!(it, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut line = String::new();
    for character in serde_json::to_string(value).unwrap_or_default().chars() {
        match character.is_control() || is_layout(character) {
            true => line += &format!("\\u{:04x}", u32::from(character)),
            false => line.push(character),
        }
    }
    line
}

pub fn time(time: SystemTime) -> String {
    format!("{:.3}", Timestamp::try_from(time).unwrap_or_default())
}

/// What `hold` and `acquire` say of the tenure that they have got.
pub fn acquired(option: &StoreOption, store: &Store, fence: &Fence) -> Value {
    json!({
        "event": "acquired",
        "role": fence.role(),
        "store": store.location().to_string_lossy(),
        "token": fence.token(),
        "epoch": fence.epoch(),
        "slot": fence.slot(),
        "env": option.public_variables(store, fence),
    })
}
