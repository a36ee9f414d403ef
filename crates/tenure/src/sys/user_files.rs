//! Who owns a path, who may write there, and links between directories.

use std::ffi::{OsStr, OsString};
use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::ffi::OsStringExt;
pub(crate) use std::os::unix::fs::symlink as link_directory;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, Mode, OFlags, access, mkdirat, openat};
use rustix::io::Errno;
use rustix::process::geteuid;
use uzers::os::unix::UserExt;

/// This user's home directory, whatever `HOME` says.
pub(crate) fn own_home() -> Option<PathBuf> {
    uzers::get_user_by_uid(geteuid().as_raw()).map(|it| it.home_dir().into())
}

/// `None` unless the path leads to a directory.
pub(crate) fn owner_of_directory(path: &Path) -> Option<u32> {
    path.metadata()
        .ok()
        .filter(|it| it.is_dir())
        .map(|it| it.uid())
}

/// The file system on which the path is, or would be made.
pub(crate) fn device_of(path: &Path) -> Option<u64> {
    path.ancestors()
        .find_map(|it| Some(it.metadata().ok()?.dev()))
}

/// A name from the bytes of [`OsStr::as_encoded_bytes`].
pub(crate) fn name_of(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}

pub(crate) fn let_all_read(file: &File) -> io::Result<()> {
    file.set_permissions(PermissionsExt::from_mode(0o644))
}

/// Whether a directory may be written, or made. Only what lasts counts, since a passing fault must not lead to a second store.
pub(crate) fn is_writable(store: &Path) -> bool {
    let mut answers = store
        .ancestors()
        .map(|it| access(it, Access::WRITE_OK | Access::EXEC_OK));
    let answer = answers.find(|it| *it != Err(Errno::NOENT));
    !matches!(
        answer,
        Some(Err(Errno::ACCESS
            | Errno::PERM
            | Errno::ROFS
            | Errno::NOTDIR))
    )
}

/// Makes a directory, and those above it, for this user alone.
pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    if !geteuid().is_root() {
        return DirBuilder::new().recursive(true).mode(0o700).create(path);
    }
    let existing = path.ancestors().find(|it| it.is_dir()).unwrap_or(path);
    let missing = path.iter().skip(existing.iter().count());
    let mut parent = File::open(existing)?;
    for name in missing {
        parent = make_for_owner_of(&parent, name)?;
    }
    Ok(())
}

/// Works through descriptors and follows no link, since that owner can change what the path means.
fn make_for_owner_of(parent: &File, name: &OsStr) -> io::Result<File> {
    let is_new = match mkdirat(parent, name, Mode::RWXU) {
        Err(Errno::EXIST) => false,
        made => made.map(|()| true)?,
    };
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let directory = File::from(openat(parent, name, flags, Mode::empty())?);
    let above = parent.metadata()?;
    if is_new && above.uid() != 0 {
        // A share that maps root to another user, or has no owners, refuses and is usable all the same.
        let _ = fchown(&directory, Some(above.uid()), Some(above.gid()));
    }
    Ok(directory)
}
