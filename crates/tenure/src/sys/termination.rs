//! Hears the system's requests that this process end.

use std::io;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// From now on, each calls `tell` on a thread of its own, instead of ending the process.
pub(crate) fn listen(tell: impl Fn() + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let listen = move || signals.forever().for_each(|_| tell());
    super::threads::spawn("tenure-signals", listen)
}
