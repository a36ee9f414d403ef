//! Opens a file on a helper thread, and asks again on another if no answer comes.

use std::cell::RefCell;
use std::path::Path;
use std::sync::mpsc::{self, SendError, Sender};
use std::time::Duration;
use std::{io, process};

const PATIENCE_MS: [u64; 3] = [250, 1000, 4000];

type Job = Box<dyn FnOnce() + Send>;

/// A thread that ends once this is dropped and its last job is done.
struct Helper {
    jobs: Sender<Job>,
    /// A forked child has no such thread.
    pid: u32,
}

thread_local! {
    /// One that has answered all it was asked. Starting a thread can cost as much as the open.
    static IDLE: RefCell<Option<Helper>> = const { RefCell::new(None) };
}

impl Helper {
    fn idle_or_new() -> io::Result<Self> {
        match IDLE.try_with(RefCell::take).ok().flatten() {
            Some(idle) if idle.pid == process::id() => return Ok(idle),
            // Its channel may have been locked at the fork.
            inherited => std::mem::forget(inherited),
        }
        let (jobs, queue) = mpsc::channel::<Job>();
        crate::sys::threads::spawn("tenure-open", move || {
            queue.into_iter().for_each(|job| job())
        })?;
        Ok(Self {
            jobs,
            pid: process::id(),
        })
    }
}

/// A late answer is dropped, which closes its file.
pub(super) fn open<T: Send + 'static>(
    path: &Path,
    open: impl Fn(&Path) -> io::Result<T> + Copy + Send + 'static,
) -> io::Result<T> {
    let (sender, answers) = mpsc::channel();
    for (round, patience) in PATIENCE_MS.into_iter().enumerate() {
        let (helper, sender, path) = (Helper::idle_or_new()?, sender.clone(), path.to_owned());
        let ask = move || drop(sender.send(open(&path)));
        if let Err(SendError(ask)) = helper.jobs.send(Box::new(ask)) {
            ask();
        }
        if let Ok(answer) = answers.recv_timeout(Duration::from_millis(patience)) {
            // In a later round the answer may be another helper's, and this one may hang.
            if round == 0 {
                let _ = IDLE.try_with(|idle| idle.replace(Some(helper)));
            }
            return answer;
        }
    }
    drop(sender);
    answers.recv().map_err(io::Error::other)?
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    #[test]
    fn an_open_that_hangs_is_asked_again_and_holds_up_no_later_one() {
        static HAS_HUNG: AtomicBool = AtomicBool::new(false);
        let hang_once = |_: &Path| {
            if !HAS_HUNG.swap(true, Ordering::SeqCst) {
                loop {
                    std::thread::park();
                }
            }
            Ok("opened")
        };
        for _ in 0..2 {
            assert_eq!(open(Path::new("record"), hang_once).unwrap(), "opened");
        }
    }
}
