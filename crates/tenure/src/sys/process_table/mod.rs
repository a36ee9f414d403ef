//! What macOS says of processes. With `--cfg tenure_portable`, Linux says the same and no more.

#[cfg(target_os = "linux")]
mod imitation;
#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
mod macos;

#[cfg(target_os = "linux")]
use imitation as system;
#[cfg(target_os = "macos")]
use macos as system;
pub use system::{all, of, socket_id};

/// A process, as it was when it was read.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its id.
    pub pid: i32,
    /// That of its parent, which is 1 for an orphan.
    pub parent: i32,
    /// The start of its program's name.
    pub name: String,
    /// Whether it can run.
    pub state: State,
    /// With the pid, this tells it from all others. It is not for ordering, since the clock may step.
    pub start_time: u64,
    /// The signals that it ignores. The lowest bit is for signal 1.
    pub ignored: u32,
    /// The same for those that it has a handler for.
    pub caught: u32,
}

/// Whether a process can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It runs or sleeps.
    Alive,
    /// A signal has stopped it.
    Stopped,
    /// It only waits to be reaped.
    Exited,
}

/// How a process was started. What cannot be read is empty, as all of it is for another user's.
#[derive(Debug, Default)]
pub struct Invocation {
    /// The path of its program.
    pub executable: String,
    /// Its command line.
    pub arguments: Vec<String>,
    /// As `NAME=VALUE`. macOS hides those of its own programs.
    pub variables: Vec<String>,
}

/// How the process with this pid was started.
pub fn invocation(pid: i32) -> Invocation {
    decode(&system::invocation(pid)).unwrap_or_default()
}

/// The form is the number of arguments, the executable, padding, the arguments and the variables.
fn decode(bytes: &[u8]) -> Option<Invocation> {
    let (count, words) = bytes.split_first_chunk()?;
    let mut words = words.split(|byte| *byte == 0);
    let text = |word: &[u8]| String::from_utf8_lossy(word).into_owned();
    let executable = text(words.next()?);
    let mut words = words.skip_while(|word| word.is_empty()).map(text);
    let arguments = Vec::from_iter(words.by_ref().take(u32::from_ne_bytes(*count) as usize));
    Some(Invocation {
        executable,
        arguments,
        variables: words.filter(|word| !word.is_empty()).collect(),
    })
}

/// Whether a process is seen to have the socket with this [`socket_id`] open.
pub fn has_socket(pid: i32, id: u64) -> bool {
    let mut descriptors = system::descriptors(pid).into_iter();
    descriptors.any(|number| socket_id(pid, number) == Some(id))
}

#[cfg(test)]
mod tests {
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::os::unix::net::UnixStream;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_child_is_described_as_it_is() {
        let own = std::process::id().cast_signed();
        let (given, mut kept) = UnixStream::pair().unwrap();
        let ids = [&given, &kept].map(|it| socket_id(own, it.as_raw_fd()).unwrap());
        let script = "trap '' HUP; trap : TERM; echo >&0; read line";
        let mut shell = Command::new("sh");
        let shell = shell.args(["-c", script, ""]).stdin(OwnedFd::from(given));
        let mut child = shell.spawn().unwrap();
        let pid = child.id().cast_signed();
        std::io::Read::read_exact(&mut kept, &mut [0]).unwrap();

        let entry = all().into_iter().find(|it| it.pid == pid).unwrap();
        assert_eq!((entry.parent, entry.state), (own, State::Alive));
        assert_eq!(entry.start_time, of(pid).unwrap().start_time);
        assert_eq!(entry.ignored >> (libc::SIGHUP - 1) & 1, 1);
        assert_eq!(entry.caught >> (libc::SIGTERM - 1) & 1, 1);
        assert!(entry.name.ends_with("sh"), "{entry:?}");
        assert_eq!(invocation(pid).arguments[1..], ["-c", script, ""]);
        assert_eq!(ids.map(|id| has_socket(pid, id)), [true, false]);
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(of(pid).is_none());
    }
}
