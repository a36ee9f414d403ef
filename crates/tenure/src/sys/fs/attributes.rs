//! The extended attributes that bear on who may use a file, as Linux names them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{XattrFlags, fgetxattr, fremovexattr, fsetxattr, lgetxattr};
use rustix::io::Errno;

/// Values by name.
pub type Attributes = BTreeMap<&'static str, Vec<u8>>;

pub(crate) const POSIX_ACL: &str = "system.posix_acl_access";
pub(crate) const ACLS: [&str; 3] = [POSIX_ACL, "system.nfs4_acl", "system.cifs_acl"];
const LABELS: [&str; 2] = ["security.selinux", "security.SMACK64"];
/// The kernel's limit.
const MAX_BYTES: usize = 64 * 1024;

pub(super) fn of_path(path: &Path) -> io::Result<Attributes> {
    read(|name, value| lgetxattr(path, name, value))
}

pub(super) fn of_file(file: &File) -> io::Result<Attributes> {
    read(|name, value| fgetxattr(file, name, value))
}

fn read(get: impl Fn(&str, &mut [u8]) -> Result<usize, Errno>) -> io::Result<Attributes> {
    let (mut found, mut value) = (Attributes::new(), vec![0; MAX_BYTES]);
    let names = ACLS.into_iter().chain(LABELS);
    for name in names.filter(|_| cfg!(target_os = "linux")) {
        match get(name, &mut value) {
            Ok(length) => drop(found.insert(name, value[..length].to_vec())),
            Err(Errno::NODATA | Errno::NOTSUP | Errno::NOSYS) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(found)
}

pub(super) fn set(file: &File, name: &str, value: Option<&[u8]>) -> io::Result<()> {
    Ok(match value {
        Some(value) => fsetxattr(file, name, value, XattrFlags::empty()),
        None => fremovexattr(file, name),
    }?)
}
