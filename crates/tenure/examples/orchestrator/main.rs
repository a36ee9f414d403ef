//! An orchestrator with two roles, whose deferred effects take place only while it holds its own.
//!
//! `cargo run --example orchestrator -- DIRECTORY host-edge --probe echo`
//!
//! It takes the lease, writes the pid file, runs its check, writes the receipt, and then sweeps. Each
//! sweep starts the effects that are not running. An effect asks the probe, a program that may take
//! any time, and prints its outcome as a line of JSON.

mod deferred;
mod effects;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use serde_json::json;
use tenure::daemon::{Boot, Daemon, Heartbeat};
use tenure::{Role, Stop, Store, Timing};

use deferred::Deferred;
use effects::{Effects, Probe};

/// How long effects in flight get to report, once the role is gone and they can change nothing.
const LAST_REPORTS: Duration = Duration::from_secs(5);

#[derive(Parser)]
struct Configuration {
    data: PathBuf,
    #[arg(value_parser = ["host-edge", "container-plane"])]
    role: String,
    /// Called with `ready`, `identity`, `deployment`, `unfreeze`, `record` or `stamp`
    #[arg(long)]
    probe: PathBuf,
    /// What launched this process, for refusals
    #[arg(long, default_value = "orchestrator")]
    entrypoint: String,
    #[arg(long, default_value_t = 60)]
    ttl_seconds: u64,
    /// The time between sweeps
    #[arg(long, default_value_t = 3000)]
    cadence_ms: u64,
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let configuration = Configuration::parse();
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .init();
    let daemon = boot(&configuration)?;

    let mut deferred = Deferred::new(Effects {
        fence: daemon.fence(),
        directory: configuration.directory(),
        probe: Probe(configuration.probe),
    });
    let cadence = Duration::from_millis(configuration.cadence_ms);
    // A sweep only starts work, so the loop itself can pulse, and a wedged one loses the role.
    let ended = daemon.sweep_every(cadence, Heartbeat::Loop, |_| {
        tracing::info!("sweeping");
        deferred.start("identity", Effects::write_identity)?;
        deferred.start("snapshot", Effects::take_snapshot)?;
        deferred.start("re-probe", Effects::reprobe)?;
        Ok(())
    });
    deferred.await_reports(LAST_REPORTS);
    match ended {
        Ok(()) => Ok(ExitCode::SUCCESS),
        // The loop has logged it.
        Err(tenure::Error::Lost { .. }) => Ok(ExitCode::FAILURE),
        Err(other) => Err(other.into()),
    }
}

/// The lease comes first, so that a refused boot has written nothing and signalled nobody.
fn boot(configuration: &Configuration) -> Result<Daemon, Box<dyn Error>> {
    let Configuration { data, role, .. } = configuration;
    let ttl = Duration::from_secs(configuration.ttl_seconds);
    let lease = Store::directory(data)?
        .claim(&Role::new(role)?)
        .timing(Timing::from_ttl(ttl)?)
        .entrypoint(&configuration.entrypoint)
        .hint("the host runs host-edge, and the container runs container-plane")
        .stop_on(&Stop::on_termination()?)
        .acquire()?;

    let directory = configuration.directory();
    let daemon = Boot::new(lease)?
        .pid_file(data.join(format!("{role}.pid")))?
        .check(|_| Probe(configuration.probe.clone()).ask("ready").map(drop))?
        .check(|_| std::fs::create_dir_all(&directory))?
        .receipt(
            directory.join("authority.json"),
            json!({"entrypoint": configuration.entrypoint}),
        )?;
    Ok(daemon)
}

impl Configuration {
    fn directory(&self) -> PathBuf {
        self.data.join(&self.role)
    }
}
