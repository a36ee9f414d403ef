//! Reading a file that the user names.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Ten times a system's whole list of authorities.
const MAX_BYTES: u64 = 4 << 20;

/// Without the byte order mark that some editors put first.
pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    let file = File::open(path)?;
    if file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than the limit of 4 MiB"));
    }
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{feff}').into())
}
