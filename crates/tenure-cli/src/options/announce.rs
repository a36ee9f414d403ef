//! The files in which a new holder tells other programs of itself.

use std::path::PathBuf;

use tenure::internals::{PidFile, check_receipt_path, write_receipt};
use tenure::{Error, Lease};

use super::path;

#[derive(Debug, clap::Args)]
pub struct AnnounceOptions {
    /// After the claim, write tenure's pid here, killing a displaced holder that the file names
    #[arg(long, value_name = "PATH", value_parser = path::parser())]
    pidfile: Option<PathBuf>,

    /// After the claim, write the role, owner, epoch and time here as JSON
    #[arg(long, value_name = "PATH", value_parser = path::parser())]
    receipt: Option<PathBuf>,
}

impl AnnounceOptions {
    /// Refuses files that could not be written without harm. This changes nothing.
    pub fn validate(&self) -> Result<(), Error> {
        if self.pidfile.is_some() && self.pidfile == self.receipt {
            return Err(Error::invalid(
                "--pidfile and --receipt name one file: give each its own",
            ));
        }
        self.pidfile.iter().try_for_each(PidFile::check_path)?;
        self.receipt.iter().try_for_each(check_receipt_path)
    }

    /// Writes the files that were asked for. The pid file lasts until it is dropped.
    pub fn write(&self, lease: &Lease) -> Result<Option<PidFile>, Error> {
        // Again, since a standby may have waited long, and the pid file's step can kill.
        self.validate()?;
        let pid_file = self
            .pidfile
            .as_ref()
            .map(|path| PidFile::create(lease, path));
        let pid_file = pid_file.transpose()?;
        if let Some(path) = &self.receipt {
            write_receipt(&lease.fence(), path, ())?;
        }
        Ok(pid_file)
    }
}
