//! What a store of one's own must do.

use std::ffi::OsString;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use crate::error::Error;
use crate::record::role::Role;
use crate::store::backend::Pace;

/// A map from keys to small values, with a write that is conditional. The [module](super) has an example.
///
/// "Never two" rests on two things: of several puts that replace one entry at most one succeeds, and
/// a get shows every put that has succeeded.
///
/// A key is up to 80 lower-case ASCII letters, digits, `_`, `-`, `~` or `.`. A role's record has the
/// key `ROLE`, and its other parts `ROLE.PART`. A value is UTF-8 text of up to 240 KiB.
///
/// Each call blocks, and must end in bounded time. Answer [`Error::unverified`] for an outage, also
/// where a put may have landed, and [`Error::denied`] for what only a person can mend.
pub trait ConditionalStore: Debug + Send + Sync + 'static {
    /// The URL that names this store. It is shown and passed on, so it must hold no credentials.
    fn location(&self) -> &str;

    /// The environment variables that a child process needs in order to open the location, such as
    /// one with the password that was left out of it. They become part of a tenure's
    /// [variables](crate::Fence::variables).
    fn variables(&self) -> Vec<(&'static str, OsString)> {
        Vec::new()
    }

    /// The store to use for one role's keys, where that role's name matters beyond its keys.
    #[doc(hidden)]
    fn for_role(&self, _role: &Role) -> Option<Arc<dyn ConditionalStore>> {
        None
    }

    /// The entry that a key has now. Give up after `limit`.
    fn get(&self, key: &str, limit: Duration) -> Result<Option<Entry>, Error>;

    /// Writes durably, and gives the new entry. `None` means that the key was not as the put
    /// assumed, and that nothing was written: so never send a put twice.
    fn put(&self, put: &Put<'_>) -> Result<Option<Entry>, Error>;

    /// The keys that begin with `prefix`, in any order, each with its entry if that is at hand.
    ///
    /// The prefix is empty or a `ROLE`. Of the latter only `ROLE` and `ROLE.PART` are needed, so a
    /// store that may have many roles should leave out those that merely begin alike.
    fn list(&self, prefix: &str) -> Result<Vec<(String, Option<Entry>)>, Error>;

    /// The keys that follow `after` in the order of their bytes, and whether there may be more. Without pages, all.
    #[doc(hidden)]
    fn list_page(&self, _after: &str) -> Result<(Page, bool), Error> {
        Ok((self.list("")?, false))
    }

    /// For how long, at least, the key has had the entry that was `seen`, by the server's own clock.
    /// `None` if it has another now, or if the store cannot tell.
    ///
    /// It is asked only when a rival's clock calls a holder's last pulse stale. Without an answer,
    /// that rival watches the record for a whole TTL.
    fn age(&self, key: &str, seen: &Entry) -> Result<Option<Duration>, Error> {
        let _ = (key, seen);
        Ok(None)
    }

    /// Removes a key if it still has the entry that was `seen`, and says whether it had. Only
    /// [pruning](crate::Store::prune) needs this.
    fn remove(&self, key: &str, seen: &Entry) -> Result<bool, Error> {
        let _ = (key, seen);
        Err(Error::unsupported(
            "this store cannot remove a record safely, so it cannot be pruned",
        ))
    }

    /// For `doctor`: tries the store's own fence with a current tenure, and says whether it has one.
    #[doc(hidden)]
    fn try_fence(&self, _role: &Role, _token: &str) -> Result<bool, Error> {
        Ok(false)
    }

    /// The name in SQL of the function that marks a key as done in the work's own commit.
    #[doc(hidden)]
    fn success_function(&self) -> Option<String> {
        None
    }

    /// Makes handovers and requests to stop immediate. It is only a hint: polling covers for it.
    ///
    /// It blocks for about `limit` at most. It calls `tell` once it is listening, and then for each
    /// change of `key`, or of any key, until that answers `false`. It passes the key's present entry
    /// if that is at hand. A change by a [pulse](Put::is_pulse) may be left out.
    fn watch(
        &self,
        key: Option<&str>,
        limit: Duration,
        tell: &mut dyn FnMut(Option<&Entry>) -> bool,
    ) {
        let _ = (key, limit, tell);
    }

    /// Whether it has a [watch](ConditionalStore::watch). If not, no thread is started for one.
    fn can_watch(&self) -> bool {
        false
    }

    /// What tells of changes without a thread for each watch, if the store has that now.
    #[doc(hidden)]
    fn notices(&self) -> Option<&dyn Notices> {
        None
    }

    /// What touches several keys in one request, if the store can.
    #[doc(hidden)]
    fn transactions(&self) -> Option<&dyn Transactions> {
        None
    }

    /// The longest time between two reads by a standby.
    fn poll_interval(&self) -> Duration {
        Pace::SERVER.poll
    }

    /// Whether each request costs money. Holders then pulse six times in a TTL, unless they choose otherwise.
    fn is_metered(&self) -> bool {
        false
    }
}

/// Puts that touch further keys in the same request.
#[doc(hidden)]
pub trait Transactions {
    /// Puts unless the key `pause` exists, or the `queue` has a ticket. It answers `None` also if the put
    /// has landed but `pause` may have existed by then.
    fn put_unless(
        &self,
        put: &Put<'_>,
        pause: &str,
        queue: Option<&str>,
    ) -> Result<Option<Entry>, Error>;

    /// If the put lands, adds `line` to the value of `key`, and gives its new length too.
    fn put_and_append(
        &self,
        put: &Put<'_>,
        key: &str,
        line: &[u8],
    ) -> Result<Option<(Entry, u64)>, Error>;
}

/// Tells of changes on the connection that also carries the requests.
#[doc(hidden)]
pub trait Notices {
    /// Calls `tell` for each change of `key`, or of any key, from its return until the result is dropped.
    fn subscribe(&self, key: Option<&str>, tell: Tell) -> Option<Subscription>;

    /// Whether the server is nearly out of connections.
    fn is_crowded(&self) -> bool;

    /// Closes the connection until the next request, unless something else needs it.
    fn hang_up(&self);
}

/// Hears the key that has changed, and the [tickets that have left](Put::removed) it. What is not known is `None`.
#[doc(hidden)]
pub type Tell = Box<dyn Fn(Option<&str>, Option<&str>) + Send + Sync>;

#[doc(hidden)]
pub type Page = Vec<(String, Option<Entry>)>;

#[doc(hidden)]
pub type Subscription = Box<dyn Debug + Send>;

/// What a key holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The value.
    pub value: Vec<u8>,
    /// Whatever your store needs to make a put conditional, such as a counter or an ETag.
    pub version: String,
}

impl Entry {
    /// An entry, as a store gives it back.
    pub fn new(value: impl Into<Vec<u8>>, version: impl Into<String>) -> Self {
        Self {
            value: value.into(),
            version: version.into(),
        }
    }
}

/// A conditional write.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Put<'a> {
    /// The key.
    pub key: &'a str,
    /// Its new value, which differs from every earlier one.
    pub value: &'a [u8],
    /// The entry that the key must still have. `None` means that it must have none.
    pub replaces: Option<&'a Entry>,
    /// Whether it only renews a tenure, so that no watcher needs to hear of it.
    pub is_pulse: bool,
    /// For a queue, the names of the tickets that leave it, with spaces between them.
    #[doc(hidden)]
    pub removed: Option<&'a str>,
    /// When to give up.
    pub limit: Duration,
}
