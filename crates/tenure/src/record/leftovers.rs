//! Processes that keep a role after their command has exited.

use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::json;
use crate::sys::text::Printable;

/// What the command of a `tenure run` has left running, and what alone keeps its role.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Leftovers {
    /// When the command exited, by the holder's clock.
    #[serde(with = "json::time")]
    pub since: SystemTime,
    /// Their names and pids, for people. Escape the text before you show it.
    pub processes: String,
}

/// The processes, with control characters escaped.
impl fmt::Display for Leftovers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printable(&self.processes).fmt(f)
    }
}

/// The latest of each slot, with the token of its tenure.
#[derive(Debug, Default, Deserialize, Serialize)]
pub(crate) struct LeftoversDocument {
    pub(crate) tenures: Vec<(String, Leftovers)>,
}

impl LeftoversDocument {
    /// It is for people, so a damaged one is empty.
    pub(crate) fn decode(document: Option<&[u8]>) -> Self {
        let decoded = document.and_then(|it| json::decode(it).ok());
        decoded.unwrap_or_default()
    }

    pub(crate) fn of(&self, token: &str) -> Option<Leftovers> {
        let found = self.tenures.iter().find(|it| it.0 == token);
        found.map(|it| it.1.clone())
    }
}
