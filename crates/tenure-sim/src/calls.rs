//! A simulated process's file system calls. Each takes time, may meet a fault, and is shown to the checker.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::{Errno, Result};
use tenure::internals::{Attributes, Environment, File, FileSystem, Metadata, Open};

use crate::disk::{Disk, ROOT};
use crate::host::{Host, Kind};
use crate::locks::Descriptor;
use crate::open_file::OpenFile;
use crate::plan::Mount;
use crate::setting::{DATA, EPOCH_NOTES, GUARD, RECORD, RECORDS, key_of, slot_among};
use crate::shortcut::Shortcut;
use crate::world::{self, Opening, World};

fn takes(shortcut: Shortcut) -> bool {
    world::with(|world| world.takes(shortcut))
}

/// Whether a shortcut makes the guard look empty.
fn hides(path: &Path) -> bool {
    use Shortcut::*;
    let is_in_place = |world: &mut World| world.tasks[world.running].is_in_place;
    path.as_os_str() == GUARD
        && (takes(PulseSkipsGuard)
            || takes(ReleaseKeepsWriters)
            || ((takes(InPlaceSkipsGuard) || takes(InPlaceKeepsWriters))
                && world::with(is_in_place)))
}

/// Whether a shortcut makes a part of the role look absent.
fn hides_part(path: &Path) -> bool {
    world::with(|it| it.plan.shortcut.is_some() && key_of(path).is_some_and(|key| it.hides(key)))
}

impl Host {
    fn machine(self) -> usize {
        world::with(|world| world.processes[self.0].machine)
    }

    /// A call that changes one name.
    fn change(
        self,
        kind: Kind,
        (call, path): (&str, &Path),
        change: impl FnOnce(&mut World) -> Result<()>,
    ) -> io::Result<()> {
        if hides(path) {
            return Ok(());
        }
        if path.as_os_str() == GUARD && takes(Shortcut::TrustedListing) {
            let is_empty = self.list(path).map_or(true, |names| names.is_empty());
            return is_empty.then_some(()).ok_or(Errno::NOTEMPTY.into());
        }
        let machine = self.machine();
        self.call(kind, (call, path), |world| {
            change(world).map(|()| world.forget(path, machine))
        })
    }

    /// A call that gives a file the name `to`.
    fn name(
        self,
        (call, from, to): (&str, &Path, &Path),
        change: impl FnOnce(&mut Disk) -> Result<()>,
    ) -> io::Result<()> {
        let machine = self.machine();
        // A link to a directory never is made. It only makes a share ask its server.
        let is_probe = from.as_os_str() == ROOT;
        let kind = if is_probe { Kind::Looks } else { Kind::Renames };
        self.call(kind, (call, from, to), |world| {
            if is_probe && world.takes(Shortcut::TrustedName) {
                return Err(Errno::EXIST);
            }
            world.forget(to, machine);
            // Of a source that is really absent, the disk tells in its own order.
            let source = world.find(from);
            if world.disk.find(from).is_ok() {
                source?;
            }
            if call != "link" && source.is_ok() {
                world.may_rename(from, to)?;
            }
            change(&mut world.disk)?;
            world.forget(from, machine);
            let (task, now) = (world.running, world.now);
            if let Some(slot) = slot_among(RECORDS, from) {
                world.checker.slots[slot].displaced(task, now);
            } else if let Some(slot) = slot_among(RECORDS, to) {
                let file = world.disk.find(to).unwrap();
                if world.checker.slots[slot].committed(task, now, file, &world.disk.inodes[file]) {
                    world.claimed(task, slot);
                }
                let has_data = world.disk.find(DATA.at(slot).as_ref()).is_ok();
                world.checker.slots[slot].handed_over(has_data);
            } else if let Some(slot) = slot_among(DATA, from) {
                world.checker.slots[slot].is_data_aside = true;
            } else if let Some(slot) = slot_among(DATA, to) {
                let (_, bytes) = World::file_at(&world.disk, &DATA.at(slot)).unwrap();
                match from.parent().and_then(Path::extension) == Some("aside".as_ref()) {
                    true => world.checker.slots[slot].restored(bytes),
                    false => world.checker.landed(slot, bytes, now),
                }
            }
            let lies = world.strikes("fault: rename lands but fails", world.plan.false_failure);
            match (lies, world.random.bool()) {
                (false, _) => Ok(()),
                (true, true) => Err(Errno::NOENT),
                (true, false) => Err(Errno::IO),
            }
        })
    }

    /// NFS and SMB take an open destination away first, whatever becomes of the rename.
    fn clear_open_destination(self, to: &Path) -> io::Result<()> {
        let machine = self.machine();
        if !world::with(|world| world.is_in_use(to, machine)) {
            return Ok(());
        }
        if to == RECORD {
            self.freeze_under(Shortcut::RenameOverRecord);
        }
        self.call(Kind::Renames, ("take away", to), |world| {
            if world.unlink(to, machine).is_ok()
                && let Some(slot) = slot_among(RECORDS, to)
            {
                world.checker.slots[slot].displaced(world.running, world.now);
            }
            Ok(())
        })
    }

    /// What a share may answer from its cache.
    fn cached<T: Clone>(
        self,
        world: &mut World,
        cache: fn(&mut world::Machine) -> &mut std::collections::BTreeMap<OsString, T>,
        path: &Path,
        fresh: T,
    ) -> T {
        if world.plan.stale_cache == 0.0 {
            return fresh;
        }
        let is_stale = world.strikes("fault: stale cache", world.plan.stale_cache);
        let cache = cache(&mut world.machines[world.processes[self.0].machine]);
        match cache.get(path.as_os_str()) {
            Some(old) if is_stale => old.clone(),
            _ => {
                cache.insert(path.into(), fresh.clone());
                fresh
            }
        }
    }

    pub fn environment(self) -> Environment {
        let host = Arc::new(self);
        Environment {
            clock: host.clone(),
            tokens: host.clone(),
            processes: host.clone(),
            fs: host,
        }
    }
}

impl FileSystem for Host {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        world::with(|world| world.disk.find(path))?;
        Ok(path.into())
    }

    fn type_name(&self, _: &Path) -> Option<String> {
        let name = match world::with(|world| world.plan.mount) {
            Mount::Local | Mount::Server => "ext4",
            Mount::Nfs if !takes(Shortcut::RenameOverRecord) => "nfs",
            Mount::Smb if takes(Shortcut::WholePulse) => "nfs",
            Mount::Smb => "cifs",
            Mount::Nfs | Mount::OtherShare => "9p",
        };
        Some(name.into())
    }

    fn stat(&self, path: &Path) -> io::Result<Metadata> {
        if hides(path) {
            return Err(Errno::NOENT.into());
        }
        self.call(Kind::Looks, ("stat", path), |world| {
            let found = world.disk.find(path).map(|file| world.disk.metadata(file));
            let early = world
                .tasks
                .get_mut(world.running)
                .filter(|_| path.as_os_str() == RECORD);
            let found = early.and_then(|it| it.early_look.take()).unwrap_or(found);
            self.cached(world, |machine| &mut machine.attributes, path, found)
        })
    }

    fn attributes(&self, _: &Path) -> io::Result<Attributes> {
        Ok(Attributes::new())
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        if hides(path)
            || hides_part(path)
            || (path.as_os_str() == EPOCH_NOTES && takes(Shortcut::NoEpochNote))
        {
            return Ok(Vec::new());
        }
        self.call(Kind::Looks, ("list", path), |world| {
            let entries = world.disk.find(path).and_then(|it| world.disk.entries(it));
            let names = entries.map(|entries| entries.keys().cloned().collect());
            self.cached(world, |machine| &mut machine.listings, path, names)
        })
    }

    fn open(&self, path: &Path, how: Open) -> io::Result<Box<dyn File>> {
        let machine = self.machine();
        if hides_part(path) {
            return Err(Errno::NOENT.into());
        }
        if let Open::Unnamed(_) = how {
            return Err(Errno::NOTSUP.into());
        }
        let (creates, slot) = (matches!(how, Open::Create(_)), slot_among(RECORDS, path));
        let kind = if creates { Kind::Adds } else { Kind::Looks };
        let mut descriptor = None;
        self.call(kind, ("open", how, path), |world| {
            let found = match how {
                Open::Create(mode) => world.disk.make(path, false, mode),
                Open::Directory => world.find(path),
                // As for another user, who then only renames.
                Open::Update if world.plan.has_renamers && self.0 % 2 == 1 => Err(Errno::ACCESS),
                _ => world.look_up(path, machine),
            };
            if let Some(slot) = slot.filter(|it| *it < world.checker.slots.len())
                && found.is_err()
            {
                world.checker.slots[slot].read(world.running, None);
            }
            let file = found?;
            if let Some(task) = world.tasks.get_mut(world.running)
                && (creates || how == Open::Update)
            {
                task.is_in_place = !creates;
            }
            if creates {
                world.disk.inodes[file].modified = world.now;
            }
            if how == Open::Directory {
                world.disk.entries(file)?;
            }
            let number = world.unique();
            let opening = Opening {
                descriptor: Descriptor {
                    number,
                    file,
                    machine,
                    process: self.0,
                },
                path: path.into(),
                is_forgotten: false,
            };
            descriptor = Some(opening.descriptor);
            world.open_files.insert(number, opening);
            Ok(file)
        })?;
        Ok(Box::new(OpenFile {
            descriptor: descriptor.unwrap(),
            how,
            slot,
        }))
    }

    fn make_dir(&self, path: &Path) -> io::Result<()> {
        let make = |world: &mut World| world.disk.make(path, true, 0o755).map(drop);
        self.change(Kind::Adds, ("mkdir", path), make)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        let remove = |world: &mut World| world.disk.remove(path, true);
        self.change(Kind::Removes, ("rmdir", path), remove)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        let machine = self.machine();
        let remove = |world: &mut World| world.unlink(path, machine);
        self.change(Kind::Removes, ("unlink", path), remove)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        if takes(Shortcut::CheckThenRename) && from.starts_with(GUARD) && to == RECORD {
            let copy = Path::new(ROOT).join(from.file_name().unwrap());
            self.link(from, &copy)?;
            return self
                .rename(&copy, to)
                .map(|()| drop(self.remove_file(from)));
        }
        if slot_among(DATA, to).is_some() {
            self.freeze_under(Shortcut::InPlaceKeepsWriters);
        }
        self.clear_open_destination(to)?;
        self.name(("rename", from, to), |disk| disk.rename(from, to, true))
    }

    fn rename_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        if world::with(|world| world.plan.lacks_rename_new) {
            return Err(Errno::INVAL.into());
        }
        self.name(("rename_new", from, to), |it| it.rename(from, to, false))
    }

    fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<u64> {
        self.call(Kind::Adds, ("append", path), |world| {
            let file = world.disk.find(path)?;
            let inode = &mut world.disk.inodes[file];
            inode.write(bytes, inode.written.bytes.len());
            Ok(inode.written.bytes.len() as u64)
        })
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.name(("link", from, to), |disk| disk.link(from, to))
    }
}
