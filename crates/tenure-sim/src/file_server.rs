//! What the Linux clients of NFS and SMB do differently from a local disk, mostly to open files.

use std::path::Path;

use rustix::io::{Errno, Result};

use crate::disk::FileId;
use crate::plan::Mount;
use crate::world::World;

impl World {
    /// Whether the file is open, on that machine if one is named.
    fn is_open(&self, file: FileId, machine: Option<usize>) -> bool {
        let mut open = self.open_files.values().map(|it| it.descriptor);
        open.any(|it| it.file == file && machine.is_none_or(|machine| machine == it.machine))
    }

    /// Whether an open file keeps this path from being deleted or replaced at once.
    pub fn is_in_use(&self, path: &Path, machine: usize) -> bool {
        self.disk.find(path).is_ok_and(|file| {
            let is_file = self.disk.entries(file).is_err();
            match self.plan.mount {
                Mount::Nfs => is_file && self.is_open(file, Some(machine)),
                Mount::Smb => is_file && self.is_open(file, None),
                Mount::Local | Mount::OtherShare | Mount::Server => false,
            }
        })
    }

    /// As `Disk::find`, but SMB opens no file that is to be deleted.
    pub fn find(&self, path: &Path) -> Result<FileId> {
        let is_pending = self.pending_deletions.iter().any(|it| it == path);
        let found = self.disk.find(path)?;
        (!is_pending).then_some(found).ok_or(Errno::NOENT)
    }

    /// NFS keeps an open file for its machine, and SMB keeps its name until the last close.
    pub fn unlink(&mut self, path: &Path, machine: usize) -> Result<()> {
        let file = self.find(path)?;
        match (self.is_in_use(path, machine), self.plan.mount) {
            (true, Mount::Smb) => {
                self.pending_deletions.push(path.into());
                return Ok(());
            }
            (true, _) => self.hidden_files.push((file, machine)),
            (false, _) => {}
        }
        self.disk.remove(path, false)
    }

    /// Removes what was kept only because it was open.
    pub fn finish_deletions(&mut self) {
        for path in std::mem::take(&mut self.pending_deletions) {
            if self.is_in_use(&path, 0) {
                self.pending_deletions.push(path);
            } else {
                let _ = self.disk.remove(&path, false);
            }
        }
        let mut hidden = std::mem::take(&mut self.hidden_files);
        hidden.retain(|(file, machine)| self.is_open(*file, Some(*machine)));
        self.hidden_files = hidden;
    }

    /// What SMB refuses: a directory with an open file in it, and a name that is in the way.
    pub fn may_rename(&self, from: &Path, to: &Path) -> Result<()> {
        if self.plan.mount != Mount::Smb {
            return Ok(());
        }
        let inside = |file| self.disk.entries(file).into_iter().flatten();
        let has_open_file = inside(self.find(from)?).any(|(_, it)| self.is_open(*it, None));
        let is_occupied = self
            .disk
            .find(to)
            .is_ok_and(|it| inside(it).next().is_some());
        let is_pending = self.pending_deletions.iter().any(|it| it == to);
        match has_open_file || is_occupied || is_pending {
            true => Err(Errno::ACCESS),
            false => Ok(()),
        }
    }

    /// Whether a descriptor or a cached name can still reach the file.
    pub fn exists(&self, file: FileId) -> bool {
        self.plan.mount != Mount::Nfs
            || self.disk.has_name(file)
            || self.hidden_files.iter().any(|(hidden, _)| *hidden == file)
    }

    /// The file that a call on an open descriptor reaches.
    pub fn reach(&mut self, number: u64) -> Result<FileId> {
        let open = self.open_files.get(&number).ok_or(Errno::BADF)?;
        let (mut file, path) = (open.descriptor.file, open.path.clone());
        if open.is_forgotten {
            // NFS fails it for good, as after a lost lock. SMB opens its path again.
            file = match self.plan.mount {
                Mount::Smb => self.find(&path).map_err(|_| Errno::BADF)?,
                _ => return Err(Errno::IO),
            };
            let open = self.open_files.get_mut(&number).unwrap();
            (open.descriptor.file, open.is_forgotten) = (file, false);
        }
        self.exists(file).then_some(file).ok_or(Errno::STALE)
    }

    /// The file that an open finds, which may be one that had the name earlier.
    pub fn look_up(&mut self, path: &Path, machine: usize) -> Result<FileId> {
        let found = self.find(path);
        let caches_names = matches!(self.plan.mount, Mount::Nfs | Mount::OtherShare);
        if !caches_names || self.plan.stale_cache == 0.0 {
            return found;
        }
        let cached = self.machines[machine].names.get(path.as_os_str()).copied();
        if cached == found.ok() {
            return found;
        }
        if let Some(old) = cached.filter(|it| self.exists(*it))
            && self.strikes("fault: stale name", self.plan.stale_cache)
        {
            return Ok(old);
        }
        let names = &mut self.machines[machine].names;
        match found {
            Ok(file) => names.insert(path.into(), file),
            Err(_) => names.remove(path.as_os_str()),
        };
        found
    }

    /// A client forgets what it had cached of a name that it changes.
    pub fn forget(&mut self, path: &Path, machine: usize) {
        let machine = &mut self.machines[machine];
        machine.names.remove(path.as_os_str());
        if matches!(self.plan.mount, Mount::Nfs | Mount::Smb) {
            path.parent()
                .map(|parent| machine.listings.remove(parent.as_os_str()));
        }
    }
}
