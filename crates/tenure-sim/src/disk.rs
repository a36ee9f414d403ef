//! Files and directories in memory, with what a power cut would leave of them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use rustix::io::{Errno, Result};
use tenure::internals::{FileKind, Metadata};

/// Where the simulated file system is mounted.
pub const ROOT: &str = "/store";

/// What a power cut keeps or loses whole.
const SECTOR_BYTES: usize = 512;

/// An inode's number.
pub type FileId = usize;

/// A file's bytes, and how many writes made them.
#[derive(Clone, Default)]
pub struct Content {
    pub bytes: Vec<u8>,
    pub version: u64,
}

#[derive(Default)]
pub struct Inode {
    is_directory: bool,
    pub mode: u32,
    pub written: Content,
    pub synced: Content,
    /// What was synced before that, which a cache may still have.
    pub outdated: Content,
    /// What a write is replacing, and when that began.
    pub tearing: Option<(Content, Duration)>,
    /// When it was last made, written or synced after a write.
    pub modified: Duration,
    /// The machine in whose cache unsynced writes are.
    pub writer: usize,
    entries: BTreeMap<OsString, FileId>,
    /// The changes to a directory since its last sync.
    undo: Vec<Change>,
}

struct Change {
    name: OsString,
    before: Option<FileId>,
    /// This change and the one before it are the halves of one rename.
    ends_rename: bool,
}

pub struct Disk {
    pub inodes: Vec<Inode>,
}

impl Disk {
    pub fn new() -> Self {
        let root = Inode {
            is_directory: true,
            mode: 0o755,
            ..Inode::default()
        };
        Self { inodes: vec![root] }
    }

    pub fn find(&self, path: &Path) -> Result<FileId> {
        // Much quicker than the components of a `Path`, and a run spends most of its time here.
        let rest = path.as_os_str().as_bytes().strip_prefix(ROOT.as_bytes());
        let names = rest.ok_or(Errno::NOENT)?.split(|byte| *byte == b'/');
        names
            .filter(|it| !it.is_empty())
            .try_fold(0, |parent, name| {
                let found = self.entries(parent)?.get(OsStr::from_bytes(name));
                found.copied().ok_or(Errno::NOENT)
            })
    }

    pub fn has_name(&self, file: FileId) -> bool {
        self.is_at_or_below(file, 0, 4)
    }

    /// A power cut can leave a circle of directories, so the depth is limited.
    fn is_at_or_below(&self, file: FileId, directory: FileId, depth: u8) -> bool {
        let mut entries = self.inodes[directory].entries.values();
        file == directory
            || (depth > 0 && entries.any(|it| self.is_at_or_below(file, *it, depth - 1)))
    }

    pub fn entries(&self, directory: FileId) -> Result<&BTreeMap<OsString, FileId>> {
        let inode = &self.inodes[directory];
        let entries = inode.is_directory.then_some(&inode.entries);
        entries.ok_or(Errno::NOTDIR)
    }

    pub fn metadata(&self, file: FileId) -> Metadata {
        Metadata {
            kind: match self.inodes[file].is_directory {
                true => FileKind::Directory,
                false => FileKind::Regular,
            },
            device: 1,
            inode: file as u64,
            mode: self.inodes[file].mode,
            user: 0,
            group: 0,
        }
    }

    /// The directory, the name, and what has that name now.
    fn place<'a>(&self, path: &'a Path) -> Result<(FileId, &'a OsStr, Option<FileId>)> {
        let mut halves = path
            .as_os_str()
            .as_bytes()
            .rsplitn(2, |byte| *byte == b'/')
            .map(OsStr::from_bytes);
        let (name, parent) = halves.next().zip(halves.next()).ok_or(Errno::NOENT)?;
        let directory = self.find(parent.as_ref())?;
        Ok((directory, name, self.entries(directory)?.get(name).copied()))
    }

    fn set(&mut self, directory: FileId, name: &OsStr, file: Option<FileId>) {
        let directory = &mut self.inodes[directory];
        let before = directory.set(name, file);
        directory.undo.push(Change {
            name: name.into(),
            before,
            ends_rename: false,
        });
    }

    pub fn make(&mut self, path: &Path, is_directory: bool, mode: u32) -> Result<FileId> {
        let (directory, name, None) = self.place(path)? else {
            return Err(Errno::EXIST);
        };
        let file = self.inodes.len();
        self.inodes.push(Inode {
            is_directory,
            mode,
            ..Inode::default()
        });
        self.set(directory, name, Some(file));
        Ok(file)
    }

    pub fn remove(&mut self, path: &Path, as_directory: bool) -> Result<()> {
        let (directory, name, file) = self.place(path)?;
        self.may_go(file.ok_or(Errno::NOENT)?, as_directory)?;
        self.set(directory, name, None);
        Ok(())
    }

    fn may_go(&self, file: FileId, as_directory: bool) -> Result<()> {
        let inode = &self.inodes[file];
        match (as_directory, inode.is_directory) {
            (true, false) => Err(Errno::NOTDIR),
            (false, true) => Err(Errno::ISDIR),
            _ if !inode.entries.is_empty() => Err(Errno::NOTEMPTY),
            _ => Ok(()),
        }
    }

    pub fn rename(&mut self, from: &Path, to: &Path, may_replace: bool) -> Result<()> {
        let (source, old_name, file) = self.place(from)?;
        let (target, new_name, replaced) = self.place(to)?;
        let file = file.ok_or(Errno::NOENT)?;
        match replaced {
            Some(_) if !may_replace => return Err(Errno::EXIST),
            Some(same) if same == file => return Ok(()),
            _ if to.starts_with(from) => return Err(Errno::INVAL),
            _ if from.starts_with(to) => return Err(Errno::NOTEMPTY),
            Some(other) => self.may_go(other, self.inodes[file].is_directory)?,
            None => {}
        }
        self.set(source, old_name, None);
        self.set(target, new_name, Some(file));
        self.inodes[target].undo.last_mut().unwrap().ends_rename = source == target;
        Ok(())
    }

    pub fn link(&mut self, from: &Path, to: &Path) -> Result<()> {
        let file = self.find(from)?;
        let (directory, name, None) = self.place(to)? else {
            return Err(Errno::EXIST);
        };
        if self.inodes[file].is_directory {
            return Err(Errno::PERM);
        }
        self.set(directory, name, Some(file));
        Ok(())
    }

    /// Each file and each directory keeps its own share of what was not synced, as without a journal.
    /// Unless it `may_tear`, a rename to a name in the same directory is kept or lost whole.
    pub fn cut_power(&mut self, random: &mut Rng, may_tear: impl Fn(&OsStr) -> bool) {
        for inode in &mut self.inodes {
            let mut kept = random.usize(..=inode.undo.len());
            if inode
                .undo
                .get(kept)
                .is_some_and(|it| it.ends_rename && !may_tear(&it.name))
            {
                kept -= 1;
            }
            for change in inode.undo.split_off(kept).into_iter().rev() {
                inode.set(&change.name, change.before);
            }
            let (written, synced) = (&mut inode.written, &inode.synced);
            if written.bytes.len() == synced.bytes.len() {
                let sectors = written
                    .bytes
                    .chunks_mut(SECTOR_BYTES)
                    .zip(synced.bytes.chunks(SECTOR_BYTES));
                sectors
                    .filter(|_| random.bool())
                    .for_each(|(new, old)| new.copy_from_slice(old));
            } else if random.bool() {
                written.clone_from(synced);
            }
            inode.sync();
            inode.tearing = None;
        }
    }
}

impl Inode {
    fn set(&mut self, name: &OsStr, file: Option<FileId>) -> Option<FileId> {
        match file {
            Some(file) => self.entries.insert(name.into(), file),
            None => self.entries.remove(name),
        }
    }

    pub fn write(&mut self, bytes: &[u8], offset: usize) {
        let (content, end) = (&mut self.written.bytes, offset + bytes.len());
        content.resize(end.max(content.len()), 0);
        content[offset..end].copy_from_slice(bytes);
        self.written.version += 1;
    }

    pub fn sync(&mut self) {
        self.synced.clone_from(&self.written);
        self.undo.clear();
    }
}
