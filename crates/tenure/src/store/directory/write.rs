//! The fenced write: a guarded rename onto any path of the store's mount.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::guard::{GuardMonitor, OUTLAST_ANY_OCCUPANT};
use super::mount::Sharing;
use super::paths::{ROLE_PREFIX, RecordPaths};
use super::staged_file::{Entry, StagedFile};
use super::staged_record::READABLE_BY_ALL;
use super::{names, read};
use crate::error::{Context, Error};
use crate::record::Record;
use crate::sys::fs::{File, FileKind, Lock, Metadata, imitate, set_mode_if_able};
use crate::sys::text::Printable;

const CHUNK_BYTES: usize = 128 * 1024;
const MAX_EVICTIONS: u32 = 32;
const PRIVATE: u32 = 0o600;
const SETGID: u32 = 0o2000;

struct Target {
    directory: PathBuf,
    path: PathBuf,
    access: Access,
}

enum Access {
    /// As any new file in this directory: by the umask, and in its group if it is setgid.
    FreshIn(Metadata),
    Like(Metadata),
    ReadableByAll,
}

pub(super) fn fenced(
    paths: &Arc<RecordPaths>,
    tenure: &Record,
    path: &Path,
    content: &mut dyn Read,
) -> Result<(), Error> {
    let inspected = || inspect(paths, path).context("write", path);
    let target = paths.mount.despite_races(inspected)?;
    let first = stage_first(paths, tenure, &target, content)?;
    let backup = back_up(paths, tenure, &target);
    let published = publish(paths, tenure, &target, first);
    let Some(backup) = backup else {
        return published;
    };
    let is_gone = || read::open(paths, &target.path).is_err_and(|it| RecordPaths::is_gone(&it));
    let kept = target
        .directory
        .join(format!(".tenure-kept-{}", names::random(&paths.mount)));
    let is_kept = published.is_err() && is_gone() && paths.fs().rename(&backup, &kept).is_ok();
    let _ = paths.fs().remove_file(&backup);
    paths.remove_staging();
    let why_gone = format!(
        "SMB deletes a file that is replaced while a program has it open. Its content is kept as {}",
        Printable(kept.display())
    );
    published.map_err(|error| match error {
        _ if !is_kept => error,
        Error::Lost { role, why } => Error::lost(&role, format!("{why}. {why_gone}")),
        _ => Error::io("replace", path, io::Error::other(why_gone)),
    })
}

/// On SMB a failed replacement can delete its destination, so that gets a second name meanwhile.
fn back_up(paths: &RecordPaths, tenure: &Record, target: &Target) -> Option<PathBuf> {
    if paths.mount.sharing != Sharing::Smb || !matches!(target.access, Access::Like(_)) {
        return None;
    }
    let backup = paths
        .staging
        .join(names::for_write(&paths.mount, &tenure.token));
    paths
        .fs()
        .link(&target.path, &backup)
        .is_ok()
        .then_some(backup)
}

pub(super) fn stop_request(paths: &Arc<RecordPaths>, tenure: &Record) -> Result<(), Error> {
    in_store(paths, tenure, &paths.stop, tenure.token.as_bytes())
}

/// Replaces the record of this same tenure.
pub(super) fn record(paths: &Arc<RecordPaths>, tenure: &Record) -> Result<(), Error> {
    in_store(paths, tenure, &paths.record, &tenure.encode())
}

fn in_store(
    paths: &Arc<RecordPaths>,
    tenure: &Record,
    path: &Path,
    mut content: &[u8],
) -> Result<(), Error> {
    let target = Target {
        directory: paths.mount.path.clone(),
        path: path.into(),
        access: Access::ReadableByAll,
    };
    let first = stage_first(paths, tenure, &target, &mut content)?;
    publish(paths, tenure, &target, first)
}

/// Finds out, before any content is consumed, whether the write can work.
fn inspect(paths: &RecordPaths, path: &Path) -> io::Result<Target> {
    let refuse = |why: String| Err(io::Error::new(ErrorKind::InvalidInput, why));
    let names_a_directory = path.as_os_str().as_encoded_bytes().ends_with(b"/");
    let (Some(parent), Some(name), false) = (path.parent(), path.file_name(), names_a_directory)
    else {
        return refuse("it names no file".into());
    };
    let directory = paths.fs().resolve(&Path::new(".").join(parent))?;
    let parent = paths.fs().stat(&directory)?;
    if parent.device != paths.mount.device {
        return Err(paths.on_another_mount());
    }
    let path = directory.join(name);
    let is_in_store = |it: &Path| it.parent() == Some(&paths.mount.path);
    let is_reserved = |it: &Path| {
        let name = it.file_name().unwrap_or_default();
        is_in_store(it) && (it == paths.record || names::starts_with(name, ROLE_PREFIX))
    };
    if path.ancestors().any(is_reserved) {
        return refuse("that name belongs to the store. Choose another".into());
    }
    let access = match paths.fs().stat(&path) {
        Ok(existing) if existing.kind == FileKind::Regular => Access::Like(existing),
        Ok(other) => return refuse(format!("it is {}. Name a regular file", other.kind.name())),
        Err(error) if error.kind() == ErrorKind::NotFound => Access::FreshIn(parent),
        Err(error) => return Err(error),
    };
    Ok(Target {
        directory,
        path,
        access,
    })
}

fn is_current(paths: &RecordPaths, tenure: &Record) -> Result<(), Error> {
    let reading = read::patiently(paths)?;
    reading.current(&paths.role, &tenure.token).map(drop)
}

fn stage_first(
    paths: &Arc<RecordPaths>,
    tenure: &Record,
    target: &Target,
    content: &mut dyn Read,
) -> Result<StagedFile, Error> {
    // A successor's sweep makes a staged file stale.
    stage(paths, tenure, target, content).map_err(|error| match is_current(paths, tenure) {
        Err(lost @ Error::Lost { .. }) => lost,
        _ => error,
    })
}

fn publish(
    paths: &Arc<RecordPaths>,
    tenure: &Record,
    target: &Target,
    first: StagedFile,
) -> Result<(), Error> {
    let is_current = || is_current(paths, tenure);
    let mut guard = GuardMonitor::new(paths, tenure);
    let opened = first.file().cloned();
    // A file server keeps no evicted file for us, so there the first copy stays out of the guard.
    let (mut next, _kept) = match paths.mount.sharing.has_file_server() {
        true => (None, Some(first)),
        false => (Some(first), None),
    };
    // The content may have been a pipe. After an eviction, this descriptor still has it.
    let original = opened.context("write", &target.path)?;
    let restage = || {
        let replay = || stage(paths, tenure, target, &mut Replay(&*original, 0));
        paths.mount.despite_races(replay)
    };
    for _ in 0..MAX_EVICTIONS {
        let mut staged_file = match next.take().map_or_else(restage, Ok) {
            Ok(staged_file) => staged_file,
            Err(error) => return is_current().and(Err(error)),
        };
        let entry = staged_file.enter(&mut guard, OUTLAST_ANY_OCCUPANT)?;
        is_current()?;
        // Without a descriptor nothing can tell, and the write is made again.
        let file = staged_file.file().ok().cloned();
        let has_landed = || file.is_some_and(|file| is_at(paths, &*file, &target.path));
        match entry {
            Entry::Busy => break,
            Entry::Inside if staged_file.publish(&target.path, has_landed)? => {
                return paths.mount.sync_directory(&target.directory);
            }
            Entry::Inside => is_current()?,
            Entry::Swept => {}
        }
    }
    Err(guard.contended())
}

fn is_at(paths: &RecordPaths, file: &dyn File, path: &Path) -> bool {
    matches!((file.metadata(), paths.fs().stat(path)), (Ok(ours), Ok(found)) if ours.is_same_file(&found))
}

fn stage(
    paths: &Arc<RecordPaths>,
    tenure: &Record,
    target: &Target,
    content: &mut dyn Read,
) -> Result<StagedFile, Error> {
    let mode = match target.access {
        Access::FreshIn(_) => 0o666,
        Access::Like(_) | Access::ReadableByAll => PRIVATE,
    };
    let staged_file =
        StagedFile::stage(paths, names::for_write(&paths.mount, &tenure.token), mode)?;
    let file = &**staged_file.file().context("write", &target.path)?;
    if paths.mount.may_lock {
        // Without the lock a sweep may take this writer for dead, which only costs a copy.
        let _ = file.try_lock(Lock::Exclusive);
    }
    // The store may be open to more people than the target's directory is.
    let hide = |fresh| set_mode_if_able(file, PRIVATE).map(|()| fresh);
    let fresh = file
        .metadata()
        .and_then(hide)
        .context("write", &target.path)?;
    copy(content, file, &target.path)?;
    let opened = match target.access {
        Access::FreshIn(Metadata { mode, group, .. }) if mode & SETGID != 0 => {
            imitate(file, &Metadata { group, ..fresh }, fresh.mode)
        }
        Access::FreshIn(_) => set_mode_if_able(file, fresh.mode),
        Access::Like(existing) => imitate(file, &existing, existing.mode),
        Access::ReadableByAll => set_mode_if_able(file, READABLE_BY_ALL),
    };
    opened
        .and_then(|()| file.sync())
        .context("write", &target.path)?;
    Ok(staged_file)
}

pub(super) fn copy(content: &mut dyn Read, file: &dyn File, target: &Path) -> Result<(), Error> {
    let mut chunk = vec![0; CHUNK_BYTES];
    let mut offset = 0;
    loop {
        let count = match content.read(&mut chunk) {
            Ok(0) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            read => read.context("read the content for", target)?,
        };
        file.write_at(&chunk[..count], offset)
            .context("write", target)?;
        offset += count as u64;
    }
}

/// Reads a file from an offset on.
pub(super) struct Replay<'a>(pub(super) &'a dyn File, pub(super) u64);

impl Read for Replay<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read_at(buffer, self.1)?;
        self.1 += count as u64;
        Ok(count)
    }
}
