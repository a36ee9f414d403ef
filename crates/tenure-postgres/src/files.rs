//! Reads the user's files, up to a limit.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// Many times the size of a system's whole list of authorities.
const MAX_MIB: usize = 8;
const MAX_BYTES: usize = MAX_MIB << 20;

fn too_large() -> io::Error {
    let why = format!("it is over the limit of {MAX_MIB} MiB");
    io::Error::new(ErrorKind::FileTooLarge, why)
}

/// Without the byte order mark that some editors put first.
pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    const MARK: &[u8] = "\u{feff}".as_bytes();
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    if file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_BYTES {
        return Err(too_large());
    }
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
            return Err(too_large());
        }
        all.push(bytes);
    }
    Ok(all)
}
