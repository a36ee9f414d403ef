//! What can go wrong, and whether waiting can mend it. There is no I/O here.

use std::{fmt, io};

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::ErrorResponseBody;
use tenure::Error;

/// The SQLSTATE codes that are acted on.
pub(crate) mod code {
    pub(crate) const NOT_AUTHORIZED: &str = "28000";
    pub(crate) const NO_PRIVILEGE: &str = "42501";
    pub(crate) const NO_FUNCTION: &str = "42883";
    /// Of an `ON CONFLICT` whose index is missing.
    pub(crate) const NO_INDEX: &str = "42P10";
    pub(crate) const NO_TRANSACTION: &str = "25P01";
    pub(crate) const UNTRANSLATABLE: &str = "22P05";
    pub(crate) const NO_TABLE: &str = "42P01";
    pub(crate) const LOCK_TIMEOUT: &str = "55P03";
    pub(crate) const DEADLOCK: &str = "40P01";
    /// How a `CREATE` fails that another was ahead of.
    pub(crate) const MADE_MEANWHILE: [&str; 4] = ["42P06", "42P07", "42710", "23505"];
    /// These are raised by tenure's own SQL.
    pub(crate) const NOT_CURRENT: &str = "TN001";
    pub(crate) const SECOND_STORE: &str = "TN101";
    pub(crate) const PUBLISHED: &str = "TN102";
}

/// PgBouncer gives one code to all its errors, outages included.
const POOLER_REFUSALS: [&str; 7] = [
    "authentication failed",
    "login rejected",
    "no such database",
    "no such user",
    "not allowed",
    "SSL required",
    "unsupported startup parameter",
];

#[derive(Debug)]
pub(crate) enum Failure {
    /// The connection is of no more use, and a request may or may not have been carried out.
    Broken(io::Error),
    /// The server has answered with an error.
    Server { code: String, message: String },
    /// It may pass.
    Outage(String),
    /// Only a person can mend it.
    Refused(String),
    /// As `Refused`, but `psql` might have gone on. So it is no reason to try again without TLS.
    Unsupported(String),
}

impl Failure {
    pub(crate) fn of_response(body: &ErrorResponseBody) -> Self {
        let field = |kind| {
            let found = body.fields().find(|it| Ok(it.type_() == kind));
            let text = found.ok().flatten();
            text.map_or_else(String::new, |it| {
                String::from_utf8_lossy(it.value_bytes()).into()
            })
        };
        Self::Server {
            code: field(b'C'),
            message: field(b'M'),
        }
    }

    /// The same failure, for another request of the same message.
    pub(crate) fn again(&self) -> Self {
        match self {
            Self::Broken(cause) => Self::Broken(io::Error::new(cause.kind(), cause.to_string())),
            Self::Server { code, message } => Self::Server {
                code: code.clone(),
                message: message.clone(),
            },
            Self::Outage(why) => Self::Outage(why.clone()),
            Self::Refused(why) => Self::Refused(why.clone()),
            Self::Unsupported(why) => Self::Unsupported(why.clone()),
        }
    }

    pub(crate) fn not_understood() -> Self {
        Self::Broken(io::Error::other(
            "its answer is not PostgreSQL's: check the port",
        ))
    }

    pub(crate) fn read_only() -> Self {
        Self::Outage("it is read-only, and tenure needs the primary".into())
    }

    pub(crate) fn code(&self) -> Option<&str> {
        match self {
            Self::Server { code, .. } => Some(code),
            _ => None,
        }
    }

    pub(crate) fn has_code(&self, wanted: &str) -> bool {
        self.code() == Some(wanted)
    }

    pub(crate) fn needs_a_person(&self) -> bool {
        match self {
            Self::Broken(_) | Self::Outage(_) => false,
            Self::Refused(_) | Self::Unsupported(_) => true,
            Self::Server { code, message } => match code.get(..2) {
                Some("08") => POOLER_REFUSALS.iter().any(|it| message.contains(it)),
                // Unsupported, bad data, authorization, no database, no schema, and rights or syntax.
                class => matches!(class, Some("0A" | "22" | "28" | "3D" | "3F" | "42")),
            },
        }
    }

    pub(crate) fn into_error(self, location: &str) -> Error {
        let why = format!("{location}: {self}");
        match self.needs_a_person() {
            true => Error::denied(why),
            false => Error::unverified(why),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self::Broken(cause)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Broken(cause) => cause.fmt(f),
            Self::Server { code, message } if code.starts_with("28") => {
                write!(
                    f,
                    "{message}. Check the user, the password and the server's pg_hba.conf"
                )
            }
            Self::Server { code, message } if code.starts_with("3D") => {
                write!(f, "{message}. Create it, or name another in the URL")
            }
            Self::Server { message, .. }
            | Self::Outage(message)
            | Self::Refused(message)
            | Self::Unsupported(message) => f.write_str(message),
        }
    }
}
