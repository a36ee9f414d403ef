//! Prints and removes the files that appear in a directory, as its only drainer.
//!
//! `cargo run --example drain -- DIRECTORY`

use std::error::Error;
use std::time::Duration;
use std::{fs, thread};

fn main() -> Result<(), Box<dyn Error>> {
    let spool = std::env::args_os().nth(1).ok_or("name a directory")?;
    let _lock = tenure::locks::drain(&spool)?.acquire()?;
    loop {
        for entry in fs::read_dir(&spool)? {
            let entry = entry?;
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                print!("{}", fs::read_to_string(entry.path())?);
                fs::remove_file(entry.path())?;
            }
        }
        thread::sleep(Duration::from_millis(50));
    }
}
