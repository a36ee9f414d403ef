//! What a process can be told, by what it means and not by this system's name for it.

use super::Signal;

pub const TERMINATE: Signal = libc::SIGTERM;
/// It cannot be caught.
pub const KILL: Signal = libc::SIGKILL;
pub const INTERRUPT: Signal = libc::SIGINT;
pub const QUIT: Signal = libc::SIGQUIT;
pub const HANG_UP: Signal = libc::SIGHUP;
pub const CONTINUE: Signal = libc::SIGCONT;
/// It cannot be caught.
pub const SUSPEND: Signal = libc::SIGSTOP;
/// As by Ctrl-Z.
pub const PAUSE: Signal = libc::SIGTSTP;
pub const CHILD_CHANGED: Signal = libc::SIGCHLD;
pub const RESIZED: Signal = libc::SIGWINCH;
pub const URGENT_DATA: Signal = libc::SIGURG;
