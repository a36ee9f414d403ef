//! The links by which the default store and the earlier ones find each other.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error};
use crate::store::directory::ROLE_PREFIX;
use crate::sys::user_files::{link_directory, owner_of_directory};

/// In the default store. 13975cc made the first of them too.
const TO_EARLIER: &str = ".other-default-store";
/// In an earlier store.
const TO_DEFAULT: &str = ".moved-to-default-store";

fn links_in(home: &Path) -> impl Iterator<Item = PathBuf> {
    (1..).map(|number: u32| match number {
        1 => home.join(TO_EARLIER),
        _ => home.join(format!("{TO_EARLIER}-{number}")),
    })
}

/// Where `link` leads, if that is another store of the same owner. Root may run with a user's
/// variables or in a user's store, and must move nobody else's files for that.
fn other_store(link: &Path, from: &Path) -> Option<PathBuf> {
    let target = link.canonicalize().ok()?;
    (target != from && owner_of_directory(&target)? == owner_of_directory(from)?).then_some(target)
}

/// The earlier stores that `home` knows of.
pub(super) fn earlier(home: &Path) -> Vec<PathBuf> {
    let links = links_in(home).take_while(|link| link.is_symlink());
    links.filter_map(|link| other_store(&link, home)).collect()
}

/// The default store that has taken this one's place.
pub(super) fn successor(store: &Path) -> Option<PathBuf> {
    let link = Some(store.join(TO_DEFAULT)).filter(|it| it.is_symlink())?;
    other_store(&link, store)
}

/// Lets every later caller of `home` find `earlier`.
pub(super) fn tell_of(home: &Path, earlier: &Path) -> Result<(), Error> {
    let Some(earlier) = other_store(earlier, home) else {
        return Ok(());
    };
    for link in links_in(home) {
        match link_directory(&earlier, &link) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => return made.context("make", &link),
        }
        if link.canonicalize().is_ok_and(|known| known == earlier) {
            break;
        }
    }
    Ok(())
}

/// Makes a default store that does not exist yet a link to the earlier one.
pub(super) fn share(home: &Path, earlier: &Path) {
    if let Some(earlier) = home.parent().and_then(|above| other_store(earlier, above)) {
        let _ = link_directory(earlier, home);
    }
}

/// Sends those who name the earlier store to the default one.
pub(super) fn forward(earlier: &Path, home: &Path) {
    let _ = link_directory(home, earlier.join(TO_DEFAULT));
}

/// Keeps an earlier store from being [retired](retire), unless it has been already. Its path would
/// then lead to the default store, whose roles would be removed as if they had been brought in.
pub(super) fn pin(earlier: &Path) -> Option<File> {
    let directory = File::open(earlier).ok()?;
    // Where nothing can be locked, nothing is retired either.
    let _ = directory.lock_shared();
    let is_there = earlier.symlink_metadata().is_ok_and(|it| it.is_dir());
    is_there.then_some(directory)
}

/// Makes an earlier store without roles a link to the default one, which every release then follows.
/// Files that jobs have written there move with it. If any stays, so does the directory.
pub(super) fn retire(earlier: &Path, home: &Path) {
    let locked = pin(earlier).filter(|it| it.try_lock().is_ok());
    // A lock that changes its kind is free for an instant.
    let Some(_alone) = locked.filter(|_| !earlier.is_symlink()) else {
        return;
    };
    let mut is_empty = true;
    for entry in fs::read_dir(earlier).into_iter().flatten().flatten() {
        let (path, moved) = (entry.path(), home.join(entry.file_name()));
        let gone = match &*entry.file_name().to_string_lossy() {
            TO_DEFAULT => continue,
            ".tenure-doctor" | ".authority-lease-~store.floor" => fs::remove_file(path),
            // This fails for what a claim has just put here.
            name if name.starts_with(ROLE_PREFIX) && !name.contains(".damaged-") => {
                fs::remove_dir(path)
            }
            _ if moved.symlink_metadata().is_ok() => Err(ErrorKind::AlreadyExists.into()),
            _ => fs::rename(path, moved),
        };
        is_empty &= gone.is_ok();
    }
    if is_empty {
        let _ = fs::remove_file(earlier.join(TO_DEFAULT));
        match fs::remove_dir(earlier) {
            Ok(()) => drop(link_directory(home, earlier)),
            Err(_) => forward(earlier, home),
        }
    }
}
