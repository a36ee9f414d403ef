//! Appends each line of stdin to a log, in several writes, and then acknowledges it on stdout.
//!
//! `echo hello | cargo run --example append -- LOG`

use std::error::Error;
use std::io::Write;
use std::time::Duration;

fn main() -> Result<(), Box<dyn Error>> {
    let log = std::env::args_os().nth(1).ok_or("name a log")?;
    for line in std::io::stdin().lines() {
        let line = line?;
        tenure::locks::append(&log, Duration::from_secs(60), |log| {
            write!(log, "{} ", std::process::id())?;
            writeln!(log, "{line}")
        })?;
        println!("{line}");
    }
    Ok(())
}
