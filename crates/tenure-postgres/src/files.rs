//! Reads the user's files, up to a limit.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use tenure_network::limits::read_up_to;

/// Many times the size of a system's whole list of authorities.
pub(crate) const MAX_BYTES: usize = 8 << 20;

/// Without the byte order mark that some editors put first.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    const MARK: &[u8] = "\u{feff}".as_bytes();
    let mut bytes = read_up_to(File::open(path)?, MAX_BYTES)?;
    if bytes.starts_with(MARK) {
        bytes.drain(..MARK.len());
    }
    Ok(bytes)
}

/// Each readable file in a directory. The limit is for all of them together.
pub(crate) fn read_each(directory: &Path) -> io::Result<Vec<Vec<u8>>> {
    let (mut all, mut total) = (Vec::new(), 0);
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        let bytes = match path.is_file().then(|| read(&path)) {
            Some(Ok(bytes)) => bytes,
            Some(Err(why)) if why.kind() == ErrorKind::FileTooLarge => return Err(why),
            _ => continue,
        };
        total += bytes.len();
        if total > MAX_BYTES {
            let why = format!("it is larger than {} MiB", MAX_BYTES >> 20);
            return Err(io::Error::new(ErrorKind::FileTooLarge, why));
        }
        all.push(bytes);
    }
    Ok(all)
}
