use std::fs::{self, File};
use std::sync::Arc;
use std::time::Duration;

use tempfile::NamedTempFile;
use tenure::daemon::{Boot, Heartbeat};
use tenure::internals::Clock;
use tenure::{Error, Fence, Stop};
use tenure_testkit::{Contender, Stage, eventually};

const CADENCE: Duration = Duration::from_secs(10);
const TTL: Duration = Duration::from_secs(60);

struct Rig {
    stage: Stage,
    holder: Contender,
    stop: Stop,
}

/// How a loop ended, when its sweeps began, and the lines that it logged.
struct Ran(Result<(), Error>, Vec<Duration>, Vec<String>);

impl Rig {
    fn new() -> Self {
        let stage = Stage::default();
        Self {
            holder: stage.contender(),
            stage,
            stop: Stop::new(),
        }
    }

    /// `sweep` is given its number, from 1.
    fn run(
        &self,
        cadence: Duration,
        heartbeat: Heartbeat,
        mut sweep: impl FnMut(usize, &Fence) -> Result<(), Box<dyn std::error::Error>>,
    ) -> Ran {
        let lease = self.holder.claim().stop_on(&self.stop).acquire().unwrap();
        let daemon = Boot::new(lease).unwrap().finish().unwrap();
        let (log, mut times) = (NamedTempFile::new().unwrap(), Vec::new());
        let writer: Arc<File> = log.reopen().unwrap().into();
        let logger = tracing_subscriber::fmt().without_time().with_writer(writer);
        let ended = tracing::subscriber::with_default(logger.finish(), || {
            daemon.sweep_every(cadence, heartbeat, |fence| {
                times.push(self.stage.clock.elapsed());
                sweep(times.len(), fence)
            })
        });
        let since_first = times.iter().map(|time| *time - times[0]).collect();
        let log = fs::read_to_string(log).unwrap();
        let lines = log.lines().map(|line| line.trim().to_owned());
        Ran(ended, since_first, lines.collect())
    }

    fn stop_if(&self, enough: bool) -> Result<(), Box<dyn std::error::Error>> {
        if enough {
            self.stop.request();
        }
        Ok(())
    }
}

#[test]
fn each_cadence_pulses_first_and_a_clean_stop_releases() {
    let rig = Rig::new();
    let Ran(ended, times, log) = rig.run(CADENCE, Heartbeat::Loop, |number, _| {
        let now = format!("{:.3}", rig.stage.clock.wall());
        assert_eq!(rig.stage.record()["lastPulse"], now);
        rig.stop_if(number == 3)
    });
    ended.unwrap();
    assert_eq!(times, [0, 1, 2].map(|n| n * CADENCE));
    assert_eq!(log, [""; 0]);
    assert_eq!(rig.stage.record()["released"], true);
}

#[test]
fn a_contended_cadence_logs_one_line_and_arms_exactly_one_more() {
    let rig = Rig::new();
    let Ran(ended, times, log) = rig.run(CADENCE, Heartbeat::Loop, |number, _| {
        if number == 1 {
            let clock = rig.stage.clock.clone();
            let until = clock.elapsed() + CADENCE * 3 / 2;
            rig.holder.fs.before_each(move |_| {
                let is_back = clock.elapsed() > until;
                is_back.then_some(()).ok_or(std::io::Error::other("away"))
            });
        }
        rig.stop_if(number == 3)
    });
    ended.unwrap();
    assert_eq!(times, [0, 2, 3].map(|n| n * CADENCE));
    assert!(
        matches!(&log[..], [line] if line.starts_with("INFO") && line.contains("away")),
        "{log:?}"
    );
}

#[test]
fn a_wedged_loop_loses_its_role_logs_an_error_and_sweeps_no_more() {
    let rig = Rig::new();
    let mut successor = None;
    let Ran(ended, times, log) = rig.run(CADENCE, Heartbeat::Loop, |_, _| {
        successor = Some(rig.stage.take_over());
        Ok(())
    });
    assert!(matches!(ended, Err(Error::Lost { .. })));
    assert_eq!(times.len(), 1);
    assert!(matches!(&log[..], [line] if line.starts_with("ERROR")));
    successor.unwrap().fence().check().unwrap();
}

#[test]
fn a_long_sweep_keeps_its_role_with_a_heartbeat_on_a_thread() {
    let rig = Rig::new();
    let Ran(ended, ..) = rig.run(CADENCE, Heartbeat::Thread, |_, fence| {
        let end = rig.stage.clock.elapsed() + 5 * TTL;
        eventually("five TTLs have passed", || rig.stage.clock.elapsed() > end);
        fence.check().unwrap();
        rig.stop_if(true)
    });
    ended.unwrap();
}

#[test]
fn the_loop_pulses_between_sweeps_that_are_further_apart_than_the_ttl() {
    let rig = Rig::new();
    let mut beats = Vec::new();
    let Ran(ended, ..) = rig.run(5 * TTL, Heartbeat::Loop, |number, _| {
        beats.push(rig.stage.record()["beat"].as_u64().unwrap());
        rig.stop_if(number == 2)
    });
    ended.unwrap();
    assert_eq!(beats[1] - beats[0], 100);
}

#[test]
fn a_sweep_that_fails_is_logged_and_the_next_one_runs() {
    let rig = Rig::new();
    let Ran(ended, times, log) = rig.run(CADENCE, Heartbeat::Loop, |number, _| match number {
        1 => Err("no route".into()),
        _ => rig.stop_if(true),
    });
    ended.unwrap();
    assert_eq!(times.len(), 2);
    assert!(matches!(&log[..], [line] if line.starts_with("WARN") && line.contains("no route")));
}
