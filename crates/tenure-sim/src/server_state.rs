//! What the simulated server holds, and what is on its way there.

use std::collections::BTreeMap;
use std::time::Duration;

use tenure::conditional::Entry;
use tenure::internals::Wakeup;

use crate::disk::FileId;
use crate::setting::MACHINES;

/// With each record, the tenure and the pulse that the checker knows it by.
pub type Stored = (Entry, Option<(FileId, u64)>);

#[derive(Default)]
pub struct Server {
    pub entries: BTreeMap<String, Stored>,
    /// When each key was last written.
    pub dates: BTreeMap<String, Duration>,
    /// With the time at which each arrives.
    pub late_writes: Vec<(Duration, Write)>,
    /// What the next change of each key triggers.
    pub watches: Vec<(String, Wakeup)>,
    pub unreachable_until: [Duration; MACHINES],
}

pub struct Write {
    pub sender: usize,
    pub key: String,
    pub value: Vec<u8>,
    pub replaces: Option<String>,
    pub is_conditional: bool,
    pub is_pulse: bool,
    pub required: Required,
}

/// A claim's [`Conditions`](tenure::internals::Conditions).
#[derive(Clone, Default)]
pub struct Required {
    pub pause: Option<Option<String>>,
    pub first_ticket: Option<String>,
}
