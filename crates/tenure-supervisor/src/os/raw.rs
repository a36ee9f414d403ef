//! The system calls that have no safe wrapper: fork, signal handling, ptrace and a few more.

use std::io;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::ptr::null;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

use rustix::io::Errno;

use super::{Pid, Signal};

/// Which side of a [`fork`] this is.
pub enum Forked {
    Parent(Pid),
    Child,
}

/// Stands for the fact that this process has one thread, and so may fork.
///
/// Whatever forks borrows it, and whatever starts a thread takes it away.
pub struct OneThread(PhantomData<*const ()>);

impl OneThread {
    /// Call this first in `main`, and nowhere else.
    pub fn at_start_of_main() -> Self {
        Self(PhantomData)
    }
}

/// Forks. The child must end in [`run_and_exit`].
pub fn fork(_: &OneThread) -> io::Result<Forked> {
    debug_assert!(matches!(super::thread_count(), None | Some(1)));
    // SAFETY: with one thread no lock is held in the child, so it may do all that the parent may.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid).map_or(Forked::Child, Forked::Parent)),
    }
}

/// Runs a forked child's work, which never returns or unwinds into its parent's code.
pub fn run_and_exit(work: impl FnOnce() -> i32) -> ! {
    let code = catch_unwind(AssertUnwindSafe(work)).unwrap_or(101);
    // SAFETY: `_exit` has no preconditions. It skips the exit handlers, which are the parent's.
    unsafe { libc::_exit(code) }
}

/// Sends a signal, and returns false if that is not allowed. That the process is gone shows in what `reap` says.
pub fn kill(pid: Pid, signal: Signal) -> bool {
    // SAFETY: takes no pointers. A `Pid` is positive, so it names one process.
    let failed = unsafe { libc::kill(pid.as_raw_pid(), signal) } != 0;
    !failed || io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH)
}

/// A child whose state has changed, which is left to be collected. rustix does not give its pid.
pub(super) fn changed_child() -> Result<Option<Pid>, Errno> {
    let changes = libc::WEXITED | libc::WSTOPPED | libc::WCONTINUED;
    // SAFETY: all zeroes are a valid `siginfo_t`, and `waitid` leaves a pid or zero in it.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        match libc::waitid(
            libc::P_ALL,
            0,
            &mut info,
            changes | libc::WNOHANG | libc::WNOWAIT,
        ) {
            0 => Ok(Pid::from_raw(info.si_pid())),
            _ => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::INTR)),
        }
    }
}

/// The id of a process's session: 0 where its leader is outside our pid namespace, and -1 if it is gone.
pub fn session(pid: Pid) -> i32 {
    // SAFETY: takes no pointers.
    unsafe { libc::getsid(pid.as_raw_pid()) }
}

/// Lets `edit` change the arguments as the process list shows them: end to end, with a zero between two.
pub fn edit_arguments(_: &OneThread, edit: impl FnOnce(&mut [u8])) {
    #[cfg(target_os = "linux")]
    unsafe extern "C" {
        static program_invocation_name: *mut u8;
    }
    // SAFETY: the C library has set it before `main`.
    #[cfg(target_os = "linux")]
    let first = unsafe { program_invocation_name };
    // SAFETY: the same.
    #[cfg(target_vendor = "apple")]
    let first = unsafe { (**libc::_NSGetArgv()).cast::<u8>() };
    let length: usize = std::env::args_os().map(|word| word.len() + 1).sum();
    // SAFETY: that is the first argument, and the kernel lays all of them end to end in writable
    // memory. No other thread can be reading them, and the zero after the last is out of reach.
    edit(unsafe { std::slice::from_raw_parts_mut(first, length.saturating_sub(1)) });
}

/// Replaces this process's name and command line, by which `killall` and `pkill` select.
/// On macOS they go by the command line alone.
pub fn rename(one_thread: &OneThread, name: &std::ffi::CStr) {
    // SAFETY: the name is a C string.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_NAME, name.as_ptr())
    };
    edit_arguments(one_thread, |line| {
        if line.len() >= name.count_bytes() {
            line.fill(0);
            line[..name.count_bytes()].copy_from_slice(name.to_bytes());
        }
    });
}

/// The id of a process's group: 0 where its leader is outside our pid namespace, which rustix rejects.
pub fn process_group(pid: Pid) -> i32 {
    // SAFETY: takes no pointers.
    unsafe { libc::getpgid(pid.as_raw_pid()) }
}

/// Whether this process leads its session.
pub fn leads_session() -> bool {
    // SAFETY: neither takes pointers.
    unsafe { libc::getsid(0) == libc::getpid() }
}

/// Closes a descriptor that this process was started with, and returns whether it was one.
pub fn close_inherited(number: i32) -> bool {
    // SAFETY: takes no pointers. Whatever Rust code owns is close-on-exec, and is left alone.
    number > 2 && unsafe { libc::fcntl(number, libc::F_GETFD) == 0 && libc::close(number) == 0 }
}

/// The pid of a process's parent, whatever `/proc` shows. Nothing before Linux 6.13.
#[cfg(all(target_os = "linux", not(tenure_portable)))]
pub(super) fn parent_of(pid: Pid) -> Option<i32> {
    let process = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()).ok()?;
    // SAFETY: all zeroes are a valid `pidfd_info`, and the request names its size.
    unsafe {
        let mut info: libc::pidfd_info = std::mem::zeroed();
        let answered = libc::ioctl(process.as_raw_fd(), libc::PIDFD_GET_INFO, &mut info) == 0;
        answered.then_some(info.ppid.cast_signed())
    }
}

/// Puts this process, but not its children, before all ordinary ones, where it has the right to.
/// Returns the nice value that its children then lose.
#[cfg(all(target_os = "linux", not(tenure_portable)))]
pub fn run_before_others() -> Option<i32> {
    // A system call filter may answer the attempt with SIGSYS.
    // SAFETY: this request takes no pointers.
    if unsafe { libc::prctl(libc::PR_GET_SECCOMP) } != 0 {
        return None;
    }
    let nice = rustix::process::getpriority_process(None).ok()?;
    // SAFETY: all zeroes are a valid `sched_param`, and the thread is our own.
    unsafe {
        let mut lowest: libc::sched_param = std::mem::zeroed();
        lowest.sched_priority = 1;
        let policy = libc::SCHED_FIFO | libc::SCHED_RESET_ON_FORK;
        (libc::pthread_setschedparam(libc::pthread_self(), policy, &lowest) == 0).then_some(nice)
    }
}

/// A set of signals.
#[derive(Clone, Copy)]
pub struct SignalSet(libc::sigset_t);

impl SignalSet {
    fn filled_by(fill: impl FnOnce(*mut libc::sigset_t) -> libc::c_int) -> Self {
        let mut set = MaybeUninit::zeroed();
        fill(set.as_mut_ptr());
        // SAFETY: a `sigset_t` is plain integers, so all zeroes are valid too.
        Self(unsafe { set.assume_init() })
    }

    pub fn none() -> Self {
        // SAFETY: the pointer is to a set.
        Self::filled_by(|set| unsafe { libc::sigemptyset(set) })
    }

    pub fn all() -> Self {
        // SAFETY: the pointer is to a set.
        Self::filled_by(|set| unsafe { libc::sigfillset(set) })
    }

    /// The signals that have arrived and are blocked.
    pub fn pending() -> Self {
        // SAFETY: the pointer is to a set.
        Self::filled_by(|set| unsafe { libc::sigpending(set) })
    }

    pub fn without(mut self, signal: Signal) -> Self {
        // SAFETY: the pointer is to a set.
        unsafe { libc::sigdelset(&mut self.0, signal) };
        self
    }

    pub fn contains(&self, signal: Signal) -> bool {
        // SAFETY: the pointer is to a set.
        unsafe { libc::sigismember(&self.0, signal) == 1 }
    }

    /// Blocks exactly these signals in this thread, and returns those that were blocked.
    pub fn block_only(&self) -> Self {
        // SAFETY: both pointers are to sets.
        Self::filled_by(|before| unsafe {
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, before)
        })
    }
}

/// What a process does when a signal arrives.
#[derive(Clone, Copy, PartialEq)]
pub enum Disposition {
    Default,
    Ignore,
    /// Write two bytes to the socket given to [`note_signals_on`]: the number, and 1 if the kernel sent it.
    Note,
}

/// Sets a signal's disposition, and returns whether the signal was ignored before.
pub fn set_disposition(signal: Signal, disposition: Disposition) -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and `note` is async-signal-safe.
    unsafe {
        let (mut action, mut before): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = match disposition {
            Disposition::Default => (libc::SIG_DFL, 0),
            Disposition::Ignore => (libc::SIG_IGN, 0),
            Disposition::Note => (
                note as *const () as libc::sighandler_t,
                libc::SA_SIGINFO | libc::SA_RESTART,
            ),
        };
        // One handler at a time, so that notes are in the order of delivery.
        action.sa_mask = SignalSet::all().0;
        libc::sigaction(signal, &action, &mut before);
        before.sa_sigaction == libc::SIG_IGN
    }
}

static NOTES: AtomicI32 = AtomicI32::new(-1);

/// Names the non-blocking socket for [`Disposition::Note`].
pub fn note_signals_on(socket: BorrowedFd<'static>) {
    NOTES.store(socket.as_raw_fd(), Relaxed);
}

extern "C" fn note(signal: Signal, info: &libc::siginfo_t, _context: *mut libc::c_void) {
    let socket = NOTES.load(Relaxed);
    if socket >= 0 {
        // SAFETY: the descriptor was borrowed for `'static`.
        let socket = unsafe { BorrowedFd::borrow_raw(socket) };
        // A full socket drops the signal, as the kernel does with one that is already pending.
        let _ = rustix::io::write(socket, &[signal as u8, super::sent_by_kernel(info).into()]);
    }
}

/// A static glibc would load the machine's plugins for user and host names, which may not fit it.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
pub fn keep_to_built_in_name_services(_: &OneThread) {
    unsafe extern "C" {
        fn __nss_configure_lookup(
            database: *const libc::c_char,
            sources: *const libc::c_char,
        ) -> libc::c_int;
    }
    for (database, sources) in [(c"passwd", c"files"), (c"hosts", c"files dns")] {
        // SAFETY: both are C strings, and there is no other thread yet.
        unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
    }
}

/// glibc would map and trim a heap for each thread, which costs a short run more than it ever saves.
pub fn keep_to_one_heap(_: &OneThread) {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes two numbers, and there is no other thread yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust ignores SIGPIPE before `main`, so only a constructor can see what this process was given.
#[used]
#[cfg_attr(
    target_vendor = "apple",
    unsafe(link_section = "__DATA,__mod_init_func")
)]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn look_at_sigpipe() {
        // SAFETY: all zeroes are a valid `sigaction`, and with a null action the call only reads.
        let given = unsafe {
            let mut given: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGPIPE, null(), &mut given);
            given
        };
        PIPE_WAS_IGNORED.store(given.sa_sigaction == libc::SIG_IGN, Relaxed);
    }
    look_at_sigpipe
};

/// Replaces this process with `command`, which gets SIGPIPE as this process got it.
pub fn exec(command: &mut Command) -> io::Error {
    let restore = || {
        if PIPE_WAS_IGNORED.load(Relaxed) {
            set_disposition(libc::SIGPIPE, Disposition::Ignore);
        }
        Ok(())
    };
    // SAFETY: `exec` does not fork, so the closure runs in an ordinary process.
    unsafe { command.pre_exec(restore) }.exec()
}

/// Attaches to a stopped thread as a debugger would, so that SIGCONT does not make it run. It dies with us.
#[cfg(all(target_os = "linux", not(tenure_portable)))]
pub fn pin(thread: Pid) -> bool {
    let (id, nothing) = (thread.as_raw_pid(), null::<libc::c_void>());
    // SAFETY: these requests read and write no memory.
    unsafe {
        libc::ptrace(libc::PTRACE_SEIZE, id, nothing, libc::PTRACE_O_EXITKILL as usize) == 0
            // In case it was continued since it was seen stopped.
            && libc::ptrace(libc::PTRACE_INTERRUPT, id, nothing, nothing) == 0
    }
}

/// Undoes [`pin`]. It fails until the thread has come to its stop.
#[cfg(all(target_os = "linux", not(tenure_portable)))]
pub fn unpin(thread: Pid) -> bool {
    let nothing = null::<libc::c_void>();
    // SAFETY: this request reads and writes no memory.
    unsafe { libc::ptrace(libc::PTRACE_DETACH, thread.as_raw_pid(), nothing, nothing) == 0 }
}
