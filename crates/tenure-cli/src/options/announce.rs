//! The files in which a new holder tells other programs of itself.

use std::path::PathBuf;

use tenure::internals::{PidFile, write_receipt};
use tenure::{Error, Lease};

use super::path;

#[derive(Debug, clap::Args)]
pub struct AnnounceOptions {
    /// After the claim, write tenure's pid here, killing a displaced holder that the file names
    #[arg(long, alias = "pid-file", value_name = "PATH", value_parser = path::parser())]
    pidfile: Option<PathBuf>,

    /// After the claim, write the role, owner, epoch and time here as JSON
    #[arg(long, value_name = "PATH", value_parser = path::parser())]
    receipt: Option<PathBuf>,
}

impl AnnounceOptions {
    pub fn validate(&self) -> Result<(), Error> {
        match self.pidfile.is_some() && self.pidfile == self.receipt {
            true => Err(Error::invalid(
                "--pidfile and --receipt name one file: give each its own",
            )),
            false => Ok(()),
        }
    }

    /// Writes the files that were asked for. The pid file lasts until it is dropped.
    pub fn write(&self, lease: &Lease) -> Result<Option<PidFile>, Error> {
        let pid_file = self.pidfile.as_ref().map(|path| PidFile::of(lease, path));
        let pid_file = pid_file.transpose()?;
        pid_file.iter().try_for_each(PidFile::write)?;
        if let Some(path) = &self.receipt {
            write_receipt(&lease.fence(), path, ())?;
        }
        Ok(pid_file)
    }
}
