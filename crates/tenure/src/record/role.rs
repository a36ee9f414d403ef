use std::fmt;
use std::str::FromStr;

use crate::error::Error;
use crate::sys::text::Printable;

const MAX_LENGTH: usize = 63;

/// The name of a job that has at most one holder.
///
/// A role is 1 to 63 ASCII letters, digits, `_` or `-`. Letter case and surrounding white space do
/// not matter.
///
/// ```
/// # use tenure::Role;
/// assert_eq!(Role::new("Night-Shift")?.as_str(), "night-shift");
/// assert!(Role::new("../etc").is_err());
/// # Ok::<(), tenure::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Role(String);

impl Role {
    /// Checks a name.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it is empty, too long or has other characters.
    pub fn new(name: &str) -> Result<Self, Error> {
        let name = name.trim();
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
        if (1..=MAX_LENGTH).contains(&name.len()) && name.bytes().all(allowed) {
            return Ok(Self(name.to_ascii_lowercase()));
        }
        Err(Error::invalid(format!(
            "\"{}\" is not a role: use 1 to {MAX_LENGTH} ASCII letters, digits, '_' or '-'",
            Printable(name)
        )))
    }

    /// The name, in lower case.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::new(name)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
