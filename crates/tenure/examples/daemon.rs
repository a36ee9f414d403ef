//! A daemon that counts, in a file that only the role's holder can write.
//!
//! `cargo run --example daemon -- DIRECTORY`

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use tenure::daemon::{Boot, Heartbeat};
use tenure::{Role, Stop, Store, Timing};

fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .init();
    let data = PathBuf::from(std::env::args_os().nth(1).ok_or("name a directory")?);
    let stop = Stop::on_termination()?;

    let claim = Store::directory(&data)?.claim(&Role::new("counter")?);
    let claim = claim.timing(Timing::from_ttl(Duration::from_secs(3))?);
    let daemon = Boot::new(claim.stop_on(&stop).acquire()?)?
        .pid_file(data.join("counter.pid"))?
        .receipt(data.join("counter.json"), ())?;

    let mut count = 0_u64;
    daemon.sweep_every(Duration::from_millis(100), Heartbeat::Loop, |fence| {
        count += 1;
        Ok(fence.write(data.join("count"), count.to_string().as_bytes())?)
    })?;
    Ok(())
}
