//! Commands that a message suggests. Each works when it is pasted into any shell.

use std::ffi::OsStr;

use crate::record::role::Role;
use crate::sys::text::Printable;

/// `tenure VERB ROLE MORE... --store STORE`, in backquotes. `more` must be [words](word) already.
pub fn command(verb: &str, role: &Role, more: &[&str], store: &OsStr) -> String {
    let (role, store) = (word(role.as_str()), word(&store.to_string_lossy()));
    let words = [&[verb, &role], more, &["--store", &store]].concat();
    format!("`tenure {}`", Printable(words.join(" ")))
}

/// A name as one word of the shell. A space before it is ignored, and keeps it from being an option.
pub fn word(name: &str) -> String {
    let space = if name.starts_with('-') { " " } else { "" };
    let name = format!("{space}{name}");
    shlex::try_quote(&name).unwrap_or_default().into()
}
