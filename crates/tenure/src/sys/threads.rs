//! Starts threads that take none of the program's signals.

use std::mem::MaybeUninit;
use std::{io, thread};

/// Starts a thread that blocks all signals. Otherwise it would receive those that the program has
/// blocked, and their default action would end the process.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let start = || thread::Builder::new().name(name.into()).spawn(work);
    without_signals(start).map(drop)
}

/// A thread inherits the mask, and so is never without it.
#[expect(unsafe_code, reason = "rustix has no mask of signals")]
fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled by the first call that gets it, and no call keeps a pointer.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        // A thread's own faults must still reach the program's handlers.
        for fault in [
            libc::SIGSEGV,
            libc::SIGBUS,
            libc::SIGFPE,
            libc::SIGILL,
            libc::SIGSYS,
        ] {
            libc::sigdelset(all.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
    }
    let started = start();
    // SAFETY: the call above has filled `before`, since it fails only for a wrong first argument.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    started
}

/// Does `work` on this thread, and at the same time on up to `further` others.
pub(crate) fn together(further: usize, work: impl Fn() + Sync) {
    thread::scope(|scope| {
        for _ in 0..further {
            let _ = without_signals(|| thread::Builder::new().spawn_scoped(scope, &work));
        }
        work();
    });
}
