//! What the features need from a store, beside a record: listing, small documents and tickets.
//!
//! Every call ends in bounded time. A store that cannot be reached answers [`Error::Unverified`].

use std::ffi::OsString;
use std::fmt::{self, Debug};
use std::sync::Arc;
use std::time::Duration;

use super::interface::{Evidence, Reading, RecordHandle, Wake};
use crate::error::Error;
use crate::record::key::{Part, Stem};
use crate::record::role::Role;
use crate::sys::wakeup::Wakeup;

/// A kind of store.
pub trait Backend: Debug + Send + Sync {
    /// The record of one slot. This does no I/O.
    fn record(&self, name: RoleName<'_>, slot: u16) -> Arc<dyn RecordHandle>;

    /// The queue, unless there is none. This does no I/O.
    fn tickets(&self, name: RoleName<'_>) -> Option<Box<dyn Tickets>>;

    /// A part that is neither a record nor the queue, as it is now: never from a cache that may be behind.
    fn get(&self, name: RoleName<'_>, part: Part) -> Result<Option<Document>, Error>;

    /// Replaces a part durably, or removes it, if it is still as it was `seen`, and says whether it was.
    fn replace(
        &self,
        name: RoleName<'_>,
        part: Part,
        seen: Option<&Document>,
        bytes: Option<&[u8]>,
    ) -> Result<bool, Error>;

    /// Adds to a history that exists and gives its new length, where that is cheaper than to replace
    /// it. It need not survive a power cut. `is_alone` says that no other append is likely now.
    fn append(&self, _name: RoleName<'_>, _line: &[u8], _is_alone: bool) -> Option<u64> {
        None
    }

    /// For a store that is full: removes a part whatever it holds, or writes a `-` over the first letter of a word in it.
    fn erase(&self, _name: RoleName<'_>, _part: Part, _word: Option<&str>) -> Result<(), Error> {
        Err(Error::unsupported("this store cannot make room"))
    }

    /// The parts of one role, or of all, in any order.
    fn list(&self, name: Option<RoleName<'_>>) -> Result<Vec<Listed>, Error>;

    /// The parts of all roles whose keys follow `after`, and the last key if there may be more. Without pages, all.
    fn list_page(&self, _after: &str) -> Result<(Vec<Listed>, Option<String>), Error> {
        Ok((self.list(None)?, None))
    }

    /// Clears away what dead processes left of parts that are gone, and that no listing shows.
    fn sweep(&self) {}

    /// Blocks for about `limit` at most. It calls `tell` once it is listening, and then whenever the
    /// role (or any) may have changed, until that answers `false`. A store that cannot returns at once.
    fn watch(&self, _stem: Option<&Stem>, _limit: Duration, _tell: &mut dyn FnMut() -> bool) {}

    /// Tries a fence that the server itself has, with a current tenure, and says whether it has one.
    fn try_fence(&self, _role: &Role, _token: &str) -> Result<bool, Error> {
        Ok(false)
    }
}

/// Whose parts are meant.
#[derive(Clone, Copy, Debug)]
pub struct RoleName<'a> {
    /// What they are named after.
    pub stem: &'a Stem,
    /// The role, for messages.
    pub role: &'a Role,
}

/// What is known of a store without asking it.
#[derive(Clone, Debug)]
pub struct About {
    /// The path or URL that opens it from anywhere. It never holds credentials.
    pub location: OsString,
    /// Whether that is a path.
    pub is_directory: bool,
    /// What a child process needs in its environment in order to open the location.
    pub variables: Variables,
    /// The name in SQL of the function that marks a key as done in the work's own commit.
    pub success_function: Option<String>,
    /// How often it may be asked.
    pub pace: Pace,
}

/// Environment variables, which may hold a password.
#[derive(Clone, Default)]
pub struct Variables(pub Vec<(&'static str, OsString)>);

impl Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.0.iter().map(|it| it.0))
            .finish()
    }
}

/// What asking a store costs, and what it can do.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The longest time between two reads by a standby that nothing will wake.
    pub poll: Duration,
    /// Being woken takes a thread for each slot, so more than this many are polled.
    pub most_watched_slots: u16,
    /// Whether it is a disk of this machine, which answers at once.
    pub is_local: bool,
    /// Whether each request costs money.
    pub is_metered: bool,
    /// Whether the queue can be listed for little more than a record costs to read.
    pub lists_cheaply: bool,
    /// Whether one listing reads the records of all slots.
    pub lists_records: bool,
    /// Whether each ticket that is read or written takes several round trips.
    pub has_slow_tickets: bool,
    /// Whether the looks of a crowd take the time of the one whose turn it is.
    pub is_slowed_by_looks: bool,
    /// Whether a claim's own write can check the pause and the queue, and a release can add to the history.
    pub checks_claim: bool,
    /// Whether that write can also check that a ticket is the first, and remove it.
    pub removes_ticket: bool,
    /// Whether a claim that met no record can land late, after a whole tenure has been pruned.
    pub may_land_below_floor: bool,
}

impl Pace {
    /// That of a directory.
    pub const DIRECTORY: Self = Self {
        poll: Duration::from_millis(250),
        most_watched_slots: 32,
        is_local: false,
        is_metered: false,
        lists_cheaply: true,
        lists_records: false,
        has_slow_tickets: false,
        is_slowed_by_looks: true,
        checks_claim: false,
        removes_ticket: false,
        may_land_below_floor: false,
    };
    /// That of most servers.
    pub const SERVER: Self = Self {
        poll: Duration::from_millis(1500),
        lists_cheaply: false,
        is_slowed_by_looks: false,
        may_land_below_floor: true,
        ..Self::DIRECTORY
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
    pub reading: Option<Box<Reading>>,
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
    /// All of them, in any order. Only a claimant lists them without their content, and the store may
    /// then tidy up.
    fn list(&mut self, with_content: bool) -> Result<Vec<StoredTicket>, Error>;

    /// Adds one ticket, and then removes others, which may have gone already.
    fn change(&mut self, add: Option<NewTicket<'_>>, remove: &[String]) -> Result<(), Error>;

    /// Whether the store can prove that a ticket's standby has died.
    fn is_abandoned(&mut self, _name: &str) -> bool {
        false
    }

    /// Arranges for a wakeup when that ticket goes, where the store can tell. It is the last of about
    /// so many that are `ahead`. Called before every wait.
    fn wake_when_gone(&mut self, name: &str, ahead: usize, wakeup: &Wakeup) -> Wake;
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

impl StoredTicket {
    /// One of which the store knows nothing more.
    pub fn new(name: String, content: String) -> Self {
        Self {
            name,
            content,
            evidence: Evidence::Unknown,
        }
    }
}
