//! The store of a user who names none.
//!
//! 13975cc kept it under `XDG_STATE_HOME` where that was set, so a user may have *earlier* stores.

mod both;
mod links;
mod moving;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::Error;
use crate::error::advice::Advice;
use crate::operate::survey::Survey;
use crate::store::{Store, floor};
use crate::sys::user_files::{device_of, is_writable, make_private, own_home};

const ADVICE: &str =
    "Name a store with {store} or TENURE_STORE, or set HOME to a directory of your own";

pub(crate) fn user_default() -> Result<Store, Error> {
    let [home, xdg] = places();
    let made = |path: &Path| {
        make_private(path).map_err(|cause| {
            let cause = io::Error::new(
                cause.kind(),
                Advice::default().text(format!("{cause}. ")).and(ADVICE),
            );
            Error::io("make the default store", path, cause)
        })?;
        Store::directory(path)
    };
    let path = path()?;
    let xdg = xdg.filter(|it| home.as_ref() == Some(&path) && it.is_dir());
    let is_real_home = xdg.as_ref().is_none_or(|it| !is_under_another_home(it));
    if let Some(xdg) = &xdg
        && (!is_real_home || device_of(xdg) != device_of(&path))
    {
        // A scratch home or a container's may vanish, so the store stays where it is.
        path.parent().map(make_private);
        links::share(&path, xdg);
    }
    let store = made(&path)?;
    if let Some((path, xdg)) = store.path().zip(xdg).filter(|_| is_real_home) {
        links::tell_of(path, &xdg)?;
    }
    with_earlier_defaults(store)
}

/// The default store if this is that or an earlier one, with the roles that can be brought in.
pub(crate) fn with_earlier_defaults(store: Store) -> Result<Store, Error> {
    let Some(own) = store.path() else {
        return Ok(store);
    };
    let home = links::successor(own).map_or(Ok(store), Store::directory)?;
    let (path, mut store) = (PathBuf::from(home.location()), home.clone());
    for place in links::earlier(&path) {
        if bring_in_all(&place, &home)? {
            links::retire(&place, &path);
        }
        if let Some(pin) = links::pin(&place) {
            store.backend = Arc::new(both::Both {
                home: store.clone(),
                earlier: Store::directory(&place)?,
                _pin: Arc::new(pin),
                in_use: Arc::default(),
            });
        }
    }
    Ok(store)
}

/// Says whether no role is left at that place.
fn bring_in_all(place: &Path, home: &Store) -> Result<bool, Error> {
    let Some(_pin) = links::pin(place) else {
        return Ok(false);
    };
    let earlier = Store::directory(place)?;
    links::forward(place, home.location().as_ref());
    let mut is_empty = floor::raise(home, floor::read(&earlier)?).is_ok();
    Survey::of_store(&earlier, |batch| {
        for mut survey in batch {
            // An error comes again for whoever asks for that role.
            if !moving::bring_in(&mut survey, &earlier, home).unwrap_or(false) {
                is_empty = false;
                let _ = moving::gather(&survey, home);
            }
        }
        Ok(())
    })?;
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
    let real = |path: &Path| path.canonicalize().ok();
    let own = own_home()
        .and_then(|it| real(&it))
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
            Error::advising("there is no home directory for the default store. ", ADVICE)
        }),
    }
}

/// Whether there is any default store to look at.
pub fn exists() -> bool {
    let mut places = places().into_iter().flatten();
    places.any(|place| !matches!(place.try_exists(), Ok(false)))
}
