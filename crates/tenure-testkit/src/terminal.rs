//! Pseudo-terminals.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;

use rustix::fs::OFlags;
use rustix::pty::{grantpt, ptsname, unlockpt};

/// A new terminal's keyboard and screen, and the path of its device.
pub fn open_terminal() -> (File, String) {
    let master = device_at("/dev/ptmx");
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let device = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
    (master, device)
}

/// What a command shows when its output goes to a terminal.
pub fn on_terminal(mut command: Command) -> String {
    let (mut screen, device) = open_terminal();
    let output = || device_at(&device);
    let mut child = command.stdout(output()).stderr(output()).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // On Linux it ends in EIO. On macOS, the command cannot exit before its output is read.
    let _ = screen.read_to_end(&mut shown);
    child.wait().unwrap();
    String::from_utf8(shown).unwrap()
}

fn device_at(path: &str) -> File {
    let (mut options, flags) = (File::options(), OFlags::NOCTTY.bits().cast_signed());
    options
        .read(true)
        .write(true)
        .custom_flags(flags)
        .open(path)
        .unwrap()
}
