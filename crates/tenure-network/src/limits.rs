//! How much is read from a file or a server.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// The most that a file of settings or credentials may hold.
pub const MAX_FILE_BYTES: usize = 4 << 20;
/// The most that a server may send in one answer.
pub const MAX_ANSWER_BYTES: usize = 8 << 20;

const MAX_LISTING_BYTES: usize = 64 << 20;
/// What a page counts for at least, so that a listing of empty ones ends too.
const MIN_PAGE_BYTES: usize = 64 << 10;
const MAX_PAGE: u32 = 500;
const MAX_RESTARTS: u32 = 3;
const MAX_QUOTED_CHARS: usize = 500;

/// All that a reader gives, or [`ErrorKind::FileTooLarge`] as soon as that is more than `limit`.
pub fn read_up_to(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    reader.take(limit as u64 + 1).read_to_end(&mut content)?;
    if content.len() > limit {
        let why = format!("it is larger than {} MiB", limit >> 20);
        return Err(io::Error::new(ErrorKind::FileTooLarge, why));
    }
    Ok(content)
}

/// The content of a file of settings or credentials.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    read_up_to(File::open(path)?, MAX_FILE_BYTES)
}

/// As much of a server's words as a message repeats.
pub fn excerpt(words: &str) -> String {
    words.chars().take(MAX_QUOTED_CHARS).collect()
}

/// Chooses the size of a listing's pages, and ends a listing that would not end by itself.
#[derive(Debug)]
pub struct Paging {
    size: u32,
    bytes: usize,
    restarts: u32,
}

impl Default for Paging {
    fn default() -> Self {
        Self {
            size: MAX_PAGE,
            bytes: 0,
            restarts: 0,
        }
    }
}

impl Paging {
    /// How many items to ask for next.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Counts a page of which so many bytes are kept. The error says what the server has done.
    pub fn count(&mut self, bytes: usize) -> Result<(), String> {
        self.size = MAX_PAGE.min(self.size + self.size.div_ceil(4));
        self.bytes += bytes.max(MIN_PAGE_BYTES);
        match self.bytes <= MAX_LISTING_BYTES {
            true => Ok(()),
            false => Err(format!("lists more than {} MiB", MAX_LISTING_BYTES >> 20)),
        }
    }

    /// After a page that was too large for one answer, says whether a smaller one can be asked for.
    pub fn shrink(&mut self) -> bool {
        let before = self.size;
        self.size = before.div_ceil(8);
        self.size < before
    }

    /// After the server has forgotten the state that was being listed, says whether to begin again.
    pub fn restart(&mut self) -> bool {
        (self.bytes, self.restarts) = (0, self.restarts + 1);
        self.restarts <= MAX_RESTARTS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_is_refused_just_beyond_the_limit() {
        assert_eq!(read_up_to(&b"abc"[..], 3).unwrap(), b"abc");
        let endless = read_up_to(io::repeat(0), 3).unwrap_err();
        assert_eq!(endless.kind(), ErrorKind::FileTooLarge);
    }

    #[test]
    fn every_way_for_a_listing_to_go_on_has_an_end() {
        let ends = |step: fn(&mut Paging) -> bool| {
            let mut paging = Paging::default();
            (0..5000).any(|_| !step(&mut paging))
        };
        assert!(ends(|it| it.count(0).is_ok()));
        assert!(ends(Paging::shrink));
        assert!(ends(|it| it.count(0).is_ok() && it.restart()));
    }
}
