//! What a record's lock, and its holder's pid, say about that holder.

use super::mount::Mount;
use super::paths::RecordPaths;
use crate::record::{Liveness, Record, Witness};
use crate::store::interface::{Content, Evidence};
use crate::sys::environment::{Probe, Processes};
use crate::sys::fs::Metadata;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LockState {
    Held,
    Free,
    Unknown,
}

/// How this process would describe a lock of its own on `file`.
pub(super) fn witness_of(mount: &Mount, file: &Metadata) -> Witness {
    Witness {
        boot_id: mount.boot_id.clone(),
        device: file.device,
        inode: file.inode,
        local: mount.kind.has_one_kernel,
    }
}

pub(super) fn gather(
    paths: &RecordPaths,
    content: &Content,
    file: &Metadata,
    lock: LockState,
) -> Evidence {
    let record = match content {
        _ if lock == LockState::Held => return Evidence::Locked,
        Content::Record(record) if !record.released => record,
        _ => return Evidence::Unknown,
    };
    let by_lock = match &record.witness {
        Some(theirs) if lock == LockState::Free => {
            weigh_free_lock(record.liveness, theirs, &witness_of(&paths.mount, file))
        }
        _ => Evidence::Unknown,
    };
    if record.liveness == Liveness::Process && by_lock != Evidence::Dead {
        return look_for_process(record, &*paths.mount.environment.processes);
    }
    by_lock
}

fn weigh_free_lock(liveness: Liveness, theirs: &Witness, ours: &Witness) -> Evidence {
    let same_inode = theirs.inode == ours.inode;
    let same_kernel = theirs.boot_id.is_some() && theirs.boot_id == ours.boot_id;
    if !(theirs.local && ours.local) {
        // A share can grant one lock twice.
        Evidence::Unknown
    } else if (same_inode && same_kernel && theirs.device == ours.device)
        || liveness == Liveness::Process
    {
        Evidence::Dead
    } else if same_inode {
        // A reboot or a remount, unless a sandbox made its boot id up.
        Evidence::SuggestsDeath
    } else {
        Evidence::Unknown
    }
}

fn look_for_process(record: &Record, processes: &dyn Processes) -> Evidence {
    let (Some(theirs), Some(ours)) = (&record.process, processes.identity().mark) else {
        return Evidence::Unknown;
    };
    if (&theirs.boot_id, &theirs.namespace) != (&ours.boot_id, &ours.namespace) {
        return Evidence::Unknown;
    }
    match processes.probe(record.pid) {
        Probe::Gone => Evidence::Dead,
        Probe::Running(Some(started)) if started != theirs.start_time => Evidence::Dead,
        Probe::Running(_) => Evidence::Alive,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::timing::Timing;

    fn witness(boot_id: Option<&str>, device: u64, inode: u64, local: bool) -> Witness {
        Witness {
            boot_id: boot_id.map(str::to_owned),
            device,
            inode,
            local,
        }
    }

    #[test]
    fn a_free_lock_proves_death_only_on_the_same_local_file_of_the_same_kernel() {
        use Evidence::{Dead, SuggestsDeath, Unknown};
        let (this, other) = (Some("this boot"), Some("other boot"));
        let cases = [
            ((this, 1, 7, true), (this, 1, 7, true), Dead),
            ((this, 1, 7, false), (this, 1, 7, false), Unknown),
            ((other, 1, 7, true), (this, 1, 7, true), SuggestsDeath),
            ((this, 2, 7, true), (this, 1, 7, true), SuggestsDeath),
            ((None, 1, 7, true), (None, 1, 7, true), SuggestsDeath),
            ((this, 1, 8, true), (this, 1, 7, true), Unknown),
            ((this, 2, 7, false), (this, 1, 7, true), Unknown),
            ((this, 1, 7, true), (this, 2, 7, false), Unknown),
            ((other, 1, 7, false), (this, 1, 7, false), Unknown),
            ((None, 1, 7, false), (None, 1, 7, false), Unknown),
        ];
        for ((a, b, c, d), (e, f, g, h), expected) in cases {
            let (theirs, ours) = (witness(a, b, c, d), witness(e, f, g, h));
            let found = weigh_free_lock(Liveness::Pulse(Timing::default()), &theirs, &ours);
            assert_eq!(found, expected, "{theirs:?} seen by {ours:?}");
        }
    }
}
