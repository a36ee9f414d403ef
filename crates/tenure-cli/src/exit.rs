//! Exit codes, and the failures that end in them. Scripts depend on both codes and kinds.

use std::fmt::Display;

use serde_json::{Map, Value};
use tenure::Error;

pub const UNCOMMITTED: u8 = 1;
pub const USAGE: u8 = 2;
pub const NOT_HELD: u8 = 3;
pub const UNJUDGEABLE: u8 = 65;
pub const UNVERIFIED: u8 = 69;
pub const IO: u8 = 74;
pub const HELD: u8 = 75;
pub const LOST: u8 = 76;
pub const ENDED: u8 = 124;
pub const NOT_EXECUTABLE: u8 = 126;
pub const NOT_FOUND: u8 = 127;

/// What a shell makes of a death by this signal.
pub fn of_signal(signal: i32) -> u8 {
    128 | signal as u8
}

/// The exit code of a command that has said all it has to say, or why it failed.
pub type Outcome = Result<u8, Failure>;

#[derive(Debug)]
pub struct Failure {
    /// The `error` field in JSON.
    pub kind: &'static str,
    pub code: u8,
    /// Safe to print: outside text in it is escaped already.
    pub message: String,
    /// Further fields in JSON.
    pub details: Map<String, Value>,
}

impl Failure {
    pub fn new(kind: &'static str, code: u8, message: impl Display) -> Self {
        Self {
            kind,
            code,
            message: message.to_string(),
            details: Map::new(),
        }
    }

    pub fn with(mut self, name: &str, detail: impl Into<Value>) -> Self {
        self.details.insert(name.into(), detail.into());
        self
    }

    /// As a JSON object.
    pub fn fields(&self) -> Value {
        let mut fields = Value::Object(self.details.clone());
        (fields["error"], fields["message"]) = (self.kind.into(), self.message.as_str().into());
        fields
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new("usage", USAGE, message)
    }

    pub fn io(message: impl Display) -> Self {
        Self::new("io", IO, message)
    }
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        match error {
            Error::Held(refusal) => {
                let details = serde_json::to_value(refusal).and_then(serde_json::from_value);
                Self {
                    details: details.unwrap_or_default(),
                    ..Self::new(refusal.cause.code(), HELD, error)
                }
            }
            Error::Unjudgeable { .. } => Self::new("unjudgeable", UNJUDGEABLE, error),
            Error::Lost { .. } => Self::new("lost", LOST, error),
            Error::Unverified { .. } | Error::Stopped => Self::new("unverified", UNVERIFIED, error),
            Error::Invalid { .. } | Error::Unsupported { .. } => Self::usage(error),
            Error::Uncommitted { .. } => Self::new("uncommitted", UNCOMMITTED, error),
            Error::Denied { .. } => Self::new("denied", IO, error),
            _ => Self::io(error),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::from(&error)
    }
}
