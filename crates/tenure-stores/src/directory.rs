//! Directories that look like a shared store and are not.

use std::fs;
use std::path::{Path, PathBuf};

use tenure::{Error, Store, internals};

/// Opens a directory, unless it is only the empty place where the store should be mounted.
pub(crate) fn open(path: &Path) -> Result<Store, Error> {
    refuse_unmounted(path)?;
    internals::named_directory(path)
}

pub(crate) fn refuse_unmounted(path: &Path) -> Result<(), Error> {
    let planned = mount_points("/etc/fstab");
    let names = [std::path::absolute(path).ok(), real(path)];
    let mut above = names.iter().flatten().flat_map(|it| it.ancestors());
    let is_unmounted = |point: &&Path| {
        point.parent().is_some() && planned.contains(&escaped(point)) && {
            let mounted = mount_points("/proc/self/mounts");
            !mounted.is_empty() && real(point).is_some_and(|it| !mounted.contains(&escaped(&it)))
        }
    };
    match above.find(is_unmounted) {
        None => Ok(()),
        Some(point) => Err(Error::invalid(format!(
            "{} is a mount point in /etc/fstab and is not mounted, so the store there would keep \
             out nobody. Run `mount {}` first",
            point.display(),
            internals::suggestion::word(&point.to_string_lossy()),
        ))),
    }
}

/// Whether the path is, or would be made, on a mount other than the root.
#[doc(hidden)]
pub fn is_on_a_volume(path: &Path) -> bool {
    let (mounted, real) = (mount_points("/proc/self/mounts"), real(path));
    let mut above = real.iter().flat_map(|it| it.ancestors());
    above.any(|point| point.parent().is_some() && mounted.contains(&escaped(point)))
}

/// The nearest part of the path that exists, without links.
fn real(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|it| it.canonicalize().ok())
}

/// The second column of a table of mounts, as it is written there.
fn mount_points(table: &str) -> Vec<PathBuf> {
    let table = fs::read(table).unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let rows = table.lines().filter(|it| !it.trim_start().starts_with('#'));
    rows.filter_map(|row| Some(row.split_ascii_whitespace().nth(1)?.into()))
        .collect()
}

fn escaped(path: &Path) -> PathBuf {
    let escape = |it: char| match it {
        ' ' | '\t' | '\n' | '\\' => format!("\\{:03o}", u32::from(it)),
        _ => it.into(),
    };
    String::from_iter(path.to_string_lossy().chars().map(escape)).into()
}
