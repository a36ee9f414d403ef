//! `tenure write`

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tenure::text::Printable;

use crate::exit::{self, Failure, Outcome};
use crate::inherited;
use crate::report::Reporter;

pub const EXAMPLES: &str = "\
If the command fails, the file stays as it is, and the exit code is the command's. Without a command,
all of stdin is written, but an empty stdin does not replace a file that has content.

Examples:
  tenure write /srv/data/report -- ./make-report
  echo done | tenure write /srv/data/state";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The file to replace; it must be on the same mount as the store
    path: PathBuf,

    /// Write this command's output instead of stdin, and only if it succeeds
    #[arg(last = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    let fence = inherited::fence(reporter)?;
    let mut content = Content {
        args,
        producer: None,
        has_bytes: false,
        failure: None,
    };
    let written = fence.write(&args.path, &mut content);
    if let Some(mut producer) = content.producer {
        // If the write failed half way, the closed pipe tells it so.
        producer.stdout = None;
        let _ = producer.wait();
    }
    match content.failure {
        Some(failure) => Err(failure),
        None => Ok(written.map(|()| 0)?),
    }
}

/// Ends in an error, which calls the write off, unless it is known to be whole.
struct Content<'a> {
    args: &'a Args,
    /// It starts at the first read, by when the tenure and the path have been checked.
    producer: Option<Child>,
    has_bytes: bool,
    failure: Option<Failure>,
}

impl Read for Content<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = match self.args.command.split_first() {
            Some((program, words)) => self.read_output(program, words, buffer),
            None => self.read_stdin(buffer),
        };
        read?.map_err(|failure| {
            self.failure = Some(failure);
            ErrorKind::Other.into()
        })
    }
}

impl Content<'_> {
    fn read_stdin(&mut self, buffer: &mut [u8]) -> io::Result<Result<usize, Failure>> {
        let count = io::stdin().read(buffer)?;
        self.has_bytes |= count > 0;
        let path = &self.args.path;
        // Opening it makes a share ask its server.
        let found =
            || std::fs::File::open(path).map_or_else(|_| path.metadata(), |it| it.metadata());
        if !self.has_bytes && found().is_ok_and(|it| it.len() > 0) {
            return Ok(Err(refusal_to_empty(path)));
        }
        Ok(Ok(count))
    }

    fn read_output(
        &mut self,
        program: &OsString,
        words: &[OsString],
        buffer: &mut [u8],
    ) -> io::Result<Result<usize, Failure>> {
        let failed = |code, what: String| {
            let (program, path) = (program.display(), self.args.path.display());
            let message = format!("'{program}' {what}, so {path} was left as it is");
            Ok(Err(Failure::new("command", code, Printable(message))))
        };
        let producer = match &mut self.producer {
            Some(producer) => producer,
            None => match Command::new(program)
                .args(words)
                .stdout(Stdio::piped())
                .spawn()
            {
                Ok(producer) => self.producer.insert(producer),
                Err(why) if why.kind() == ErrorKind::NotFound => {
                    return failed(exit::NOT_FOUND, "was not found".into());
                }
                Err(why) => return failed(exit::NOT_EXECUTABLE, format!("cannot be run ({why})")),
            },
        };
        let output = producer.stdout.as_mut().ok_or(ErrorKind::BrokenPipe)?;
        if let count @ 1.. = output.read(buffer)? {
            return Ok(Ok(count));
        }
        let status = producer.wait()?;
        match (status.code(), status.signal().unwrap_or_default()) {
            (Some(0), _) => Ok(Ok(0)),
            (Some(code), _) => failed(code as u8, format!("exited with {code}")),
            (None, signal) => failed(exit::of_signal(signal), format!("died of signal {signal}")),
        }
    }
}

fn refusal_to_empty(path: &Path) -> Failure {
    let path = path.to_string_lossy();
    let quoted = shlex::try_quote(&path).unwrap_or_default();
    Failure::usage(Printable(format!(
        "stdin is empty, as when the program before the pipe has failed, so {path} was left as it is. \
         Use `tenure write {quoted} -- COMMAND`, which also writes an empty output if the command succeeds"
    )))
}
