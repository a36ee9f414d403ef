//! Hears of changes to the files of a local directory.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::time::Duration;

#[cfg(all(target_os = "linux", not(tenure_portable)))]
pub(super) fn watch(
    directory: &Path,
    is_followed: &dyn Fn(&OsStr) -> bool,
    limit: Duration,
    tell: &mut dyn FnMut(Option<&OsStr>) -> bool,
) -> io::Result<()> {
    use std::mem::MaybeUninit;
    use std::os::unix::ffi::OsStrExt;

    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags as W};
    use rustix::io::Errno;

    use crate::sys::watch_thread::WatchThread;

    let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
    // A process that dies closes its files.
    let changes =
        W::CREATE | W::DELETE | W::MOVE | W::MODIFY | W::CLOSE_WRITE | W::DONT_FOLLOW | W::ONLYDIR;
    let top = inotify::add_watch(&events, directory, changes)?;
    let follow = |name: &OsStr| {
        if is_followed(name) {
            let _ = inotify::add_watch(&events, directory.join(name), changes);
        }
    };
    std::fs::read_dir(directory)?
        .flatten()
        .for_each(|entry| follow(&entry.file_name()));
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let (mut reader, mut goes_on) = (inotify::Reader::new(&events, &mut buffer), tell(None));
    // One limit for all, because changes that the caller ignores would else keep this going for ever.
    let began = std::time::Instant::now();
    while goes_on
        && let Some(limit) = limit
            .checked_sub(began.elapsed())
            .and_then(WatchThread::may_block)
    {
        goes_on = match reader.next() {
            Ok(event) => {
                let name = event.file_name().filter(|_| event.wd() == top);
                let name = name.map(|name| OsStr::from_bytes(name.to_bytes()));
                name.into_iter().for_each(follow);
                tell(name)
            }
            Err(Errno::AGAIN) => poll(
                &mut [PollFd::new(&events, PollFlags::IN)],
                limit.try_into().ok().as_ref(),
            )
            .is_ok(),
            Err(errno) => errno == Errno::INTR,
        };
    }
    Ok(())
}

#[cfg(any(target_os = "macos", tenure_portable))]
pub(super) fn watch(
    _: &Path,
    _: &dyn Fn(&OsStr) -> bool,
    _: Duration,
    _: &mut dyn FnMut(Option<&OsStr>) -> bool,
) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
