//! Replaces a file on SMB, where a rename onto an open file fails and then deletes that file.
//!
//! So nothing is renamed over. The writer moves the old file into the directory that came into the
//! guard with it, under a name that says where it belongs, and gives its own file the free name.
//! Whoever empties the guard puts the old file back if that name is still free.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::guard::is_in_use;
use super::paths::RecordPaths;
use super::staged_file::StagedFile;
use super::{aside_directory, names};
use crate::error::Error;
use crate::sys::fs::is_unsupported;
use crate::sys::user_files::name_of;

/// A program on Windows can keep others from moving a file that it has open.
const OUTLAST_READERS: Duration = Duration::from_secs(5);
const BETWEEN_RENAMES: Duration = Duration::from_millis(10);

const PREFIX: &[u8] = b"was";
/// Begins each component of the path, with `+`, and stands for itself, with `-`.
const ESCAPE: u8 = b'%';

/// From inside the guard. False means that the file was evicted first.
pub(super) fn publish(
    paths: &RecordPaths,
    staged: &mut StagedFile,
    destination: &Path,
) -> Result<bool, Error> {
    let name = name_for(&paths.mount.path, destination);
    let old = aside_directory::of(&staged.guarded_path()).join(name);
    let clock = paths.mount.clock();
    let began = clock.awake();
    loop {
        match paths.fs().rename(destination, &old) {
            Err(error) if !RecordPaths::is_gone(&error) && !is_in_use(paths, &error) => {
                return Err(paths.cannot_replace(destination, error));
            }
            _ if staged.publish_new(destination)? => break,
            _ if staged.is_evicted() => return Ok(false),
            _ => {}
        }
        if clock.awake().saturating_sub(began) > OUTLAST_READERS {
            let why = "it is read-only, or SMB refuses because a program has it open. \
                       Close it there, and write again";
            let cause = io::Error::new(ErrorKind::PermissionDenied, why);
            return Err(paths.cannot_replace(destination, cause));
        }
        clock.sleep(BETWEEN_RENAMES);
    }
    delete(paths, &old);
    Ok(true)
}

/// Puts back what the writer whose file is `staged` has set aside, unless it has been replaced.
pub(super) fn undo(paths: &RecordPaths, staged: &Path) -> io::Result<()> {
    let (fs, aside) = (paths.fs(), aside_directory::of(staged));
    for name in fs.list(&aside)? {
        let Some(destination) = place_of(&paths.mount.path, &name) else {
            continue;
        };
        // First, so that it cannot land at the same instant.
        paths.discard(staged)?;
        let old = aside.join(name);
        let restored = match fs.rename_new(&old, &destination) {
            Err(error) if is_unsupported(&error) => fs.link(&old, &destination),
            renamed => renamed,
        };
        match restored.as_ref().map_err(io::Error::kind) {
            Ok(()) | Err(ErrorKind::AlreadyExists) => delete(paths, &old),
            // Its place is out of our reach, and the guard must not stay occupied.
            Err(ErrorKind::NotFound | ErrorKind::PermissionDenied | ErrorKind::CrossesDevices) => {
                let kept = format!(".tenure-kept-{}", names::random(&paths.mount));
                let _ = fs.rename(&old, &paths.mount.path.join(kept));
            }
            Err(_) => return restored,
        }
    }
    Ok(())
}

/// An open file keeps its name until it is closed, and that must not be in the guard.
fn delete(paths: &RecordPaths, old: &Path) {
    let store = paths.fs().stat(&paths.mount.path);
    let _ = store.and_then(|store| paths.ensure_dir(&paths.epochs, &store));
    aside_directory::remove_set_aside(paths, old);
}

/// The way from the store to the file, which is the same wherever the share is mounted.
fn name_for(store: &Path, file: &Path) -> OsString {
    let shared = store.iter().zip(file).take_while(|(a, b)| a == b).count();
    let upward = store.iter().skip(shared).map(|_| OsStr::new(".."));
    let mut name = PREFIX.to_vec();
    for component in upward.chain(file.iter().skip(shared)) {
        name.extend([ESCAPE, b'+']);
        for &byte in component.as_encoded_bytes() {
            name.push(byte);
            name.extend((byte == ESCAPE).then_some(b'-'));
        }
    }
    name_of(name)
}

/// The reverse of [`name_for`].
fn place_of(store: &Path, name: &OsStr) -> Option<PathBuf> {
    let mut components = Vec::<Vec<u8>>::new();
    let escaped = name.as_encoded_bytes().strip_prefix(PREFIX)?;
    for piece in escaped.split(|byte| *byte == ESCAPE).skip(1) {
        match piece.split_first()? {
            (b'+', rest) => components.push(rest.into()),
            (_, rest) => components.last_mut()?.extend([&[ESCAPE], rest].concat()),
        }
    }
    let mut path = store.to_owned();
    for component in components {
        match &component[..] {
            b".." => drop(path.pop()),
            _ => path.push(name_of(component)),
        }
    }
    Some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_leads_back_to_the_file_under_another_mount_point() {
        for file in ["locks/a/state", "locks/a/100%+%/%", "data/report", "top"] {
            let name = name_for("/one/locks/a".as_ref(), &Path::new("/one").join(file));
            assert!(!name.as_encoded_bytes().contains(&b'/'));
            let found = place_of("/mnt/two/locks/a".as_ref(), &name);
            assert_eq!(found, Some(Path::new("/mnt/two").join(file)));
        }
    }
}
