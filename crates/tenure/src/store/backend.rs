//! What the features need from a store, beside a record: listing, small documents and tickets.
//!
//! Every call ends in bounded time. A store that cannot be reached answers [`Error::Unverified`].

use std::ffi::{OsStr, OsString};
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::interface::{Evidence, Reading, RecordHandle};
use crate::error::Error;
use crate::record::key::{Part, Stem};
use crate::record::role::Role;
use crate::sys::wakeup::Wakeup;

/// A kind of store.
pub trait Backend: Debug + Send + Sync {
    /// The path or URL that opens this store from anywhere. It never holds credentials.
    fn location(&self) -> &OsStr;

    /// What a child process needs in its environment in order to open the location.
    fn variables(&self) -> Vec<(&'static str, OsString)> {
        Vec::new()
    }

    /// The directory, if that is what this store is.
    fn path(&self) -> Option<&Path> {
        None
    }

    /// Tries a fence that the server itself has, with a current tenure, and says whether it has one.
    fn try_fence(&self, _role: &Role, _token: &str) -> Result<bool, Error> {
        Ok(false)
    }

    /// How often it may be asked.
    fn pace(&self) -> Pace;

    /// The parts that are named after `stem`. The role is for messages. This does no I/O.
    fn role(&self, stem: &Stem, role: &Role) -> Arc<dyn RoleHandle>;

    /// The parts of one role, or of all, in any order.
    fn list(&self, stem: Option<&Stem>) -> Result<Vec<Listed>, Error>;

    /// Blocks for about `limit` at most. It calls `tell` once it is listening, and then whenever the
    /// role (or any) may have changed, until that answers `false`. A store that cannot returns at once.
    fn watch(&self, _stem: Option<&Stem>, _limit: Duration, _tell: &mut dyn FnMut() -> bool) {}
}

/// What asking a store costs, and what it can do.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The longest time between two reads by a standby that nothing will wake.
    pub poll: Duration,
    /// Whether each request costs money.
    pub is_metered: bool,
    /// Whether the queue can be listed for little more than a record costs to read.
    pub lists_cheaply: bool,
    /// Whether the looks of a crowd take the time of the one whose turn it is.
    pub is_slowed_by_looks: bool,
    /// Whether a claim's own write can check the pause and the queue.
    pub checks_claim: bool,
    /// Whether a claim that met no record can land late, after a whole tenure has been pruned.
    pub may_land_below_floor: bool,
}

impl Pace {
    /// That of a directory.
    pub const DIRECTORY: Self = Self {
        poll: Duration::from_millis(250),
        is_metered: false,
        lists_cheaply: true,
        is_slowed_by_looks: true,
        checks_claim: false,
        may_land_below_floor: false,
    };
    /// That of most servers.
    pub const SERVER: Self = Self {
        poll: Duration::from_millis(1500),
        is_metered: false,
        lists_cheaply: false,
        is_slowed_by_looks: false,
        checks_claim: false,
        may_land_below_floor: true,
    };
}

/// A part that a store has.
#[derive(Debug)]
pub struct Listed {
    /// Whose it is.
    pub stem: Stem,
    /// Which it is.
    pub part: Part,
    /// For a record, its reading, where that came with the listing.
    pub reading: Option<Reading>,
}

/// The parts of one role, for one user of them: a store may remember in it what that user has seen.
pub trait RoleHandle: Debug + Send + Sync {
    /// The record of one slot. This does no I/O.
    fn record(&self, slot: u16) -> Arc<dyn RecordHandle>;

    /// The records of the first `count` slots, where one request can read them all.
    fn records(&self, _count: u16) -> Result<Option<Vec<Reading>>, Error> {
        Ok(None)
    }

    /// A part that is neither a record nor the queue, as it is now: never from a cache that may be behind.
    fn get(&self, part: Part) -> Result<Option<Document>, Error>;

    /// Replaces a part, durably, if it is still as it was `seen`, and says whether it was.
    fn put(&self, part: Part, bytes: &[u8], seen: Option<&Document>) -> Result<bool, Error>;

    /// Adds to the end of a part that exists and gives its new length, where that is cheaper than
    /// to replace it. It need not survive a power cut. `is_alone` says that no other append is likely now.
    fn append(&self, _part: Part, _bytes: &[u8], _is_alone: bool) -> Option<u64> {
        None
    }

    /// Removes a part if it is still as it was `seen`, and says whether it was.
    fn remove(&self, part: Part, seen: &Document) -> Result<bool, Error>;

    /// For a store that is full: removes a part whatever it holds, or writes a `-` over the first letter of a word in it.
    fn erase(&self, _part: Part, _word: Option<&str>) -> Result<(), Error> {
        Err(Error::unsupported("this store cannot make room"))
    }

    /// Removes a slot's record if it is still as it was `seen`, and says whether it was. However late
    /// this comes, it must not remove another.
    fn remove_record(&self, slot: u16, seen: &Reading) -> Result<bool, Error>;

    /// Removes what is left of a role that has no record and no standby.
    fn remove_debris(&self) {}

    /// The queue, unless there is none. This does no I/O.
    fn tickets(&self) -> Option<Box<dyn Tickets>>;
}

/// A part, as it was read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Document {
    /// Its content.
    pub bytes: Vec<u8>,
    /// What the store needs, beside the content, to tell whether it has changed.
    pub version: String,
}

/// The tickets of one role. A name is ASCII letters, digits and `-`. A ticket is never changed, only
/// replaced by one of another name. They are advice, so nothing here has to be atomic or durable.
pub trait Tickets: Send {
    /// Their names, in any order.
    fn names(&mut self) -> Result<Vec<String>, Error>;

    /// All of them, in any order.
    fn read_all(&mut self) -> Result<Vec<StoredTicket>, Error>;

    /// Whether each ticket that is read or written takes several round trips.
    fn is_slow(&self) -> bool {
        false
    }

    /// Adds one ticket, and then removes others, which may have gone already.
    fn change(&mut self, add: Option<NewTicket<'_>>, remove: &[String]) -> Result<(), Error>;

    /// Whether the store can prove that a ticket's standby has died.
    fn is_abandoned(&mut self, _name: &str) -> bool {
        false
    }

    /// Arranges for a wakeup when that ticket goes, where the store can tell. Called before every wait.
    fn wake_when_gone(&mut self, _name: &str, _wakeup: &Wakeup) {}
}

/// A ticket to add.
#[derive(Clone, Copy, Debug)]
pub struct NewTicket<'a> {
    /// Its name.
    pub name: &'a str,
    /// One line of JSON.
    pub content: &'a str,
    /// Whether it is this process that stands by, so that its death may count as the standby's.
    pub is_own: bool,
}

/// A ticket that was read.
#[derive(Clone, Debug)]
pub struct StoredTicket {
    /// Its name.
    pub name: String,
    /// What it was given.
    pub content: String,
    /// [`Evidence::Locked`] or [`Evidence::Dead`], where the store can see its standby.
    pub evidence: Evidence,
}
