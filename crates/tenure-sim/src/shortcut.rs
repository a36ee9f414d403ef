//! Steps that the protocol could leave out, to show that the checker notices each.
//!
//! The library is not changed. The simulated store ignores or fakes the calls of that step,
//! wherever it asks `World::takes`. A new shortcut is a name here, one such question, and a line in
//! `Plan::exposes`.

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
    /// A claim in place does not lock the record.
    InPlaceUnlocked,
    /// It does not read the record again once it has the lock.
    InPlaceUnread,
    /// It writes the head before the token.
    HeadBeforeToken,
    /// It does not sync a new ceiling.
    UnsyncedCeiling,
    /// It does not look at the guard after its write.
    InPlaceSkipsGuard,
    /// It never looks at the guard, where a dead holder's writer may be.
    InPlaceKeepsWriters,
    /// It does not look at the path after its write.
    InPlaceSkipsPath,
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
    /// The store calls every pulse stale that a rival's clock does.
    TrustedClock,
    /// A claim does not look for a holder whose record was deleted.
    IgnoredPresence,
    /// A server ignores the condition of a put to the record.
    IgnoredCondition,
    /// A put that was not answered is sent again without its condition.
    BlindRetry,
    /// A server ignores the condition for the slots after the first.
    UnguardedSlots,
    /// A claim sees no tickets.
    IgnoredQueue,
    /// A shared claim sees no tickets.
    ReadersJumpQueue,
    /// A claim does not read the other slots again once it has its record.
    CountedOnce,
    /// A plain claim does not read how many slots are in use.
    UnreadExtent,
    /// A claim does not read again, once it has the record, whether it has to leave.
    DismissalReadOnce,
    /// A claim does not read the pause again once it has the record.
    PauseReadOnce,
    /// A server does not check the pause in a claim's write, although it says so.
    UncheckedPause,
    /// A server checks the pause only before the claim's commit.
    PauseBeforeCommit,
    /// A stop sees only the first slot.
    StopMissesSlots,
    /// A claim does not write the list of keys.
    UncountedAttempt,
    /// A success is written over whatever the list of keys has become.
    LateSuccess,
    /// A claim does not read the highest epoch that was pruned.
    NoFloor,
}

/// What a task has called the library for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    #[default]
    Other,
    Claiming,
    /// The rest of a claim, once it has written a record.
    Confirming,
    Pulsing,
    Succeeding,
    Releasing,
    Stopping,
}

impl Shortcut {
    pub(crate) fn applies_to(self, activity: Activity) -> bool {
        use Shortcut::*;
        match self {
            PulseSkipsGuard | PathBeforeGuard | TrustedListing => activity == Activity::Pulsing,
            ReleaseKeepsWriters => activity == Activity::Releasing,
            InPlaceUnlocked | InPlaceUnread | HeadBeforeToken | UnsyncedCeiling
            | InPlaceSkipsPath | UnsyncedRecord | UnsyncedRaise | UnsyncedDirectory
            | IgnoredQueue | NoFloor | ReadersJumpQueue | UnreadExtent => {
                matches!(activity, Activity::Claiming | Activity::Confirming)
            }
            InPlaceSkipsGuard | PauseReadOnce | UncountedAttempt | CountedOnce
            | DismissalReadOnce => activity == Activity::Confirming,
            LateSuccess => activity == Activity::Succeeding,
            StopMissesSlots => activity == Activity::Stopping,
            InPlaceKeepsWriters => matches!(
                activity,
                Activity::Claiming | Activity::Confirming | Activity::Other
            ),
            UncheckedPause | PauseBeforeCommit => true,
            CheckThenRename | TrustedName | RenameOverRecord | NoEpochNote | WholePulse => true,
            IgnoredCondition | BlindRetry | UnguardedSlots | TrustedClock | IgnoredPresence => true,
        }
    }
}
