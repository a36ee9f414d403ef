//! Everything that tenure itself prints: messages on stderr, and reports on stdout.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use serde_json::{Value, json};
use tenure::{Role, Store};

use crate::exit::Failure;
use crate::json;

#[derive(Clone, Debug)]
pub struct Reporter {
    pub json: bool,
    role: Option<String>,
    store: Option<String>,
}

impl Reporter {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            role: None,
            store: None,
        }
    }

    /// Names the role in later JSON messages.
    pub fn about_role(&mut self, role: &Role) {
        self.role = Some(role.to_string());
    }

    /// Names the store in later JSON messages.
    pub fn about_store(&mut self, store: &Store) {
        self.store = Some(store.location().display().to_string());
    }

    /// Says something that is no failure. Outside text in `message` must be escaped already.
    pub fn note(&self, event: &str, message: impl Display) {
        self.emit(json!({"event": event}), &message.to_string());
    }

    /// Says why the command failed, and gives its exit code.
    pub fn fail(&self, failure: &Failure) -> u8 {
        let mut fields = json!({"error": failure.kind});
        if let Some(refusal) = &failure.refusal {
            fields["holder"] = json::holder(&refusal.holder);
            fields["requester"] = json::requester(&refusal.requester);
            fields["freesInMs"] = refusal.frees_in.map(json::millis).into();
        }
        self.emit(fields, &failure.message);
        failure.code
    }

    fn emit(&self, mut fields: Value, message: &str) {
        let line = if self.json {
            fields["role"] = self.role.clone().into();
            fields["store"] = self.store.clone().into();
            fields["message"] = message.into();
            json::line(&fields) + "\n"
        } else {
            format!("tenure: {message}\n")
        };
        // In one write, so that it does not mix with the command's. A closed stderr changes nothing.
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

/// Prints a line of a report on stdout. A reader that has seen enough, as `head` does, is no failure.
pub fn print(line: impl Display) -> Result<(), Failure> {
    match io::stdout().write_all(format!("{line}\n").as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::io(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}
