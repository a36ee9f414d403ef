//! What the facts about a directory mean for its users.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use tenure::internals::{FileSystem, Printable, RealFileSystem, is_local, may_lock};

use super::trials::Abilities;
use super::{Finding, Level};
use crate::options::store::is_in_container;

/// systemd-tmpfiles, logind and macOS clear these out.
const SWEPT: [&str; 6] = [
    "/tmp",
    "/var/tmp",
    "/run/user",
    "/dev/shm",
    "/private/tmp",
    "/private/var/folders",
];

pub struct Place {
    path: PathBuf,
    file_system: String,
    mode: u32,
    is_writable: bool,
    is_private_to_container: bool,
}

impl Place {
    pub fn of(path: &Path) -> Self {
        let device = |path: &Path| path.metadata().map(|it| it.dev()).ok();
        Self {
            path: path.to_owned(),
            file_system: RealFileSystem.type_name(path).unwrap_or("unknown".into()),
            mode: path.metadata().map_or(0, |it| it.mode()),
            is_writable: access(path, Access::WRITE_OK | Access::EXEC_OK).is_ok(),
            is_private_to_container: is_in_container() && device(path) == device(Path::new("/")),
        }
    }
}

pub fn on_place(place: &Place) -> Vec<Finding> {
    let kind = match is_local(&place.file_system) {
        true => "local to this kernel",
        false => "a share, so every pulse is synced and no cache is trusted",
    };
    let file_system = Printable(&place.file_system);
    let mut findings = vec![
        Level::Ok.on("file system", format!("{file_system}, {kind}")),
        on_permissions(place),
    ];
    if place.is_private_to_container {
        let message = "it is private to this container, and keeps out nothing outside it. \
                       Put it on a bind mount or a volume that all contenders share";
        findings.push(Level::Warn.on("container", message));
    }
    if let Some(swept) = SWEPT.iter().find(|swept| place.path.starts_with(swept)) {
        let message = format!(
            "a temp cleaner may sweep {swept}, and deleting a live record lets a rival in. \
             Use a place such as /var/lib/tenure"
        );
        findings.push(Level::Warn.on("temp cleaner", message));
    }
    findings
}

fn on_permissions(place: &Place) -> Finding {
    let path = place.path.to_string_lossy();
    let path = Printable(shlex::try_quote(&path).unwrap_or_default());
    let share = format!("chgrp GROUP {path} && chmod 2775 {path}");
    let (level, message) = match place.mode {
        _ if !place.is_writable => (
            Level::Fail,
            format!("you may not write here. Mount it for writing, or share it: {share}"),
        ),
        mode if mode & 0o1000 != 0 => (
            Level::Warn,
            format!(
                "the sticky bit keeps users from replacing each other's records. \
                 Use a subdirectory, or: chmod -t {path}"
            ),
        ),
        mode if mode & 0o002 != 0 => (Level::Ok, "every user may claim, and is trusted".into()),
        mode if mode & 0o020 != 0 => (Level::Ok, "its owner and its group may claim".into()),
        _ => (
            Level::Ok,
            format!("only its owner and root may claim. To share it: {share}"),
        ),
    };
    level.on("permissions", message)
}

pub fn on_abilities(place: &Place, abilities: &Abilities) -> Vec<Finding> {
    if !abilities.guards {
        let message = "a rename replaces a directory that is not empty, so no promise holds here. \
                       Choose another store";
        return vec![Level::Fail.on("promises", message)];
    }
    let has_witness = abilities.locks && may_lock(&place.file_system);
    let takeover = match (has_witness, is_local(&place.file_system)) {
        (true, true) => "at once after a crash on this kernel, and a TTL after one across a share",
        (true, false) => "two pulses after a crash on this mount, and a TTL after any other",
        (false, _) => "a TTL after a crash, since locks cannot be used here",
    };
    let promises = match abilities.replaces_in_two_steps {
        false => Level::Ok.on("promises", "all hold"),
        true => Level::Warn.on(
            "promises",
            "this mount replaces an open file in two steps, so a fenced write that comes too late \
             can take its destination away. Mount FUSE with -o hard_remove, or keep such files closed",
        ),
    };
    vec![Level::Ok.on("takeover", takeover), promises]
}
