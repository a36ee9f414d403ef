//! The queue as a directory with a file for each ticket.
//!
//! On a local disk a standby keeps its ticket locked. So its death shows at once, and the one behind
//! it sleeps on that lock. The file's first line says which kernel has the lock, if any.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use super::paths::RecordPaths;
use super::staged_record::READABLE_BY_ALL;
use super::{names, read};
use crate::error::{Context, Error};
use crate::store::backend::{NewTicket, StoredTicket, Tickets};
use crate::store::interface::{Evidence, Wake};
use crate::sys::fs::{File, Lock, Open, read_beyond, set_mode_if_able};
use crate::sys::wakeup::Wakeup;

const MAX_TICKET_BYTES: usize = 8 * 1024;
/// The directory goes with its last ticket, so making one in it can race.
const ATTEMPTS: u32 = 8;
/// A queue that keeps moving must not keep its reader.
const MOST_LISTINGS: u32 = 3;
/// Ends the name of a ticket that is being written.
const UNFINISHED: &str = ".new";

/// The names in the queue's directory.
struct Listing {
    unfinished: Vec<String>,
    whole: Vec<String>,
}

pub(super) struct TicketFiles {
    /// Its `record` is the queue's directory.
    paths: Arc<RecordPaths>,
    locked: Option<Box<dyn File>>,
}

impl TicketFiles {
    pub(super) fn new(paths: Arc<RecordPaths>) -> Self {
        Self {
            paths,
            locked: None,
        }
    }

    fn directory(&self) -> &Path {
        &self.paths.record
    }

    /// What the first line of a ticket is, if its lock would show here.
    fn this_machine(&self) -> Option<String> {
        let mount = &self.paths.mount;
        (mount.kind.has_one_kernel && mount.boot_id.is_some()).then(|| names::machine(mount))
    }

    fn create(&self, name: &str) -> Result<Box<dyn File>, Error> {
        let (paths, path) = (&*self.paths, self.directory().join(name));
        let create = || paths.fs().open(&path, Open::Create(READABLE_BY_ALL));
        // Another user's directory may not have its mode yet.
        let is_race =
            |it: &io::Error| matches!(it.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied);
        for _ in 0..ATTEMPTS {
            match create() {
                Err(error) if is_race(&error) => {
                    drop(paths.make_dir(self.directory(), &paths.mount.metadata()?))
                }
                created => return created.context("write", &path),
            }
        }
        create().context("write", &path)
    }

    /// Gives the file back if it is locked.
    ///
    /// Where locks count, a ticket appears whole. An empty one could not show that its standby has died.
    fn add(&self, ticket: NewTicket<'_>) -> Result<Option<Box<dyn File>>, Error> {
        if self.this_machine().is_none() {
            return self.write(ticket.name, &ticket);
        }
        let name = format!("{}{UNFINISHED}", ticket.name);
        let (from, to) = (
            self.directory().join(&name),
            self.directory().join(ticket.name),
        );
        let mut attempts = 0;
        loop {
            attempts += 1;
            let file = self.write(&name, &ticket)?;
            match self.paths.fs().rename(&from, &to) {
                // It was swept away before it was locked.
                Err(error) if error.kind() == ErrorKind::NotFound && attempts < ATTEMPTS => {}
                renamed => return renamed.map(|()| file).context("write", &to),
            }
        }
    }

    /// `None` without a directory.
    fn names(&self) -> Result<Option<Listing>, Error> {
        let listed = match self.paths.fs().list(self.directory()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            listed => listed.context("list", self.directory())?,
        };
        let names = listed.into_iter().filter_map(|it| it.into_string().ok());
        let (unfinished, whole) = names.partition(|name| name.ends_with(UNFINISHED));
        Ok(Some(Listing { unfinished, whole }))
    }

    /// Removes an unfinished ticket, unless its writer is seen to live.
    fn sweep(&self, name: &str) {
        let is_locked = |(ticket, _): (StoredTicket, _)| ticket.evidence == Evidence::Locked;
        if !self.read(name).is_ok_and(is_locked) {
            let _ = self.paths.fs().remove_file(&self.directory().join(name));
        }
    }

    fn write(&self, name: &str, ticket: &NewTicket<'_>) -> Result<Option<Box<dyn File>>, Error> {
        let (file, path) = (self.create(name)?, self.directory().join(name));
        // The lock comes before the line that vouches for it.
        let machine = self
            .this_machine()
            .filter(|_| ticket.is_own && matches!(file.try_lock(Lock::Exclusive), Ok(true)));
        let content = format!(
            "{}\n{}\n",
            machine.as_deref().unwrap_or_default(),
            ticket.content
        );
        let written = set_mode_if_able(&*file, READABLE_BY_ALL)
            .and_then(|()| file.write_at(content.as_bytes(), 0));
        if written.is_err() {
            drop(file);
            let _ = self.paths.fs().remove_file(&path);
            return written.map(|()| None).context("write", &path);
        }
        Ok(machine.map(|_| file))
    }

    /// A ticket that has gone since the listing may have been renewed under another name.
    fn read_all(&self, mut listed: Vec<String>) -> Vec<StoredTicket> {
        let (mut tickets, mut tried) = (Vec::new(), BTreeSet::new());
        for listings in 1.. {
            let mut has_gone = false;
            for name in listed.into_iter().filter(|it| tried.insert(it.clone())) {
                match self.read(&name) {
                    Ok((ticket, _)) => tickets.push(ticket),
                    Err(error) if error.kind() == ErrorKind::NotFound => has_gone = true,
                    Err(_) => tickets.push(StoredTicket::new(name, String::new())),
                }
            }
            match (has_gone && listings < MOST_LISTINGS).then(|| self.names()) {
                Some(Ok(Some(now))) => listed = now.whole,
                _ => break,
            }
        }
        tickets
    }

    fn read(&self, name: &str) -> io::Result<(StoredTicket, Box<dyn File>)> {
        let file = read::open(&self.paths, &self.directory().join(name))?;
        let text = String::from_utf8_lossy(&read_beyond(&*file, MAX_TICKET_BYTES)?).into_owned();
        let (machine, content) = text.split_once('\n').unwrap_or_default();
        let lock =
            (self.this_machine().as_deref() == Some(machine)).then(|| file.try_lock(Lock::Shared));
        let evidence = match lock {
            Some(Ok(true)) => Evidence::Dead,
            Some(Ok(false)) => Evidence::Locked,
            Some(Err(_)) | None => Evidence::Unknown,
        };
        Ok((
            StoredTicket {
                name: name.into(),
                content: content.trim_end().into(),
                evidence,
            },
            file,
        ))
    }
}

impl Tickets for TicketFiles {
    fn list(&mut self, with_content: bool) -> Result<Vec<StoredTicket>, Error> {
        let Some(Listing { unfinished, whole }) = self.names()? else {
            return Ok(Vec::new());
        };
        if with_content {
            return Ok(self.read_all(whole));
        }
        if self.paths.mount.kind.has_one_kernel {
            unfinished.iter().for_each(|name| self.sweep(name));
            if whole.is_empty() {
                let _ = self.paths.fs().remove_dir(self.directory());
            }
        }
        Ok(Vec::from_iter(
            whole
                .into_iter()
                .map(|name| StoredTicket::new(name, String::new())),
        ))
    }

    fn change(&mut self, add: Option<NewTicket<'_>>, remove: &[String]) -> Result<(), Error> {
        // The old lock goes last, so that whoever it wakes finds the old ticket gone.
        let _old_lock = match add {
            Some(ticket) => self.add(ticket)?.and_then(|file| self.locked.replace(file)),
            None => None,
        };
        let (fs, mut result) = (self.paths.fs(), Ok(()));
        for path in remove.iter().map(|name| self.directory().join(name)) {
            match fs.remove_file(&path) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    result = Err(Error::io("remove", &path, error))
                }
                _ => {}
            }
        }
        if add.is_none() {
            let _ = fs.remove_dir(self.directory());
        }
        result
    }

    fn is_abandoned(&mut self, name: &str) -> bool {
        self.paths.mount.kind.has_one_kernel
            && match self.read(name) {
                Ok((ticket, _)) => ticket.evidence == Evidence::Dead,
                Err(_) => false,
            }
    }

    fn wake_when_gone(&mut self, name: &str, _: usize, wakeup: &Wakeup) -> Wake {
        match self
            .paths
            .mount
            .kind
            .has_one_kernel
            .then(|| self.read(name))
        {
            Some(Ok((ticket, file))) if ticket.evidence == Evidence::Locked => {
                drop(file.wake_when_unlocked(wakeup))
            }
            Some(Ok((ticket, _))) if ticket.evidence == Evidence::Dead => wakeup.wake(),
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => wakeup.wake(),
            _ => {}
        }
        Wake::Woken
    }
}
