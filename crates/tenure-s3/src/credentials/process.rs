//! Runs a profile's `credential_process`. It may take longer than one call has, and so it runs on between calls.

use std::io::ErrorKind;
use std::sync::Mutex;
use std::{env, fmt};

use tenure::Error;
use tenure::internals::locked;
use tenure_network::helper::{self, LONGEST_RUN, Run};

use crate::deadline::Deadline;

#[derive(Default)]
pub(super) struct Process(Mutex<Option<(Run, Deadline)>>);

impl Process {
    /// No message quotes the output, which is secret.
    pub(super) fn output_of(
        &self,
        program: &str,
        arguments: &[&str],
        deadline: Deadline,
    ) -> Result<Vec<u8>, Error> {
        let about = |what: &str| format!("its credential_process, {program}, {what}");
        let start = || match helper::start(
            program,
            arguments.iter().copied(),
            env::vars_os(),
            [false, true],
        ) {
            Ok(run) => Ok((run, Deadline::after(LONGEST_RUN))),
            Err(why) => Err(
                match (why.kind(), about(&format!("cannot be started: {why}"))) {
                    (ErrorKind::WouldBlock | ErrorKind::OutOfMemory, said) => {
                        Error::unverified(said)
                    }
                    (_, said) => Error::denied(said),
                },
            ),
        };
        let earlier = locked(&self.0).take().filter(|it| !it.1.left().is_zero());
        let (mut run, given_up) = earlier.map_or_else(start, Ok)?;
        match run.wait(deadline.left(), 1) {
            Ok(Some(true)) => Ok(std::mem::take(&mut run.output)),
            Ok(Some(false)) => Err(Error::denied(about("failed"))),
            Err(why) => Err(Error::denied(about(&format!("failed: {why}")))),
            Ok(None) => {
                *locked(&self.0) = Some((run, given_up));
                Err(Error::unverified(about("has not finished yet")))
            }
        }
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Process")
    }
}
