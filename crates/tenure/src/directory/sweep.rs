//! The holder clears away what dead entrants left. A live one that is hit by mistake starts again.

use super::entrant::unstage;
use super::evidence::LockState;
use super::guard::{Doorman, lock_of};
use super::names;
use super::site::Site;
use crate::record::Record;

/// Whatever fails here is tried again by the next sweep.
pub(super) fn sweep(site: &Site, doorman: &mut Doorman, tenure: &Record, keep_stop_request: bool) {
    let fs = site.fs();
    let _ = doorman.evict_due(false);
    let _ = fs.remove_dir(&site.guard);
    let _ = fs.remove_file(&site.evicted);
    if !keep_stop_request {
        let _ = fs.remove_file(&site.stop);
    }
    let own_writers = names::writer_prefix(&tenure.token);
    for name in fs.list(&site.staging).unwrap_or_default() {
        let may_live = match lock_of(site, &site.staging.join(&name), &name) {
            LockState::Held => true,
            LockState::Free => false,
            // A long write is costly to start again, and a claim is not.
            LockState::Unknown => !tenure.released && names::starts_with(&name, &own_writers),
        };
        if !may_live {
            unstage(site, name.as_ref());
        }
    }
    site.remove_staging();
}
