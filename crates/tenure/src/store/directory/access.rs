//! Who may use the file that a fenced write replaces, and who may see its successor on the way.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use super::evidence::LockState;
use super::paths::RecordPaths;
use super::{names, read};
use crate::sys::fs::attributes::{ACLS, POSIX_ACL};
use crate::sys::fs::{
    Attributes, File, FileKind, Metadata, Open, set_mode_if_able, set_owner_if_able,
};

const PAUSES_FOR_A_WRITER_MS: [u64; 6] = [1, 4, 15, 30, 150, 800];

/// What programs ask for when they make a file.
const USUAL: u32 = 0o666;
const SETUID: u32 = 0o4000;
const SETGID: u32 = 0o2000;
const OWNER: u32 = 0o700;
const GROUP: u32 = 0o070;
const OTHERS: u32 = 0o007;
const GROUP_ENTERS: u32 = 0o010;
const OTHERS_ENTER: u32 = 0o001;
const READ_OR_RUN: u32 = 0o5;
/// The tag of an ACL's entry for the file's own group.
const OWN_GROUP: u8 = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Access {
    metadata: Metadata,
    attributes: Attributes,
}

impl Access {
    pub(super) fn of_path(paths: &RecordPaths, path: &Path) -> io::Result<Self> {
        let metadata = paths.fs().stat(path)?;
        if metadata.kind == FileKind::Symlink {
            // Its mode would open a file to all.
            return Err(io::Error::other("it has become a symbolic link"));
        }
        Ok(Self {
            metadata,
            attributes: paths.fs().attributes(path)?,
        })
    }

    pub(super) fn of_file(file: &dyn File) -> io::Result<Self> {
        Ok(Self {
            metadata: file.metadata()?,
            attributes: file.attributes()?,
        })
    }

    /// As [`Self::of_path`], where another writer's file may have landed without all of its access
    /// yet. That writer has its lock until then.
    pub(super) fn once_opened_up(paths: &RecordPaths, path: &Path) -> io::Result<Self> {
        let opened = paths
            .mount
            .kind
            .has_one_kernel
            .then(|| paths.fs().open(path, Open::Read));
        let Some(Ok(file)) = opened else {
            return Self::of_path(paths, path);
        };
        for pause in PAUSES_FOR_A_WRITER_MS {
            if read::probe(paths, &*file) != LockState::Held {
                break;
            }
            paths.mount.clock().sleep(Duration::from_millis(pause));
        }
        Self::of_file(&*file)
    }

    /// What the umask, a setgid bit and a default ACL make of a new file there. Only making one tells.
    pub(super) fn of_new_file_in(paths: &RecordPaths, directory: &Path) -> io::Result<Self> {
        if let Ok(unnamed) = paths.fs().open(directory, Open::Unnamed(USUAL)) {
            return Self::of_file(&*unnamed);
        }
        let path = directory.join(format!(".tenure-new-{}", names::random(&paths.mount)));
        let access = Self::of_file(&*paths.fs().open(&path, Open::Create(USUAL))?);
        let _ = paths.fs().remove_file(&path);
        access
    }

    /// Opens a private file to these people, and at no step to any others.
    pub(super) fn give_to(&self, file: &dyn File) -> io::Result<()> {
        let mut now = Self::of_file(file)?;
        if (now.metadata.user, now.metadata.group) != (self.metadata.user, self.metadata.group) {
            set_owner_if_able(file, &self.metadata);
            now.metadata = file.metadata()?;
        }
        let mode = self.mode_under(&now.metadata)?;
        // Without an ACL of its own, the file must lose the one that it has from the store's default.
        for name in BTreeSet::from_iter(self.attributes.keys().chain([&POSIX_ACL])) {
            let wanted = self.attributes.get(name);
            if now.attributes.get(name) != wanted {
                let set = file.set_attribute(name, wanted.map(Vec::as_slice));
                let why = |cause| format!("its attribute {name} cannot be kept: {cause}");
                set.map_err(|cause| io::Error::new(cause.kind(), why(cause)))?;
            }
        }
        // An ACL sets the mode, and setting that again can spoil an ACL on NFS.
        match file.metadata()?.mode == mode {
            true => Ok(()),
            false => set_mode_if_able(file, mode),
        }
    }

    /// The mode for a file whose owner or group could not be made the same.
    fn mode_under(&self, actual: &Metadata) -> io::Result<u32> {
        let Metadata {
            mut mode,
            user,
            group,
            ..
        } = self.metadata;
        if actual.user != user {
            mode &= !SETUID;
        }
        if actual.group == group {
            return Ok(mode);
        }
        let (members, others) = ((mode & GROUP) >> 3, mode & OTHERS);
        match self.acl_entries().find(|(tag, _)| *tag == OWN_GROUP) {
            Some((_, own)) if own & members == others => Ok(mode & !SETGID),
            None if (members ^ others) & READ_OR_RUN == 0 => {
                Ok(mode & !(SETGID | GROUP) | others << 3)
            }
            _ => Err(io::Error::new(
                ErrorKind::PermissionDenied,
                format!(
                    "its group {group} cannot be kept, and another would change who may read it. \
                     Write as a member of that group, or change the file's group"
                ),
            )),
        }
    }

    /// The tag and the permissions of each entry of its POSIX ACL.
    fn acl_entries(&self) -> impl Iterator<Item = (u8, u32)> {
        let entries = self.attributes.get(POSIX_ACL).and_then(|it| it.get(4..));
        let entries = entries.unwrap_or_default().chunks_exact(8);
        entries.map(|entry| (entry[0], entry[2].into()))
    }

    /// Whether this directory keeps out anybody who may enter the `store`.
    fn is_closed_beside(&self, store: &Self) -> bool {
        let entering = |it: &Self| it.metadata.mode & (GROUP_ENTERS | OTHERS_ENTER);
        let names = |it: &Self| {
            (
                it.metadata.user,
                it.metadata.group,
                Vec::from_iter(it.acl_entries()),
            )
        };
        let admits_all = entering(self) == GROUP_ENTERS | OTHERS_ENTER
            && self.acl_entries().all(|(_, may)| may & OTHERS_ENTER != 0);
        let admits_the_same = names(self) == names(store) && entering(store) & !entering(self) == 0;
        !admits_all && !admits_the_same
    }

    /// As much of this as surely lets nobody in whom the `closed` directories keep out. `writer` owns
    /// the file in the place of an owner who is one of those.
    pub(super) fn narrowed_by(&self, closed: &[Self], writer: u32) -> Self {
        let Metadata {
            mode, user, group, ..
        } = self.metadata;
        let mut attributes = self.attributes.clone();
        attributes.retain(|name, _| !ACLS.contains(name));
        let admits_group = |it: &Self| {
            let has_acl = it.attributes.contains_key(POSIX_ACL);
            it.metadata.group == group && it.metadata.mode & GROUP_ENTERS != 0 && !has_acl
        };
        let bars_owner = |it: &Self| {
            it.metadata.user != user && it.metadata.mode & (GROUP_ENTERS | OTHERS_ENTER) == 0
        };
        let keeps_group = attributes == self.attributes && closed.iter().all(admits_group);
        let metadata = Metadata {
            mode: mode & if keeps_group { OWNER | GROUP } else { OWNER },
            user: if closed.iter().any(bars_owner) {
                writer
            } else {
                user
            },
            ..self.metadata
        };
        Self {
            metadata,
            attributes,
        }
    }
}

/// The directories on the way to `directory` that protect a file there, but not one in the store.
pub(super) fn closed_on_the_way(paths: &RecordPaths, directory: &Path) -> io::Result<Vec<Access>> {
    let store = &paths.mount.path;
    let apart = directory
        .ancestors()
        .take_while(|it| !store.starts_with(it));
    let mut found: Vec<_> = apart
        .map(|it| Access::of_path(paths, it))
        .collect::<Result<_, _>>()?;
    if !found.is_empty() {
        let store = Access::of_path(paths, store)?;
        found.retain(|it| it.is_closed_beside(&store));
    }
    Ok(found)
}
