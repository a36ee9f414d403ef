//! What the simulated server holds, and what is on its way there.

use std::collections::BTreeMap;
use std::time::Duration;

use tenure::conditional::Entry;

use crate::disk::FileId;
use crate::setting::MACHINES;

#[derive(Default)]
pub struct Server {
    /// With each record, the tenure and the pulse that the checker knows it by.
    pub entries: BTreeMap<String, (Entry, Option<(FileId, u64)>)>,
    /// When each key was last written.
    pub dates: BTreeMap<String, Duration>,
    /// With the time at which each arrives.
    pub late_writes: Vec<(Duration, Write)>,
    pub unreachable_until: [Duration; MACHINES],
}

pub struct Write {
    pub sender: usize,
    pub key: String,
    pub value: Vec<u8>,
    pub replaces: Option<String>,
    pub is_conditional: bool,
}
