use std::collections::HashMap;
use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use jiff::Timestamp;
use tenure::internals::{
    Attributes, Clock, File, FileSystem, Lock, Metadata, Open, RealFileSystem, Times, Wakeup,
};

use crate::ManualClock;

type Hook = Box<dyn FnMut(&Call) -> io::Result<()> + Send>;

/// A file system call that is about to be made. A rename or link has its destination as the path.
#[derive(Clone, Debug)]
pub struct Call {
    pub name: &'static str,
    pub path: PathBuf,
}

impl Call {
    pub fn mutates(&self) -> bool {
        let looks = [
            "resolve",
            "stat",
            "list",
            "open",
            "metadata",
            "read_at",
            "try_lock",
            "times",
            "attributes",
            "is_byte_locked",
        ];
        !looks.contains(&self.name)
    }
}

/// Dates files by a clock that the test moves.
#[derive(Clone, Debug, Default)]
pub struct FileDates {
    pub clock: ManualClock,
    /// By inode and real mtime, so that what a test writes by itself is dated when it is first opened.
    known: Arc<Mutex<HashMap<(u64, Timestamp), Timestamp>>>,
}

impl FileDates {
    fn of(&self, file: &dyn File, is_written: bool) -> io::Result<Timestamp> {
        let key = (file.metadata()?.inode, file.times()?.modified);
        // A whole second would pass for the date of a coarse file system.
        let now = self
            .clock
            .wall()
            .checked_add(std::time::Duration::from_nanos(1))
            .unwrap();
        let mut known = self.known.lock().unwrap();
        if is_written {
            known.remove(&key);
        }
        Ok(*known.entry(key).or_insert(now))
    }
}

/// The real file system, with a hook before each call that can pause it or make it fail.
#[derive(Clone)]
pub struct HookedFs {
    hook: Arc<Mutex<Hook>>,
    type_name: &'static str,
    pub(crate) dates: FileDates,
}

impl HookedFs {
    /// `type_name` is what the mount table is to say, whatever the temporary directory is on.
    pub fn new(type_name: &'static str) -> Self {
        Self {
            hook: Arc::new(Mutex::new(Box::new(|_| Ok(())))),
            type_name,
            dates: FileDates::default(),
        }
    }

    /// Replaces the hook. It does not run for calls that are made while it is running.
    pub fn before_each(&self, hook: impl FnMut(&Call) -> io::Result<()> + Send + 'static) {
        *self.hook.lock().unwrap() = Box::new(hook);
    }

    /// Runs `action` once, before the call with this index from now on, as if the caller had paused there.
    pub fn before_call(&self, index: usize, action: impl FnOnce() + Send + 'static) {
        let (mut calls, mut action) = (0.., Some(action));
        self.before_each(move |_| {
            if let Some(action) = action.take_if(|_| calls.next() == Some(index)) {
                action();
            }
            Ok(())
        });
    }

    /// The calls that `work` makes.
    pub fn calls_of(&self, work: impl FnOnce()) -> Vec<Call> {
        let (sender, calls) = std::sync::mpsc::channel();
        self.before_each(move |call| sender.send(call.clone()).map_err(io::Error::other));
        work();
        self.before_each(|_| Ok(()));
        calls.into_iter().collect()
    }

    fn before(&self, name: &'static str, path: &Path) -> io::Result<RealFileSystem> {
        if let Ok(mut hook) = self.hook.try_lock() {
            let path = path.to_owned();
            hook(&Call { name, path })?;
        }
        Ok(RealFileSystem)
    }
}

impl fmt::Debug for HookedFs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HookedFs({})", self.type_name)
    }
}

impl FileSystem for HookedFs {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        self.before("resolve", path)?.resolve(path)
    }
    fn type_name(&self, _: &Path) -> Option<String> {
        Some(self.type_name.into())
    }
    fn stat(&self, path: &Path) -> io::Result<Metadata> {
        self.before("stat", path)?.stat(path)
    }
    fn attributes(&self, path: &Path) -> io::Result<Attributes> {
        self.before("attributes", path)?.attributes(path)
    }
    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        self.before("list", path)?.list(path)
    }
    fn open(&self, path: &Path, how: Open) -> io::Result<Box<dyn File>> {
        let creates = matches!(how, Open::Create(_) | Open::Unnamed(_));
        let real = self.before(if creates { "create" } else { "open" }, path)?;
        let file = real.open(path, how)?;
        self.dates.of(&*file, creates)?;
        Ok(Box::new(HookedFile {
            file,
            fs: self.clone(),
            path: path.to_owned(),
        }))
    }
    fn make_dir(&self, path: &Path) -> io::Result<()> {
        self.before("make_dir", path)?.make_dir(path)
    }
    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        self.before("remove_dir", path)?.remove_dir(path)
    }
    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.before("remove_file", path)?.remove_file(path)
    }
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.before("rename", to)?.rename(from, to)
    }
    fn rename_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.before("rename_new", to)?.rename_new(from, to)
    }
    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        // A link to a directory is never made, and only makes a share look the name up.
        let name = if from.is_dir() { "stat" } else { "link" };
        self.before(name, to)?.link(from, to)
    }
}

#[derive(Debug)]
struct HookedFile {
    file: Box<dyn File>,
    fs: HookedFs,
    path: PathBuf,
}

impl HookedFile {
    fn before(&self, name: &'static str) -> io::Result<&dyn File> {
        self.fs.before(name, &self.path).map(|_| &*self.file)
    }
}

impl File for HookedFile {
    fn metadata(&self) -> io::Result<Metadata> {
        self.before("metadata")?.metadata()
    }
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.before("read_at")?.read_at(buffer, offset)
    }
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.before("write_at")?.write_at(bytes, offset)?;
        self.fs.dates.of(&*self.file, true).map(drop)
    }
    fn times(&self) -> io::Result<Times> {
        let date = self.fs.dates.of(self.before("times")?, false)?;
        Ok(Times {
            modified: date,
            changed: date,
        })
    }
    fn lock_byte(&self, offset: u64, is_locked: bool) -> io::Result<()> {
        self.before("lock_byte")?.lock_byte(offset, is_locked)
    }
    fn is_byte_locked(&self, offset: u64) -> io::Result<bool> {
        self.before("is_byte_locked")?.is_byte_locked(offset)
    }
    fn sync(&self) -> io::Result<()> {
        self.before("sync")?.sync()
    }
    fn overwrite_in_place(&self) -> io::Result<()> {
        self.before("overwrite_in_place")?.overwrite_in_place()
    }
    fn set_mode(&self, mode: u32) -> io::Result<()> {
        self.before("set_mode")?.set_mode(mode)
    }
    fn set_owner(&self, user: Option<u32>, group: u32) -> io::Result<()> {
        self.before("set_owner")?.set_owner(user, group)
    }
    fn attributes(&self) -> io::Result<Attributes> {
        self.before("attributes")?.attributes()
    }
    fn set_attribute(&self, name: &str, value: Option<&[u8]>) -> io::Result<()> {
        self.before("set_attribute")?.set_attribute(name, value)
    }
    fn try_lock(&self, lock: Lock) -> io::Result<bool> {
        self.before("try_lock")?.try_lock(lock)
    }
    fn unlock(&self) -> io::Result<()> {
        self.before("unlock")?.unlock()
    }
    fn wake_when_unlocked(self: Box<Self>, wakeup: &Wakeup) -> io::Result<()> {
        self.file.wake_when_unlocked(wakeup)
    }
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.file.descriptor()
    }
}
