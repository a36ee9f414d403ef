//! The command as a script sees it: flags, messages, JSON and exit codes.

mod bad_input;
mod default_stores;
mod fenced;
mod foreign_files;
mod running;
mod suggestions;
