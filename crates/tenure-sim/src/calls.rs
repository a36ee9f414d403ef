//! A simulated process's file system calls. Each takes time, may meet a fault, and is shown to the checker.

use std::ffi::OsString;
use std::fmt::Debug;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::io::{Errno, Result};
use tenure::internals::{File, FileSystem, Metadata, Open};

use crate::disk::Disk;
use crate::host::Host;
use crate::locks::Descriptor;
use crate::open_file::OpenFile;
use crate::world::{self, DATA, RECORD, World};

pub const SLOWEST_CALL: Duration = Duration::from_micros(500);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Looks,
    Removes,
    Adds,
    Renames,
}

impl Host {
    pub fn call<T: Debug>(
        self,
        kind: Kind,
        what: impl Debug,
        effect: impl FnOnce(&mut World) -> Result<T>,
    ) -> io::Result<T> {
        self.spend(|world| match world.pause(kind == Kind::Renames) {
            Some(pause) => Some((pause, true)),
            None => Some((world.any_length(SLOWEST_CALL), false)),
        });
        self.if_alive(|world| world.befall(self.0));
        let result = self.if_alive(|world| {
            if kind != Kind::Looks {
                world.checker.mutated(world.running);
            }
            let error = world.error(matches!(kind, Kind::Adds | Kind::Renames));
            let result = error.map_or_else(|| effect(world), Err);
            world.say(|| format!("{what:?} -> {result:?}").replace("/store/", ""));
            result
        });
        // A pause can also come between a call and the next look at a clock.
        self.spend(|world| {
            let asleep = world.maybe_suspend(self.0);
            let pause = world.pause(false).map(|pause| (pause, true));
            pause.or(asleep.then_some((Duration::ZERO, false)))
        });
        Ok(result.unwrap_or(Err(Errno::IO))?)
    }

    /// A call that gives a file the name `to`.
    fn name(
        self,
        (call, from, to): (&str, &Path, &Path),
        change: impl FnOnce(&mut Disk) -> Result<()>,
    ) -> io::Result<()> {
        self.call(Kind::Renames, (call, from, to), |world| {
            change(&mut world.disk)?;
            if to.as_os_str() == RECORD {
                let record = World::file_at(&world.disk, RECORD).unwrap();
                let (task, now) = (world.running, world.now);
                world.checker.committed(task, now, record);
            } else if to.as_os_str() == DATA {
                let (_, bytes) = World::file_at(&world.disk, DATA).unwrap();
                world.checker.landed(bytes);
            }
            let lies = world.strikes("fault: rename lands but fails", world.plan.false_failure);
            match (lies, world.random.bool()) {
                (false, _) => Ok(()),
                (true, true) => Err(Errno::NOENT),
                (true, false) => Err(Errno::IO),
            }
        })
    }

    /// What a share may answer from its cache.
    fn cached<T: Clone>(
        self,
        world: &mut World,
        cache: fn(&mut world::Machine) -> &mut std::collections::BTreeMap<PathBuf, T>,
        path: &Path,
        fresh: T,
    ) -> T {
        if world.plan.stale_cache == 0.0 {
            return fresh;
        }
        let is_stale = world.strikes("fault: stale cache", world.plan.stale_cache);
        let cache = cache(&mut world.machines[world.processes[self.0].machine]);
        match cache.get(path) {
            Some(old) if is_stale => old.clone(),
            _ => {
                cache.insert(path.into(), fresh.clone());
                fresh
            }
        }
    }
}

impl FileSystem for Host {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        world::with(|world| world.disk.find(path))?;
        Ok(path.into())
    }

    fn type_name(&self, _: &Path) -> Option<String> {
        let is_shared = world::with(|world| world.plan.is_shared);
        Some(if is_shared { "nfs" } else { "ext4" }.into())
    }

    fn stat(&self, path: &Path) -> io::Result<Metadata> {
        self.call(Kind::Looks, ("stat", path), |world| {
            let found = world.disk.find(path).map(|file| world.disk.metadata(file));
            self.cached(world, |machine| &mut machine.attributes, path, found)
        })
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        self.call(Kind::Looks, ("list", path), |world| {
            let entries = world.disk.find(path).and_then(|it| world.disk.entries(it));
            let names = entries.map(|entries| entries.keys().cloned().collect());
            self.cached(world, |machine| &mut machine.listings, path, names)
        })
    }

    fn open(&self, path: &Path, how: Open) -> io::Result<Box<dyn File>> {
        let (creates, is_record) = (matches!(how, Open::Create(_)), path.as_os_str() == RECORD);
        let kind = if creates { Kind::Adds } else { Kind::Looks };
        let mut descriptor = None;
        self.call(kind, ("open", how, path), |world| {
            let found = match how {
                Open::Create(mode) => world.disk.make(path, false, mode),
                _ => world.disk.find(path),
            };
            if is_record && found.is_err() {
                world.checker.read(world.running, None);
            }
            let file = found?;
            if how == Open::Directory {
                world.disk.entries(file)?;
            }
            descriptor = Some(Descriptor {
                number: world.unique(),
                file,
                machine: world.processes[self.0].machine,
                process: self.0,
            });
            Ok(file)
        })?;
        Ok(Box::new(OpenFile {
            descriptor: descriptor.unwrap(),
            how,
            is_record,
        }))
    }

    fn make_dir(&self, path: &Path) -> io::Result<()> {
        let make = |world: &mut World| world.disk.make(path, true, 0o755).map(drop);
        self.call(Kind::Adds, ("mkdir", path), make)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        let remove = |world: &mut World| world.disk.remove(path, true);
        self.call(Kind::Removes, ("rmdir", path), remove)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        let remove = |world: &mut World| world.disk.remove(path, false);
        self.call(Kind::Removes, ("unlink", path), remove)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.name(("rename", from, to), |disk| disk.rename(from, to, true))
    }

    fn rename_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        if world::with(|world| world.plan.lacks_rename_new) {
            return Err(Errno::INVAL.into());
        }
        self.name(("rename_new", from, to), |it| it.rename(from, to, false))
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.name(("link", from, to), |disk| disk.link(from, to))
    }
}
