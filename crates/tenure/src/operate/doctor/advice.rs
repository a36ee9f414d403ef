//! What the facts about a directory mean for its users.

use std::path::{Path, PathBuf};

use super::finding::{Finding, Level};
use super::trials::Abilities;
use crate::store::directory::MountKind;
use crate::sys::fs::{FileSystem, RealFileSystem};
use crate::sys::text::Printable;
use crate::sys::user_files::{device_of, is_writable};

/// Whether this process shows the usual signs of running in a container.
fn is_in_container() -> bool {
    let is_set = |name| std::env::var_os(name).is_some();
    let exists = |path| Path::new(path).exists();
    ["container", "KUBERNETES_SERVICE_HOST"]
        .into_iter()
        .any(is_set)
        || ["/.dockerenv", "/run/.containerenv"]
            .into_iter()
            .any(exists)
}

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
    pub kind: MountKind,
    mode: u32,
    is_writable: bool,
    is_private_to_container: bool,
}

impl Place {
    pub fn of(path: &Path) -> Self {
        let file_system = RealFileSystem.type_name(path).unwrap_or("unknown".into());
        Self {
            path: path.to_owned(),
            kind: MountKind::of(&file_system),
            file_system,
            mode: RealFileSystem.stat(path).map_or(0, |it| it.mode),
            is_writable: is_writable(path),
            is_private_to_container: is_in_container()
                && device_of(path) == device_of(Path::new("/")),
        }
    }
}

pub fn on_place(place: &Place) -> Vec<Finding> {
    let kind = match place.kind.has_one_kernel {
        true => "local to this kernel",
        false => "a share, so every pulse is synced and no cache is trusted",
    };
    let file_system = Printable(&place.file_system);
    let mut findings = vec![
        Level::Ok.on("file system", format!("{file_system}, {kind}")),
        on_permissions(place),
    ];
    findings.extend(on_full_disk(&place.file_system));
    if place.is_private_to_container {
        let message = "it is private to this container, and keeps out nothing outside it. \
                       Put it on a bind mount or a volume that all contenders share";
        findings.push(Level::Warn.on("container", message));
    }
    if let Some(swept) = SWEPT.iter().find(|swept| place.path.starts_with(swept)) {
        let message = format!(
            "a temp cleaner may sweep {swept}, which ends a tenure and loses its keys. \
             Use a place such as /var/lib/tenure"
        );
        findings.push(Level::Warn.on("temp cleaner", message));
    }
    findings
}

/// A pulse overwrites the record, which needs no free space on most file systems.
fn on_full_disk(file_system: &str) -> Option<Finding> {
    let (level, message) = match file_system {
        "btrfs" | "xfs" => (
            Level::Ok,
            "it unseats a holder only if a snapshot or a reflink has just been made of its record",
        ),
        "apfs" | "bcachefs" | "zfs" => (
            Level::Warn,
            "every write needs space here, so a full disk unseats a holder. Keep some in reserve",
        ),
        _ => return None,
    };
    Some(level.on("full disk", message))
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
    let takeover = match abilities.locks {
        true => "at once after a crash on this kernel, and a TTL after one across a share",
        false => "a TTL after a crash, since no lock proves a death here",
    };
    let promises = match place.kind.goes_by_path {
        true => "all hold. A file that a fenced write replaces is missing for an instant",
        false => "all hold",
    };
    vec![
        Level::Ok.on("takeover", takeover),
        Level::Ok.on("promises", promises),
    ]
}
