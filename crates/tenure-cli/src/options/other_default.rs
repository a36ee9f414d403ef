//! Warns when a role is held in another of the user's default stores.
//!
//! cron has no `XDG_STATE_HOME` where a login has, and a job inside a `run` inherits that run's store.
//! So one command line can mean several stores, which do not exclude each other.

use std::path::{Path, PathBuf};
use std::sync::{Once, mpsc};
use std::time::Duration;
use std::{fs, thread};

use tenure::text::Printable;
use tenure::{Holder, Role, State, Store};

use crate::report::Reporter;

/// A link in the store under the home directory, which shows cron the way to that under `XDG_STATE_HOME`.
const LINK: &str = ".other-default-store";

/// The other store may be on a share that hangs, and the job does not need it.
const PATIENCE: Duration = Duration::from_secs(1);

/// Warns, once in a process, if `role` is held in a default store that is not `ours`.
///
/// `claiming` is that same store, if the role is about to be claimed there.
pub fn warn_if_held(reporter: &Reporter, role: &Role, ours: &Path, claiming: Option<&Store>) {
    static LOOKED: Once = Once::new();
    LOOKED.call_once(|| {
        let (sought, location, claiming) = (role.clone(), ours.to_owned(), claiming.cloned());
        let found = within_patience(move || {
            if let Some(store) = claiming {
                leave_link(&store, &sought);
            }
            find_holder(&sought, &location)
        });
        if let Some((theirs, holder)) = found.flatten() {
            let (theirs, ours) = (Printable(theirs.display()), Printable(ours.display()));
            let message = format!(
                "warning: role '{role}' is held by {holder} in {theirs}, a default store of yours, \
                 but this command uses {ours}. The two do not exclude each other: \
                 give both commands the same --store"
            );
            reporter.note("warning", message);
        }
    });
}

fn under_home() -> Option<PathBuf> {
    let home = std::env::home_dir().filter(|home| home.is_absolute())?;
    Some(home.join(".local/state/tenure"))
}

fn find_holder(role: &Role, ours: &Path) -> Option<(PathBuf, Holder)> {
    let linked = under_home().map(|store| store.join(LINK));
    let defaults = [Store::user_default_path().ok(), under_home(), linked];
    let existing = defaults.iter().flatten().flat_map(fs::canonicalize);
    existing.filter(|path| path != ours).find_map(|path| {
        let status = Store::directory(&path).ok()?.status(role).ok()?;
        let holder = status.holder.filter(|_| status.state == State::Held)?;
        Some((path, holder))
    })
}

/// Makes no directory for the link: a user who has no store under the home directory has only one.
fn leave_link(store: &Store, role: &Role) -> Option<()> {
    let home = under_home()?.canonicalize().ok()?;
    let default = Store::user_default_path().ok()?.canonicalize().ok()?;
    let link = home.join(LINK);
    let is_needed = store.path() == Some(&default)
        && default != home
        && fs::read_link(&link).ok().as_ref() != Some(&default);
    // A claim that is going to be refused must write nothing.
    if !is_needed || store.status(role).ok()?.state != State::Free {
        return None;
    }
    if link.is_symlink() {
        fs::remove_file(&link).ok()?;
    }
    std::os::unix::fs::symlink(default, link).ok()
}

fn within_patience<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    let worker = thread::Builder::new().spawn(move || drop(sender.send(work())));
    let result = receiver.recv_timeout(PATIENCE).ok()?;
    worker.ok()?.join().ok()?;
    Some(result)
}
