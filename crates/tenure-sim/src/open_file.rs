//! A simulated process's calls on an open file, and what a reader sees of another's writes.

use std::fmt::Debug;
use std::io;
use std::os::fd::BorrowedFd;

use rustix::io::{Errno, Result};
use tenure::internals::{Attributes, File, Lock, Metadata, Open, Times, Wakeup};

use crate::disk::{Content, FileId};
use crate::host::{Host, Kind};
use crate::locks::Descriptor;
use crate::setting::{RECORD, SLOWEST_CALL};
use crate::shortcut::Shortcut;
use crate::world::{self, World};

#[derive(Debug)]
pub struct OpenFile {
    pub descriptor: Descriptor,
    pub how: Open,
    /// The slot by whose record's path it was opened.
    pub slot: Option<usize>,
}

impl OpenFile {
    fn host(&self) -> Host {
        Host(self.descriptor.process)
    }

    fn call<T: Debug>(
        &self,
        kind: Kind,
        name: impl Debug,
        effect: impl FnOnce(&mut World, FileId) -> Result<T>,
    ) -> io::Result<T> {
        self.host()
            .call(kind, (name, self.descriptor.file), |world| {
                let file = world.reach(self.descriptor.number)?;
                effect(world, file)
            })
    }

    /// Changes what others see, which a reader may catch half done.
    fn show(
        &self,
        name: &str,
        change: impl FnOnce(&mut World, FileId) -> Option<Content>,
    ) -> io::Result<()> {
        let mut tears = false;
        self.call(Kind::Adds, name, |world, file| {
            let before = change(world, file);
            let (task, now) = (world.running, world.now);
            for slot in 0..world.checker.slots.len() {
                if world.checker.slots[slot].written(task, now, file, &world.disk.inodes[file]) {
                    world.note("claims in place", String::new);
                    world.claimed(task, slot);
                }
            }
            tears = before.is_some() && !world.is_calm && world.random.f32() < world.plan.tearing;
            world.disk.inodes[file].tearing = before.filter(|_| tears).map(|it| (it, world.now));
            Ok(())
        })?;
        self.host()
            .spend(|_| tears.then_some((SLOWEST_CALL, false)));
        Ok(())
    }

    /// On a share, other machines see only what was synced, and cached reads not even that.
    fn visible(&self, world: &mut World, file: FileId) -> Content {
        let may_be_cached = self.how == Open::Read;
        let is_stale = may_be_cached && world.strikes("fault: stale cache", world.plan.stale_cache);
        let inode = &mut world.disk.inodes[file];
        let is_remote = world.plan.is_shared && inode.writer != self.descriptor.machine;
        // A direct read comes from the server, so Linux first sends it this machine's writes. A share that
        // does not must still be safe, but its machines disagree on whose turn it is.
        let writes_back = world.plan.is_shared && world.plan.is_orderly && !may_be_cached;
        if writes_back && !is_remote && inode.synced.version != inode.written.version {
            inode.modified = world.now;
            inode.sync();
        }
        let mut content = match is_remote {
            true if is_stale => inode.outdated.clone(),
            true => inode.synced.clone(),
            false => inode.written.clone(),
        };
        if let Some((old, since)) = &inode.tearing
            && world.now < *since + SLOWEST_CALL
            && is_remote == world.plan.is_shared
            && let most = [300, 1024][world.random.usize(..2)]
            && let Some(torn) = tear(old, &content, world.random.usize(..most))
        {
            content = torn;
            world.note("fault: torn read", String::new);
        }
        content
    }

    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.show("write", |world, file| {
            if world.takes(Shortcut::PathBeforeGuard) {
                let found = world.disk.find(RECORD.as_ref());
                world.tasks[world.running].early_look =
                    Some(found.map(|it| world.disk.metadata(it)));
            }
            if world.takes(Shortcut::InPlaceSkipsPath) && self.how == Open::Update {
                world.tasks[world.running].early_look = Some(Ok(world.disk.metadata(file)));
            }
            let inode = &mut world.disk.inodes[file];
            let before = (!world.plan.is_shared).then(|| inode.written.clone());
            inode.write(bytes, offset as usize);
            inode.modified = world.now;
            if file != self.descriptor.file {
                inode.written.version -= 1;
                world.checker.slots[self.slot.unwrap_or(0)].written_late(bytes);
            }
            inode.writer = self.descriptor.machine;
            before
        })
    }

    fn wait(&self, wakeup: &Wakeup) -> io::Result<()> {
        self.call(Kind::Looks, "wait for the lock", |world, _| {
            world.locks.wait(self.descriptor, wakeup);
            world.grant_locks();
            Ok(())
        })
    }
}

/// The new bytes up to `split` and the old ones after it, unless that is all new.
fn tear(old: &Content, new: &Content, split: usize) -> Option<Content> {
    let bytes = [new.bytes.get(..split)?, old.bytes.get(split..)?].concat();
    (bytes != new.bytes).then_some(Content {
        bytes,
        version: old.version,
    })
}

impl File for OpenFile {
    fn metadata(&self) -> io::Result<Metadata> {
        let describe = |world: &mut World, file| Ok(world.disk.metadata(file));
        self.call(Kind::Looks, "fstat", describe)
    }

    fn times(&self) -> io::Result<Times> {
        self.call(Kind::Looks, "dates", |world, file| {
            let date = match world.takes(Shortcut::TrustedClock) && self.slot.is_some() {
                true => jiff::Timestamp::UNIX_EPOCH,
                false => world.store_date(world.disk.inodes[file].modified),
            };
            Ok(Times {
                modified: date,
                changed: date,
            })
        })
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.call(Kind::Looks, "read", |world, file| {
            if world.disk.entries(file).is_ok() {
                return Err(Errno::ISDIR);
            }
            let mut content = self.visible(world, file);
            if world.takes(Shortcut::InPlaceUnread) && self.slot.is_some() {
                let last = &mut world.tasks[world.running].last_record;
                match self.how {
                    Open::Update => content = last.clone(),
                    _ => *last = content.clone(),
                }
            }
            let Content { bytes, version } = content;
            if let Some(slot) = self.slot {
                let seen = Some((file, version));
                world.checker.slots[slot].read(world.running, seen);
            }
            let rest = bytes.get(offset as usize..).unwrap_or_default();
            let count = rest.len().min(buffer.len());
            buffer[..count].copy_from_slice(&rest[..count]);
            Ok(count)
        })
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        if !matches!(self.how, Open::Create(_) | Open::Rewrite | Open::Update) {
            return Err(Errno::BADF.into());
        }
        if self.how == Open::Update
            && offset > 0
            && world::with(|it| it.takes(Shortcut::HeadBeforeToken))
        {
            world::with(|it| it.tasks[it.running].put_off = Some((bytes.into(), offset)));
            return Ok(());
        }
        self.write(bytes, offset)?;
        let Some((tail, offset)) = world::with(|it| it.tasks.get_mut(it.running)?.put_off.take())
        else {
            return Ok(());
        };
        self.host().freeze_under(Shortcut::HeadBeforeToken);
        self.write(&tail, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.show("sync", |world, file| {
            let skipped = match self.how {
                Open::Directory => Shortcut::UnsyncedDirectory,
                Open::Update => Shortcut::UnsyncedCeiling,
                _ if world.disk.inodes[file].synced.version == 0 => Shortcut::UnsyncedRecord,
                _ => Shortcut::UnsyncedRaise,
            };
            if world.takes(skipped) {
                return None;
            }
            let inode = &mut world.disk.inodes[file];
            if world.plan.is_shared && inode.synced.bytes != inode.written.bytes {
                inode.modified = world.now;
            }
            inode.outdated = std::mem::take(&mut inode.synced);
            inode.sync();
            world.plan.is_shared.then(|| inode.outdated.clone())
        })
    }

    fn set_mode(&self, mode: u32) -> io::Result<()> {
        self.call(Kind::Removes, "chmod", |world, file| {
            world.disk.inodes[file].mode = mode;
            Ok(())
        })
    }

    fn set_owner(&self, _: Option<u32>, _: u32) -> io::Result<()> {
        Err(Errno::PERM.into())
    }

    fn attributes(&self) -> io::Result<Attributes> {
        Ok(Attributes::new())
    }

    fn set_attribute(&self, _: &str, _: Option<&[u8]>) -> io::Result<()> {
        Err(Errno::NOTSUP.into())
    }

    fn try_lock(&self, lock: Lock) -> io::Result<bool> {
        let take = |world: &mut World, _| {
            if self.how == Open::Update && world.takes(Shortcut::InPlaceUnlocked) {
                return Ok(true);
            }
            let is_granted = world.locks.try_lock(self.descriptor, lock);
            Ok(is_granted || world.strikes("fault: lock granted twice", world.plan.false_lock))
        };
        self.call(Kind::Looks, ("flock", lock), take)
    }

    fn unlock(&self) -> io::Result<()> {
        self.call(Kind::Looks, "unlock", |world, _| {
            world.locks.unlock(self.descriptor);
            world.grant_locks();
            Ok(())
        })
    }

    fn lock_byte(&self, offset: u64, is_locked: bool) -> io::Result<()> {
        self.call(Kind::Looks, ("lock a byte", is_locked), |world, _| {
            world.locks.lock_byte(self.descriptor, offset, is_locked);
            Ok(())
        })
    }

    fn is_byte_locked(&self, offset: u64) -> io::Result<bool> {
        self.call(Kind::Looks, "test a byte", |world, _| {
            let is_locked = world.locks.is_byte_locked(self.descriptor, offset);
            Ok(is_locked && !world.takes(Shortcut::IgnoredPresence))
        })
    }

    fn wake_when_unlocked(self: Box<Self>, wakeup: &Wakeup) -> io::Result<()> {
        self.wait(wakeup)
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        world::with(|world| {
            world.locks.release(|open| open == self.descriptor);
            world.grant_locks();
            world.open_files.remove(&self.descriptor.number);
            world.finish_deletions();
        });
    }
}
