//! Why something failed, and what to do about it.

pub(crate) mod advice;
pub(crate) mod refusal;
pub mod suggestion;

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::error::advice::Advice;
use crate::error::refusal::Refusal;
use crate::record::role::Role;
use crate::sys::errors;
use crate::sys::text::Printable;

/// Why a role was not acquired, is no longer held, or could not be looked at.
///
/// Every message is safe to print: text from a record has its control characters escaped.
///
/// ```
/// # use tenure::{Error, Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role) = (Store::directory(&directory)?, Role::new("backup")?);
/// match store.claim(&role).acquire() {
///     Ok(lease) => println!("holding with epoch {}", lease.epoch()),
///     Err(Error::Held(refusal)) => println!("{} is at it", refusal.holder.owner),
///     Err(other) => return Err(other.into()),
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another process holds the role, or the claim was refused for another [cause](Refusal::cause).
    #[error("{0}")]
    Held(Box<Refusal>),

    /// The record cannot be understood, so nobody can tell whether its holder lives.
    #[error(
        "cannot judge the record {}: {}. {next_step}",
        Printable(record),
        Printable(why)
    )]
    #[non_exhaustive]
    Unjudgeable {
        /// Where the record is.
        record: String,
        /// What is wrong with it.
        why: String,
        /// Whether a repair, or [`OnCorrupt::Reclaim`](crate::OnCorrupt::Reclaim), may replace it.
        replaceable: bool,
        /// What to do about it, which is safe to print.
        next_step: String,
        #[doc(hidden)]
        advice: Box<Advice>,
    },

    /// The tenure is over, for good.
    #[error("the tenure of role '{role}' is over: {}", Printable(why))]
    #[non_exhaustive]
    Lost {
        /// The role that was held.
        role: Role,
        /// What became of it.
        why: String,
    },

    /// The store is unreachable or contended, or the holder's deadline has passed. Trying again may work.
    #[error("unverified: {}", Printable(why))]
    #[non_exhaustive]
    Unverified {
        /// What stood in the way.
        why: String,
    },

    /// A file operation failed.
    #[error("cannot {action} {}: {cause}{}", Printable(path.display()), next_step(cause))]
    #[non_exhaustive]
    Io {
        /// What was being done, such as `read`.
        action: &'static str,
        /// What it was being done to.
        path: PathBuf,
        /// What the system answered.
        cause: io::Error,
    },

    /// A server refused the credentials or the permission, or could not be trusted.
    #[error("{}", Printable(why))]
    #[non_exhaustive]
    Denied {
        /// What was refused, and what to check.
        why: String,
    },

    /// A name, a timing or another argument is wrong.
    #[error("{}", Printable(why))]
    #[non_exhaustive]
    Invalid {
        /// What is wrong, and what is allowed.
        why: String,
        #[doc(hidden)]
        advice: Box<Advice>,
    },

    /// This kind of store cannot do what was asked.
    #[error("{}", Printable(why))]
    #[non_exhaustive]
    Unsupported {
        /// What it cannot do, and what to do instead.
        why: String,
    },

    /// A [`Stop`](crate::Stop) ended the wait.
    #[error("stopped while waiting for the role")]
    Stopped,

    /// The work that was to run [once](crate::Once) has succeeded before.
    #[error("role '{role}' has already succeeded with the key '{key}'")]
    #[non_exhaustive]
    AlreadyDone {
        /// The role.
        role: Role,
        /// The key.
        key: String,
    },

    /// The work was to succeed [by a commit](crate::Once::on_commit), and there was none.
    #[error(
        "no transaction has committed tenure_succeed for the key '{key}', so the work has failed and may run again"
    )]
    #[non_exhaustive]
    Uncommitted {
        /// The key.
        key: String,
    },
}

/// The message, because this is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The errors that a [store of your own](crate::conditional) can answer.
///
/// ```
/// let outage = tenure::Error::unverified("the server does not answer");
/// assert!(matches!(outage, tenure::Error::Unverified { .. }));
/// ```
impl Error {
    /// An [`Error::Lost`].
    pub fn lost(role: &Role, why: impl Into<String>) -> Self {
        Self::Lost {
            role: role.clone(),
            why: why.into(),
        }
    }

    /// An [`Error::Unverified`].
    pub fn unverified(why: impl Into<String>) -> Self {
        Self::Unverified { why: why.into() }
    }

    /// An [`Error::Denied`].
    pub fn denied(why: impl Into<String>) -> Self {
        Self::Denied { why: why.into() }
    }

    /// An [`Error::Invalid`].
    pub fn invalid(why: impl Into<String>) -> Self {
        Self::advising(why.into(), "")
    }

    /// An [`Error::Unsupported`].
    pub fn unsupported(why: impl Into<String>) -> Self {
        Self::Unsupported { why: why.into() }
    }

    /// An [`Error::Io`].
    pub fn io(action: &'static str, path: &Path, cause: io::Error) -> Self {
        Self::Io {
            action,
            path: path.to_owned(),
            cause,
        }
    }
}

impl Error {
    /// An [`Error::Invalid`] that ends in [`Advice`].
    #[doc(hidden)]
    pub fn advising(facts: impl fmt::Display, advice: &'static str) -> Self {
        let advice = Box::new(Advice::of(advice));
        let why = format!("{facts}{advice}");
        Self::Invalid { why, advice }
    }

    /// The message, in its two parts.
    #[doc(hidden)]
    pub fn facts_and_advice(&self) -> (String, Advice) {
        let advice = match self {
            Self::Held(refusal) => Some(refusal.advice()),
            Self::Invalid { advice, .. } | Self::Unjudgeable { advice, .. } => {
                Some(*advice.clone())
            }
            Self::Io { cause, .. } => cause.get_ref().and_then(|it| it.downcast_ref()).cloned(),
            _ => None,
        };
        let (message, advice) = (self.to_string(), advice.unwrap_or_default());
        match message.strip_suffix(&advice.to_string()) {
            Some(facts) => (facts.into(), advice),
            // It was too long to show whole.
            None => (message, Advice::default()),
        }
    }

    pub(crate) fn unjudgeable(
        record: String,
        why: String,
        replaceable: bool,
        advice: Advice,
    ) -> Self {
        Self::Unjudgeable {
            record,
            why,
            replaceable,
            next_step: advice.to_string(),
            advice: advice.into(),
        }
    }

    pub(crate) fn no_commits() -> Self {
        Self::unsupported(
            "a commit can be the success of a key only where PostgreSQL is the store: name the database that the work goes into as the store",
        )
    }

    pub(crate) fn no_thread(cause: io::Error) -> Self {
        Self::unverified(format!(
            "no thread could be started to keep the role: {cause}"
        ))
    }

    /// Whether it may well pass by itself, unlike a wrong path, permission or argument.
    pub(crate) fn is_passing(&self) -> bool {
        match self {
            Self::Io { cause, .. } => errors::is_passing(cause),
            other => matches!(other, Self::Unverified { .. }),
        }
    }

    /// Once the credentials have worked, a server's refusal is an outage too.
    pub(crate) fn may_pass_in_a_tenure(&self) -> bool {
        self.is_passing() || matches!(self, Self::Denied { .. })
    }

    pub(crate) fn is_full_disk(&self) -> bool {
        matches!(
            self.io_kind(),
            Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
        )
    }

    pub(crate) fn io_kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Io { cause, .. } => Some(cause.kind()),
            _ => None,
        }
    }
}

/// Gives an I/O error its action and path.
pub(crate) trait Context<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::io(action, path, cause))
    }
}

fn next_step(cause: &io::Error) -> &'static str {
    // An error of our own making already says what to do.
    if cause.raw_os_error().is_none() {
        return "";
    }
    match cause.kind() {
        ErrorKind::PermissionDenied => {
            ". Check its owner and mode; `tenure doctor` says how to mend a store's"
        }
        ErrorKind::ReadOnlyFilesystem => ". Mount it for writing, or choose another place",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            ". Free some space or inodes there, and try again"
        }
        _ => "",
    }
}
