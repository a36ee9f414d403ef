//! Steps that the protocol could leave out, to show that the checker notices each.
//!
//! The library is not changed. The simulated file system ignores or fakes the calls of that step,
//! wherever it asks `World::takes`. A new shortcut is a name here, and one such question.

/// A step that is left out or done wrongly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Shortcut {
    /// The guard is checked, and then a rename follows.
    CheckThenRename,
    /// A pulse does not look at the guard.
    PulseSkipsGuard,
    /// A pulse looks at the path before the guard.
    PathBeforeGuard,
    /// A release does not evict its own writers.
    ReleaseKeepsWriters,
    /// A record is published before it is synced.
    UnsyncedRecord,
    /// A staged record's epoch is raised without another sync.
    UnsyncedRaise,
    /// An epoch is handed out before the directory is synced.
    UnsyncedDirectory,
    /// A share's listing of the guard is believed.
    TrustedListing,
    /// A share's cached name for the record is believed.
    TrustedName,
    /// NFS and SMB are treated as any other share, so a record is renamed over.
    RenameOverRecord,
    /// The epoch of a record that was set aside is forgotten.
    NoEpochNote,
    /// A pulse on SMB writes the whole record, as on NFS.
    WholePulse,
}

/// What a task has called the library for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    #[default]
    Other,
    Claiming,
    Pulsing,
    Releasing,
}

impl Shortcut {
    pub(crate) fn applies_to(self, activity: Activity) -> bool {
        use Shortcut::*;
        match self {
            PulseSkipsGuard | PathBeforeGuard | TrustedListing => activity == Activity::Pulsing,
            ReleaseKeepsWriters => activity == Activity::Releasing,
            UnsyncedRecord | UnsyncedRaise | UnsyncedDirectory => activity == Activity::Claiming,
            CheckThenRename | TrustedName | RenameOverRecord | NoEpochNote | WholePulse => true,
        }
    }
}
