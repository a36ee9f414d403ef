//! The store of a user who names none.
//!
//! 13975cc kept it under `XDG_STATE_HOME` where that was set, so a user may have *earlier* stores.

mod both;
mod links;
mod moving;

use std::ffi::OsStr;
use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Access, Mode, OFlags, access, mkdirat, openat};
use rustix::io::Errno;
use uzers::os::unix::UserExt;

use crate::error::Error;
use crate::operate::survey::Survey;
use crate::store::{Store, floor};

const ADVICE: &str =
    "Name a store with --store or TENURE_STORE, or set HOME to a directory of your own";

impl Store {
    /// Opens this user's own store, making it on first use: `~/.local/state/tenure`, or
    /// `$XDG_STATE_HOME/tenure` where that cannot be written. Other users and containers do not see it.
    ///
    /// What root makes in another user's directory, as under `sudo -E`, belongs to that user.
    ///
    /// ```no_run
    /// let store = tenure::Store::user_default()?;
    /// # Ok::<(), tenure::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no home directory, [`Error::Io`] if the store cannot be made.
    pub fn user_default() -> Result<Self, Error> {
        let [home, xdg] = places();
        let made = |path: &Path| {
            make(path).map_err(|cause| {
                let cause = io::Error::new(cause.kind(), format!("{cause}. {ADVICE}"));
                Error::io("make the default store", path, cause)
            })?;
            Self::directory(path)
        };
        let path = path()?;
        let xdg = xdg.filter(|it| home.as_ref() == Some(&path) && it.is_dir());
        let is_real_home = xdg.as_ref().is_none_or(|it| !is_under_another_home(it));
        if let Some(xdg) = &xdg
            && (!is_real_home || links::is_on_another_device(xdg, &path))
        {
            // A scratch home or a container's may vanish, so the store stays where it is.
            path.parent().map(make);
            links::share(&path, xdg);
        }
        let store = made(&path)?;
        if let Some((path, xdg)) = store.path().zip(xdg).filter(|_| is_real_home) {
            links::tell_of(path, &xdg)?;
        }
        store.with_earlier_defaults()
    }

    /// The default store if this is that or an earlier one, with the roles that can be brought in.
    pub(crate) fn with_earlier_defaults(self) -> Result<Self, Error> {
        let Some(own) = self.path() else {
            return Ok(self);
        };
        let home = links::successor(own).map_or(Ok(self), Self::directory)?;
        let (path, mut store) = (PathBuf::from(home.location()), home.clone());
        for place in links::earlier(&path) {
            if bring_in_all(&place, &home)? {
                links::retire(&place, &path);
            }
            if let Some(pin) = links::pin(&place) {
                store.backend = Arc::new(both::Both {
                    home: store.clone(),
                    earlier: Self::directory(&place)?,
                    _pin: Arc::new(pin),
                });
            }
        }
        Ok(store)
    }
}

/// Says whether no role is left at that place.
fn bring_in_all(place: &Path, home: &Store) -> Result<bool, Error> {
    let Some(_pin) = links::pin(place) else {
        return Ok(false);
    };
    let earlier = Store::directory(place)?;
    links::forward(place, home.location().as_ref());
    let mut is_empty = floor::raise(home, floor::read(&earlier)?).is_ok();
    for mut survey in Survey::of_store(&earlier)? {
        // An error comes again for whoever asks for that role.
        if !moving::bring_in(&mut survey, &earlier, home).unwrap_or(false) {
            is_empty = false;
            let _ = moving::gather(&survey, home);
        }
    }
    Ok(is_empty)
}

/// Under the home directory, and under `XDG_STATE_HOME`.
fn places() -> [Option<PathBuf>; 2] {
    let home = std::env::home_dir().map(|home| home.join(".local/state"));
    let xdg = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    // A relative path would name another store from each working directory.
    [home, xdg].map(|state| Some(state.filter(|it| it.is_absolute())?.join("tenure")))
}

/// Whether the path is in this user's own home directory, while `HOME` names another.
fn is_under_another_home(path: &Path) -> bool {
    let user = uzers::get_user_by_uid(rustix::process::geteuid().as_raw());
    let real = |path: &Path| path.canonicalize().ok();
    let own = user
        .and_then(|it| real(it.home_dir()))
        .filter(|it| it.parent().is_some());
    let is_inside = |path: Option<PathBuf>| {
        path.zip(own.as_ref())
            .is_some_and(|it| it.0.starts_with(it.1))
    };
    let named = std::env::home_dir().and_then(|it| real(&it));
    is_inside(real(path)) && named != own
}

/// Where the default store is, whether or not it has been made.
pub fn path() -> Result<PathBuf, Error> {
    match places() {
        [Some(home), xdg] if xdg.is_none() || is_writable(&home) => Ok(home),
        [_, xdg] => xdg.ok_or_else(|| {
            Error::invalid(format!(
                "there is no home directory for the default store. {ADVICE}"
            ))
        }),
    }
}

/// Whether there is any default store to look at.
pub fn exists() -> bool {
    let mut places = places().into_iter().flatten();
    places.any(|place| !matches!(place.try_exists(), Ok(false)))
}

/// Only what lasts counts, since a passing fault must not lead to a second store.
fn is_writable(store: &Path) -> bool {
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

fn make(path: &Path) -> io::Result<()> {
    if !rustix::process::geteuid().is_root() {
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
