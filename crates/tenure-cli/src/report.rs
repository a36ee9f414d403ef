//! Everything that tenure itself prints: messages on stderr, and reports on stdout.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use serde::Serialize;
use serde_json::{Value, json};
use tenure::{Role, Store};

use crate::exit::{Failure, Outcome};
use crate::json;

#[derive(Clone, Debug, Default)]
pub struct Reporter {
    pub json: bool,
    role: Option<Role>,
    store: Option<String>,
}

impl Reporter {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            ..Self::default()
        }
    }

    /// Names the role in later JSON messages.
    pub fn about_role(&mut self, role: &Role) {
        self.role = Some(role.clone());
    }

    /// The role that the command is about, if it is about one.
    pub fn role(&self) -> Option<Role> {
        self.role.clone()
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
        self.emit(failure.fields(), &failure.message);
        failure.code
    }

    /// Prints what a command has done on stdout, in the form that was asked for.
    pub fn result(&self, fields: Value, text: String) -> Outcome {
        print(if self.json { self.about(fields) } else { text }).map(|()| 0)
    }

    /// Prints what the library found, in the library's own shape or as text.
    pub fn show(&self, found: &impl Serialize, text: impl FnOnce() -> String) -> Outcome {
        print(if self.json { json::line(found) } else { text() }).map(|()| 0)
    }

    fn about(&self, mut fields: Value) -> String {
        fields["role"] = json!(self.role);
        fields["store"] = self.store.clone().into();
        json::line(&fields)
    }

    fn emit(&self, mut fields: Value, message: &str) {
        let line = if self.json {
            fields["message"] = message.into();
            self.about(fields) + "\n"
        } else {
            format!("tenure: {message}\n")
        };
        // In one write, so that it does not mix with the command's. A closed stderr changes nothing.
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

/// A report that is printed in parts, as lines or as one JSON array.
pub struct List {
    is_array: bool,
    is_empty: bool,
}

impl List {
    pub fn new(is_array: bool) -> Self {
        Self {
            is_array,
            is_empty: true,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    pub fn print(&mut self, items: &[String]) -> Result<(), Failure> {
        if items.is_empty() {
            return Ok(());
        }
        match (self.is_array, std::mem::take(&mut self.is_empty)) {
            (true, is_first) => write(&format!(
                "{}{}",
                if is_first { '[' } else { ',' },
                items.join(",")
            )),
            (false, _) => print(items.join("\n")),
        }
    }

    /// `if_empty` is for people.
    pub fn end(self, if_empty: &str) -> Result<(), Failure> {
        match (self.is_array, self.is_empty) {
            (true, true) => print("[]"),
            (true, false) => print("]"),
            (false, true) => print(if_empty),
            (false, false) => Ok(()),
        }
    }
}

/// Prints a line of a report on stdout.
pub fn print(line: impl Display) -> Result<(), Failure> {
    write(&format!("{line}\n"))
}

/// A reader that has seen enough, as `head` does, is no failure.
fn write(text: &str) -> Result<(), Failure> {
    // This takes the colours off, unless stdout is a terminal and NO_COLOR is not set.
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::io(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}
