//! An orchestrator with two roles, whose deferred effects take place only while it holds its own.
//!
//! `cargo run --example orchestrator -- DIRECTORY host-edge --probe echo`
//!
//! Each effect first asks the probe, a program that may take any time, and prints its outcome.

mod effects;

use std::error::Error;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use clap::Parser;
use serde_json::json;
use tenure::daemon::Boot;
use tenure::{Role, Stop, Store, Timing};

use effects::Effects;

#[derive(Parser)]
struct Configuration {
    data: PathBuf,
    #[arg(value_parser = ["host-edge", "container-plane"])]
    role: String,
    /// Called with `identity`, `deployment` or `collection`
    #[arg(long)]
    probe: PathBuf,
    /// What launched this process, for refusals
    #[arg(long, default_value = "orchestrator")]
    entrypoint: String,
    #[arg(long, default_value_t = 60)]
    ttl_seconds: u64,
}

fn main() -> Result<(), Box<dyn Error>> {
    let configuration = Configuration::parse();
    let Configuration { data, role, .. } = &configuration;
    let stop = Stop::on_termination()?;
    let ttl = Duration::from_secs(configuration.ttl_seconds);
    let lease = Store::directory(data)?
        .claim(&Role::new(role)?)
        .timing(Timing::from_ttl(ttl)?)
        .entrypoint(&configuration.entrypoint)
        .hint("the host runs host-edge, and the container runs container-plane")
        .stop_on(&stop)
        .acquire()?;

    let directory = data.join(role);
    let daemon = Boot::new(lease)?
        .pid_file(data.join(format!("{role}.pid")))?
        .check(|_| std::fs::create_dir_all(&directory))?
        .receipt(
            directory.join("authority.json"),
            json!({"entrypoint": configuration.entrypoint}),
        )?;

    let effects = Effects {
        fence: daemon.fence(),
        directory,
        probe: configuration.probe,
    };
    thread::scope(|scope| {
        scope.spawn(|| effects.report("identity", Effects::write_identity));
        scope.spawn(|| effects.report("snapshot", Effects::take_snapshot));
        scope.spawn(|| effects.report("re-probe", Effects::reprobe));
    });
    daemon.wait_until_stopping()?;
    Ok(daemon.release()?)
}
