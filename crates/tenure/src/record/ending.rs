//! How a tenure ended, as its holder said on release.

use std::fmt;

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

/// What ended a [tenure](crate::Tenure), where its work did not end by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum EndCause {
    /// Its command reached `--max-hold`.
    MaxHold,
    /// Its health check kept failing.
    Unhealthy,
    /// The store confirmed no pulse in time.
    Deadline,
    /// A signal came.
    Signal,
    /// It was asked to step down.
    Stop,
}

impl fmt::Display for EndCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a lease knows of its own end.
pub(crate) struct Circumstances {
    pub(crate) is_lost: bool,
    pub(crate) is_overdue: bool,
    pub(crate) asked_by: Option<EndCause>,
}

/// What a release adds to a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// How the tenure ended, if its holder said so.
    pub mark: Option<Mark>,
    /// The exit code of its command, if it had one.
    pub exit_code: Option<u8>,
    /// What ended it.
    pub cause: Option<EndCause>,
    /// If nothing was done under it, how the last tenure before it ended.
    pub previous: Option<Outcome>,
}

impl Report {
    /// For a tenure under which work may have been done.
    pub fn of(mark: Mark, exit_code: Option<u8>) -> Self {
        Self {
            mark: Some(mark),
            exit_code,
            cause: None,
            previous: None,
        }
    }

    /// Adds what the work cannot say itself.
    pub(crate) fn in_the_light_of(self, known: Circumstances) -> Self {
        let cause = match self.mark {
            _ if known.is_lost => known.is_overdue.then_some(EndCause::Deadline),
            Some(Mark::Said(Ending::Stopped | Ending::Killed)) => known.asked_by,
            _ => None,
        };
        Self {
            mark: known.is_lost.then_some(Mark::Lost).or(self.mark),
            cause: self.cause.or(cause),
            ..self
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
    /// The holder had taken its tenure for lost.
    Lost,
    /// As the holder said.
    #[serde(untagged)]
    Said(Ending),
}
