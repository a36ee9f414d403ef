//! The keys of one role, and what they say. No I/O.
//!
//! `PREFIX/ROLE.record` stays, for the epoch and for `status`. `.live` hangs on the holder's etcd
//! lease, and so goes when that runs out. `.stop` holds the token of a tenure that should step down.
//! `.term`, on the same lease, is the last Raft term in which the holder is known to have pulsed.

use serde::{Deserialize, Serialize};
use tenure::internals::{Content, Evidence, Reading, Record};

use crate::gateway::Entry;

#[derive(Debug)]
pub(crate) struct Keys {
    /// What they all begin with.
    pub(crate) stem: String,
    pub(crate) record: String,
    pub(crate) live: String,
    pub(crate) stop: String,
    pub(crate) term: String,
}

/// What a role's keys held at one revision.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) record: Option<Entry>,
    pub(crate) live: Option<Entry>,
    pub(crate) stop: Option<Entry>,
    pub(crate) term: Option<Entry>,
}

/// A reading's version: the two keys that decide.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Version {
    pub(crate) record: Option<Entry>,
    pub(crate) live: Option<Entry>,
}

impl Keys {
    pub(crate) fn of(stem: String) -> Self {
        Self {
            record: format!("{stem}record"),
            live: format!("{stem}live"),
            stop: format!("{stem}stop"),
            term: format!("{stem}term"),
            stem,
        }
    }

    pub(crate) fn pick(&self, entries: &[Entry]) -> Found {
        let entry = |key: &str| entries.iter().find(|it| it.key == key.as_bytes()).cloned();
        Found {
            record: entry(&self.record),
            live: entry(&self.live),
            stop: entry(&self.stop),
            term: entry(&self.term),
        }
    }
}

impl Found {
    fn version(&self) -> Version {
        Version {
            record: self.record.clone(),
            live: self.live.clone(),
        }
    }

    /// The record's bytes, which hold its tenure's token.
    pub(crate) fn stored(&self) -> &[u8] {
        self.record.as_ref().map_or(&[], |it| &it.value)
    }

    /// Whether an election has restarted the holder's lease since its last known pulse.
    pub(crate) fn has_missed(&self, term: u64) -> bool {
        let noted = self.term.as_ref();
        noted.is_some_and(|noted| noted.value != term.to_string().as_bytes())
    }

    pub(crate) fn reading(&self) -> Reading {
        let decode = |entry: &Entry| Record::decode(&entry.value).into();
        Reading {
            content: self.record.as_ref().map_or(Content::Absent, decode),
            version: serde_json::to_vec(&self.version()).unwrap_or_default(),
            evidence: match self.live {
                Some(_) => Evidence::Alive,
                None => Evidence::Expired,
            },
        }
    }
}

impl Version {
    pub(crate) fn of(reading: &Reading) -> Self {
        serde_json::from_slice(&reading.version).unwrap_or_default()
    }
}
