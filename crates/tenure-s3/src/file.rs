//! Reading a file that the user names.

use std::io;
use std::path::Path;

/// Without the byte order mark that some editors put first.
pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    let bytes = tenure_network::limits::read_file(path)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{feff}').into())
}
