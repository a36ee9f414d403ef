//! What each kind of file system does. The store chooses a row once, and never asks for the kind again.

use std::io::ErrorKind::{self, NotADirectory, ResourceBusy, StaleNetworkFileHandle};
use std::time::Duration;

use crate::store::backend::Pace;

/// File systems that one kernel mounts at a time. Any other is taken to be shared.
const LOCAL_NAMES: [&str; 14] = [
    "apfs", "bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs", "jfs", "overlay", "ramfs",
    "tmpfs", "xfs", "zfs",
];

#[derive(Clone, Copy, Debug)]
pub(crate) struct MountKind {
    /// All who use it share one kernel's locks, inode numbers and notifications.
    pub(crate) has_one_kernel: bool,
    /// A cache may show an old answer, and other machines see a write only once it is synced.
    pub(super) may_lag: bool,
    /// A client may remember a name for a file that has been replaced.
    pub(super) caches_names: bool,
    /// An open file that is unlinked stays under a hidden name in its directory.
    pub(super) hides_open_files: bool,
    /// A lock on SMB keeps others from reading. One on NFS can be lost, which fails all I/O on its
    /// descriptor, and taking one blocks while a restarted server waits for its clients.
    pub(super) may_lock: bool,
    /// A rename over an open file is two steps. So a record is [set aside](super::set_aside) instead,
    /// and no open file enters the guard.
    pub(super) sets_aside: bool,
    /// A server that has forgotten a client fails the descriptors that it had.
    pub(super) loses_descriptors: bool,
    /// A descriptor is opened again by its path, and an open file holds on to its name: see [`super::smb`].
    pub(crate) goes_by_path: bool,
    /// A claim is dozens of round trips, so the store saves what it can.
    pub(super) is_slow: bool,
    /// What a call fails with only because another machine was changing what it named.
    pub(super) races: &'static [ErrorKind],
    /// How long to let another stay in the guard, as a multiple of the usual time.
    pub(super) guard_patience: u32,
    /// Which pulse first sweeps. A brief tenure is spared that where it is slow.
    pub(super) first_sweep: u64,
    /// Whether a write in place needs free space, unless the file is exempted.
    pub(super) copies_on_write: bool,
    poll: Duration,
}

const LOCAL: MountKind = MountKind {
    has_one_kernel: true,
    may_lag: false,
    caches_names: false,
    hides_open_files: false,
    may_lock: true,
    sets_aside: false,
    loses_descriptors: false,
    goes_by_path: false,
    is_slow: false,
    races: &[StaleNetworkFileHandle],
    guard_patience: 1,
    first_sweep: 0,
    copies_on_write: false,
    poll: Pace::DIRECTORY.poll,
};

const BTRFS: MountKind = MountKind {
    copies_on_write: true,
    ..LOCAL
};

/// FUSE, 9p, or anything unknown.
const SHARE: MountKind = MountKind {
    has_one_kernel: false,
    may_lag: true,
    caches_names: true,
    hides_open_files: true,
    ..LOCAL
};

const NFS: MountKind = MountKind {
    may_lock: false,
    sets_aside: true,
    loses_descriptors: true,
    is_slow: true,
    races: &[StaleNetworkFileHandle, ResourceBusy],
    guard_patience: 4,
    first_sweep: 5,
    ..SHARE
};

const SMB: MountKind = MountKind {
    caches_names: false,
    hides_open_files: false,
    goes_by_path: true,
    // The last is for a directory that is being replaced.
    races: &[StaleNetworkFileHandle, ResourceBusy, NotADirectory],
    // Each look is a dozen round trips, so a live standby needs longer to show itself.
    poll: Duration::from_secs(2),
    ..NFS
};

impl MountKind {
    /// By the mount table's name for the file system.
    pub(crate) fn of(type_name: &str) -> Self {
        match type_name {
            "nfs" | "nfs4" => NFS,
            "cifs" | "smb3" | "smbfs" => SMB,
            "btrfs" => BTRFS,
            _ if LOCAL_NAMES.contains(&type_name) => LOCAL,
            _ => SHARE,
        }
    }

    pub(super) fn pace(self) -> Pace {
        Pace {
            poll: self.poll,
            is_local: self.has_one_kernel,
            has_slow_tickets: self.is_slow,
            ..Pace::DIRECTORY
        }
    }
}
