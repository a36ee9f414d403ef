//! How a tenure ended, as its holder said on release.

use serde::{Deserialize, Serialize};

use super::history::Outcome;

/// What a holder says of its work when it gives the role up.
///
/// ```
/// # use tenure::{Ending, Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role) = (Store::directory(&directory)?, Role::new("backup")?);
/// store.claim(&role).acquire()?.finish(Ending::Failed, Some(9))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Ending {
    /// The work is done.
    Succeeded,
    /// The work went wrong.
    Failed,
    /// The work was asked to end, and did.
    Stopped,
    /// The work was asked to end, did not, and was killed.
    Killed,
}

/// What a release adds to a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// How the tenure ended, if its holder said so.
    pub mark: Option<Mark>,
    /// The exit code of its command, if it had one.
    pub exit_code: Option<u8>,
    /// If nothing was done under it, how the last tenure before it ended.
    pub previous: Option<Outcome>,
}

impl Report {
    /// For a tenure under which work may have been done.
    pub fn of(mark: Mark, exit_code: Option<u8>) -> Self {
        Self {
            mark: Some(mark),
            exit_code,
            previous: None,
        }
    }

    /// For a tenure under which nothing was done. It passes on how the one before it ended.
    pub fn unused(previous: Option<Outcome>) -> Self {
        Self {
            previous,
            ..Self::of(Mark::Unused, None)
        }
    }
}

/// How a record says that its tenure ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    /// The holder said nothing of its work.
    Released,
    /// No work began: the claim was taken back, or was only made to end another tenure.
    Unused,
    /// As the holder said.
    #[serde(untagged)]
    Said(Ending),
}
