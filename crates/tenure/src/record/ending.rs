//! How a tenure ended, as its holder said on release.

use serde::{Deserialize, Serialize};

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
    /// How the work ended, if the holder said.
    pub ending: Option<Ending>,
    /// The exit code of its command, if it had one.
    pub exit_code: Option<u8>,
}
