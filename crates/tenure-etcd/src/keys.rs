//! The keys of one role, and what they say. No I/O.
//!
//! `PREFIX/ROLE.record` stays, for the epoch and for `status`. `.live` hangs on the holder's etcd
//! lease, and so goes when that runs out. `.stop` holds the token of a tenure that should step down.

use serde::{Deserialize, Serialize};
use tenure::Role;
use tenure::internals::{Content, Evidence, Reading, Record};

use crate::gateway::{Entry, Revision};

#[derive(Debug)]
pub(crate) struct Keys {
    /// What they all begin with.
    pub(crate) stem: String,
    pub(crate) record: String,
    pub(crate) live: String,
    pub(crate) stop: String,
}

/// What a role's keys held at one revision.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) record: Option<Entry>,
    pub(crate) live: Option<Entry>,
    pub(crate) stop: Option<Entry>,
}

/// A reading's version: when the two keys that decide were last changed.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub(crate) struct Version {
    pub(crate) record: Revision,
    pub(crate) live: Revision,
}

impl Keys {
    pub(crate) fn of(prefix: &str, role: &Role) -> Self {
        let stem = format!("{prefix}/{role}.");
        Self {
            record: format!("{stem}record"),
            live: format!("{stem}live"),
            stop: format!("{stem}stop"),
            stem,
        }
    }

    /// The role that a key belongs to, if any.
    pub(crate) fn role_of(prefix: &str, key: &[u8]) -> Option<Role> {
        let name = str::from_utf8(key).ok()?.strip_prefix(prefix)?;
        let (name, _) = name.strip_prefix('/')?.split_once('.')?;
        Role::new(name).ok().filter(|role| role.as_str() == name)
    }

    pub(crate) fn pick(&self, entries: &[Entry]) -> Found {
        let entry = |key: &str| entries.iter().find(|it| it.key == key.as_bytes()).cloned();
        Found {
            record: entry(&self.record),
            live: entry(&self.live),
            stop: entry(&self.stop),
        }
    }
}

impl Found {
    pub(crate) fn version(&self) -> Version {
        let revision = |entry: &Option<Entry>| entry.as_ref().map_or(0, |it| it.mod_revision);
        Version {
            record: revision(&self.record),
            live: revision(&self.live),
        }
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
