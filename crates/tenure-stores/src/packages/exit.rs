//! Ends many leases and waits side by side, as a program exits.

use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use tenure::Stop;
use tenure::internals::PerProcess;

/// A store that hangs must not hang an exit. Its roles then come free as after a crash.
const PATIENCE: Duration = Duration::from_secs(2);

/// Goes with the work of ending one lease or wait, and is dropped when that is over.
pub struct Ended(Sender<()>);

impl Ended {
    /// Says that the store has answered, so that the others get more time.
    pub fn well(self) {
        let _ = self.0.send(());
    }
}

/// Begins to `end` each, and waits for as long as the stores answer.
pub fn end_all<T>(all: impl IntoIterator<Item = T>, end: impl Fn(T, Ended)) {
    let (sender, progress) = mpsc::channel();
    all.into_iter()
        .for_each(|it| end(it, Ended(sender.clone())));
    drop(sender);
    while progress.recv_timeout(PATIENCE).is_ok() {}
}

/// What a package requests at TERM, if the program has asked for that. All its claims heed it.
pub fn termination() -> &'static Stop {
    static STOP: PerProcess<Stop> = PerProcess::new();
    STOP.get()
}
