//! A part that is not a record: a file that is replaced by a guarded rename, with a guard of its own.
//!
//! A share can replace a file in two steps, and a crash between them must not lose a pause or a
//! key. So there the new content is first published as `NAME.next`, which counts before `NAME`. The
//! following writer renames it into place.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::guard::{OUTLAST_ANY_OCCUPANT, is_in_use};
use super::paths::RecordPaths;
use super::staged_file::Entry;
use super::staged_record::READABLE_BY_ALL;
use super::{read, removal};
use crate::error::{Context, Error};
use crate::record::json::{ERASED, MAX_DOCUMENT_BYTES};
use crate::store::backend::Document;
use crate::sys::fs::{Open, read_beyond, set_mode_if_able};

fn next_of(paths: &RecordPaths) -> PathBuf {
    let mut next = paths.record.clone().into_os_string();
    next.push(".next");
    next.into()
}

pub(super) fn get(paths: &RecordPaths) -> Result<Option<Document>, Error> {
    Ok(find(paths)?.map(|(document, _)| document))
}

/// The part, and the name that it was found under.
fn find(paths: &RecordPaths) -> Result<Option<(Document, PathBuf)>, Error> {
    let names = [&next_of(paths), &paths.record];
    // Both can be missed while one is renamed to the other.
    let rounds = if paths.mount.kind.may_lag { 2 } else { 1 };
    for path in names.into_iter().cycle().take(2 * rounds) {
        let read = || read_fresh(paths, path).context("read", path);
        if let Some(bytes) = paths.mount.despite_races(read)? {
            let version = String::new();
            return Ok(Some((Document { bytes, version }, path.clone())));
        }
    }
    Ok(None)
}

/// A share remembers names, and their absence.
fn look_up(paths: &RecordPaths, path: &Path) -> io::Result<()> {
    let looked = paths.mount.kind.may_lag.then(|| paths.look_up(path));
    // The servers of SMB refuse the link in many ways.
    looked
        .filter(|_| paths.mount.kind.caches_names)
        .unwrap_or(Ok(()))
}

fn read_fresh(paths: &RecordPaths, path: &Path) -> io::Result<Option<Vec<u8>>> {
    look_up(paths, path)?;
    match read::open(paths, path).and_then(|file| read_beyond(&*file, MAX_DOCUMENT_BYTES)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

/// From inside the guard, says whether the part is as it was `seen`, and leaves it under its own name.
fn settle(paths: &RecordPaths, seen: Option<&Document>) -> Result<bool, Error> {
    let (found, name) = find(paths)?.unzip();
    if found.as_ref() != seen {
        return Ok(false);
    }
    let Some(next) = name.filter(|name| *name != paths.record) else {
        return Ok(true);
    };
    // However late this comes, it moves the newest content.
    match paths.fs().rename(&next, &paths.record) {
        Err(error) if RecordPaths::is_gone(&error) || is_in_use(paths, &error) => Ok(false),
        renamed => renamed
            .map(|()| true)
            .map_err(|error| paths.cannot_replace(&paths.record, error)),
    }
}

pub(super) fn put(
    paths: &Arc<RecordPaths>,
    bytes: &[u8],
    seen: Option<&Document>,
) -> Result<bool, Error> {
    let (mut staged, mut guard) = removal::stage(paths, READABLE_BY_ALL)?;
    let written = staged.file().and_then(|file| {
        set_mode_if_able(&**file, READABLE_BY_ALL)?;
        file.write_at(bytes, 0)?;
        file.sync()
    });
    match written {
        Err(error) if RecordPaths::is_gone(&error) => return Ok(false),
        written => written.context("write", &paths.record)?,
    }
    if staged.enter(&mut guard, OUTLAST_ANY_OCCUPANT)? != Entry::Inside || !settle(paths, seen)? {
        return Ok(false);
    }
    let has_landed = || get(paths).map(|now| now.is_some_and(|now| now.bytes == bytes));
    let is_replaced = if paths.mount.kind.has_one_kernel {
        staged.publish(&paths.record, || has_landed().unwrap_or(false))?
    } else {
        staged.publish_new(&seen.map_or_else(|| paths.record.clone(), |_| next_of(paths)))?;
        staged.is_published() || has_landed()?
    };
    drop(staged);
    if is_replaced {
        paths.mount.sync_directory(&paths.mount.path)?;
        if paths.mount.kind.has_one_kernel && !paths.is_surely_absent(&paths.staging) {
            removal::sweep_without_holder(paths, &mut guard);
        }
    }
    Ok(is_replaced)
}

/// On a share, two appends at one moment can overwrite each other.
pub(super) fn append(paths: &RecordPaths, bytes: &[u8], is_alone: bool) -> Option<u64> {
    if paths.mount.kind.has_one_kernel {
        // A replacement clears away what a killed writer has left.
        let is_tidy = [&next_of(paths), &paths.staging, &paths.guard]
            .iter()
            .all(|it| paths.is_surely_absent(it));
        return is_tidy.then(|| paths.fs().append(&paths.record, bytes).ok())?;
    }
    for path in [&next_of(paths), &paths.record]
        .into_iter()
        .filter(|_| is_alone)
    {
        match look_up(paths, path).and_then(|()| paths.fs().append(path, bytes)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            appended => return appended.ok(),
        }
    }
    None
}

pub(super) fn remove(paths: &Arc<RecordPaths>, seen: Option<&Document>) -> Result<bool, Error> {
    if [&paths.record, &next_of(paths), &paths.staging, &paths.guard]
        .iter()
        .all(|it| paths.is_surely_absent(it))
    {
        return Ok(false);
    }
    removal::remove_if(paths, 0, || settle(paths, seen))
}

/// There is no guard around this, since that would need space.
pub(super) fn erase(paths: &RecordPaths, word: Option<&str>) -> Result<(), Error> {
    if let Some(word) = word {
        let Some((_, path)) = find(paths)? else {
            return Ok(());
        };
        // Through one descriptor, since the name may lead to another file at any moment.
        let written = paths.open(&path, Open::Rewrite).and_then(|file| {
            let content = read_beyond(&*file, MAX_DOCUMENT_BYTES)?;
            let place = content
                .windows(word.len())
                .position(|it| it == word.as_bytes());
            place.map_or(Ok(()), |at| file.write_at(&[ERASED], at as u64))?;
            file.sync()
        });
        return written.context("write", &path);
    }
    // The older content first, so that it never shows again.
    for path in [&paths.record, &next_of(paths)] {
        match paths.fs().remove_file(path) {
            Err(error) if RecordPaths::is_gone(&error) => {}
            removed => removed.context("remove", path)?,
        }
    }
    paths.mount.sync_directory(&paths.mount.path)
}
