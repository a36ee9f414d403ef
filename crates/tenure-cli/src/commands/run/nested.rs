//! A `run --once` inside the tenure that it joins. It stays, to record the command's success.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{FORBIDDEN, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use tenure::{Error, Once};
use tenure_supervisor::{Environment, Exit, Job, parse_stop_signal};

use super::messages;
use crate::exit::Outcome;
use crate::options::claim::ClaimOptions;
use crate::report::Reporter;

const ENDING: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
/// Tells a nested run which further signal means the end.
const STOP_SIGNAL: &str = "TENURE_STOP_SIGNAL";

/// What a run with this job adds to its command's environment.
pub fn variable(job: &Job) -> Option<(String, OsString)> {
    let is_usual = ENDING.contains(&job.stop_signal);
    (!is_usual).then(|| (STOP_SIGNAL.into(), job.stop_signal.to_string().into()))
}

fn ending_signals() -> Vec<i32> {
    let outer = std::env::var(STOP_SIGNAL).ok();
    let outer = outer.and_then(|text| parse_stop_signal(&text).ok());
    let outer = outer.filter(|it| !FORBIDDEN.contains(it) && *it != SIGCHLD);
    ENDING.into_iter().chain(outer).collect()
}

pub fn run_once(
    (job, environment): (&Job, Environment),
    once: &Once,
    options: &ClaimOptions,
    reporter: &mut Reporter,
) -> Outcome {
    let (store, _) = options.prepare(reporter)?;
    let over = || Error::lost(&options.role, "it ended while this run was joining it");
    let fence = store.inherited_fence(&options.role)?.ok_or_else(over)?;
    match fence.begin(once) {
        Ok(true) => {}
        Ok(false) => return messages::exit_code(job, tenure_supervisor::exec(job, environment)),
        Err(error) => return options.refused(error, reporter),
    }
    let (exit, was_told_to_end) = match run_to_end(job, environment) {
        Ok(ended) => ended,
        Err(error) => (
            Exit::NotExecuted(error.raw_os_error().unwrap_or(libc::EINVAL)),
            false,
        ),
    };
    if exit == Exit::Code(0) && !was_told_to_end {
        match fence.succeeded(once) {
            Err(lost @ Error::Lost { .. }) => return Err(lost.into()),
            Err(why) => reporter.note("warning", messages::not_recorded(&why)),
            Ok(()) => {}
        }
    }
    messages::exit_code(job, exit)
}

/// Passes signals on, and says whether one of them asked the command to end.
fn run_to_end(job: &Job, environment: Environment) -> io::Result<(Exit, bool)> {
    let ending = ending_signals();
    let mut signals =
        SignalsInfo::<WithOrigin>::new(ending.iter().chain(&[SIGUSR1, SIGUSR2, SIGCHLD]))?;
    let mut child = Command::new(job.program())
        .args(&job.command[1..])
        .envs(environment)
        .spawn()?;
    let mut was_told_to_end = false;
    loop {
        for origin in signals.wait() {
            was_told_to_end |= ending.contains(&origin.signal);
            // A terminal's signal has reached the command already.
            if origin.signal != SIGCHLD && origin.process.is_some() {
                let pass_on = |signal| _ = kill_process(Pid::from_child(&child), signal);
                Signal::from_named_raw(origin.signal)
                    .into_iter()
                    .for_each(pass_on);
            }
        }
        if let Some(status) = child.try_wait()? {
            was_told_to_end |= signals
                .pending()
                .any(|origin| ending.contains(&origin.signal));
            let exit = status
                .signal()
                .map_or(Exit::Code(status.code().unwrap_or(1)), Exit::Signal);
            return Ok((exit, was_told_to_end));
        }
    }
}
