//! What the system's error numbers mean.

use std::io;

use rustix::io::Errno as E;

/// Whether it may well pass by itself, unlike a wrong path, permission or argument.
pub(crate) fn is_passing(error: &io::Error) -> bool {
    let passing = [
        E::NOSPC,
        E::DQUOT,
        E::IO,
        E::STALE,
        E::TIMEDOUT,
        E::AGAIN,
        E::BUSY,
        E::INTR,
        E::NOMEM,
        E::NFILE,
        E::NOTCONN,
        E::HOSTDOWN,
        E::HOSTUNREACH,
    ];
    E::from_io_error(error).is_some_and(|it| passing.contains(&it))
}

/// Whether it is what a file server answers about a descriptor that it no longer knows.
pub(crate) fn is_out_of_step(error: &io::Error) -> bool {
    matches!(E::from_io_error(error), Some(E::IO | E::BADF))
}
