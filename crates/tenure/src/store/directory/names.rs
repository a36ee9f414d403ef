//! A staged file's name says on whose behalf it acts, and which kernel could vouch for it:
//! `claim-MACHINE-RANDOM` or `write-TENURE-MACHINE-RANDOM`.

use std::ffi::OsStr;

use super::mount::Mount;

pub(super) fn for_claim(mount: &Mount) -> String {
    unique("claim-", mount)
}

pub(super) fn for_write(mount: &Mount, token: &str) -> String {
    unique(&writer_prefix(token), mount)
}

/// What the names of all of a tenure's writers begin with.
pub(super) fn writer_prefix(token: &str) -> String {
    format!("write-{}-", compact(token))
}

pub(super) fn starts_with(name: &OsStr, prefix: &str) -> bool {
    name.as_encoded_bytes().starts_with(prefix.as_bytes())
}

/// Whether that staged file's lock would show here.
pub(super) fn is_from_this_machine(name: &OsStr, mount: &Mount) -> bool {
    let theirs = name.to_str().and_then(|name| name.rsplit('-').nth(1));
    mount.kind.may_lock && mount.boot_id.is_some() && theirs == Some(&machine(mount))
}

fn unique(prefix: &str, mount: &Mount) -> String {
    format!("{prefix}{}-{}", machine(mount), random(mount))
}

/// Letters and digits that no other name has.
pub(super) fn random(mount: &Mount) -> String {
    compact(&mount.environment.tokens.draw())
}

pub(super) fn machine(mount: &Mount) -> String {
    let boot = compact(mount.boot_id.as_deref().unwrap_or_default());
    format!("{boot}.{:x}", mount.device)
}

/// Keeps text that may come from a record fit for a file name.
fn compact(text: &str) -> String {
    let plain = text.chars().filter(char::is_ascii_alphanumeric);
    plain.take(32).collect()
}
