//! The fenced write: a guarded rename onto any path of the store's mount.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::access::{self, Access};
use super::guard::{GuardMonitor, OUTLAST_ANY_OCCUPANT};
use super::paths::{ROLE_PREFIX, RecordPaths};
use super::staged_file::{Entry, StagedFile};
use super::staged_record::READABLE_BY_ALL;
use super::{hidden, names, read, smb_replace};
use crate::error::{Context, Error};
use crate::record::Record;
use crate::sys::fs::{File, FileKind, Lock, Metadata, set_mode_if_able};

const CHUNK_BYTES: usize = 128 * 1024;
const MAX_EVICTIONS: u32 = 32;
const PRIVATE: u32 = 0o600;

struct Target {
    directory: PathBuf,
    path: PathBuf,
    /// It is one of the store's own files, which all may read.
    is_public: bool,
}

/// Content that is ready for the guard.
struct Draft {
    staged: StagedFile,
    /// There was no file to take its access from.
    is_new: bool,
    /// The access that it may only get under its destination's name, and the file that is to get it.
    withheld: Option<(Access, Metadata)>,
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
    publish(paths, tenure, &target, first)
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
        is_public: true,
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
    if paths.fs().stat(&directory)?.device != paths.mount.device {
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
    match paths.fs().stat(&path) {
        Ok(existing) if existing.kind == FileKind::Regular => {}
        Ok(other) => return refuse(format!("it is {}. Name a regular file", other.kind.name())),
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    Ok(Target {
        directory,
        path,
        is_public: false,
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
) -> Result<Draft, Error> {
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
    first: Draft,
) -> Result<(), Error> {
    let is_current = || is_current(paths, tenure);
    let mut guard = GuardMonitor::new(paths, tenure);
    let opened = first.staged.file().cloned();
    // A file server keeps no evicted file for us, so there the first copy stays out of the guard.
    let (mut next, _kept) = match paths.mount.kind.sets_aside {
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
        let mut draft = match next.take().map_or_else(restage, Ok) {
            Ok(draft) => draft,
            Err(error) => return is_current().and(Err(error)),
        };
        let entry = draft.staged.enter(&mut guard, OUTLAST_ANY_OCCUPANT)?;
        is_current()?;
        match entry {
            Entry::Busy => break,
            Entry::Inside if commit(paths, &mut draft, &*original, &target.path)? => {
                let opened =
                    || open_up(paths, &draft, target).context("set the mode of", &target.path);
                paths.mount.despite_races(opened)?;
                return paths.mount.sync_directory(&target.directory);
            }
            Entry::Inside => is_current()?,
            Entry::Swept => {}
        }
    }
    Err(guard.contended())
}

/// From inside the guard. After `false` or an error, the destination is as it was.
fn commit(
    paths: &Arc<RecordPaths>,
    draft: &mut Draft,
    original: &dyn File,
    path: &Path,
) -> Result<bool, Error> {
    if paths.mount.kind.goes_by_path {
        // Another writer may have had the destination aside when we looked.
        let was_misled = draft.is_new && paths.fs().stat(path).is_ok();
        return Ok(!was_misled && smb_replace::publish(paths, &mut draft.staged, path)?);
    }
    // Without a descriptor nothing can tell whether it has landed, and the write is made again.
    let file = draft.staged.file().ok().cloned();
    draft.staged.publish(path, || {
        let has_landed = file.as_deref().is_some_and(|file| is_at(paths, file, path));
        if !has_landed && !draft.is_new && paths.mount.kind.hides_open_files {
            hidden::bring_back(
                paths,
                path,
                &[original, file.as_deref().unwrap_or(original)],
            );
        }
        has_landed
    })
}

fn is_at(paths: &RecordPaths, file: &dyn File, path: &Path) -> bool {
    matches!((file.metadata(), paths.fs().stat(path)), (Ok(ours), Ok(found)) if ours.is_same_file(&found))
}

/// Gives a file that has landed the access that was withheld.
fn open_up(paths: &RecordPaths, draft: &Draft, target: &Target) -> io::Result<()> {
    let Some((access, ours)) = &draft.withheld else {
        return Ok(());
    };
    let reopen = |_| read::open(paths, &target.path).map(Arc::from);
    let file = draft.staged.file().cloned().or_else(reopen)?;
    if file.metadata()?.is_same_file(ours) {
        access.give_to(&*file)?;
        file.sync()?;
    }
    Ok(())
}

fn stage(
    paths: &Arc<RecordPaths>,
    tenure: &Record,
    target: &Target,
    content: &mut dyn Read,
) -> Result<Draft, Error> {
    let private_file = || {
        StagedFile::stage(
            paths,
            names::for_write(&paths.mount, &tenure.token),
            PRIVATE,
        )
    };
    let mut staged = private_file()?;
    if paths.mount.kind.goes_by_path {
        staged.add_aside().context("write", &target.path)?;
    }
    let file = &*staged.file().context("write", &target.path)?.clone();
    if paths.mount.kind.may_lock {
        // Without the lock a sweep may take this writer for dead, which only costs a copy.
        let _ = file.try_lock(Lock::Exclusive);
    }
    copy(content, file, &target.path)?;
    let mut draft = Draft {
        staged,
        is_new: false,
        withheld: None,
    };
    match target.is_public {
        true => set_mode_if_able(file, READABLE_BY_ALL).context("write", &target.path)?,
        false => paths
            .mount
            .despite_races(|| give_access(paths, &mut draft, target, private_file))?,
    }
    file.sync().context("write", &target.path)?;
    Ok(draft)
}

/// Opens the draft to those who may use the destination now, which may be long after the write began.
fn give_access(
    paths: &RecordPaths,
    draft: &mut Draft,
    target: &Target,
    private_file: impl Fn() -> Result<StagedFile, Error>,
) -> Result<(), Error> {
    let failed = |cause| Error::io("write", &target.path, cause);
    if paths.mount.kind.may_lag {
        let _ = paths.look_up(&target.path);
    }
    let closed = access::closed_on_the_way(paths, &target.directory).map_err(failed)?;
    let existing = match closed.is_empty() {
        true => Access::of_path(paths, &target.path),
        false => Access::once_opened_up(paths, &target.path),
    };
    draft.is_new = existing
        .as_ref()
        .is_err_and(|it| it.kind() == ErrorKind::NotFound);
    let access = match draft.is_new {
        true => Access::of_new_file_in(paths, &target.directory),
        false => existing,
    };
    let (access, file) = (
        access.map_err(failed)?,
        &**draft.staged.file().map_err(failed)?,
    );
    if closed.is_empty() {
        return access.give_to(file).map_err(failed);
    }
    // Whoever may clear the guard can reach into it, so the rest of the access has to follow the
    // rename. An empty file shows beforehand that it can.
    let trial = private_file()?;
    let withhold = |trial: &Arc<dyn File>| {
        access.give_to(&**trial)?;
        let (access, ours) = (Access::of_file(&**trial)?, file.metadata()?);
        access.narrowed_by(&closed, ours.user).give_to(file)?;
        Ok((access, ours))
    };
    draft.withheld = Some(trial.file().and_then(withhold).map_err(failed)?);
    Ok(())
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
